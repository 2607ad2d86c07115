"""A private iCalendar feed of one person's reservations. Only a digest of its key is stored."""

import secrets
from datetime import UTC, datetime, timedelta

import icalendar
from django.conf import settings
from django.db.models import Count, Max, Q
from django.utils import timezone, translation
from django.utils.crypto import salted_hmac

from hardware.characters import plain, plain_line
from hardware.phrases import Phrase
from scheduling.core import events, holdings, ledger
from scheduling.core.access import Rights
from scheduling.core.digests import digest
from scheduling.engine.messages import Message, worded
from scheduling.errors import NotFound
from scheduling.models import EventKind, Reservation, ReservationState, Subscriber, User
from scheduling.models.reservation import LIVE
from scheduling.services.notifications import rendering

PAST = timedelta(days=30)
REFRESH = timedelta(minutes=30)
MAX_ENTRIES = 1000


def issue(user: User) -> str:
    """A new key. The one before it stops working."""
    key = secrets.token_urlsafe(32)
    with ledger.locked() as now:
        fields = {"feed_digest": digest(key), "feed_created_at": now}
        Subscriber.objects.update_or_create(user=user, defaults=fields)
        events.record(EventKind.PEOPLE_CHANGED, None, Message("feed_created", user=user), by=user)
    return key


def revoke(user: User, *, by: User | None) -> None:
    with ledger.locked():
        feeds = Subscriber.objects.filter(user=user).exclude(feed_digest="")
        if feeds.update(feed_digest="", feed_created_at=None):
            events.record(EventKind.PEOPLE_CHANGED, None, Message("feed_revoked", user=user), by=by)


def calendar(key: str) -> bytes:
    found = Subscriber.objects.filter(feed_digest=digest(key), user__is_active=True).first()
    if found is None:
        raise NotFound(Phrase("There is no such calendar. Its address may have been revoked."))
    rights = Rights(found.user)
    rows = (
        Reservation.objects.filter(Q(owner=found.user) | Q(project__in=rights.projects))
        .filter(Q(state__in=LIVE) | Q(state=ReservationState.ENDED, started_at__isnull=False))
        .filter(end__gt=timezone.now() - PAST)
        .annotate(changes=Count("events"), changed_at=Max("events__at"))
        .prefetch_related("pool", "project", "allocations")
        .order_by("-end")
    )
    feed = icalendar.Calendar()
    feed.add("prodid", "-//Compute Tide//Reservations//EN")
    feed.add("version", "2.0")
    feed.add("x-wr-calname", "Compute Tide")
    feed.add("refresh-interval", icalendar.vDuration(REFRESH), parameters={"VALUE": "DURATION"})
    feed.add_component(_utc())
    installation = salted_hmac("calendar", "installation").hexdigest()[:16]
    with translation.override(found.user.mail_language):
        for row in rows[:MAX_ENTRIES]:
            entry = _entry(row, rights)
            entry.add("uid", f"reservation-{row.pk}@{installation}")
            entry.add("sequence", row.changes)
            entry.add("dtstamp", row.changed_at or row.created_at)
            feed.add_component(entry)
    return feed.to_ical()


def _utc() -> icalendar.Timezone:
    """A calendar must have a component, even when it has no entries."""
    offset, since = timedelta(), datetime(1970, 1, 1)  # noqa: DTZ001  # iCalendar wants a local time here
    rule = icalendar.TimezoneStandard()
    for name, value in (("dtstart", since), ("tzoffsetfrom", offset), ("tzoffsetto", offset)):
        rule.add(name, value)
    zone = icalendar.Timezone()
    zone.add("tzid", "UTC")
    zone.add_component(rule)
    return zone


def _entry(reservation: Reservation, rights: Rights) -> icalendar.Event:
    entry = icalendar.Event()
    gpus = holdings.held_gpus(reservation) if reservation.gpus else None
    shape = rendering.shape(gpus, reservation.given_model or reservation.gpu_model, reservation.pool)
    summary = Phrase("{shape} for {project}", shape=shape, project=reservation.project)
    if reservation.is_undecided:
        summary = Message("because", what=summary, reason=reservation.get_state_display().lower())
    entry.add("summary", plain_line(worded(summary, language=translation)))
    entry.add("dtstart", reservation.start.astimezone(UTC))
    entry.add("dtend", reservation.end.astimezone(UTC))
    entry.add("status", "TENTATIVE" if reservation.is_undecided else "CONFIRMED")
    entry.add("transp", "TRANSPARENT")  # holding GPUs does not make a person busy
    purpose = plain(reservation.purpose) if rights.is_inside(reservation) else ""
    name = worded(Phrase("Reservation {id}", id=reservation.pk), language=translation)
    entry.add("description", "\n".join(filter(None, [purpose, name])))
    if settings.TIDE_PUBLIC_URL:
        entry.add("url", settings.TIDE_PUBLIC_URL + reservation.get_absolute_url())
    return entry
