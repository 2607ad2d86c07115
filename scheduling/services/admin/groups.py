"""Groups, with their weights, quotas and budgets."""

from django.db.models import ProtectedError

from hardware.names import name_key
from scheduling.core import events, ledger
from scheduling.core.access import require_admin
from scheduling.core.validation import validate
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Invalid
from scheduling.models import EventKind, Group, Project, User
from scheduling.services.admin import deletion


def save(
    group: Group,
    *,
    by: User | None,
    name: str,
    weight: int,
    gpu_quota: int | None,
    monthly_gpu_hours: int | None,
) -> Group:
    """Create or change a group. Lower limits apply to new work, and leave approved reservations alone."""
    require_admin(by, "change groups")
    with ledger.locked():
        default = Group.default()
        if group == default and name_key(name) != default.key:
            raise Invalid.at("name", "New users go to the default group, so it keeps its name.")
        done = Message("group_changed", group=group) if group.pk else Message("group_created", name=name)
        if group.pk and name != group.name:
            done = Message("group_renamed", group=group, name=name)
        with_other_limits = Project.objects.filter(group=group.pk).exclude(
            group__gpu_quota=gpu_quota, group__monthly_gpu_hours=monthly_gpu_hours
        )
        affected = list(with_other_limits)
        group.name, group.weight = name, weight
        group.gpu_quota, group.monthly_gpu_hours = gpu_quota, monthly_gpu_hours
        validate(group, exclude=["key"])
        group.save()
        quota = Message("no_quota") if gpu_quota is None else Message("quota_of", gpus=gpu_quota)
        budget = (
            Message("no_budget")
            if monthly_gpu_hours is None
            else Message("budget_of", hours=monthly_gpu_hours)
        )
        events.record(
            EventKind.PEOPLE_CHANGED,
            None,
            Message("group_saved", done=done, weight=weight, quota=quota, budget=budget),
            by=by,
        )
        message = Message("group_limits", group=group, quota=quota, budget=budget)
        events.record_all(
            [events.draft(EventKind.PROJECT_CHANGED, each, message, by=by) for each in affected]
        )
    return group


def delete(group: Group, *, by: User) -> str:
    require_admin(by, "delete groups")
    with ledger.locked():
        if group == Group.default():
            raise Conflict("New users go to the default group, so it cannot be deleted.")
        try:
            outcome = deletion.delete(group)
        except ProtectedError:
            raise Conflict(
                f"{group} still has people, projects, pool access or past work. "
                "Move those first, or set its quota to 0 to retire it."
            ) from None
        if outcome:
            events.record(EventKind.PEOPLE_CHANGED, None, outcome, by=by)
    return outcome
