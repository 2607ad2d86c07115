"""A name is unique only among a project's unfinished tasks and sweeps, and means the caller's latest.

Each student's names are apart from everyone else's, since a whole class may run the same command.
"""

import re
from typing import TypeVar

from django.db.models import Case, Q, QuerySet, When

from hardware.names import name_key
from hardware.phrases import Phrase, sentences
from scheduling.core.access import Rights
from scheduling.errors import Conflict, NotFound
from scheduling.models import Project, Step, Sweep, Task, User

S = TypeVar("S", Task, Sweep)
NUMBER = re.compile(r"(sweep/)?([0-9]{1,18})")


def of_run(sweep: str, index: int) -> str:
    """Nobody can give a task such a name, since names have no colon."""
    return f"{sweep}:{index}"


def require_free(project: Project, owner: User, name: str) -> None:
    if not project.pk:
        return
    students = project.students.all()
    rivals = Q(owner=owner) if students.contains(owner) else ~Q(owner__in=students)
    live = rivals & Q(project=project, name=name, ended_at=None)
    if other := Task.objects.filter(live).first() or Sweep.objects.filter(live).first():
        kind = Phrase("sweep") if isinstance(other, Sweep) else Phrase("task")
        problem = Phrase(
            "There is already a {kind} called {name} in {project}, and it has not ended.",
            kind=kind,
            name=name,
            project=project,
        )
        raise Conflict(problem, fields={"name": [sentences(problem, Phrase("Choose another name."))]})


def closest_first(user: User, rows: QuerySet[S]) -> QuerySet[S]:
    """The user's own, then their projects', then the rest; the latest first within each."""
    distance = Case(When(owner=user, then=0), When(project__in=user.projects.all(), then=1), default=2)
    return rows.order_by(distance, "-id")


def find(user: User, name: str) -> Step:
    """Raises NotFound, or Conflict where the name could mean the work of several other people."""
    rights, key = Rights(user), name_key(name)
    tasks, sweeps = Task.objects.filter(name=key), Sweep.objects.filter(name=key)
    found: list[Step] = [*closest_first(user, tasks)[:1], *closest_first(user, sweeps)[:1]]
    if not found:
        raise NotFound(Phrase("There is no task {name!r}.", name=name[:100]))

    def closeness(step: Step) -> tuple[bool, bool, int]:
        first_task = step.first_run_id if isinstance(step, Sweep) else step.pk
        return step.owner_id == user.pk, step.project_id in rights.projects, first_task

    best = max(found, key=closeness)
    is_own, is_in_own_project, _ = closeness(best)
    if is_own:
        return best
    unfinished = Q(ended_at=None) & (Q(project=best.project_id) if is_in_own_project else Q())
    live: list[Step] = [*tasks.filter(unfinished)[:2], *sweeps.filter(unfinished)[:2]]
    if len(live) > 1:
        choices = [
            Phrase(
                "{number} ({owner}, in {project})",
                number=number(step),
                owner=step.owner,
                project=step.project,
            )
            for step in live
        ]
        raise Conflict(
            Phrase(
                "{name} is not yours, and several have that name. Give its number, such as {choices:or}.",
                name=key,
                choices=choices,
            )
        )
    return live[0] if live else best


def resolve(user: User, text: str) -> Step:
    """A task's number, a sweep's as `sweep/7`, or else a name."""
    if not (numbered := NUMBER.fullmatch(text.strip())):
        return find(user, text)
    found = (Sweep.objects if numbered[1] else Task.objects).filter(pk=numbered[2]).first()
    if found is None:
        raise NotFound(
            Phrase("There is no sweep {number}.", number=numbered[2])
            if numbered[1]
            else Phrase("There is no task {number}.", number=numbered[2])
        )
    return found


def number(step: Step) -> str:
    """What `resolve` always takes to mean this step."""
    return f"sweep/{step.pk}" if isinstance(step, Sweep) else str(step.pk)
