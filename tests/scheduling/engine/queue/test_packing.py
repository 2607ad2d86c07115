"""Parts of a GPU in the queue, and where work is put."""

from dataclasses import replace

from scheduling.engine.fleet import Gpu
from scheduling.engine.parts import WHOLE, exact, to_parts
from scheduling.engine.queue import Group, Reason, Reserved
from scheduling.engine.queue.packing import MAX_ARRIVALS, Arrivals
from scheduling.engine.resources import Resources, gpus_of, indices_of
from tests.scheduling.engine.queue.builders import Outcome, hold, node, reserved, task

QUARTER = exact(0.25)


def part(on, index, gpus, end=5, **fields):
    return hold(on, [index], -1, end, share=to_parts(gpus), **fields)


def arrivals(*needs):
    return Arrivals(("main", Resources(exact(gpus), *rest)) for gpus, *rest in needs)


def where(outcome, key=1):
    return [(each.node, *indices_of(each.devices)) for each in outcome.starts[key].assignments]


def test_parts_fill_one_gpu_before_the_next_and_the_one_too_many_waits():
    outcome = Outcome([node(1, 2)], [task(key, QUARTER) for key in range(9)])
    assert [where(outcome, key) for key in range(8)] == [[(1, 0)]] * 4 + [[(1, 1)]] * 4
    assert outcome.hours == {8: 1}


def test_replicas_share_a_gpu_but_no_part_is_split_between_two():
    assert where(Outcome([node(1, 2)], [task(1, QUARTER, replicas=3)])) == [(1, 0)] * 3
    assert Outcome([node(1, 2)], [task(1, exact(0.6), replicas=3)]).reasons == {1: Reason.TOO_LARGE}


def test_a_stream_of_parts_does_not_starve_a_task_that_needs_the_whole_gpu():
    outcome = Outcome([node(1, 1)], [task(1, age=10), task(2, QUARTER, hours=3)], [part(1, 0, 0.25, end=2)])
    assert outcome.reasons == {1: Reason.PROMISED, 2: Reason.BEHIND_PROMISE}


def test_a_quota_counts_parts_exactly():
    tenths = [task(key, exact(0.1)) for key in range(31)]
    assert len(Outcome([node(1)], tenths, groups={1: Group(quota_gpus=3)}).started) == 30


def test_a_part_leaves_room_for_the_parts_that_usually_come():
    holds, small = [part(1, 0, 0.5), part(1, 1, 0.2)], [task(1, exact(0.3))]
    assert where(Outcome([node(1, 2)], small, holds)) == [(1, 0)]
    assert where(Outcome([node(1, 2)], small, holds, arrivals=arrivals([0.5]))) == [(1, 1)]


def test_work_keeps_off_the_cpus_that_idle_gpus_need():
    nodes, hungry = [node(1, 2, cpus=16), node(2, 4, cpus=64)], [task(1, cpus=14)]
    assert Outcome(nodes, hungry).nodes(1) == [1]
    assert Outcome(nodes, hungry, arrivals=arrivals([1, 8], [1, 14])).nodes(1) == [2]


def test_old_arrivals_and_other_pools_are_no_part_of_the_mix():
    seen = arrivals([0.5], *[[1]] * (MAX_ARRIVALS - 1))
    assert seen.mix("main", 8, 64)
    seen.add("other", Resources(QUARTER))
    assert seen.mix("main", 8, 64) is None


def test_the_least_gpu_that_will_do_is_taken():
    nodes = [node(1, gib=80), node(2, gib=16), node(3, gib=24)]
    tasks = [task(key, needs={"gpu_memory_gib": gib}) for key, gib in enumerate([10, 20, 40])]
    outcome = Outcome(nodes, tasks, [hold(1, [0], -1, 5)])
    assert [outcome.nodes(key) for key in range(3)] == [[2], [3], [1]]


def test_a_slice_is_its_part_of_whichever_gpu_it_gets():
    mixed = replace(node(1), gpus=(Gpu(0, "A100", "", 80), Gpu(1, "T4", "", 16), Gpu(2, "P4", "", 8)))
    slices = [task(key, exact(10 / 16), needs={"gpu_slice_gib": 10}) for key in range(10)]
    given = [start.assignments[0] for start in Outcome([mixed], slices).starts.values()]
    assert [(indices_of(each.devices), gpus_of(each)) for each in given] == [
        ([1], 0.625),
        *[([0], 0.125)] * 8,
    ]


def test_tasks_stay_within_a_reservations_part():
    booked = reserved(1, [0], -1, 5, share=WHOLE // 2)
    tasks = [*(task(key, QUARTER, reservation=1) for key in (1, 2, 3)), task(4, reservation=1)]
    outcome = Outcome([node(1, 1)], tasks, [booked], reservations={1: Reserved(True, True)})
    assert outcome.reasons == {3: Reason.RESERVATION_FULL, 4: Reason.TOO_LARGE}


def test_only_as_many_borrowers_leave_as_the_owners_part_needs():
    booked = reserved(1, [0], -1, 5)
    borrowers = [part(1, 0, 0.25, holder=key, parent=booked.id, preemptible=True) for key in range(10, 14)]
    owners = [task(1, exact(0.5), reservation=1)]
    outcome = Outcome([node(1, 1)], owners, [booked, *borrowers], reservations={1: Reserved(True, True)})
    assert len(outcome.decisions.evictions) == 2
