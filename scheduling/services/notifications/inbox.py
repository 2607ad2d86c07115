"""One person's notices, and their choice of e-mail."""

from collections.abc import Collection, Iterable

from django.db.models import Prefetch, QuerySet
from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.core.access import Rights
from scheduling.core.notice_rules import RULES
from scheduling.errors import Invalid
from scheduling.models import Delivery, Event, Notice, Subscriber, Topic, User
from scheduling.services.notifications import rendering


def notices(user: User) -> QuerySet[Notice]:
    return user.notices.prefetch_related(Prefetch("event", Event.objects.select_related(*rendering.RELATED)))


def read_out(user: User, rows: Iterable[Notice]) -> list[tuple[Notice, rendering.RenderedNotice]]:
    rows = list(rows)
    return list(zip(rows, rendering.write([row.event for row in rows], Rights(user)), strict=True))


def unread_count(user: User) -> int:
    return user.notices.filter(read_at=None).count()


def mark_read(user: User, *, only: int | None = None, up_to: int | None = None) -> int:
    """`up_to` is the newest that they were shown, so that one which came since stays unread."""
    rows = user.notices.filter(read_at=None)
    if only is not None:
        rows = rows.filter(pk=only)
    if up_to is not None:
        rows = rows.filter(pk__lte=up_to)
    return rows.update(read_at=timezone.now())


def subscriber(user: User) -> Subscriber:
    """Unsaved, for someone who has chosen nothing."""
    return Subscriber.objects.filter(user=user).first() or Subscriber(user=user)


def mailed_topics(user: User) -> list[str]:
    muted = subscriber(user).muted
    return [topic for topic in Topic.values if topic not in muted]


def choose_mail(user: User, topics: Collection[str]) -> None:
    require_topics(topics)
    muted = [topic for topic in Topic.values if topic not in topics]
    Subscriber.objects.update_or_create(user=user, defaults={"muted": muted})
    kinds = [kind for kind, rule in RULES.items() if rule.topic in muted]
    Delivery.objects.filter(user=user, sent_at=None, event__kind__in=kinds).delete()


def require_topics(topics: Collection[str]) -> None:
    for topic in topics:
        if topic not in Topic.values:
            raise Invalid.at(
                "topics", Phrase("{topic!r} is not one of {topics}.", topic=topic, topics=Topic.values)
            )
