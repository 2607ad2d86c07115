"""One notice for a series. Each date has events of its own, and the latest speaks for those like it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from zoneinfo import ZoneInfo

from django.db.models import Q, QuerySet

from scheduling.engine.messages import Message
from scheduling.models import Delivery, Event, EventKind, Notice, Reservation
from scheduling.models.reservation import UNDECIDED

GATHERING = timedelta(seconds=10)  # how long a mail or a post waits for the events of the other dates
MERGED = {
    EventKind.RESERVATION_REQUESTED,
    EventKind.RESERVATION_REOPENED,
    EventKind.RESERVATION_APPROVED,
    EventKind.RESERVATION_REJECTED,
    EventKind.RESERVATION_CANCELLED,
    EventKind.RESERVATION_EXPIRED,
    EventKind.RESERVATION_CONFLICT,
}

Key = tuple[int, str, str, str]  # a series, a kind of event, its message, and the reason that was given


def key_of(event: Event) -> Key | None:
    series = event.kind in MERGED and event.reservation and event.reservation.series_id
    return _key(series, event.kind, event.message, event.note) if series else None


def _key(series: int, kind: str, message: str, note: str) -> Key:
    """Conflicts are alike whatever is in the way of each."""
    return series, kind, "" if kind == EventKind.RESERVATION_CONFLICT else message, note


def latest_of_each(events: Sequence[Event]) -> list[Event]:
    """Without those for which a later one speaks. Dates in different pools have different approvers."""
    return list({(key_of(event) or event.pk, event.pool_id): event for event in events}.values())


def merge(notices: list[Notice], deliveries: list[Delivery]) -> tuple[list[Notice], list[Delivery]]:
    """Which of these unsaved rows to save. Each replaces any like it that is still unread or unsent."""
    for event in {row.event for rows in (notices, deliveries) for row in rows if key_of(row.event)}:
        date = event.reservation
        assert date is not None
        of_series = Event.objects.filter(reservation__series=date.series_id)
        if event.kind == EventKind.RESERVATION_CONFLICT and not date.decided_at and not event.actor:
            # Whoever is still called to decide the series reads there how many of its dates found no room.
            unread, unsent = _outstanding(of_series.filter(kind=EventKind.RESERVATION_REQUESTED))
            readers = set(unread.values_list("user", flat=True))
            receivers = set(unsent.values_list("user", "webhook"))
            notices = [row for row in notices if row.event != event or row.user_id not in readers]
            deliveries = [
                row
                for row in deliveries
                if row.event != event or (row.user_id, row.webhook_id) not in receivers
            ]
        alike = of_series.filter(kind=event.kind, note=event.note)
        if event.kind != EventKind.RESERVATION_CONFLICT:
            alike = alike.filter(message=event.message)
        unread, unsent = _outstanding(alike)
        unread.filter(user__in=[row.user_id for row in notices if row.event == event]).delete()
        if posts := [row for row in deliveries if row.event == event]:
            users, webhooks = [row.user_id for row in posts], [row.webhook_id for row in posts]
            unsent.filter(Q(user__in=users) | Q(webhook__in=webhooks)).delete()
        for row in posts:
            row.due_at = event.at + GATHERING
    return notices, deliveries


def _outstanding(events: QuerySet[Event]) -> tuple[QuerySet[Notice], QuerySet[Delivery]]:
    """Their unread notices, and their deliveries that are neither sent, being sent nor given up."""
    unsent = Delivery.objects.filter(event__in=events, sent_at=None, claim="", due_at__isnull=False)
    return Notice.objects.filter(event__in=events, read_at=None), unsent


def answered(dates: Sequence[Reservation]) -> Q:
    """The events whose question these have answered. A series is answered by its last date."""
    found = Q(reservation__in=[each.pk for each in dates if not each.series_id])
    if series := {each.series_id for each in dates if each.series_id}:
        waiting = Reservation.objects.filter(series__in=series, state__in=UNDECIDED)
        found |= Q(reservation__series__in=series - set(waiting.values_list("series", flat=True)))
    return found


def summaries(events: Sequence[Event]) -> dict[int, str]:
    """By the id of each event that speaks for several dates: which, and how the whole series stands now."""
    keys = {event.pk: key for event in events if (key := key_of(event))}
    if not keys:
        return {}
    series, kinds, *_ = zip(*keys.values(), strict=True)
    dates, alike = defaultdict(list), defaultdict(set)
    for each in Reservation.objects.filter(series__in=series).select_related("series").order_by("start"):
        dates[each.series_id].append(each)
    rows = Event.objects.filter(reservation__series__in=series, kind__in=kinds)
    columns = ("pk", "reservation", "reservation__series", "kind", "message", "note")
    for pk, date, series_id, kind, message, note in rows.values_list(*columns):
        alike[_key(series_id, kind, message, note)].add((pk, date))
    found = {}
    for pk, key in keys.items():
        meant = {date for other, date in alike[key] if other <= pk}
        if len(meant) > 1:
            found[pk] = _summary([each for each in dates[key[0]] if each.pk in meant], dates[key[0]])
    return found


def path(date: Reservation) -> str:
    """The page that lists all the dates of its series."""
    return f"/reservations/?show=all&series={date.series_id}&sort=start"


def _summary(meant: list[Reservation], dates: list[Reservation]) -> str:
    assert meant[0].series is not None
    zone = ZoneInfo(meant[0].series.time_zone)  # the dates are those of the series, whoever reads them
    first, last = (each.start.astimezone(zone).date() for each in (meant[0], meant[-1]))
    tally = [
        Message(f"dates_{state}", n=n) for state, n in Counter(each.state for each in dates).most_common()
    ]
    return Message("series_dates", count=len(meant), first=first, last=last, tally=tally)
