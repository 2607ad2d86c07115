"""Random fleets, calendars and queues, judged by the ledger's rules, which know nothing of the queue."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from scheduling.engine import invariants
from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.parts import exact, is_part, to_parts
from scheduling.engine.queue import Fleet, Group, Reserved, Role, why_never
from scheduling.engine.resources import devices_of, gpus_of
from tests.scheduling.engine.queue.builders import HOUR, Outcome, hold, hold_ids, node, task


def faults(nodes, holds):
    sizes = {n.id: invariants.Capacity(devices_of(g.index for g in n.gpus), n.cpus, None) for n in nodes}
    return list(invariants.violations(holds, sizes, 0))


@st.composite
def worlds(draw):
    rng = draw(st.randoms(use_true_random=True))
    nodes = [
        node(key, rng.choice([0, 2, 4, 8]), cpus=rng.choice([None, 8, 16]), site=rng.choice("aab"))
        for key in range(rng.randint(1, 4))
    ]
    holds, reservations, parts = [], {}, rng.choice([[], [exact(0.25), exact(0.4), exact(0.6)]])
    for key in range(1, rng.randint(1, 12)):
        on, start, kind = rng.choice(nodes), rng.choice([-1, -1, 1, 3]), rng.choice([*Kind, Kind.RESERVATION])
        gpus = [gpu.index for gpu in on.gpus if rng.random() < 0.5]
        new = hold(
            on.id, gpus, start, start + rng.randint(2, 6), kind=kind, holder=key, cpus=rng.choice([0, 4])
        )
        if parts and len(gpus) == 1 and kind is not Kind.MAINTENANCE:
            new.share = to_parts(rng.choice(parts))
        if not faults(nodes, [*holds, new]):
            holds.append(new)
            if kind is Kind.RESERVATION:
                reservations[key] = Reserved(start < 0, rng.random() < 0.7)
    tasks = []
    for key in range(100, 100 + rng.randint(1, 12)):
        roles = [
            Role(rng.randint(1, 3), rng.choice([0, 1, 1, 2, 4, *parts]), rng.randint(1, 4))
            for _ in range(rng.choice([1, 1, 2]))
        ]
        inside = rng.choice([*reservations, *[None] * 6])
        loose = not inside and rng.random() < 0.4
        fields = {"hours": rng.randint(1, 6), "group": rng.randint(1, 3), "age": rng.choice([0, 1, 40])}
        tasks.append(task(key, roles=tuple(roles), reservation=inside, preemptible=loose, **fields))
    return nodes, tasks, holds, reservations


def holds_of(start):
    return [
        Allocation(
            next(hold_ids),
            Kind.TASK,
            start.task,
            p.node,
            p.devices,
            p.cpus,
            p.memory_gib,
            0,
            start.end,
            parent,
            share=p.share,
        )
        for p, parent in zip(start.assignments, start.parents or [None] * len(start.assignments), strict=True)
    ]


@settings(max_examples=300)
@given(worlds())
def test_starts_break_no_rule_and_give_each_task_what_it_asked_for(world):
    nodes, tasks, holds, reservations = world
    outcome = Outcome(nodes, tasks, holds, {1: Group(quota_gpus=4)}, reservations=reservations)
    assert faults(nodes, holds + [new for start in outcome.starts.values() for new in holds_of(start)]) == []
    assert sorted([*outcome.starts, *outcome.waits]) == [each.id for each in tasks]
    started = [(each, outcome.starts[each.id]) for each in tasks if each.id in outcome.starts]
    assert sum(each.gpus for each, _ in started if each.group == 1 and not each.reservation) <= 4
    for each, start in started:
        asked = [(role.gpus, role.cpus) for role in each.roles for _ in range(role.replicas)]
        assert [(gpus_of(part), part.cpus) for part in start.assignments] == asked
        assert len({nodes[part.node].site for part in start.assignments}) == 1
        assert 0 < start.end <= each.limit_s
        assert start.end == each.limit_s or start.borrowed or each.reservation
        assert each.preemptible or not start.borrowed


@settings(max_examples=200)
@given(worlds())
def test_a_lone_task_starts_exactly_when_it_was_told(world):
    nodes, tasks, holds, _ = world
    role = tasks[0].roles[0]
    # Several parts on one node are estimated as if they needed one GPU, which may be later.
    role = role._replace(replicas=1) if is_part(role.gpus) else role
    lone = replace(tasks[0], roles=(role,), reservation=None, preemptible=False)

    def starts_at(hour):
        later = [replace(h, start=h.start - hour * HOUR, end=h.end - hour * HOUR) for h in holds]
        return Outcome(nodes, [lone], [h for h in later if h.end > 0]).started

    first = next((hour for hour in range(10) if starts_at(hour)), None)
    assert (first is None) == bool(why_never(lone, Fleet(nodes)))
    if first:
        assert Outcome(nodes, [lone], holds).hours[lone.id] == first
