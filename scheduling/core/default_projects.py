"""Where work goes when it names no project.

A project's members read each other's environments and logs, and any member can add anyone. So membership
alone never makes a project the default: the person must have named it, made it or pinned it.
"""

import itertools
import re

from django.contrib.auth import get_user_model

from hardware.names import name_key
from hardware.phrases import Phrase
from scheduling.errors import Invalid
from scheduling.models import DefaultProject, Project, User

NUMBER_SUFFIX = re.compile(r" \(\d+\)$")
MAX_STEM = 90  # a user name can be longer than a project's


def stored(user: User) -> DefaultProject | None:
    rows = DefaultProject.objects.filter(user=user, project__members=user).exclude(project__students=user)
    return rows.select_related("project").first()


def name_for(user: User) -> str:
    """The default project's name. If it is a personal project, it may not exist until its first use."""
    default = stored(user)
    return default.project.name if default else _personal_name(user)


def _personal_name(user: User) -> str:
    """The user name, with a number if a project of that name belongs to anyone else."""
    stem = user.username[:MAX_STEM]
    names = itertools.chain([stem], (f"{stem} ({number})" for number in itertools.count(2)))
    return next(name for name in names if _is_free_for(user, name))


def _is_free_for(user: User, name: str) -> bool:
    project = Project.named(name)
    return project is None or list(project.members.values_list("pk", flat=True)[:2]) == [user.pk]


def require_unreserved(user: User, name: str, field: str) -> None:
    """Refuse a name that someone else's personal project has or would get."""
    stem = NUMBER_SUFFIX.sub("", name_key(name))
    namesakes = get_user_model().objects.filter(username__iexact=stem).exclude(pk=user.pk)
    if stem != user.username and (other := namesakes.first()):
        raise Invalid.at(
            field,
            Phrase("That name is kept for the personal project of {other}. Choose another.", other=other),
        )


def remember(user: User, project: Project) -> None:
    """The user has named this project for work of their own. Call it under the lock."""
    default = stored(user)
    if default and (default.pinned or default.project_id == project.pk):
        return
    if project.members.contains(user):  # an admin may work in any project
        store(user, project)


def store(user: User, project: Project, *, pinned: bool = False) -> None:
    DefaultProject.objects.update_or_create(user=user, defaults={"project": project, "pinned": pinned})


def forget(user: User, project: Project) -> None:
    """So that being added again does not bring it back."""
    DefaultProject.objects.filter(user=user, project=project).delete()
