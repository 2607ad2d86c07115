"""From events to notices, inside the change's own transaction. It costs a few queries for any number."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from django.conf import settings
from django.db.models import Exists, OuterRef

from scheduling.core import series_notices, sweep_notices
from scheduling.core.notice_rules import ANSWERS, EVEN_TO_THE_ACTOR, RULES, Who
from scheduling.models import Approver, Delivery, Event, Notice, Project, Task, User, Webhook

_STUDIES = Project.students.through.objects.filter(project=OuterRef("project"), user=OuterRef("user"))
_ACTIVE_MEMBERS = Project.members.through.objects.filter(user__is_active=True).values_list(
    "project", "user", Exists(_STUDIES)
)


def notify(events: list[Event]) -> None:
    told = series_notices.latest_of_each(sweep_notices.without_runs([e for e in events if e.kind in RULES]))
    recipients = Recipients(told)
    _withdraw_answered(events, recipients)
    notices = [Notice(event=event, user_id=user) for event in told for user in recipients.of(event)]
    deliveries = [*_to_webhooks(told, recipients), *_by_mail(notices)]
    notices, deliveries = series_notices.merge(notices, deliveries)
    Notice.objects.bulk_create(notices)
    Delivery.objects.bulk_create(deliveries)


def _to_webhooks(events: list[Event], recipients: "Recipients") -> Iterator[Delivery]:
    for event in events:
        for pk, topics, pool in recipients.webhooks:
            if RULES[event.kind].topic in topics and pool in (None, event.pool_id):
                yield Delivery(event=event, webhook_id=pk, due_at=event.at)


def _by_mail(notices: list[Notice]) -> Iterator[Delivery]:
    if not (settings.TIDE_EMAIL_URL and notices):
        return
    reachable = User.objects.filter(pk__in={each.user_id for each in notices}).exclude(email="")
    muted = dict(reachable.values_list("pk", "subscriber__muted"))
    for each in notices:
        if each.user_id in muted and RULES[each.event.kind].topic not in (muted[each.user_id] or ()):
            yield Delivery(event=each.event, user_id=each.user_id, due_at=each.event.at)


def _withdraw_answered(events: list[Event], recipients: "Recipients") -> None:
    """So an approver is not called to a request that a colleague, or the pool's rule, has decided."""
    for asking, answers in ANSWERS.items():
        if reservations := [e.reservation for e in events if e.kind in answers and e.reservation]:
            stale = Event.objects.filter(series_notices.answered(reservations), kind__in=asking)
            Notice.objects.filter(event__in=stale, read_at=None).delete()
            if settings.TIDE_EMAIL_URL or recipients.webhooks:
                Delivery.objects.filter(event__in=stale, sent_at=None).delete()


class Recipients:
    """The active people behind each `Who`, and the webhooks, each read at most once for a batch of events."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events

    def of(self, event: Event) -> set[int]:
        who, named, found = RULES[event.kind].who, set[int | None](), set[int]()
        if Who.OWNER in who and (owner := self._owner(event)):
            named.add(owner)
            if owner != event.actor_id and owner not in self.members[event.project_id]:
                found.update(self._full_members(event))
        if Who.PERSON in who:
            named.add(event.person_id)
        if Who.ACTOR in who:
            named.add(event.actor_id)
        if Who.MEMBERS in who:
            found.update(self._full_members(event))
        if Who.STUDENTS in who:
            found.update(pk for pk, is_student in self.members[event.project_id].items() if is_student)
        if Who.APPROVERS in who:
            found.update(self.approvers[event.pool_id] or self.admins)
        if Who.ADMINS in who:
            found.update(self.admins)
        if event.kind not in EVEN_TO_THE_ACTOR:
            named, found = named - {event.actor_id}, found - {event.actor_id}
        return found | {
            pk for pk in named if pk and (pk in self.members[event.project_id] or pk in self.active)
        }

    def _full_members(self, event: Event) -> list[int]:
        return [pk for pk, is_student in self.members[event.project_id].items() if not is_student]

    def _owner(self, event: Event) -> int | None:
        if event.task_id:
            return self.task_owners[event.task_id]
        return event.reservation.owner_id if event.reservation else None

    @cached_property
    def task_owners(self) -> dict[int, int]:
        tasks = Task.objects.filter(pk__in={event.task_id for event in self.events if event.task_id})
        return dict(tasks.values_list("pk", "owner"))

    @cached_property
    def active(self) -> set[int]:
        """Of the events' owners, persons and actors, those who have not been deactivated."""
        named = {
            pk for each in self.events for pk in (self._owner(each), each.person_id, each.actor_id) if pk
        }
        return set(User.objects.filter(pk__in=named, is_active=True).values_list("pk", flat=True))

    @cached_property
    def members(self) -> dict[int | None, dict[int, bool]]:
        """By project, its active members, and whether each is a student."""
        ids = {event.project_id for event in self.events if event.project_id}
        found: dict[int | None, dict[int, bool]] = defaultdict(dict)
        for project, user, is_student in _ACTIVE_MEMBERS.filter(project__in=ids):
            found[project][user] = is_student
        return found

    @cached_property
    def approvers(self) -> dict[str | None, list[int]]:
        found: dict[str | None, list[int]] = defaultdict(list)
        for pool, user in Approver.objects.filter(user__is_active=True).values_list("pool", "user"):
            found[pool].append(user)
        return found

    @cached_property
    def admins(self) -> list[int]:
        return list(User.objects.filter(is_superuser=True, is_active=True).values_list("pk", flat=True))

    @cached_property
    def webhooks(self) -> list[tuple[int, list[str], str | None]]:
        return list(Webhook.objects.filter(enabled=True).order_by().values_list("pk", "topics", "pool"))
