from datetime import datetime, timedelta

import pytest

from scheduling.models import Reservation, Task
from tests.support import build
from tide.client import Conflict, Invalid, NotFound, Role

HOUR = timedelta(hours=1)


def test_nodes_and_devices_are_filtered_paged_and_drawn(connect, owner, pool, monkeypatch):
    monkeypatch.setattr("tide.client.transport.PAGE_SIZE", 2)
    build.node(pool, "<b>t4</b>", 2, model="T4")
    build.node(pool, "storage", 0)
    build.node(pool, "pi", 0, is_device=True)
    tide = connect(owner)
    assert len(tide.nodes()) == 3
    assert [node.name for node in tide.devices()] == ["pi"]
    assert [node.name for node in tide.nodes(has_gpus=False)] == ["storage"]
    found = tide.nodes(gpu_model="t4")
    assert [gpu.model for gpu in found[0].gpus] == ["T4", "T4"]
    for html in (found._repr_html_(), found[0]._repr_html_()):
        assert "<td>&lt;b&gt;t4&lt;/b&gt;</td>" in html
    with pytest.raises(TypeError, match="no filter 'modle'"):
        tide.nodes(modle="t4")
    with pytest.raises(NotFound):
        tide.node("absent")


def test_a_whole_node_is_booked_and_a_refusal_carries_what_would_fit(connect, owner, admin, pool):
    tide = connect(owner)
    whole = connect(admin).approve(tide.book(duration=2 * HOUR, nodes=["main-1"]))
    assert (whole.gpus, whole.machines[0].node) == (8, "main-1")
    assert timedelta() <= tide.next_free_slot("main-1").start - whole.end <= timedelta(minutes=1)
    with pytest.raises(Conflict) as refusal:
        tide.book(2, HOUR, gpu_model="a100")
    [later] = refusal.value.alternatives
    assert tide.accept(later, purpose="after all").start == later.terms.start
    with pytest.raises(Invalid, match="No pool can take this"):
        tide.book(9, HOUR)


def test_naive_times_are_in_the_accounts_zone_and_a_key_books_once(connect, owner, pool):
    owner.time_zone = "Europe/Berlin"
    owner.save()
    tide = connect(owner)
    for _ in range(2):
        made = tide.book(1, 3 * HOUR, start=datetime.fromisoformat("2032-10-31 01:00"), idempotency_key="k")
    assert made.end.isoformat() == "2032-10-31T03:00:00+01:00"
    assert Reservation.objects.count() == 1
    for text, fault in (("2032-10-31 02:30", "comes twice"), ("2032-03-28 02:30", "does not exist")):
        with pytest.raises(Invalid, match=fault):
            tide.book(1, HOUR, start=datetime.fromisoformat(text))


def test_each_role_of_a_task_has_its_own_command_and_amounts(connect, admin):
    build.pool("desk", nodes=[8], backend="local")
    tide = connect(admin)
    server = Role("server", "ls | wc", gpus=0, cpus=8)
    workers = Role("worker", ["echo", "a b"], replicas=3, gpus=2)
    assert tide.submit([server, workers], pools="desk").gpus == 6
    assert list(Task.objects.get().roles.values_list("name", "command", "replicas", "cpus")) == [
        ("server", "ls | wc", 1, 8),
        ("worker", "echo 'a b'", 3, 0),
    ]
    with pytest.raises(TypeError, match="to each Role"):
        tide.submit([server], pools="desk", gpus=2)
    with pytest.raises(TypeError, match="not both"):
        tide.submit(["python", server], pools="desk")
