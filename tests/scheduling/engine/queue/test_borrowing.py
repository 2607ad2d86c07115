"""Guarantees and ceilings. Group 1 borrows, unless a test says otherwise."""

from collections import Counter
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from scheduling.engine.queue import DEFAULT_POLICY, Cycle, Fleet, Group, Reason, Snapshot, Span
from scheduling.engine.resources import gpus_of
from tests.scheduling.engine.queue.builders import HOUR, Outcome, hold, node, task
from tests.scheduling.engine.queue.test_properties import faults

NODES = [node(key) for key in range(4)]
GRACE_S = 36


def loose(key, gpus=1, **fields):
    return task(key, gpus, preemptible=True, grace_s=GRACE_S, **fields)


def running(key, on, gpus, *, group=1, preemptible=True, age=1, end=9):
    return hold(on, gpus, -age, end, holder=key, group=group, preemptible=preemptible, grace_s=GRACE_S)


def charged(terms, holds):
    def of(key, group):
        spans = [Span(h.start, h.end, gpus_of(h), h.preemptible) for h in holds if h.group == key]
        return group._replace(held_gpus=sum(span.gpus for span in spans), spans=spans)

    return {key: of(key, terms.get(key, Group())) for key in (1, 2, 3)}


def outcome(terms, tasks, holds=(), nodes=NODES, **fields):
    return Outcome(nodes, tasks, holds, charged(terms, holds), **fields)


def test_preemptible_tasks_use_idle_gpus_up_to_the_ceiling_and_others_keep_to_the_quota():
    tasks = [task(1), task(2), *(loose(key, 8) for key in (3, 4, 5))]
    result = outcome({1: Group(quota_gpus=1, ceiling_gpus=20)}, tasks)
    assert [(key, start.beyond_quota) for key, start in result.starts.items()] == [
        (1, False),
        (3, True),
        (4, True),
    ]
    assert "quota of 1 GPU" in result.waits[2].sentence
    assert "ceiling of 20 GPUs" in result.waits[5].sentence
    assert outcome({1: Group(quota_gpus=1)}, tasks).started == [1]


def test_the_newest_borrower_gives_way_within_its_grace_and_those_within_the_quota_stay():
    holds = [running(10 + on, on, range(8), age=5 - on) for on in range(4)]
    tasks = [task(key, 8, group=2) for key in range(4)]
    result = outcome({1: Group(quota_gpus=16, ceiling_gpus=32)}, tasks, holds)
    assert {each.task for each in result.decisions.evictions} == {12, 13}
    assert [result.reasons[key] for key in (0, 1)] == [Reason.EVICTING] * 2
    assert result.hours[0] == result.hours[1] == GRACE_S / HOUR


def test_nobody_more_is_evicted_while_a_borrower_is_leaving_or_is_slow_to_go():
    terms, waiting = {1: Group(quota_gpus=0, ceiling_gpus=32)}, [task(1, 8, group=2)]
    *others, last = (running(10 + on, on, range(8)) for on in range(4))
    leaving = outcome(terms, waiting, [*others, replace(last, end=GRACE_S / 2)])
    slow = outcome(terms, waiting, others, blocked=[last.assignment], departing=[last.assignment])
    outside_work = outcome(terms, waiting, others, blocked=[last.assignment])
    assert [len(each.decisions.evictions) for each in (leaving, slow, outside_work)] == [0, 0, 1]
    assert leaving.reasons == slow.reasons == {1: Reason.EVICTING}


def test_a_group_at_its_ceiling_makes_room_for_its_own_task_that_cannot_be_evicted():
    holds = [running(10, 0, range(8), age=2), running(11, 1, range(8))]
    result = outcome({1: Group(quota_gpus=8, ceiling_gpus=16)}, [task(1, 4), loose(2)], holds)
    assert (result.started, result.decisions.evictions) == ([], [(11, 1)])


def test_guaranteed_gpus_are_only_lent_and_come_back_before_older_tasks_get_any():
    terms = {2: Group(guaranteed_gpus=8)}
    first = outcome(terms, [*(task(key, 8) for key in range(4)), task(8, 8, replicas=4)])
    assert len(first.started) == 3
    assert first.reasons == {3: Reason.GUARANTEED, 8: Reason.GUARANTEED}
    assert (first.hours[3], first.hours[8]) == (1, None)
    holds = [running(10 + on, on, range(8), preemptible=False) for on in range(3)]
    assert outcome(terms, [loose(1, 8)], holds).started == [1]
    tasks = [loose(1, 8, group=3, age=90), task(2, 8, group=2), task(3, 8, group=2)]
    assert outcome(terms, tasks, [*holds, running(13, 3, range(8))]).decisions.evictions == [(13, 2)]


def test_small_tasks_cannot_keep_a_large_one_from_the_gpus_that_are_not_guaranteed():
    holds = [running(10, 0, range(8), preemptible=False, end=2)]
    tasks = [task(1, 8, replicas=3, age=90), task(2, hours=3), task(3, hours=1)]
    assert outcome({2: Group(guaranteed_gpus=8)}, tasks, holds).started == [3]


@settings(max_examples=25)
@given(st.randoms(use_true_random=True))
def test_over_random_days_no_mark_is_passed_and_a_guaranteed_task_waits_one_grace_period_at_most(rng):
    terms = {}
    for key in (1, 2, 3):
        guaranteed, quota = rng.choice([0, 2, 4]), rng.choice([None, 4, 6])
        ceiling = rng.choice([None, quota and quota + rng.choice([2, 12])])
        terms[key] = Group(guaranteed_gpus=guaranteed, quota_gpus=quota, ceiling_gpus=ceiling)
    fleet, holds, pending, now = Fleet(NODES[:2]), [], {}, 0
    for step in range(25):
        if step % 3 == 0:
            for key in range(10 * step, 10 * step + rng.randint(1, 8)):
                make, shape = rng.choice([loose, loose, task]), {"replicas": rng.choice([1, 1, 2, 4])}
                new = make(key, group=rng.randint(1, 3), hours=rng.randint(1, 5), **shape)
                pending[key] = replace(new, submitted=now)
        holds = [each for each in holds if each.end > now]
        held = Counter(each.group for each in holds)
        snapshot = Snapshot(now, fleet, holds, list(pending.values()), charged(terms, holds))
        decisions = (cycle := Cycle(snapshot, DEFAULT_POLICY)).decide()
        for key in {*cycle.started, *cycle.cleared_by}:
            held[pending[key].group] += pending[key].gpus
        for evicted, _ in decisions.evictions:
            its = [each for each in holds if each.holder == evicted]
            assert its[0].preemptible
            assert held[its[0].group] > terms[its[0].group].guaranteed_gpus
            for each in its:
                each.end = min(each.end, now + GRACE_S)
        for start in decisions.starts:
            holds += start.allocations(pending.pop(start.task), now)
        assert faults(NODES, [replace(each, id=key) for key, each in enumerate(holds)]) == []
        for key, group in terms.items():
            own = [each for each in holds if each.group == key]
            assert len(own) <= (group.ceiling_gpus or group.quota_gpus or 16)
            assert sum(not each.preemptible for each in own) <= (group.quota_gpus or 16)
            if step % 3 == 1:  # one grace period after the arrivals
                assert all(
                    len(own) + t.gpus > group.guaranteed_gpus for t in pending.values() if t.group == key
                )
        now += GRACE_S if step % 3 < 2 else HOUR / 2 + 0.5
