"""Who may do and see what."""

from functools import cached_property

from django.db.models import Q, QuerySet

from hardware.models import Pool
from hardware.names import name_key
from hardware.phrases import Phrase
from scheduling.core import default_projects, events
from scheduling.core.validation import require_name
from scheduling.engine.messages import Message
from scheduling.errors import Forbidden, Invalid
from scheduling.models import Approver, Event, EventKind, Group, Project, Reservation, Step, User, UserProfile


def profile_of(user: User) -> UserProfile:
    """Unsaved, for someone who has only the defaults."""
    stored = UserProfile.objects.filter(user=user.pk).select_related("group").first()
    return stored or UserProfile(user=user, group=Group.default())


class Rights:
    """One user's rights, read once, for asking about many rows."""

    def __init__(self, user: User) -> None:
        self.user = user
        self.is_admin = user.is_superuser

    @cached_property
    def projects(self) -> frozenset[int]:
        return frozenset(self.user.projects.values_list("id", flat=True))

    @cached_property
    def classes(self) -> frozenset[int]:
        """The projects in which they are a student."""
        return frozenset(self.user.classes.values_list("id", flat=True))

    @cached_property
    def managed(self) -> frozenset[int]:
        """The projects of which they are a full member."""
        return frozenset(managed_projects(self.user).values_list("id", flat=True))

    @cached_property
    def pools(self) -> frozenset[str]:
        """Those that they were named an approver of."""
        return frozenset(Approver.objects.filter(user=self.user.pk).values_list("pool", flat=True))

    @property
    def is_approver(self) -> bool:
        return self.is_admin or bool(self.pools)

    def approves(self, pool_id: str) -> bool:
        return self.is_admin or pool_id in self.pools

    def is_inside(self, work: Reservation | Step | Event) -> bool:
        """May they read its purpose, commands, environment and logs, and end it?"""
        if self.is_admin or work.project_id in self.managed or work.pool_id in self.pools:
            return True
        if isinstance(work, Reservation) or work.project_id not in self.classes:
            return False
        step = work.task if isinstance(work, Event) else work
        return step is not None and step.owner_id == self.user.pk

    def inside(self) -> Q:
        """`is_inside` as a filter on reservations or events, though without a student's own tasks."""
        return Q(pk__isnull=False) if self.is_admin else Q(project__in=self.managed) | Q(pool__in=self.pools)

    def share_in(self, project: Project) -> float:
        """The GPUs that their tasks may hold at once in one of its reservations. 0 is no limit."""
        return project.student_gpus if project.is_class and project.pk in self.classes else 0


def managed_projects(user: User) -> QuerySet[Project]:
    return user.projects.exclude(students=user)


def full_members(project: Project) -> QuerySet[User]:
    return project.members.exclude(classes=project)


def require_admin(user: User | None, doing: str = Phrase("do that")) -> None:
    """None stands for a command, which runs with the service's own rights."""
    if user is not None and not user.is_superuser:
        raise Forbidden(Phrase("Only an admin may {doing}.", doing=doing))


def require_approver(user: User, pool: Pool, doing: str) -> None:
    if not Rights(user).approves(pool.pk):
        raise Forbidden(Phrase("Only an admin or an approver of {pool} may {doing}.", pool=pool, doing=doing))


def require_inside(user: User, work: Reservation | Step, doing: str) -> None:
    if not (rights := Rights(user)).is_inside(work):
        if work.project_id in rights.classes:
            raise Forbidden(
                Phrase("As a student of {project}, you may not {doing}.", project=work.project, doing=doing)
            )
        raise Forbidden(
            Phrase(
                "Only members of {project} and approvers of {pool} may {doing}.",
                project=work.project,
                pool=work.pool,
                doing=doing,
            )
        )


def find_pool(id_or_name: str, field: str = "pool") -> Pool:
    if pool := Pool.find(id_or_name):
        return pool
    names = Pool.objects.filter(status=Pool.Status.ACTIVE).values_list("name", flat=True)[:20]
    known = list(names) or Phrase("none yet")
    raise Invalid.at(
        field, Phrase("There is no pool {name!r}. The open pools are: {known}.", name=id_or_name, known=known)
    )


def require_pool(user: User, pool: Pool, group: Group, field: str = "pool") -> None:
    """The pool must be open, and open to the group that would be charged."""
    if not pool.is_open:
        raise Invalid.at(field, Phrase("{pool} is closed to new work. Choose another pool.", pool=pool))
    allowed = () if user.is_superuser else pool.access.values_list("group", flat=True)
    if allowed and group.pk not in allowed:
        groups = list(pool.access.values_list("group__name", flat=True))
        raise Forbidden(
            Phrase(
                "{pool} is limited to {groups}, and {group} is not among them. An admin can add it.",
                pool=pool,
                groups=groups,
                group=group,
            )
        )


def find_project(user: User, name: str) -> Project:
    """The project of this name if the user may work in it; an unsaved one if the name is new."""
    if not name_key(name):
        raise Invalid.at("project", Phrase("Name a project. A new name creates one."))
    if len(name.strip()) > 100:
        raise Invalid.at("project", Phrase("A project's name has at most 100 characters."))
    project = Project.named(name)
    if project is None:
        require_name("project", name)
        default_projects.require_unreserved(user, name, "project")
        return Project(name=name.strip(), group=profile_of(user).group)
    if not user.is_superuser and not full_members(project).contains(user):
        if project.students.contains(user):
            raise Forbidden(
                Phrase(
                    "Students of {project} work only inside its reservations. Name another project.",
                    project=project,
                )
            )
        members = (
            full_members(project).filter(is_active=True).order_by("id").values_list("username", flat=True)
        )
        whom = list(members[:3]) or Phrase("an admin")
        raise Forbidden(
            Phrase(
                "You are not a member of {project}. Ask {whom} to add you, or use another name.",
                project=project,
                whom=whom,
            )
        )
    return project


def join_project(user: User, name: str, by: User | None = None) -> Project:
    """As `find_project`, but a new one is created, with the user as its member. Call it under the lock.

    The project becomes the user's default, unless an admin, `by`, named it for them.
    """
    project = find_project(user, name)
    if project.pk is None:
        project.save()
        project.members.add(user)
        events.record(
            EventKind.PEOPLE_CHANGED, project, Message("project_created", project=project), by=by or user
        )
    if by in (None, user):
        default_projects.remember(user, project)
    return project
