"""How long the tick takes with a long queue, and how long it holds the ledger lock.

    TIDE_DATA_DIR=$(mktemp -d) python -m tests.benchmarks.queueing

Each case is built in a transaction and undone, so commits are not timed, and no backend is called.
"""

import os
import random
import time
from contextlib import contextmanager
from datetime import timedelta
from unittest import mock

import django

# Nodes of 8 GPUs, whether they are full, upcoming reservations, waiting tasks, and their GPUs each.
CASES = {
    "full nodes": (128, True, 0, 5000, (1, 1, 1, 2, 4, 8, 8, 16)),
    "a tenth": (125, False, 500, 500, (1, 2, 4, 4, 4, 4, 4)),
    "large": (1250, False, 5000, 5000, (1, 2, 4, 4, 4, 4, 4)),
}
GROUPS = 50
HOUR = timedelta(hours=1)


def build_fleet(count):
    from hardware.models import Gpu, Node
    from tests.support import build

    pool = build.pool("lab", backend="local")
    nodes = Node.objects.bulk_create(
        Node(pool=pool, name=f"n{n}", cpus=64, memory_gib=512) for n in range(count)
    )
    Gpu.objects.bulk_create(
        Gpu(node=node, index=i, model="A100", memory_gib=80) for node in nodes for i in range(8)
    )
    owner = build.user("owner")
    projects = [build.project(f"p{n}", owner, in_group=f"g{n}") for n in range(GROUPS)]
    return nodes, [{"owner": owner, "project": p, "group": p.group, "pool": pool} for p in projects]


def reserve(rng, payers, periods, state):
    from scheduling.engine.fleet import Part
    from scheduling.models import Allocation, Reservation
    from scheduling.services import ledger

    rows = Reservation.objects.bulk_create(
        Reservation(**rng.choice(payers), gpus=gpus, start=start, end=end, state=state, lends_idle=False)
        for _, gpus, start, end in periods
    )
    Allocation.objects.bulk_create(
        ledger.draft(row, Part(node.pk, 2**gpus - 1), "lab", start, end)
        for row, (node, gpus, start, end) in zip(rows, periods, strict=True)
    )


def enqueue(rng, payers, count, sizes, now):
    from scheduling.models import Role, Task

    tasks = Task.objects.bulk_create(
        Task(
            **rng.choice(payers),
            name=f"t{n}",
            gpus=rng.choice(sizes),
            limit_s=60 * rng.randint(15, 24 * 60),
            submitted_at=now - rng.uniform(0, 24) * HOUR,
        )
        for n in range(count)
    )
    Role.objects.bulk_create(
        Role(task=t, command="true", replicas=-(-t.gpus // 8), gpus=min(t.gpus, 8), cpus=4, memory_gib=32)
        for t in tasks
    )
    Task.pools.through.objects.bulk_create(Task.pools.through(task=task, pool_id="lab") for task in tasks)


def build_case(node_count, full, reservations, waiting, sizes):
    from django.utils import timezone

    rng, now = random.Random(0), timezone.now()
    nodes, payers = build_fleet(node_count)
    reserve(
        rng, payers, [(n, 8, now - HOUR, now + rng.uniform(1, 24) * HOUR) for n in nodes if full], "running"
    )
    upcoming = []
    for n in range(reservations):
        start = now + (n // node_count * 72 + rng.uniform(12, 60)) * HOUR
        upcoming.append(
            (nodes[n % node_count], rng.choice([2, 4, 8]), start, start + rng.uniform(1, 12) * HOUR)
        )
    reserve(rng, payers, upcoming, "approved")
    enqueue(rng, payers, waiting, sizes, now)


def timed_tick():
    """Seconds of CPU: the whole tick, until the last start was recorded, and the longest hold of the lock."""
    from scheduling.services import ledger
    from scheduling.services.queue import planning
    from scheduling.services.tick import tick

    locked, record, snapshot, locks, marks = (
        ledger.locked,
        planning.record_starts,
        planning.take_snapshot,
        [0],
        [],
    )

    @contextmanager
    def timed_lock():
        began = time.process_time()
        with locked() as now:
            yield now
        locks.append(time.process_time() - began)

    with (
        mock.patch.object(ledger, "locked", timed_lock),
        mock.patch.object(
            planning, "take_snapshot", lambda now: (marks.append(time.process_time()), snapshot(now))[1]
        ),
        mock.patch.object(
            planning, "record_starts", lambda *args: (record(*args), marks.append(time.process_time()))
        ),
    ):
        began = time.process_time()
        tick()
    return time.process_time() - began, marks[1] - marks[0], max(locks)


def main():
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tide.settings")
    django.setup()
    from django.db import transaction

    from scheduling.models import Task
    from tide.management.base import prepare_database

    prepare_database()
    for name, case in CASES.items():
        with transaction.atomic():
            build_case(*case)
            first_s, starting_s, lock_s = timed_tick()
            starts = Task.objects.filter(state="starting").count()
            estimates = Task.objects.exclude(estimated_start=None).count()
            print(
                f"{name}: {starts} starts ({starts / starting_s:.0f} a second), {estimates} estimates; "
                f"tick {first_s:.2f} s, lock {lock_s:.2f} s; next tick {timed_tick()[0]:.2f} s"
            )
            transaction.set_rollback(True)


if __name__ == "__main__":
    main()
