"""The work and duties that a deactivated user leaves behind. Deactivating ends none of them."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from hardware.models import Pool
from scheduling.core import events
from scheduling.core.access import full_members, managed_projects
from scheduling.engine.messages import Message
from scheduling.models import EventKind, Project, Reservation, Task, User
from scheduling.models.reservation import LIVE
from scheduling.models.task import UNFINISHED


@dataclass(frozen=True)
class LeftBehind:
    reservations: list[Reservation]  # including those not yet approved
    tasks: list[Task]
    projects: list[Project]  # that have no other active full member
    pools: list[Pool]  # that have no other active approver

    def __bool__(self) -> bool:
        return bool(self.reservations or self.tasks or self.projects or self.pools)


def left_behind(user: User) -> LeftBehind:
    others = User.objects.filter(is_active=True).exclude(pk=user.pk)
    reservations = Reservation.objects.filter(owner=user, state__in=LIVE).order_by("start")
    tasks = Task.objects.filter(owner=user, state__in=UNFINISHED)
    return LeftBehind(
        list(reservations.select_related("project", "pool")),
        list(tasks.select_related("project")),
        [each for each in managed_projects(user) if not (full_members(each) & others).exists()],
        list(Pool.objects.filter(approvers__user=user).exclude(approvers__user__in=others)),
    )


def tell_projects(user: User, *, by: User) -> None:
    """Tell each project in which the user has work. Call this under the ledger lock."""
    left = left_behind(user)
    amounts: dict[Project, list[str]] = defaultdict(list)
    for noun, rows in (("reservations", left.reservations), ("tasks", left.tasks)):
        for project, count in Counter(row.project for row in rows).items():
            amounts[project].append(Message(noun, n=count))
    for project, work in amounts.items():
        message = Message("member_deactivated", user=user, work=work, project=project)
        events.record(EventKind.MEMBER_DEACTIVATED, project, message, by=by, person=user)
