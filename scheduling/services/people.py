"""A user's group and rights. Callers check who is asking; `by` is None for the identity provider."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from hardware.models import Pool
from scheduling.models import Approver, Group, Happened
from scheduling.services import events, ledger
from scheduling.services.access import standing

if TYPE_CHECKING:
    from tide.accounts.models import User


def set_standing(
    user: "User",
    *,
    by: "User | None",
    group: Group,
    trusted: bool | None = None,
    may_use_urgent: bool | None = None,
) -> None:
    """A right that is None stays as it is."""
    with ledger.locked():
        row, news = standing(user), []
        if group != row.group:
            row.group = group
            news.append(f"Moved {user} to the group {group}.")
        if trusted is not None and trusted != row.trusted:
            row.trusted = trusted
            news.append(f"{user} is {'now' if trusted else 'no longer'} trusted with local pools.")
        if may_use_urgent is not None and may_use_urgent != row.may_use_urgent:
            row.may_use_urgent = may_use_urgent
            news.append(f"{user} may {'now' if may_use_urgent else 'no longer'} submit urgent tasks.")
        if news:
            row.save()
            events.record(Happened.PEOPLE_CHANGED, None, " ".join(news), by=by)


def set_approverships(user: "User", pools: Collection[Pool], *, by: "User") -> None:
    with ledger.locked():
        before = list(Pool.objects.filter(approvers__user=user))
        for pool in pools:
            if pool not in before:
                Approver.objects.create(user=user, pool=pool)
                events.record(Happened.PEOPLE_CHANGED, pool, f"{user} now approves for {pool}.", by=by)
        for pool in before:
            if pool not in pools:
                Approver.objects.filter(user=user, pool=pool).delete()
                events.record(Happened.PEOPLE_CHANGED, pool, f"{user} no longer approves for {pool}.", by=by)
