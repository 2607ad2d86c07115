"""The ledger lock, and the only code that writes allocations.

Every change is: begin, lock, reread, check, write, record an event.

    with ledger.locked() as now:
        reservation.refresh_from_db()
        ...
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime

from django.db import connection, transaction
from django.db.models import F, Q, QuerySet, Value
from django.db.models.functions import Greatest, Least
from django.utils import timezone

from hardware.models import Node
from scheduling.core import bulk, snapshots
from scheduling.engine import fleet, invariants
from scheduling.engine.fleet import Kind
from scheduling.engine.resources import Assignment, gpus_of
from scheduling.models import Allocation, Maintenance, Reservation, Task

ADVISORY_KEY = int.from_bytes(b"tide")
_locked_at: ContextVar[datetime | None] = ContextVar("locked_at", default=None)


class LedgerFault(RuntimeError):
    """A write would have broken a rule. It is a bug in the caller, and the transaction is undone."""


@contextmanager
def locked() -> Iterator[datetime]:
    """A transaction that no other writer overlaps. It nests, and yields the time at which it began."""
    with transaction.atomic():
        if now := _locked_at.get():
            yield now
            return
        _take_lock()
        # Read after the wait for the lock, so that no writer acts on an earlier time than the last did.
        now = timezone.now()
        token = _locked_at.set(now)
        try:
            yield now
        finally:
            _locked_at.reset(token)


def _take_lock() -> None:
    if connection.vendor == "postgresql":  # on SQLite, BEGIN IMMEDIATE has already taken it
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [ADVISORY_KEY])


def now() -> datetime:
    """The time of the change under way. There must be one."""
    if (moment := _locked_at.get()) is None:
        raise LedgerFault("This must run under the ledger lock.")
    return moment


def draft(
    holder: Reservation | Task | Maintenance,
    assignment: Assignment,
    pool: str,
    start: datetime,
    end: datetime,
    parent: int | None = None,
) -> Allocation:
    """An unsaved allocation, to pass to `add`."""
    kind = Kind(str(holder._meta.model_name))
    return Allocation(
        kind=kind.value,
        node_id=assignment.node,
        pool_id=pool,
        gpu_mask=assignment.devices,
        gpus=gpus_of(assignment),
        cpus=assignment.cpus,
        memory_gib=assignment.memory_gib,
        start=start,
        end=end,
        parent_id=parent,
        **{f"{kind}_id": holder.pk},
    )


def add(drafts: list[Allocation]) -> list[Allocation]:
    now()
    if drafts:
        bulk.create(drafts)
        verify({a.node_id for a in drafts}, min(a.start for a in drafts), max(a.end for a in drafts))
    return drafts


def grant(wanted: Mapping[int, list[fleet.Allocation]]) -> dict[int, list[int]]:
    """`add` for many tasks: each gets all of its allocations, from now, or none. Returns their ids by task.

    Each node's rows are reread and checked with the new ones, whatever the planner believed. A node on which
    they would break a rule takes none of them.
    """
    start = now()
    by_node = defaultdict(list)
    for allocations in wanted.values():
        for each in allocations:
            by_node[each.node].append(each)
    if not by_node:
        return {}
    ids = list(by_node)
    capacities = snapshots.capacities_of(ids)
    pools = dict(Node.objects.filter(id__in=ids).values_list("id", "pool"))
    last = snapshots.moment(max(each.end for allocations in wanted.values() for each in allocations))
    for each in snapshots.allocations_on(ids, start, last):
        by_node[each.node].append(each)
    sound = {
        node
        for node, allocations in by_node.items()
        if node in capacities and not any(invariants.violations(allocations, capacities, start.timestamp()))
    }
    granted = [
        each
        for allocations in wanted.values()
        if all(each.node in sound and each.start < each.end for each in allocations)
        for each in allocations
    ]
    columns = ("task", "parent", "node", "pool", "gpu_mask", "gpus", "cpus", "memory_gib", "end")
    rows = [
        (
            each.holder,
            each.parent,
            each.node,
            pools[each.node],
            each.devices,
            gpus_of(each),
            each.cpus,
            each.memory_gib,
            snapshots.moment(each.end),
        )
        for each in granted
    ]
    by_task = defaultdict(list)
    for each, key in zip(
        granted, bulk.insert(Allocation, columns, rows, kind=Kind.TASK.value, start=start), strict=True
    ):
        by_task[each.holder].append(key)
    return dict(by_task)


def widen(rows: QuerySet[Allocation], end: datetime) -> None:
    """Hold the same GPUs until later."""
    since = now()
    nodes = set(rows.values_list("node", flat=True))
    rows.update(end=end)
    verify(nodes, since, end)


def cut(rows: QuerySet[Allocation], at: datetime) -> None:
    """End these, and the tasks inside them, no later than `at`. What they held until then is kept."""
    now()
    ids = list(rows.values_list("id", flat=True))
    family = Allocation.objects.filter(Q(id__in=ids) | Q(parent__in=ids), end__gt=at)
    family.update(end=Greatest(F("start"), Value(at)))
    Allocation.objects.filter(id__in=ids, task=None, children=None, start__gte=at).delete()


def postpone(rows: QuerySet[Allocation], at: datetime) -> None:
    """These were not used before `at`, so they begin then, or else as they end."""
    now()
    rows.filter(start__lt=at).update(start=Least(F("end"), Value(at)))


def narrow(row: Allocation, assignment: Assignment, staying: Iterable[int]) -> None:
    """From now on keep only `assignment`. Children whose ids are in `staying` carry on; the rest end.

    Rows are split at this moment, so what was held before it stays on record.
    """
    at, end = max(now(), row.start), row.end
    assert row.holder is not None
    rest = draft(row.holder, assignment, row.pool_id, at, end)
    rest.save()
    for child in row.children.filter(id__in=list(staying)):
        # The live row keeps its id, since a replica points at it.
        Allocation.objects.filter(pk=child.pk).update(parent=rest, start=max(child.start, at))
        if child.start < at:
            child.pk, child.end = None, at
            child.save()
    cut(Allocation.objects.filter(pk=row.pk), at)


def withdraw(rows: QuerySet[Allocation]) -> None:
    """Remove allocations that were never used, leaving nothing to charge."""
    now()
    rows.delete()


def verify(nodes: Iterable[int], start: datetime, end: datetime | None = None) -> None:
    """The last defence: reread these nodes' rows and check them, whatever the planner believed."""
    ids = list(nodes)
    allocations, capacities = snapshots.allocations_on(ids, start, end), snapshots.capacities_of(ids)
    for fault in invariants.violations(allocations, capacities, max(start, now()).timestamp()):
        raise LedgerFault(fault)
