"""Writing down where reservations lie, and telling those that move. The caller holds the ledger lock."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from hardware.models import Gpu, Node
from scheduling.core import bulk, events, ledger
from scheduling.core.eviction import evict
from scheduling.engine import booking
from scheduling.engine.messages import Message
from scheduling.engine.resources import Assignment, indices_of
from scheduling.models import Allocation, ConflictCause, Event, EventKind, Reservation

NAMED_HOSTS = 8

Hosts = Mapping[int, set[int]]  # node ids, by reservation


class Placement(NamedTuple):
    reservation: Reservation
    assignments: Sequence[Assignment]
    why: str = ""  # the reason for a move that the reservation did not ask for

    @property
    def nodes(self) -> set[int]:
        return {each.node for each in self.assignments}


def assign(fits: Mapping[Reservation, booking.Fit]) -> None:
    """Give reservations that have not started what the engine found. The caller saves them."""
    placements = []
    for each, fit in fits.items():
        each.given_model, each.tentative_placement = fit.gpu_model, []
        why = Message("had_lost_place") if each.conflict_cause == ConflictCause.DISPLACED else ""
        placements += [*make_way(each, fit, each.start), Placement(each, fit.assignments, why)]
    write(placements)


def make_way(reservation: Reservation, fit: booking.Fit, at: datetime) -> list[Placement]:
    """Evict the tasks that a fit displaces. Returns the placements of the reservations that it moves."""
    evict(fit.cut, at)
    moved = Reservation.objects.in_bulk(list(fit.moved)).values()
    return [
        Placement(each, fit.moved[each.pk], Message("makes_room", reservation=reservation)) for each in moved
    ]


def write(placements: Sequence[Placement], withdrawn: Hosts | None = None) -> None:
    """Replace these reservations' allocations. `withdrawn` has the hosts of those that have lost theirs."""
    before = dict(withdrawn or {})
    if holding := [each.reservation.pk for each in placements if each.reservation.is_holding]:
        before |= withdraw(holding)
    ledger.add(
        [
            ledger.draft(each, assignment, each.pool_id, each.start, each.end)
            for each, assignments, _ in placements
            for assignment in assignments
        ]
    )
    set_given_memory(placements)
    moves = [p for p in placements if p.why or not p.nodes <= before.get(p.reservation.pk, p.nodes)]
    if moves:
        sizes = [(each.given_memory_gib, each.pk) for each, _, _ in moves]
        bulk.update(Reservation, ("given_memory_gib",), sizes)
        nodes = set[int]().union(*(move.nodes for move in moves), *before.values())
        names = dict(Node.objects.filter(id__in=nodes).values_list("id", "name"))
        events.record_all([_event(move, before.get(move.reservation.pk, set()), names) for move in moves])


def withdraw(reservations: Iterable[int]) -> Hosts:
    """Remove the allocations of reservations that are about to be placed anew. Returns their hosts."""
    rows, hosts = Allocation.objects.filter(reservation__in=reservations), defaultdict(set)
    for pk, node in rows.values_list("reservation", "node"):
        hosts[pk].add(node)
    ledger.withdraw(rows)
    return hosts


def release(reservations: Sequence[Reservation]) -> None:
    """Free what they hold from now on.

    One that never started leaves nothing to charge, and keeps its GPUs as a tentative placement.
    """
    rows, held = Allocation.objects.filter(reservation__in=reservations), defaultdict(list)
    for pk, node, devices in rows.values_list("reservation", "node", "gpu_mask"):
        held[pk].append([node, devices])
    if started := [each for each in reservations if each.started_at]:
        ledger.cut(rows.filter(reservation__in=started), ledger.now())
    ledger.withdraw(rows.exclude(reservation__in=started))
    charged = set(rows.values_list("reservation", flat=True))
    for each in reservations:
        if each.pk in held and each.pk not in charged:
            each.tentative_placement = held[each.pk]


def given_gpus(reservation: Reservation) -> str:
    """Such as "A100 (80 GiB)". Empty if it has been given none."""
    memory = f"({reservation.given_memory_gib:.0f} GiB)" if reservation.given_memory_gib else ""
    return f"{reservation.given_model} {memory}".strip()


def set_given_memory(placements: Sequence[Placement]) -> None:
    """Note the memory of each reservation's smallest GPU. Does not save them."""
    gpus = Gpu.objects.filter(node__in={node for each in placements for node in each.nodes}).order_by()
    sizes = {(node, index): gib or 0 for node, index, gib in gpus.values_list("node", "index", "memory_gib")}
    for reservation, assignments, _ in placements:
        given = (sizes[each.node, index] for each in assignments for index in indices_of(each.devices))
        reservation.given_memory_gib = min(given, default=0)


def _event(move: Placement, before: set[int], names: Mapping[int, str]) -> Event:
    why = move.why or Message("terms_changed")
    if move.nodes == before:
        message = Message("moved_gpus", hosts=_listed(before, names), why=why)
        return events.draft(EventKind.RESERVATION_GPUS_CHANGED, move.reservation, message)
    hosts = _listed(move.nodes, names)
    message = (
        Message("moved_between", origin=_listed(before, names), hosts=hosts, why=why)
        if before
        else Message("moved", hosts=hosts, why=why)
    )
    return events.draft(EventKind.RESERVATION_MOVED, move.reservation, message)


def _listed(nodes: set[int], names: Mapping[int, str]) -> Message | list[str]:
    named = sorted(names[node] for node in nodes)
    more = len(named) - NAMED_HOSTS
    return Message("and_more", first=named[:NAMED_HOSTS], n=more) if more > 0 else named
