"""A user's group and rights. Callers check who is asking; `by` is None for the identity provider."""

from collections.abc import Collection

from django.db.models import QuerySet

from hardware.models import Pool
from scheduling.core import events, ledger
from scheduling.core.access import profile_of
from scheduling.engine.messages import Message, sentences
from scheduling.models import Approver, EventKind, Group, Project, User


def set_rights(
    user: User,
    *,
    by: User | None,
    group: Group,
    trusted: bool | None = None,
    may_use_urgent: bool | None = None,
) -> None:
    """A right that is None stays as it is."""
    with ledger.locked():
        profile, changes = profile_of(user), []
        if group != profile.group:
            profile.group = group
            changes.append(Message("user_moved", user=user, group=group))
            changes += [
                Message("still_charged", project=each, group=each.group)
                for each in charged_elsewhere(user, group)
            ]
        if trusted is not None and trusted != profile.trusted:
            profile.trusted = trusted
            changes.append(Message("trusted" if trusted else "untrusted", user=user))
        if may_use_urgent is not None and may_use_urgent != profile.may_use_urgent:
            profile.may_use_urgent = may_use_urgent
            changes.append(Message("urgent_allowed" if may_use_urgent else "urgent_forbidden", user=user))
        if changes:
            profile.save()
            events.record(EventKind.ACCOUNT_CHANGED, None, sentences(*changes), by=by, person=user)


def charged_elsewhere(user: User, group: Group) -> QuerySet[Project]:
    """A project keeps its group when a member moves to another."""
    return user.projects.exclude(group=group).select_related("group")


def set_approverships(user: User, pools: Collection[Pool], *, by: User | None) -> None:
    with ledger.locked():
        before = list(Pool.objects.filter(approvers__user=user))
        added = [pool for pool in pools if pool not in before]
        removed = [pool for pool in before if pool not in pools]
        Approver.objects.bulk_create(Approver(user=user, pool=pool) for pool in added)
        Approver.objects.filter(user=user, pool__in=removed).delete()
        for pool in added + removed:
            message = Message("approver_added" if pool in added else "approver_removed", user=user, pool=pool)
            events.record(EventKind.ACCOUNT_CHANGED, pool, message, by=by, person=user)
