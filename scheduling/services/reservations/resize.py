"""Giving an approved or running reservation new terms. If they do not fit, it keeps what it has."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from hardware.phrases import Phrase
from scheduling.core import ledger, snapshots
from scheduling.core.eviction import evict
from scheduling.core.holdings import held_to_the_end
from scheduling.engine import booking, fleet, resources
from scheduling.engine.messages import Message
from scheduling.engine.resources import Assignment, FreeResources
from scheduling.errors import Conflict, Invalid
from scheduling.models import Allocation, Reservation
from scheduling.models.reservation import TERMS, Terms
from scheduling.services.reservations import placement
from scheduling.services.reservations.calendars import PoolCalendar

AMOUNTS = ("node_count", "gpus", "cpus", "memory_gib")


def asks_more(old: Terms, new: Terms) -> bool:
    return new.start < old.start or new.end > old.end or _wider(old, new) is not None


def _wider(old: Terms, new: Terms) -> str | None:
    """The first field of the shape that asks for more, or for something else."""
    wider = {field: getattr(new, field) > getattr(old, field) for field in AMOUNTS}
    wider |= {field: getattr(new, field) != getattr(old, field) for field in ("gpu_model", "gpu_memory_gib")}
    wider["named_nodes"] = not set(new.named_nodes) <= set(old.named_nodes)
    wider["tolerations"] = not set(new.tolerations) <= set(old.tolerations)
    if not (new.gpus or new.cpus or new.memory_gib):  # which would take whole nodes
        wider["gpus"] = bool(old.gpus or old.cpus or old.memory_gib)
    return next((field for field, is_wider in wider.items() if is_wider), None)


def plan(
    reservation: Reservation, wanted: Reservation, calendar: PoolCalendar, now: datetime
) -> booking.Fit | booking.NoFit:
    """Where the new terms would lie. What it keeps of its old terms stays on the same GPUs if it can."""
    request = snapshots.request(wanted, now)
    held = _by_node(snapshots.allocations(reservation.allocations.overlapping(now)))
    if not reservation.started_at:
        kept = None if asks_more(reservation, wanted) else booking.narrow(request, held, {})
        return booking.Fit(kept, reservation.given_model) if kept else calendar.find(request, now)
    if wanted.start != reservation.start:
        raise Invalid.at("start", Phrase("It has started, so its start cannot change."))
    if field := _wider(reservation, wanted):
        raise Invalid.at(
            field,
            Phrase("A running reservation can be extended or made smaller. For more, make a new request."),
        )
    if any(getattr(wanted, field) != getattr(reservation, field) for field in (*AMOUNTS, "named_nodes")):
        held = _narrowed(reservation, request, held, now)
    if wanted.end <= reservation.end:
        return booking.Fit(held, reservation.given_model)
    added = replace(request, start=reservation.end.timestamp())
    # A node that is in maintenance at its end is kept until the window, and is no part of the extension.
    lasting = set(held_to_the_end(reservation.allocations.all()).values_list("node", flat=True))
    if not (assignments := [assignment for assignment in held if assignment.node in lasting]):
        return booking.NoFit(Message("nodes_taken"))
    added = replace(added, gpus=sum(map(resources.gpus_of, assignments)))
    fit = booking.extend(added, assignments, calendar.around(added, now), now.timestamp())
    return replace(fit, assignments=held) if isinstance(fit, booking.Fit) else fit


def _by_node(allocations: Sequence[fleet.Allocation]) -> tuple[Assignment, ...]:
    """One assignment for each node. Where maintenance split an allocation, it is what both halves have."""
    assignments: dict[int, Assignment] = {}
    for each in allocations:
        other = assignments.get(each.node, each)
        amounts = min(each.cpus, other.cpus), min(each.memory_gib, other.memory_gib)
        assignments[each.node] = Assignment(
            each.node, resources.common(each.devices, other.devices), *amounts, min(each.share, other.share)
        )
    return tuple(assignments.values())


def _narrowed(
    reservation: Reservation, request: booking.Request, held: Sequence[Assignment], now: datetime
) -> tuple[Assignment, ...]:
    own = Allocation.objects.filter(task__reservation=reservation).overlapping(now)
    tasks, busy = snapshots.allocations(own), defaultdict[int, int](int)
    for task in tasks:
        busy[task.node] = resources.union(busy[task.node], task.devices)
    if not (kept := booking.narrow(request, held, busy)):
        raise Invalid(
            Phrase("A running reservation cannot move, so on each node it can only keep part of what it has.")
        )
    if stranded := _stranded(tasks, kept):
        names = own.filter(id__in=stranded).order_by("task__name").values_list("task__name", flat=True)
        raise Conflict(
            Phrase(
                "Its tasks use more than would be left. Stop some first: {names}.",
                names=list(names.distinct()[:5]),
            )
        )
    return kept


def _stranded(tasks: Sequence[fleet.Allocation], kept: Sequence[Assignment]) -> list[int]:
    """The ids of the allocations that would not fit inside what is kept. Earlier ones have priority."""
    left, stranded = {each.node: FreeResources.inside(each) for each in kept}, []
    for task in tasks:
        if task.node in left and left[task.node].has(task):
            left[task.node] = left[task.node].minus(task)
        else:
            stranded.append(task.id)
    return stranded


def apply(reservation: Reservation, wanted: Reservation, fit: booking.Fit) -> None:
    """Write down a plan that was made under this lock."""
    old_end = reservation.end
    for field in TERMS:
        setattr(reservation, field, getattr(wanted, field))
    if reservation.started_at:
        _resize_running(reservation, old_end, fit)
    else:
        reservation.start = max(reservation.start, ledger.now())
        placement.assign({reservation: fit})
    reservation.save()


def _resize_running(reservation: Reservation, old_end: datetime, fit: booking.Fit) -> None:
    now, kept = ledger.now(), {assignment.node: assignment for assignment in fit.assignments}
    rows = reservation.allocations.overlapping(now)
    inside = Allocation.objects.filter(parent__in=rows).overlapping(now)
    own_first = [
        *snapshots.allocations(inside.exclude(task__reservation=None)),
        *snapshots.allocations(inside.filter(task__reservation=None)),
    ]
    evict(_stranded(own_first, fit.assignments), now)
    ledger.cut(rows.exclude(node__in=list(kept)), now)
    for row in list(rows.all()):
        if kept[row.node_id] != snapshots.assignment(row):
            ledger.narrow(row, kept[row.node_id], inside.values_list("id", flat=True))
    if reservation.end > old_end:
        placement.write(placement.make_way(reservation, fit, old_end))
        ledger.widen(rows.filter(end=old_end), reservation.end)
    else:
        evict(list(inside.values_list("id", flat=True)), reservation.end)
        ledger.cut(rows, reservation.end)
        # If all its nodes are in maintenance at the new end, it ends when the maintenance begins.
        reservation.end = max(rows.values_list("end", flat=True), default=now)
