"""Random requests, actions, tasks, node changes and ticks, in any order, never break a ledger rule."""

import logging
import os
import random
from contextlib import suppress
from datetime import timedelta
from fractions import Fraction

import pytest
from django.utils import timezone

from hardware.models import Gpu, Node
from scheduling.backends.state import ReplicaStatus
from scheduling.core import consistency
from scheduling.errors import Refusal
from scheduling.models import Allocation, Amendment, Event, Maintenance, ReplicaState, Reservation, Task
from scheduling.models.reservation import LIVE
from scheduling.models.task import DONE
from scheduling.services import nodes, reservations, tasks, tick
from scheduling.services.reservations import Action
from tests.support import build, mig
from tests.support.attempts import sync_all
from tests.support.backends import StandIn
from tests.support.booking import ask
from tests.support.queueing import submit

WALKS = int(os.environ.get("TIDE_TEST_WALKS", 3))
STEPS = 150
LAYOUTS = ("3g.40gb 1g.10gb", "1g.10gb 3g.40gb 3g.40gb", "1g.10gb 1g.10gb", "")


class Walk(StandIn):
    """Each public method is one thing that might happen next. It also plays a backend that acts at random."""

    def __init__(self, seed, clock, admin):
        self.random, self.clock, self.admin = random.Random(seed), clock, admin
        self.pools = [build.pool(name, backend="local", gpu_sharing=True) for name in ("east", "west")]
        for number, (gpus, model) in enumerate([(4, "A100"), (4, "A100"), (4, "H100"), (2, "A100"), (0, "")]):
            build.node(self.pools[number // 3], f"n{number}", gpus, model=model, cpus=8, memory_gib=32)
        self.seen, self.has_slices = {}, seed % 4 == 1
        if self.has_slices:
            mig.divide(self.pools[0], *LAYOUTS[:2])
        self.sizes = [0, 1, 2, 1 / 7, 0.25, 0.5, 0.5, 0.7] if seed % 2 else [0, 1, 1, 2, 3, 4]

    def pick(self, rows):
        if not (rows := list(rows.order_by("pk"))):
            raise Refusal("There is nothing to pick.")
        return self.random.choice(rows)

    def period(self):
        start = timezone.now() + timedelta(minutes=self.random.choice([0, 0, 15, 30, 60, 120]))
        return start, start + timedelta(minutes=self.random.choice([15, 60, 120, 240]))

    def amounts(self):
        choose = self.random.choice
        return {
            "gpus": choose(self.sizes),
            "cpus": choose([0, 2, 6]),
            "memory_gib": choose([0, 8, 24]),
        }

    def mig_slice(self):
        if self.has_slices and self.random.random() < 0.5:
            return {"gpus": 1, "mig_profile": self.random.choice(["1g.10gb", "3g.40gb"])}
        return {}

    def repartition(self):
        mig.divide(Node.objects.get(name="dgx").pool, *self.random.sample(LAYOUTS, 2))

    def request(self):
        start, end = self.period()
        where = {
            "pool": self.random.choice(["east", "east", "west"]),
            "node_count": self.random.choice([1, 1, 2]),
        }
        if part := self.mig_slice():
            where = {"pool": Node.objects.get(name="dgx").pool_id}
        made = ask(self.admin, start=start, end=end, **where, **self.amounts() | part)
        if self.random.random() < 0.7:
            reservations.act(self.admin, made.pk, Action.APPROVE)

    def act(self):
        chosen = self.pick(Reservation.objects.filter(state__in=LIVE))
        reservations.act(self.admin, chosen.pk, self.random.choice(list(Action)))

    def edit(self):
        chosen = self.pick(Reservation.objects.filter(state__in=LIVE))
        shift = timedelta(minutes=self.random.choice([-30, 30, 90]))
        change = self.random.choice(
            [{"end": chosen.end + shift}, {"start": chosen.start + shift}, self.amounts()]
        )
        reservations.edit(self.admin, chosen.pk, change)
        reservations.approve_amendment(self.admin, self.pick(Amendment.objects.filter(state="pending")).pk)

    def submit(self):
        if self.random.random() < 0.4:
            where = {
                "reservation": self.pick(Reservation.objects.filter(state__in=["approved", "running"])).pk
            }
        else:
            where = {
                "pools": self.random.sample(["east", "west"], 2),
                "preemptible": self.random.random() < 0.6,
            }
        shape = {"replicas": self.random.choice([1, 1, 2]), "hours": self.random.choice([0.2, 1, 3])}
        if 0.5 in self.sizes and self.random.random() < 0.2:
            shape["gpu_slice_gib"] = 30
        submit(
            self.admin,
            retries=self.random.choice([0, 1]),
            **where,
            **shape,
            **self.amounts() | self.mig_slice(),
        )

    def stop_task(self):
        tasks.stop(self.admin, self.pick(Task.objects.exclude(state__in=DONE)))

    def change_node(self):
        node, how = self.pick(Node.objects), {"handling": self.random.choice(list(nodes.Handling))}
        self.random.choice(
            [
                lambda: nodes.migrate(self.admin, node, self.random.choice(self.pools), **how),
                lambda: nodes.migrate(self.admin, node, self.random.choice(self.pools), **how),
                lambda: nodes.take_out_of_service(self.admin, node, "Broken", **how),
                lambda: nodes.take_gpu_out_of_service(self.admin, node, self.random.randrange(4), **how),
                lambda: nodes.schedule_maintenance(self.admin, node, *self.period(), "Upgrade", **how),
            ]
        )()

    def mend_node(self):
        for node in Node.objects.exclude(state="in_service"):
            nodes.return_to_service(self.admin, node)
        nodes.end_maintenance(self.admin, self.pick(Maintenance.objects.filter(end__gt=timezone.now())))

    def wait(self):
        self.clock.shift(timedelta(minutes=self.random.choice([1, 5, 15, 45])))

    def tick(self):
        assert tick.tick()
        sync_all()

    def start(self, attempt, replica, launch):
        self.seen[replica.id] = ReplicaStatus(ReplicaState.RUNNING)

    def stop(self, attempt, replica):
        if self.random.random() < 0.7:
            self.seen[replica.id] = ReplicaStatus(ReplicaState.GONE, -15)

    def observe(self, attempts):
        for replica in [replica for attempt in attempts for replica in attempt.replicas]:
            if replica.id in self.seen and self.random.random() < 0.05:
                self.seen[replica.id] = ReplicaStatus(ReplicaState.GONE, self.random.choice([0, 1]))
        return self.seen


def gpus_promised_twice():
    """At each row's start and on each of its GPUs, with none of the product's own checking."""
    rows = list(Allocation.objects.exclude(gpu_mask=0).select_related("parent"))

    def each_gpu(row):
        return Fraction(row.gpus).limit_denominator(10**5) / row.gpu_mask.bit_count() if row else 1

    def beside(a, index):
        family = (b for b in rows if (a.node_id, a.parent_id) == (b.node_id, b.parent_id))
        return sum(each_gpu(b) for b in family if b.gpu_mask >> index & 1 and b.start <= a.start < b.end)

    return [a for a in rows for i in a.gpu_indices if a.start < a.end and beside(a, i) > each_gpu(a.parent)]


def slices_overfilled():
    """Rows that are still to come, and hold more than their slice or share it."""
    rows = list(Allocation.objects.filter(parent=None, maintenance=None, end__gt=timezone.now()))
    return [
        a
        for gpu in Gpu.objects.filter(model__contains="MIG")
        for on_it in [[row for row in rows if row.node_id == gpu.node_id and gpu.index in row.gpu_indices]]
        for a in on_it
        if round(a.gpus * 7) != int(gpu.mig_profile[0]) or sum(b.start <= a.start < b.end for b in on_it) > 1
    ]


@pytest.mark.parametrize("seed", range(WALKS))
def test_no_order_of_events_breaks_a_ledger_rule(seed, clock, admin, monkeypatch, caplog):
    walk = Walk(seed, clock, admin)
    walk.install(monkeypatch)
    moves = {walk.request: 5, walk.act: 2, walk.edit: 2, walk.submit: 4, walk.stop_task: 1}
    moves |= {walk.change_node: 2, walk.mend_node: 1, walk.wait: 3, walk.tick: 5}
    moves |= {walk.repartition: 1} if walk.has_slices else {}
    for step, move in enumerate(walk.random.choices(list(moves), list(moves.values()), k=STEPS)):
        with suppress(Refusal):
            move()
        assert consistency.ledger_faults() == [], f"after step {step}, {move.__name__}"
        assert not slices_overfilled()
        assert not [record for record in caplog.records if record.levelno >= logging.ERROR]
    assert gpus_promised_twice() == []
    assert Allocation.objects.filter(gpus__gt=0, gpus__lt=1).exists() == (0.5 in walk.sizes)
    assert Allocation.objects.filter(reservation__gpu_model__contains="MIG").exists() == walk.has_slices
    happened = set(Event.objects.values_list("kind", flat=True))
    assert {"reservation.started", "reservation.ended", "reservation.conflict", "task.started"} <= happened
