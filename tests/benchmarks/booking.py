"""CPU time of the reservation services on a full calendar.

    TIDE_DATA_DIR=$(mktemp -d) python -m tests.benchmarks.booking

Each node has 8 GPUs and a seeded run of reservations of 1 to 8 GPUs and 4 to 30 hours. Nothing is kept.
"""

import os
import random
import statistics
import time
from datetime import timedelta
from functools import partial

import django

HOUR = timedelta(hours=1)
SIZES = ((128, 28), (1250, 4))  # nodes, and reservations on each


def fill(node_count, each, now):
    from hardware.models import Gpu, Node
    from scheduling.engine.fleet import Part
    from scheduling.models import Allocation, Reservation
    from scheduling.services import ledger
    from tests.support import build

    admin, pool, rng = build.user("admin", admin=True), build.pool("main"), random.Random(1)
    project = build.project("vision", admin)
    common = {"owner": admin, "project": project, "group": project.group, "pool": pool, "given_model": "A100"}
    nodes = Node.objects.bulk_create(Node(pool=pool, name=f"n{n}", cpus=96) for n in range(node_count))
    Gpu.objects.bulk_create(Gpu(node=node, index=i, model="A100") for node in nodes for i in range(8))
    placed = []
    for node in nodes:
        end = now + 2 * HOUR
        for _ in range(each):
            start = end + rng.randint(0, 6) * HOUR
            end, gpus = start + rng.randint(4, 30) * HOUR, rng.choice([1, 2, 4, 8, 8])
            held = Reservation(gpus=gpus, cpus=8 * gpus, start=start, end=end, state="approved", **common)
            placed.append((held, Part(node.pk, 2**gpus - 1, held.cpus)))
    Reservation.objects.bulk_create(held for held, _ in placed)
    Allocation.objects.bulk_create(ledger.draft(r, part, pool.pk, r.start, r.end) for r, part in placed)
    return admin


def median_ms(work):
    from django.db import transaction

    seconds = []
    for _ in range(5):
        with transaction.atomic():
            began = time.process_time()
            work()
            seconds.append(time.process_time() - began)
            transaction.set_rollback(True)
    return 1000 * statistics.median(seconds)


def measure(node_count, each):
    from django.utils import timezone

    from scheduling.services.reservations import Action, Search, act, find, preview, request
    from tests.support.booking import asking

    now = timezone.now()
    admin = fill(node_count, each, now)
    shapes = {
        "fits as things lie": (1, 1),
        "needs moves": (32, 4),
        "too few GPUs": (8 * node_count, node_count),
    }
    for name, (gpus, nodes) in shapes.items():
        wanted = asking(gpus, now + 10 * HOUR, now + 30 * HOUR, node_count=nodes)
        yield f"preview, {name}", median_ms(partial(preview, admin, wanted))
        if (stored := request(admin, wanted)).state == "pending":
            yield f"approve, {name}", median_ms(partial(act, admin, stored.pk, Action.APPROVE))
        act(admin, stored.pk, Action.CANCEL)
    yield "find 64 GPUs for 24 hours", median_ms(partial(find, admin, Search(gpus=64, hours=24)))


def main():
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tide.settings")
    django.setup()
    from django.db import transaction

    from tide.management.base import prepare_database

    prepare_database()
    for node_count, each in SIZES:
        print(f"{node_count:,} nodes, {node_count * each:,} reservations")
        with transaction.atomic():
            for name, milliseconds in measure(node_count, each):
                print(f"  {name:<32}{milliseconds:6.0f} ms")
            transaction.set_rollback(True)


if __name__ == "__main__":
    main()
