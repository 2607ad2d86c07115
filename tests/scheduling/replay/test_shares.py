"""Floods, replayed for weeks on two nodes."""

import random
from collections import Counter, deque
from itertools import product

import pytest

from scheduling.engine.queue import Group
from scheduling.replay.learning import starts_of
from scheduling.replay.scenario import Scenario, Site
from scheduling.replay.tasks import TaskReplay
from tests.scheduling.engine.queue.builders import HOUR, node
from tests.scheduling.replay.test_tasks import job, replay

GPUS, WEEKS_H, WAITING = 16, 30 * 24, 16
SHAPES = [(1, 1, 24), (4, 1, 6), (8, 2, 3), (8, 2, 24)]  # GPUs each, replicas and hours


class Flood(TaskReplay):
    """Each group's tasks are let in a few at a time, which keeps cycles short. `fresh` ones have no age."""

    def __init__(self, tasks, weights, fresh):
        super().__init__(Scenario({"home": Site("home")}, [node(0), node(1)], tasks))
        self.fresh, self.backlogs = fresh, {}
        for each in self.arriving:
            self.backlogs.setdefault(each.group, deque()).append(each)
        for group, weight in weights.items():
            self.groups[self.group_ids[group]] = Group(weight)

    def admit_arrivals(self, now):
        self.arriving.clear()
        waiting = Counter(each.group for each in self.pending.values())
        for group, backlog in self.backlogs.items():
            for _ in range(WAITING - waiting[group] if now < WEEKS_H * HOUR else 0):
                self.arriving.append(backlog.popleft())
                self.arriving[-1].submitted = now if self.fresh else 0
        super().admit_arrivals(now)


def flood(group, gpus, replicas, hours):
    count = int(GPUS * WEEKS_H / (gpus * replicas * hours)) + 2 * WAITING
    return [job(f"{group}-{n}", group, 0, hours, gpus, replicas) for n in range(count)]


def share(group, placed, start_h=0, end_h=WEEKS_H):
    used = Counter()
    for each in placed:
        seconds = min(each.end, end_h * HOUR) - max(each.start, start_h * HOUR)
        used[each.name.startswith(group)] += each.gpus * max(0, seconds)
    return used[True] / used.total()


@pytest.mark.parametrize(("heavy", "light"), list(product(SHAPES, SHAPES)))
def test_weights_of_three_to_one_give_that_in_gpu_hours_whatever_the_sizes_and_lengths(heavy, light):
    fresh = (SHAPES.index(heavy) + SHAPES.index(light)) % 2
    placed = Flood(flood("heavy", *heavy) + flood("light", *light), {"heavy": 3}, fresh).run()
    assert share("heavy", placed) == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize("shape", [(8, 1, 24), (8, 2, 24)])
def test_teaching_the_predictor_with_short_runs_gains_no_share(shape):
    gpus, replicas, hours = shape
    decoy = {"hours": 0.001, "gpus": gpus, "replicas": replicas, "limit_h": hours}
    gamed = [
        each
        for real in flood("gamer", *shape)
        for each in (*(job(f"{real.name}-{n}", "gamer", 0, **decoy) for n in range(8)), real)
    ]
    placed = Flood(gamed + flood("honest", *shape), {}, fresh=True).run()
    assert share("gamer", placed) == pytest.approx(0.5, abs=0.03)


def test_a_backlog_gains_nothing_by_its_age():
    old = [job(f"old-{n}", "old", 0, 6, 8) for n in range(80)]
    placed = replay(old + [job(f"new-{n}", "new", 96, 12, 8) for n in range(40)], nodes=2)
    assert share("old", placed, 96, 144) == 0
    assert share("old", placed, 0, 336) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("seed", [1, 3])
def test_a_large_long_task_starts_though_the_fleet_is_never_short_of_short_ones(seed):
    rng = random.Random(seed)
    groups = ["own", "a", "b", "c"][: seed + 1]
    small = [job(f"t{n}", rng.choice(groups), n * 0.7, rng.uniform(3, 5), 4, limit_h=5) for n in range(330)]
    placed = replay([*small, job("large", "own", 24, 100, gpus=8, replicas=2)], nodes=2)
    assert next(each.start for each in placed if each.name == "large") < small[-1].submit - 24 * HOUR


def test_a_group_that_stays_over_its_share_by_backfilling_does_not_starve_its_own_large_task():
    rivals = [job(f"rival-{n}", "rival", 0, 12, 6) for n in range(130)]
    small = [job(f"small-{n}", "own", n * 6, 12, 2) for n in range(120)]
    placed = replay([*rivals, *small, job("large", "own", 49, 2, 8, 2)], nodes=2, weights={"rival": 6})
    assert 7 * 24 * HOUR < next(each.start for each in placed if each.name == "large") < 21 * 24 * HOUR


@pytest.mark.parametrize("seed", range(12))
def test_with_exact_limits_and_no_later_arrivals_the_estimates_are_exact(seed):
    rng = random.Random(seed)

    def some(prefix, submit_h):
        shapes = (rng.choice([(1, 1), (1, 3), (2, 1), (4, 1), (8, 1), (8, 2), (4, 5)]) for _ in range(25))
        return [
            job(
                f"{prefix}{n}",
                rng.choice("abc"),
                submit_h(),
                rng.choice([1, 2, rng.uniform(0.1, 30)]),
                *shape,
            )
            for n, shape in enumerate(shapes)
        ]

    tasks = some("early", lambda: rng.uniform(0, 20)) + some("last", lambda: 20)

    def estimator(cycle, arrived):
        return starts_of(cycle, arrived, likely=bool(seed % 2)) if cycle.now == 20 * HOUR else {}

    last = [p for p in replay(tasks, 3, {"a": rng.choice([1, 3])}, estimator) if p.name.startswith("last")]
    assert [each.expected_start for each in last] == [each.start for each in last]
    assert len({each.start for each in last}) > 5
