"""From events to notices, inside the change's own transaction. It costs a few queries for any number."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db.models import Exists, OuterRef

from scheduling.core import series_notices, sweep_notices
from scheduling.core.notice_rules import ANSWERS, EVEN_TO_THE_ACTOR, RULES, Who
from scheduling.models import Approver, Delivery, Event, Notice, Project, Task, Webhook


def tell(events: list[Event]) -> None:
    _withdraw_answered(events)
    events = sweep_notices.without_runs([event for event in events if event.kind in RULES])
    events = series_notices.latest_of_each(events)
    if not events:
        return
    recipients = Recipients(events)
    told = [(event, user) for event in events for user in recipients.of(event)]
    active = get_user_model().objects.filter(pk__in={user for _, user in told}, is_active=True)
    choices = {pk: rest for pk, *rest in active.values_list("pk", "email", "subscriber__muted")}
    notices, deliveries = [], list(_to_webhooks(events))
    for event, user in told:
        if user not in choices:
            continue
        notices.append(Notice(event=event, user_id=user))
        address, muted = choices[user]
        if settings.TIDE_EMAIL_URL and address and RULES[event.kind].topic not in (muted or ()):
            deliveries.append(Delivery(event=event, user_id=user, due_at=event.at))
    notices, deliveries = series_notices.merge(notices, deliveries)
    Notice.objects.bulk_create(notices)
    Delivery.objects.bulk_create(deliveries)


def _to_webhooks(events: list[Event]) -> Iterator[Delivery]:
    for webhook in Webhook.objects.filter(enabled=True).only("topics", "pool"):
        for event in events:
            if RULES[event.kind].topic in webhook.topics and webhook.pool_id in (None, event.pool_id):
                yield Delivery(event=event, webhook_id=webhook.pk, due_at=event.at)


def _withdraw_answered(events: list[Event]) -> None:
    """So an approver is not called to a request that a colleague, or the pool's rule, has decided."""
    for asking, answers in ANSWERS.items():
        if reservations := [e.reservation for e in events if e.kind in answers and e.reservation]:
            stale = Event.objects.filter(series_notices.answered(reservations), kind__in=asking)
            Notice.objects.filter(event__in=stale, read_at=None).delete()
            Delivery.objects.filter(event__in=stale, sent_at=None).delete()


class Recipients:
    """The people behind each `Who`, each read at most once for a batch of events."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events

    def of(self, event: Event) -> set[int]:
        who, found = RULES[event.kind].who, set()
        if Who.OWNER in who and (owner := self._owner(event)):
            found.add(owner)
            if owner != event.actor_id and owner not in self.everyone[event.project_id]:
                found.update(self._members(event))
        if Who.PERSON in who and event.person_id:
            found.add(event.person_id)
        if Who.MEMBERS in who:
            found.update(self._members(event))
        if Who.STUDENTS in who:
            found.update(pk for pk, is_student in self.everyone[event.project_id].items() if is_student)
        if Who.APPROVERS in who:
            found.update(self.approvers[event.pool_id] or self.admins)
        if Who.ADMINS in who:
            found.update(self.admins)
        if Who.ACTOR in who and event.actor_id:
            found.add(event.actor_id)
        return found if event.kind in EVEN_TO_THE_ACTOR else {pk for pk in found if pk != event.actor_id}

    def _members(self, event: Event) -> list[int]:
        return [pk for pk, is_student in self.everyone[event.project_id].items() if not is_student]

    def _owner(self, event: Event) -> int | None:
        if event.task_id:
            return self.task_owners[event.task_id]
        return self.reservation_owners[event.reservation_id] if event.reservation_id else None

    @cached_property
    def task_owners(self) -> dict[int, int]:
        tasks = Task.objects.filter(pk__in={event.task_id for event in self.events if event.task_id})
        return dict(tasks.values_list("pk", "owner"))

    @cached_property
    def reservation_owners(self) -> dict[int, int]:
        return {each.pk: each.owner_id for event in self.events if (each := event.reservation)}

    @cached_property
    def everyone(self) -> dict[int | None, dict[int, bool]]:
        """By project, its active members, and whether each is a student."""
        ids = {event.project_id for event in self.events if event.project_id}
        rows = Project.members.through.objects.filter(project__in=ids, user__is_active=True)
        studies = Project.students.through.objects.filter(project=OuterRef("project"), user=OuterRef("user"))
        found: dict[int | None, dict[int, bool]] = defaultdict(dict)
        for project, user, is_student in rows.values_list("project", "user", Exists(studies)):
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
        return list(get_user_model().objects.filter(is_superuser=True).values_list("pk", flat=True))
