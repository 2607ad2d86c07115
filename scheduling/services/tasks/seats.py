"""Students in a class's reservation: opening their notebooks, and listing what each is running."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import access, ledger
from scheduling.core.logins import Accounts
from scheduling.errors import Conflict, Forbidden
from scheduling.models import Project, Reservation, Task, TaskState, User
from scheduling.models.reservation import HOLDING, UNDECIDED
from scheduling.models.task import ACTIVE, UNFINISHED, TaskKind
from scheduling.services.tasks import create, stops
from scheduling.services.tasks.spec import RoleSpec, TaskSpec

OPENS_EARLY = timedelta(minutes=15)  # a notebook that is opened by then waits for the start


@dataclass(frozen=True, slots=True)
class Seat:
    student: User
    tasks: list[Task]  # running or waiting
    obstacle: str  # as `obstacles` names it, or empty
    has_left: bool  # and yet their tasks go on

    @property
    def is_running(self) -> bool:
        return any(task.state in ACTIVE for task in self.tasks)


def next_date(project: Project) -> Reservation | None:
    """Its reservation that runs now, or else the next approved one, where notebooks can be opened."""
    rows = project.reservations.filter(
        state__in=HOLDING,
        end__gt=timezone.now(),
        pool__backend__in=registry.backends_with(runs_notebooks=True),
    )
    return rows.select_related("pool", "project").order_by("start").first()


def awaits_approval(project: Project) -> bool:
    return project.reservations.filter(state__in=UNDECIDED, end__gt=timezone.now()).exists()


def is_open(reservation: Reservation) -> bool:
    return reservation.start - OPENS_EARLY <= timezone.now()


def usual_gpus(reservation: Reservation) -> float:
    """For one task of one replica: a student's share, or else one GPU."""
    on_a_node = reservation.gpus // max(reservation.node_count, 1) or reservation.gpus
    return min(reservation.project.student_gpus or 1, on_a_node)


def open_notebook(user: User, project: Project) -> Task:
    """The one that they have in the present reservation, or else a new one.

    One that waits for more than their share, which has been lowered since, is replaced.
    """
    with ledger.locked():
        if not user.is_superuser and not project.members.contains(user):
            raise Forbidden(Phrase("Only members of {project} may open a notebook in it.", project=project))
        if not (held := next_date(project)) or not is_open(held):
            raise Conflict(
                Phrase(
                    "{project} has no reservation now. A notebook can be opened during one.", project=project
                )
            )
        theirs = held.tasks.filter(owner=user, kind=TaskKind.NOTEBOOK, state__in=UNFINISHED)
        if present := theirs.exclude(state=TaskState.STOPPING).first():
            share = access.Rights(user).share_in(project)
            if not (present.state == TaskState.PENDING and 0 < share < present.gpus):
                return present
            stops.stop(user, present)
        roles = [RoleSpec(command="", gpus=usual_gpus(held))]
        return create.submit(user, TaskSpec(kind=TaskKind.NOTEBOOK, roles=roles, reservation=held.pk))


def of_project(project: Project) -> list[Seat]:
    """Those who are running come first."""
    tasks = defaultdict(list)
    for task in Task.objects.filter(project=project, state__in=UNFINISHED).order_by("id"):
        tasks[task.owner_id].append(task)
    left = list(User.objects.filter(pk__in=list(tasks), is_superuser=False).exclude(projects=project))
    students, held = [*project.students.order_by("username"), *left], next_date(project)
    lacking = obstacles(students, held.pool) if held else {}
    seats = [Seat(each, tasks[each.pk], lacking.get(each.pk, ""), each in left) for each in students]
    return sorted(seats, key=lambda seat: (not seat.is_running, not seat.tasks))


def obstacles(people: list[User], pool: Pool) -> dict[int, str]:
    """By user id, why some could run nothing in the pool: "no_account" or "untrusted"."""
    able, ids = registry.capabilities(pool), [each.pk for each in people]
    if able.runs_as_service:
        untrusted = User.objects.filter(pk__in=ids, is_superuser=False).exclude(profile__trusted=True)
        return dict.fromkeys(untrusted.values_list("pk", flat=True), "untrusted")
    if not able.runs_as_user:
        return {}
    accounts, nodes = Accounts(ids), list(pool.nodes.values_list("pk", flat=True))
    return {pk: "no_account" for pk in ids if not any(accounts.on(pk, node, pool.pk) for node in nodes)}
