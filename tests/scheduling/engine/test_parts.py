from fractions import Fraction
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduling.engine import invariants, timeline
from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.messages import Message
from scheduling.engine.parts import WHOLE, exact, from_parts, to_parts
from scheduling.engine.resources import Assignment, FreeResources, Resources, devices_of, indices_of

NODE = FreeResources(devices_of([0, 1]), inf, inf)


def part(key, gpus, index=0, start=0, end=10, kind=Kind.TASK, parent=None):
    held = Assignment(1, devices_of([index]), share=to_parts(gpus))
    allocation = Allocation.of(held, start, end, kind, key, key)
    allocation.parent = parent
    return allocation


def faults(*allocations):
    return list(invariants.violations(allocations, {1: invariants.Capacity(NODE.devices, None, None)}, 0))


@pytest.mark.parametrize("pieces", [3, 4, 7, 8, 10, 100])
def test_equal_parts_add_up_to_exactly_one_gpu(pieces):
    total = sum([exact(1 / pieces)] * pieces)
    assert (total, type(total)) == (1, int)


@settings(max_examples=50)
@given(st.lists(st.integers(-(10**9), 10**9), max_size=30))
def test_sums_are_those_of_the_integers(parts):
    assert sum(map(from_parts, parts)) == float(Fraction(sum(parts), WHOLE))
    assert [to_parts(from_parts(each)) for each in parts] == parts


def test_a_part_is_worded_with_three_decimals():
    assert Message("gpus", n=exact(1 / 7)) == "0.143 GPUs"


def test_the_checker_catches_an_excess_of_a_single_part():
    full = [part(key, 1 / 7) for key in range(1, 8)]
    assert faults(*full) == []
    full[-1].share += 1
    assert faults(*full) == ["task 7 on node 1 overcommits GPU 0: 42,001 of its 42,000 parts are held"]


def test_the_checker_keeps_parts_off_a_whole_gpu_and_tasks_within_their_reservations_part():
    assert "shares GPUs [0]" in faults(part(1, 1), part(2, 0.01))[0]
    host = part(1, 0.5, kind=Kind.RESERVATION)
    assert faults(host, part(2, 0.25, parent=1), part(3, 0.25, parent=1)) == []
    assert "overcommits GPU 0" in faults(host, part(2, 0.25, parent=1), part(3, 0.26, parent=1))[0]
    assert "overcommits GPU 0" in faults(host, part(2, 1, parent=1))[0]


@settings(max_examples=150)
@given(st.randoms(use_true_random=True))
def test_the_timeline_offers_a_part_exactly_where_the_checker_allows_it(rng):
    held = []
    for key in range(1, 15):
        gpus, start = rng.choice([0.25, 0.3, 0.5, 0.7, 1]), rng.randrange(8)
        end, need = start + rng.randint(1, 4), Resources(exact(gpus))
        on_node = timeline.by_node([1], held)[1]
        allowed = [index for index in (0, 1) if not faults(*held, part(key, gpus, index, start, end))]
        assert indices_of(timeline.fit(NODE, need, timeline.during(on_node, start, end)) or 0) == allowed
        later = timeline.earliest(NODE, need, on_node, start, end - start)
        fits = (
            at
            for at in range(start, 20)
            if any(not faults(*held, part(key, gpus, index, at, at + end - start)) for index in (0, 1))
        )
        assert later == next(fits)
        held += [part(key, gpus, index, start, end) for index in allowed[:1]]
