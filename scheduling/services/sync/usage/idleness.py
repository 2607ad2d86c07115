"""Reserved GPUs that the readings show to be idle."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from scheduling.core import events
from scheduling.engine.messages import Message
from scheduling.models import Allocation, EventKind, GpuReading, NodeReport, Reservation, ReservationState
from scheduling.services.sync import alerts

TOLD_AFTER = timedelta(hours=1)  # a short break is not worth a notice


def follow(
    report: NodeReport,
    readings: Sequence[GpuReading],
    before: Sequence[GpuReading],
    reserved: Sequence[Allocation],
) -> None:
    """Set each unsaved reading's `idle_since`, and tell the holders of GPUs that have long been idle."""
    earlier = {(each.index, each.reservation_id): each.idle_since for each in before}
    long_idle: dict[Reservation, list[int]] = defaultdict(list)
    for reading in readings:
        if reading.reservation and reading.is_busy is False:
            reading.idle_since = earlier.get((reading.index, reading.reservation_id)) or report.at
            for held in reserved:
                if held.reservation and reading.index in held.gpu_indices:
                    since = max(reading.idle_since, held.reservation.start)  # a neighbour may be newer
                    long_idle[held.reservation] += [reading.index] if since <= report.at - TOLD_AFTER else []
    found = []
    for reservation, indices in long_idle.items():
        gpus = Message("gpus_of_node", n=len(indices), indices=indices, node=report.node)
        message = Message("gpus_idle", gpus=gpus)
        draft = partial(events.draft, EventKind.USAGE_IDLE, reservation, message)
        is_due = bool(indices) and not reservation.idle_warned_at
        found.append(alerts.Alert(report.node_id, f"idle/{reservation.pk}/", is_due, draft))
    alerts.send(found, report.at)


def note_seen(reservation: Reservation, now: datetime) -> None:
    """For the idle release. A reservation was last seen at the oldest of its GPUs' latest readings."""
    held = {(row.node_id, i): row.start for row in reservation.allocations.at(now) for i in row.gpu_indices}
    known = GpuReading.objects.filter(report__in={node for node, _ in held}).exclude(is_busy=None)
    seen = [
        at
        for node, index, at in known.values_list("report", "index", "report__at")
        if (node, index) in held and at >= held[node, index]
    ]
    if seen and len(seen) == len(held):
        running = Reservation.objects.filter(pk=reservation.pk, state=ReservationState.RUNNING)
        running.update(last_seen_at=min(seen))
