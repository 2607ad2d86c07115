"""Reservations on GPUs that outside work occupies. Such work has no known end, so it never refuses one."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.core import snapshots
from scheduling.core.batch import change_each
from scheduling.engine import booking
from scheduling.engine.messages import Message
from scheduling.engine.resources import Assignment, includes
from scheduling.models import Allocation, ExternalWorkload, Reservation, ReservationState
from scheduling.models.external import MATTERS_FOR
from scheduling.services.reservations import approval, placement
from scheduling.services.reservations.calendars import PoolCalendar

MAX_WARNINGS = 5
MOVE_WITHIN = timedelta(minutes=15)  # of the start; any earlier, the work may well end by itself


def warnings(reservation: Reservation, assignments: Sequence[Assignment]) -> list[str]:
    """A sentence for each user of these GPUs. A pod is named only once it has left the reservation short."""
    devices = {each.node: each.devices for each in assignments}
    found: dict[tuple[str, str, bool], set[int]] = defaultdict(set)
    for work in _others(reservation).filter(node__in=devices).select_related("node", "user"):
        if taken := {index for index in work.gpu_indices if includes(devices[work.node_id or 0], index)}:
            pod = Phrase("The pod {name}", name=work) if reservation.started_at else Phrase("A pod")
            found[str(work.node), pod if work.name else str(work), work.knows_devices] |= taken
    sentences: list[str] = []
    for (node, who, knows_devices), indices in sorted(found.items()):
        code = "gpus_of_node" if knows_devices else "some_gpus_of_node"
        gpus = Message(code, n=len(indices), indices=sorted(indices), node=node)
        sentences.append(
            Phrase("{who} is using {gpus} without a booking.", who=who, gpus=gpus)
            if reservation.started_at
            else Phrase(
                "{who} is using {gpus} without a booking, and may not finish in time.", who=who, gpus=gpus
            )
        )
    if len(sentences) > MAX_WARNINGS:
        sentences[MAX_WARNINGS:] = [Phrase("And {n:,} more.", n=len(sentences) - MAX_WARNINGS)]
    return sentences


def warnings_of(reservation: Reservation) -> list[str]:
    """For the GPUs that it holds, or else for those that approval would give it."""
    now = timezone.now()
    if not _others(reservation).filter(node__pool=reservation.pool_id).exists():
        return []
    if reservation.is_holding:
        return warnings(reservation, _held(reservation))
    if reservation.state == ReservationState.PENDING and reservation.end > now:
        (fit,) = approval.placements([approval.as_approvable(reservation)], now)
        return warnings(reservation, fit.assignments) if isinstance(fit, booking.Fit) else []
    return []


def warnings_in(wanted: Reservation, calendar: booking.Calendar) -> list[str]:
    """For the GPUs that these terms would be given in a calendar that has been read already."""
    if not any(node.occupants for node in calendar.nodes.values()):
        return []
    fit = booking.fit_as_is(snapshots.request(wanted), calendar)
    return warnings(wanted, fit.assignments) if fit else []


def avoid_outside_work() -> None:
    """A step of the tick: move reservations that are about to start on occupied GPUs, if equals are free."""
    now = timezone.now()
    occupied = ExternalWorkload.objects.fresh().open_ended().unbooked().values("node")
    due = Reservation.objects.filter(
        state=ReservationState.APPROVED,
        start__gt=now,
        start__lte=now + MOVE_WITHIN,
        named_nodes=[],
    ).filter(Exists(Allocation.objects.filter(reservation=OuterRef("pk"), node__in=occupied)))
    # The search comes before the lock too, since one that has nowhere to go is due in every tick.
    change_each(due.filter(pk__in=[each.pk for each in due if _better_fit(each)]), _move)


def _better_fit(reservation: Reservation) -> booking.Fit | None:
    request, held = snapshots.request(reservation), _held(reservation)
    nodes = {
        node.id: node for node in snapshots.nodes_of([reservation.pool_id], [each.node for each in held])
    }
    if not (occupied := booking.occupied_gpus(request, held, nodes)):
        return None
    calendar = PoolCalendar(reservation.pool_id).as_is(request.start, request.end)
    fit = booking.fit_as_is(request, calendar)
    return fit if fit and booking.occupied_gpus(request, fit.assignments, calendar.nodes) < occupied else None


def _move(reservation: Reservation) -> None:
    if fit := _better_fit(reservation):
        why = Message("gpus_occupied")
        placement.write([placement.Placement(reservation, fit.assignments, why)])


def _held(reservation: Reservation) -> list[Assignment]:
    return [snapshots.assignment(row) for row in reservation.allocations.overlapping(timezone.now())]


def _others(reservation: Reservation) -> QuerySet[ExternalWorkload]:
    """The unbooked work that could still be there at its start, apart from its owner's."""
    work = ExternalWorkload.objects.fresh().open_ended().unbooked()
    return work.filter(seen_at__gt=reservation.start - MATTERS_FOR).exclude(user=reservation.owner_id)
