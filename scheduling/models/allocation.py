from datetime import datetime
from typing import Any, Self

from django.db import models
from django.db.models import F, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce

from hardware.models import Node, Pool
from scheduling.engine.fleet import Kind
from scheduling.engine.parts import share_of
from scheduling.engine.resources import count, indices_of
from scheduling.models.gpus import GpusField
from scheduling.models.maintenance import Maintenance
from scheduling.models.reservation import Reservation
from scheduling.models.task import Task


def overlaps(start: datetime, end: datetime | None = None) -> Q:
    later = Q(end__gt=start) & ~Q(end=F("start"))
    return later & Q(start__lt=end) if end else later


class Allocations(models.QuerySet["Allocation"]):
    def top_level(self) -> Self:
        return self.filter(parent=None)

    def of_reservations(self, reservations: models.QuerySet[Reservation]) -> Self:
        # Without the first test, PostgreSQL may walk the whole index, most of which is tasks' NULLs.
        return self.filter(reservation__isnull=False, reservation__in=reservations)

    def in_reservations(self, *, borrowed: bool) -> Self:
        """Tasks' holds inside a reservation's: those of borrowers, or those of its own tasks."""
        # Looked up row by row: for a join, PostgreSQL would read every task that there has been.
        own = Subquery(Task.objects.filter(pk=OuterRef("task")).order_by().values("reservation"))
        return self.exclude(parent=None).alias(own=own).filter(own__isnull=borrowed)

    def charged(self) -> models.QuerySet[Any]:
        """Those that count against a `group`, with its id. A task inside its own reservation does not."""
        counts = Q(kind=Kind.RESERVATION) | Q(kind=Kind.TASK, task__reservation=None)
        return self.filter(counts).annotate(group=Coalesce("task__group", "reservation__group"))

    def at(self, moment: datetime) -> Self:
        return self.filter(start__lte=moment, end__gt=moment)

    def overlapping(self, start: datetime, end: datetime | None = None) -> Self:
        return self.filter(overlaps(start, end))


class Allocation(models.Model):
    """A row of the ledger: part of one node, held over [start, end). Only `core.ledger` writes it."""

    kind = models.CharField(max_length=12, choices=[(kind.value, kind.value) for kind in Kind])
    reservation = models.ForeignKey(Reservation, models.PROTECT, null=True, related_name="allocations")
    task = models.ForeignKey(Task, models.PROTECT, null=True, related_name="allocations")
    maintenance = models.ForeignKey(Maintenance, models.PROTECT, null=True, related_name="allocations")
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children", db_index=False)

    node = models.ForeignKey(Node, models.PROTECT, related_name="allocations", db_index=False)
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="allocations", db_index=False)  # at the time
    gpu_mask = models.BigIntegerField()  # bit i is the node's GPU i
    gpus = GpusField(db_column="gpu_parts")  # over all of the mask's GPUs, which have equal shares
    cpus = models.PositiveIntegerField(default=0)
    memory_gib = models.PositiveIntegerField(default=0)
    start = models.DateTimeField()
    end = models.DateTimeField(db_index=True)

    objects = Allocations.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["node", "end"]),
            models.Index(fields=["pool", "end"]),
            # Partial, or SQLite would use it for `top_level` and read the whole of history.
            models.Index(fields=["parent"], condition=Q(parent__isnull=False), name="allocation_children"),
        ]
        constraints = [
            models.CheckConstraint(condition=Q(end__gte=F("start")), name="allocation_period"),
            models.CheckConstraint(
                name="allocation_has_one_holder",
                condition=Q(kind="reservation", reservation__isnull=False, task=None, maintenance=None)
                | Q(kind="task", task__isnull=False, reservation=None, maintenance=None)
                | Q(kind="maintenance", maintenance__isnull=False, reservation=None, task=None),
            ),
        ]

    def __str__(self) -> str:
        return f"allocation {self.pk}"

    @property
    def holder(self) -> Reservation | Task | Maintenance | None:
        return self.reservation or self.task or self.maintenance

    @property
    def share(self) -> int:
        return share_of(self.gpus, count(self.gpu_mask))

    @property
    def gpu_indices(self) -> list[int]:
        return indices_of(self.gpu_mask)
