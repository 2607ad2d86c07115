import pytest

from scheduling.models import Event, Group
from tests.support import build


@pytest.fixture(autouse=True)
def as_admin(client, admin):
    client.force_login(admin)


def test_a_group_is_saved_with_its_limits_and_share(client):
    form = {"name": "视觉组", "weight": 3, "gpu_quota": 0, "monthly_gpu_hours": ""}
    assert "75%" in client.post("/people/groups/new/", form, follow=True).text
    assert str(Event.objects.get()) == "Created the group 视觉组: weight 3, at most 0 GPUs, no budget."


@pytest.mark.parametrize(
    ("field", "value"),
    [("weight", 0), ("weight", 10**30), ("gpu_quota", -1), ("name", " ｄefault ")],
)
def test_bad_values_are_named_and_nothing_is_saved(client, field, value):
    Group.default()
    response = client.post("/people/groups/new/", {"name": "robotics", "weight": 1, field: value})
    assert list(response.context["form"].errors) == [field]
    assert Group.objects.count() == 1


def test_the_default_group_keeps_its_name_and_stays(client):
    url = f"/people/groups/{Group.default().pk}/"
    assert "keeps its name" in client.post(url, {"name": "other", "weight": 1}).text
    assert "cannot be deleted" in client.post(f"{url}delete/", follow=True).text


def test_only_an_unused_group_can_be_deleted(client):
    used, unused = build.project("arms", in_group="robotics").group, build.group("speech")
    assert "still has people, projects" in client.post(f"/people/groups/{used.pk}/delete/", follow=True).text
    client.post(f"/people/groups/{unused.pk}/delete/")
    assert [group.name for group in Group.objects.all()] == ["default", "robotics"]
