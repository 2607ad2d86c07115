"""The policy's parameters and the two estimates, on the pages and in the API."""

import pytest

from scheduling.engine.queue import DEFAULT_POLICY, QueuePolicy
from scheduling.models import Event, Scheduler, Task
from tests.support import build
from tests.support.api import api, problem
from tests.support.build import at
from tests.support.queueing import submit

PAGE, ROUTE = "/scheduler/policy/", "/api/v1/scheduler"


def test_only_an_admin_sets_the_policy_on_its_page(client, owner, admin):
    client.force_login(owner)
    assert client.get(PAGE).status_code == 403
    client.force_login(admin)
    form = client.get(PAGE).context["form"].initial
    assert "half_life_h" in client.post(PAGE, form | {"half_life_h": 0}).context["form"].errors
    assert "2 d" in client.post(PAGE, form | {"length_penalty_h": 96}, follow=True).text
    assert Scheduler.get().policy == QueuePolicy(length_penalty_h=96)
    assert Event.objects.latest("id").message == "Set length_penalty_h to 96.0."


def test_only_an_admin_sets_the_policy_through_the_api(owner, admin):
    assert problem(api(owner).patch(ROUTE, {"policy": {"half_life_h": 48}}), 403)
    assert api(admin).patch(ROUTE, {"policy": {"half_life_h": 48}}).status_code == 200
    assert QueuePolicy(**api(owner).get(ROUTE).json()["policy"]) == QueuePolicy(half_life_h=48)


@pytest.mark.parametrize(
    "bad", [{"long_task_h": 0}, {"use_penalty_h": 10**6}, {"half_life_h": "9"}, {"age": 1}]
)
def test_a_bad_parameter_changes_nothing(admin, bad):
    assert problem(api(admin).patch(ROUTE, {"max_starting": 5, "policy": {"overdue_credit_h": 1} | bad}), 400)
    assert (Scheduler.get().policy, Scheduler.get().max_starting) == (DEFAULT_POLICY, None)


def test_both_estimates_are_shown_with_how_good_they_have_been(client, admin, clock):
    build.pool("lab", nodes=[8], backend="local")
    done, waiting = submit(admin), submit(admin)
    told = {"first_likely_start": at(10), "first_estimated_start": at(23)}
    Task.objects.filter(pk=done.pk).update(state="finished", started_at=at(11), **told)
    Task.objects.filter(pk=waiting.pk).update(likely_start=at(12, 34), estimated_start=at(19, 56))
    client.force_login(admin)
    queue, task = (client.get(path).text for path in ("/queue/", waiting.get_absolute_url()))
    assert all(words in queue for words in ("12:34", "19:56", "100% came within", "by limits, 0% did"))
    assert all(words in task for words in ("12:34", "19:56"))
    assert api(admin).get(ROUTE).json()["accuracy"] == {"tasks": 1, "likely": 1, "by_limits": 0}
    assert api(admin).get(f"/api/v1/tasks/{waiting.pk}").json()["likely_start"] == at(12, 34).isoformat()
