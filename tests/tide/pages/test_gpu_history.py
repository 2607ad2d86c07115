import pytest

from hardware.models import Node
from scheduling.services import tick
from scheduling.services.queue.cycle import plan_queue
from tests.support import build
from tests.support.booking import book
from tests.support.build import at
from tests.support.queueing import submit
from tests.support.readings import report


@pytest.fixture
def paths(pool, owner, admin, clock):
    lab = build.pool("lab", nodes=[8], backend="local")
    booked = book(owner, admin, 2, at(8), at(10), pool=pool.name)
    tick.tick()
    task = submit(owner, gpus=3)
    plan_queue()
    return {f"nodes/{lab.nodes.get().pk}": 8, f"reservations/{booked.pk}": 2, f"tasks/{task.pk}": 3}


@pytest.fixture
def _read(paths, clock):
    for minute in (0, 5):
        clock.move_to(at(8, minute))
        for node in Node.objects.all():
            report(node, percent="40 %")


def test_nothing_is_shown_where_there_are_no_readings(client, owner, paths):
    client.force_login(owner)
    for path in paths:
        page = client.get(f"/{path}/").text
        assert "Use over time" not in page
        assert "Real use" not in page
        assert client.get(f"/api/v1/{path}/gpu-history").json()["gpus"] == []
    assert client.get(f"/api/v1/{path}").json()["measured"] is None


@pytest.mark.usefixtures("_read")
def test_pages_and_the_api_show_the_same_gpus_and_figures(client, owner, paths):
    client.force_login(owner)
    for path, gpus in paths.items():
        page, found = client.get(f"/{path}/").text, client.get(f"/api/v1/{path}/gpu-history").json()
        assert [gpu["watts"] for gpu in found["gpus"]] == [[250] * 5] * gpus
        assert found["present"]["utilisation_percent"] == 40
        assert "40% now" in page
        assert (f"GPU {gpus - 1}: 250 W" in page, f"GPU {gpus}: 250 W" in page) == (True, False)
    assert "<strong>40%</strong> on average" in page
    assert client.get(f"/api/v1/{path}").json()["measured"]["mean_utilisation_percent"] == pytest.approx(40)


@pytest.mark.usefixtures("_read")
def test_an_unknown_step_is_refused_by_the_api_and_ignored_by_the_page(client, owner, paths):
    client.force_login(owner)
    path = next(iter(paths))
    assert client.get(f"/api/v1/{path}/gpu-history?step_s=900").json()["step_s"] == 900
    assert client.get(f"/api/v1/{path}/gpu-history?step_s=7").status_code == 400
    assert "Means over 1 min" in client.get(f"/{path}/?step=7").text


def test_the_axis_of_an_idle_gpu_still_runs_to_100_percent(client, owner, paths, clock):
    node = Node.objects.get(pool="lab")
    for minute in (0, 5):
        clock.move_to(at(8, minute))
        report(node, percent="0 %")
    client.force_login(owner)
    utilisation = client.get(node.get_absolute_url()).text.partition("Use over time")[2].partition("GiB")[0]
    assert ">100<" in utilisation
