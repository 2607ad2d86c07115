"""Groups, with their weights, quotas and budgets."""

from typing import Any

from django.db.models import ProtectedError

from hardware.names import name_key
from hardware.phrases import Phrase
from scheduling.core import events, ledger
from scheduling.core.access import require_admin
from scheduling.core.snapshots.groups import terms_of
from scheduling.core.validation import validate
from scheduling.engine.messages import Message
from scheduling.engine.queue.borrowing import check_terms
from scheduling.errors import Conflict, Invalid
from scheduling.models import EventKind, Group, Project, User
from scheduling.services.admin import deletion

MAX_VALUE = 10**9  # SQLite accepts larger numbers than PostgreSQL does
FIELD_OF_TERM = {"guarantee": "guaranteed_gpus", "ceiling": "gpu_ceiling"}  # by the engine's name for it
LIMITS = ("gpu_quota", "monthly_gpu_hours", *FIELD_OF_TERM.values())


def save(group: Group, *, by: User | None, **changes: Any) -> Group:
    """Create a group, or change these fields of one. Lower limits leave approved reservations alone."""
    require_admin(by, Phrase("change groups"))
    for field, value in changes.items():
        if isinstance(value, int) and value > MAX_VALUE:
            raise Invalid.at(field, Phrase("It may be at most {most:,}.", most=MAX_VALUE))
    with ledger.locked():
        default, name = Group.default(), changes.get("name", group.name)
        if group == default and name_key(name) != default.key:
            raise Invalid.at("name", Phrase("New users go to the default group, so it keeps its name."))
        done = Message("group_changed", group=group) if group.pk else Message("group_created", name=name)
        if group.pk and name != group.name:
            done = Message("group_renamed", group=group, name=name)
        vars(group).update(changes)
        validate(group, exclude=["key"])
        if fault := check_terms(terms_of(group)):
            term, problem = fault
            raise Invalid.at(FIELD_OF_TERM[term], problem)
        limits = {f"group__{field}": getattr(group, field) for field in LIMITS}
        affected = list(Project.objects.filter(group=group.pk).exclude(**limits))
        group.save()
        quota, hours = _quota_in_words(group), group.monthly_gpu_hours
        budget = Message("no_budget") if hours is None else Message("budget_of", hours=hours)
        saved = Message("group_saved", done=done, weight=group.weight, quota=quota, budget=budget)
        events.record(EventKind.PEOPLE_CHANGED, None, saved, by=by)
        message = Message("group_limits", group=group, quota=quota, budget=budget)
        events.record_all(
            [events.draft(EventKind.PROJECT_CHANGED, each, message, by=by) for each in affected]
        )
    return group


def _quota_in_words(group: Group) -> Message:
    quota = Message("no_quota") if group.gpu_quota is None else Message("quota_of", gpus=group.gpu_quota)
    if group.gpu_ceiling is not None:
        quota = Message("with_ceiling", quota=quota, gpus=group.gpu_ceiling)
    return (
        Message("with_guarantee", quota=quota, gpus=group.guaranteed_gpus) if group.guaranteed_gpus else quota
    )


def delete(group: Group, *, by: User) -> str:
    require_admin(by, Phrase("delete groups"))
    with ledger.locked():
        if group == Group.default():
            raise Conflict(Phrase("New users go to the default group, so it cannot be deleted."))
        try:
            return deletion.delete(group, EventKind.PEOPLE_CHANGED, by)
        except ProtectedError:
            raise Conflict(
                Phrase(
                    "{group} still has people, projects, pool access or past work. "
                    "Move those first, or set its quota to 0 to retire it.",
                    group=group,
                )
            ) from None
