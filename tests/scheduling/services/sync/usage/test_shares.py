"""Keeping to a share of a GPU, and an agent's readings of MIG slices."""

import pytest
from django.utils import timezone

from hardware.models import Gpu, Pool
from scheduling.models import Notice, Reservation
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.reservations import timekeeping
from scheduling.services.sync.usage import metering
from scheduling.services.tasks.ignored import warnings_of
from tests.support import agents, build, mig
from tests.support.accounts import prove
from tests.support.booking import ask, states
from tests.support.build import at
from tests.support.enforcing import answer
from tests.support.queueing import submit

GIB = 1024


@pytest.fixture
def agent(clock, owner):
    agent = agents.join(name="lab-1", gpus=0)
    Pool.objects.update(enforcement="stop", gpu_sharing=True, auto_approve_gpus=8)
    prove(owner, "ada", "lab-1")
    return agent


def read(agent, *layouts, uses=(), processes=(), listing=""):
    """Carries out the orders that follow, and returns them."""
    found = [{"pid": pid, "start": 1, **each} for (*_, pid, _), each in zip(uses, processes, strict=True)]
    xml = mig.xml(*layouts, uses=uses) + listing
    reading = {"at": timezone.now().timestamp(), "xml": xml, "processes": found}
    orders = agent.exchange(reading=reading)["orders"]
    answer(agent, orders)
    return orders


def running(user, gpus, **fields):
    made = ask(user, gpus, at(8), at(12), pool="lab", **fields)
    timekeeping.start_reservations()
    return made


@pytest.fixture
def pair(agent, owner):
    """Two tasks that have 20 GiB each, and a function that reports how much each uses."""
    read(agent, "")
    tasks = [submit(owner, name, gpus=0.25, pools=["lab"]) for name in ("greedy", "modest")]
    plan_queue()
    launched = agent.desired()
    keys = [each["key"] for each in launched]
    agent.exchange(replicas={key: {"state": "running"} for key in keys})

    def use(*gib):
        uses = [(0, "N/A", 100 + n, amount * GIB) for n, amount in enumerate(gib)]
        orders = read(
            agent, "", uses=uses, processes=[{"account": "ada", "replica": k} for k in keys[: len(gib)]]
        )
        return [each["kind"] for each in orders]

    return tasks, use, launched[0]["launch"]["environment"]


def test_frameworks_are_told_the_share_less_room_for_cuda(pair):
    told = pair[2]
    assert (told["XLA_PYTHON_CLIENT_MEM_FRACTION"], told["CUPY_GPU_MEMORY_LIMIT"]) == ("0.2375", "23.75%")
    assert told["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
    assert told["PYTORCH_ALLOC_CONF"] == "per_process_memory_fraction:0.2375"


@pytest.mark.parametrize("source", ["environment", "captured_environment"])
def test_pytorchs_cap_stands_beside_its_owners_options(agent, owner, source):
    read(agent, "")
    own = "roundup_power2_divisions:[256:1,512:2],expandable_segments:True"
    submit(owner, gpus=0.25, **{source: {"PYTORCH_ALLOC_CONF": own}})
    plan_queue()
    told = agent.desired()[0]["launch"]["environment"]["PYTORCH_ALLOC_CONF"]
    assert told.replace("per_process_memory_fraction:0.2375", "!") in (f"!,{own}", f"{own},!")


def test_an_owner_is_told_that_pytorchs_older_variable_hides_the_cap(agent, owner):
    read(agent, "")
    shell = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    tasks = (submit(owner, gpus=gpus, captured_environment=shell) for gpus in (0.25, 1))
    assert ["not held to its share" in " ".join(warnings_of(each)) for each in tasks] == [True, False]


def test_a_task_over_its_share_is_warned_then_stopped_and_its_neighbour_is_spared(clock, owner, pair):
    tasks, use, _ = pair
    assert (use(20, 20), use(30, 20), use(30, 20)) == ([], ["warn"], [])
    (notice,) = Notice.objects.filter(user=owner, event__kind="usage.warned")
    assert "greedy has 30.0 GiB on GPU 0 of lab-1, where its share is 20.0 GiB" in notice.event.message
    for minute, gib, expected in ((9, 30, "running"), (10, 19, "running"), (11, 30, "stopping")):
        clock.move_to(at(8, minute))
        use(gib, 20)
        assert states(*tasks) == [expected, "running"]
        assert bool(tasks[0].reason_code == "over_share") == (gib > 20)


@pytest.mark.parametrize(("rule", "expected"), [("watch", []), ("warn", ["warn"])])
def test_milder_rules_stop_no_task(clock, pair, rule, expected):
    tasks, use, _ = pair
    Pool.objects.update(enforcement=rule)
    assert use(30, 20) == expected
    clock.move_to(at(8, 20))
    assert (use(30, 20), states(*tasks)) == ([], ["running"] * 2)


def test_use_is_its_holders_and_the_boards_energy_is_counted_once(clock, pair):
    tasks, use, _ = pair
    for minute in (0, 3):
        clock.move_to(at(8, minute))
        use(12)
    busy, idle = map(metering.measured, tasks)
    assert (busy.used_gpu_hours, busy.peak_memory_mib) == (pytest.approx(0.25 / 20), 12 * GIB)
    assert (idle.used_gpu_hours, idle.peak_memory_mib) == (0, 0)
    assert busy.board_kwh + idle.board_kwh == pytest.approx(0.28 / 20)


def test_of_a_logins_processes_only_the_largest_is_stopped(clock, agent, owner):
    read(agent, "")
    build.project("robots", bob := build.user("bob"))
    running(owner, 0.25), running(owner, 0.25), running(bob, 0.25, project="robots")
    logins = [{"account": name} for name in ("ada", "bob", "bob")]
    uses = [(0, "N/A", pid, gib * GIB) for pid, gib in ((1, 39), (2, 5), (3, 18))]
    (warning,) = read(agent, "", uses=uses, processes=logins)
    assert "bob has 23.0 GiB" in warning["text"]
    clock.move_to(at(8, 10))
    assert [(each["kind"], each["pid"]) for each in read(agent, "", uses=uses, processes=logins)] == [
        ("stop", 3)
    ]


def test_an_agent_reports_slices_their_use_and_their_repartition(clock, agent, owner):
    read(agent, "3g.40gb 2g.20gb", "")
    busy, idle = (running(owner, 1, mig_profile=profile) for profile in ("3g.40gb", "2g.20gb"))
    for minute in (0, 3):
        clock.move_to(at(8, minute))
        assert (
            read(agent, "3g.40gb 2g.20gb", "", uses=[(0, 0, 7, 39 * GIB)], processes=[{"account": "ada"}])
            == []
        )
    assert [metering.measured(each).board_kwh * 20 for each in (busy, idle)] == pytest.approx([0.12, 0.08])
    assert [bool(metering.measured(each).used_gpu_hours) for each in (busy, idle)] == [True, False]
    read(agent, "3g.40gb 1g.10gb 1g.10gb", "7g.80gb")
    profiles = sorted(gpu.mig_profile for gpu in Gpu.objects.filter(in_service=True))
    assert (profiles, states(busy, idle)) == (
        ["1g.10gb", "1g.10gb", "3g.40gb", "7g.80gb"],
        ["running", "ended"],
    )


def test_an_agent_adds_a_slices_own_uuid_and_disturbs_no_work(agent, owner):
    read(agent, "3g.40gb")
    booked = running(owner, 1, mig_profile="3g.40gb")
    read(agent, "3g.40gb", listing=mig.listing("3g.40gb"))
    submit(owner, reservation=booked.pk)
    plan_queue()
    (launched,) = agent.desired()
    assert launched["launch"]["environment"]["CUDA_VISIBLE_DEVICES"] == "MIG-own-0-0"


@pytest.mark.parametrize(("account", "used"), [("ada", [True, True, False]), ("root", [True] * 3)])
def test_a_process_keeps_each_part_that_it_may_be_using_from_idle_release(agent, owner, account, used):
    read(agent, "")
    build.project("robots", bob := build.user("bob"))
    running(owner, 0.25), running(owner, 0.25), running(bob, 0.25, project="robots")
    read(agent, "", uses=[(0, "N/A", 1, GIB)], processes=[{"account": account}])
    rows = Reservation.objects.order_by("pk")
    assert [bool(each.last_used_at) for each in rows] == used
    assert all(each.last_seen_at for each in rows)
