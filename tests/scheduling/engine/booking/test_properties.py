"""Random pools and runs of requests, checked after every decision."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from scheduling.engine.booking import (
    FREEZE_S,
    Calendar,
    Fit,
    alternatives,
    book,
    earliest,
    extend,
    fit_as_is,
    horizon,
    is_hopeless,
    never_fits,
    rearrangement,
)
from scheduling.engine.fleet import Kind
from scheduling.engine.resources import Assignment
from tests.scheduling.engine.booking.builders import HOUR, Desk, ask, node

SEEDS = range(40)


@pytest.fixture(autouse=True)
def _give_up_sooner(monkeypatch):
    monkeypatch.setattr(rearrangement, "MAX_EFFORT", 5_000)


def random_desk(rng):
    kinds = [["A100"] * 4, ["A100"] * 4, ["A100"] * 2, ["A100", "T4"] * 2]
    desk = Desk(
        *(node(id, rng.choice(kinds), cpus=rng.choice([None, 12]), memory_gib=32) for id in range(1, 6))
    )
    desk.hold(1, 0, rng.randint(1, 30), gpus=1, kind=Kind.TASK, cpus=4, preemptible=True)
    desk.hold(2, 0, rng.randint(1, 30), gpus=3, kind=Kind.TASK, preemptible=rng.random() < 0.5)
    desk.hold(3, start := rng.randint(0, 20), start + 2, gpus=0, kind=Kind.MAINTENANCE)
    return desk


def random_requests(rng):
    for step in range(40):
        now, nodes = step / 4, rng.choice([1, 1, 1, 2, 3])
        start = now + rng.randint(0, 60) / 4
        gpus = rng.choice([0, nodes, rng.randint(nodes, 4 * nodes), 4 * nodes])
        more = {"cpus": rng.randint(nodes, 7 * nodes), "memory_gib": rng.choice([0, 11 * nodes + 1])}
        named = tuple(rng.sample(range(1, 6), nodes)) if rng.random() < 0.1 else ()
        yield now, ask(start, start + rng.randint(1, 6), gpus, nodes, named_nodes=named, **more)


def history(seed):
    """Each request with the desk as it stands, before the request is booked."""
    rng = random.Random(seed)
    desk = random_desk(rng)
    for now, request in random_requests(rng):
        yield desk, now, request
        desk.book(request, now)


def test_rearranging_keeps_every_promise_and_leaves_started_work_alone():
    seen = Counter()
    for seed in SEEDS:
        rng = random.Random(seed)
        desk = random_desk(rng)
        for now, request in random_requests(rng):
            promised = dict(desk.requests)
            fixed = [
                h for h in desk.holds if h.start <= now * HOUR + FREEZE_S or h.kind is not Kind.RESERVATION
            ]
            answer = desk.book(request, now)
            desk.check()
            assert promised.items() <= desk.requests.items()
            cut = answer.cut if isinstance(answer, Fit) else ()
            assert all(hold in desk.holds or (hold.preemptible and hold.id in cut) for hold in fixed)
            seen.update(moves=isinstance(answer, Fit) and bool(answer.moved), cuts=bool(cut))
    assert min(seen["moves"], seen["cuts"]) >= 20


def test_every_alternative_can_be_booked():
    seen = Counter()
    for seed in SEEDS[:20]:
        for desk, now, request in history(seed):
            calendar = desk.calendar()
            for change, other in alternatives(request, calendar).items():
                assert isinstance(book(other, calendar, now * HOUR), Fit)
                assert never_fits(other, desk.calendar()) is None
                seen[change] += 1
    assert len(seen) == 3


def test_the_earliest_start_is_the_first_that_trying_every_start_finds():
    for seed in SEEDS[:8]:
        for desk, _, request in history(seed):
            calendar = Calendar(desk.nodes, [hold for hold in desk.holds if not hold.preemptible])
            starts = sorted({request.start, *(hold.end for hold in desk.holds if hold.end > request.start)})
            tries = (replace(request, start=t, end=t + request.end - request.start) for t in starts)
            first = next((each for each in tries if fit_as_is(each, calendar)), None)
            assert earliest(request, desk.calendar()) == first
            assert (first is None) == (never_fits(request, desk.calendar()) is not None)


def test_a_decision_depends_only_on_the_holds_that_a_caller_must_load_and_not_on_their_order():
    for seed in SEEDS[:10]:
        for desk, now, request in history(seed):
            answer, (since, until) = book(request, desk.calendar(), now * HOUR), horizon(request)
            near = [hold for hold in reversed(desk.holds) if hold.end > since and hold.start < until]
            assert book(request, Calendar(desk.nodes[::-1], near, desk.requests), now * HOUR) == answer
            during = [hold for hold in near if hold.end > request.start and hold.start < request.end]
            narrow = Calendar(desk.nodes, during)
            assert fit_as_is(request, narrow) in (None, answer)
            assert not is_hopeless(request, narrow) or book(request, narrow, now * HOUR) == answer


def test_an_extension_never_moves_the_one_extended():
    moves = 0
    for seed in SEEDS:
        *_, (desk, now, _) = history(seed)
        for running in [each for each in desk.requests.values() if each.start <= now * HOUR < each.end]:
            own = desk.held_by(running.id)
            parts = [Assignment(hold.node, hold.devices, hold.cpus, hold.memory_gib) for hold in own]
            added = replace(running, start=running.end, end=running.end + 2 * HOUR)
            if isinstance(fit := extend(added, parts, desk.calendar(), now * HOUR), Fit):
                assert set(fit.assignments) == set(parts)
                desk.apply(replace(added, id=next(desk.ids)), fit)
                assert desk.held_by(running.id) == own
                desk.check()
                moves += bool(fit.moved)
    assert moves >= 5
