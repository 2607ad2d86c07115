"""Telling people, once, of use that does not agree with the ledger."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from hardware.phrases import Phrase
from scheduling.core import events, ledger
from scheduling.engine.messages import Message, sentences
from scheduling.models import Event, EventKind, ExternalWorkload, Reservation, SentAlert

UNBOOKED_TOLD_AFTER = timedelta(minutes=5)  # a quick test is not worth a notice
FORGOTTEN_AFTER = timedelta(hours=12)  # so a loop of short jobs is told once
VERDICTS: dict[str, str] = {  # as they stand inside a sentence
    ExternalWorkload.Verdict.USE: Phrase("uses its reservation"),
    ExternalWorkload.Verdict.WAITING: Phrase("waits for a node"),
    ExternalWorkload.Verdict.OUTSIDE: Phrase("outside its reservation"),
    ExternalWorkload.Verdict.OVERSTAYING: Phrase("overstaying"),
    ExternalWorkload.Verdict.UNBOOKED: Phrase("not booked"),
    ExternalWorkload.Verdict.INTRUDER: Phrase("on someone else's reservation"),
    ExternalWorkload.Verdict.MAINTENANCE: Phrase("during maintenance"),
}


class Alert(NamedTuple):
    """One problem that a node has now, however many of its GPUs it covers."""

    node: int
    key: str
    is_due: bool
    draft: Callable[[], Event]


def send(alerts: Sequence[Alert], now: datetime) -> None:
    """Send those that are due and new. The ledger lock is taken only if there are any."""
    if not alerts:
        return
    SentAlert.objects.filter(seen_at__lte=now - FORGOTTEN_AFTER).delete()
    sent = {
        (row.node_id, row.key): row.pk for row in SentAlert.objects.filter(node__in={a.node for a in alerts})
    }
    SentAlert.objects.filter(pk__in={sent.get((a.node, a.key)) for a in alerts}).update(seen_at=now)
    if new := [alert for alert in alerts if alert.is_due and (alert.node, alert.key) not in sent]:
        drafts = [alert.draft() for alert in new]
        with ledger.locked():
            SentAlert.objects.bulk_create(SentAlert(node_id=a.node, key=a.key, seen_at=now) for a in new)
            events.record_all(drafts)


def about_workloads(conflicts: Mapping[ExternalWorkload, frozenset[int]], now: datetime) -> list[Alert]:
    """A conflict is due at once. Unbooked use is told only where its devices are known."""
    problems: dict[tuple[int, int | None, str], list[ExternalWorkload]] = defaultdict(list)
    for row, reservations in conflicts.items():
        is_unbooked = row.knows_devices and row.verdict == ExternalWorkload.Verdict.UNBOOKED
        for reservation in [None] if is_unbooked else reservations:
            assert row.node_id
            is_pod = row.name and not row.end
            problems[row.node_id, reservation, row.key if is_pod else row.login or ""].append(row)
    alerts = []
    for (node, reservation, who), rows in problems.items():
        due = [row for row in rows if reservation or row.verdict_since <= now - UNBOOKED_TOLD_AFTER]
        key = f"intruder/{reservation}/{who}" if reservation else f"unbooked//{who}"
        alerts.append(Alert(node, key, bool(due), partial(_draft, due, reservation)))
    return alerts


def _draft(rows: list[ExternalWorkload], reservation_id: int | None) -> Event:
    first = rows[0]
    indices = sorted({index for row in rows for index in row.gpu_indices})
    gpus = Message("gpus_of_node", n=len(indices), indices=indices, node=first.node)
    if reservation_id is None:
        message = Message("unbooked_use", who=first, gpus=gpus)
        return events.draft(EventKind.USAGE_UNBOOKED, first.node, message, by=first.user)
    reservation = Reservation.objects.get(pk=reservation_id)
    if first.knows_devices:
        message = Message("intruder", who=first, gpus=gpus)
        hint = "" if first.user else Message("unknown_login")
        return events.draft(EventKind.USAGE_INTRUDER, reservation, sentences(message, hint), by=first.user)
    if first.end:
        message = Message("job_in_the_way", job=first, login=first.login, node=first.node, end=first.end)
        return events.draft(EventKind.RESERVATION_SQUATTED, reservation, message)
    message = Message(
        "pod_in_the_way",
        pod=first,
        verdict=VERDICTS[first.verdict],
        gpus=first.gpus,
        node=first.node,
        reservation=reservation,
    )
    return events.draft(EventKind.RESERVATION_SQUATTED, reservation, message)
