"""Projects, which their own full members manage."""

from django.utils import timezone

from hardware.models import Node
from hardware.phrases import Phrase
from scheduling.core import default_projects, events, ledger, sharing, snapshots
from scheduling.core.access import full_members, profile_of, require_admin
from scheduling.core.validation import validate
from scheduling.engine.matching import Requirements, gives_share
from scheduling.engine.messages import Message, sentences
from scheduling.engine.parts import WHOLE, exact, from_parts, to_parts
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import Allocation, EventKind, Group, Project, User
from scheduling.models.project import ProjectRole
from scheduling.models.reservation import LIVE
from scheduling.services.reservations import rules

MAX_STUDENT_GPUS = 1000


def role_of(user: User, project: Project) -> ProjectRole | None:
    if not project.members.contains(user):
        return None
    return ProjectRole.STUDENT if project.students.contains(user) else ProjectRole.MEMBER


def may_manage(user: User, project: Project) -> bool:
    return user.is_superuser or full_members(project).contains(user)


def create(name: str, *, by: User, group: Group | None = None) -> Project:
    """In the creator's group, unless an admin names another, and with the creator as its member."""
    with ledger.locked():
        own_group = profile_of(by).group
        if group and group != own_group:
            require_admin(by, Phrase("create a project in another group"))
        project = Project(name=name, group=group or own_group)
        validate(project, exclude=["key"])
        default_projects.require_unreserved(by, name, "name")
        project.save()
        project.members.add(by)
        if default_projects.stored(by) is None:
            default_projects.store(by, project)
        events.record(EventKind.PEOPLE_CHANGED, project, Message("project_created", project=project), by=by)
    return project


def change(
    project: Project,
    *,
    by: User,
    name: str | None = None,
    group: Group | None = None,
    student_gpus: float | None = None,
) -> None:
    """Work that already exists stays charged to the group that it was made in."""
    with ledger.locked():
        project.refresh_from_db()
        require_member(by, project, Phrase("change it"))
        changes = []
        if name is not None and name != project.name:
            default_projects.require_unreserved(by, name, "name")
            changes.append(Message("project_renamed", project=project, name=name))
            project.name = name
        if group and group != project.group:
            require_admin(by, Phrase("move a project to another group"))
            changes.append(Message("project_moved", project=project, group=group))
            project.group = group
        if student_gpus is not None and student_gpus != project.student_gpus:
            changes.append(_set_share(project, student_gpus))
        if changes:
            validate(project, exclude=["key"])
            project.save()
            events.record(EventKind.PROJECT_CHANGED, project, sentences(*changes), by=by)


def _set_share(project: Project, gpus: float) -> Message:
    if not 0 <= gpus <= MAX_STUDENT_GPUS:
        raise Invalid.at("student_gpus", Phrase("This must be from 0 to {most:,}.", most=MAX_STUDENT_GPUS))
    if problem := sharing.amount_problem(gpus):
        raise Invalid.at("student_gpus", problem)
    project.student_gpus = exact(gpus)
    if gpus:
        _require_deliverable(project)
    return Message(
        "student_share" if gpus else "no_student_share", project=project, gpus=project.student_gpus
    )


def _require_deliverable(project: Project) -> None:
    """A class's pool, and in a cluster its nodes, were chosen for the share that it had."""
    gpus, booked = project.student_gpus, project.reservations.filter(state__in=LIVE).select_related("pool")
    pools = (each.pool for each in booked if rules.has_shared_seats(each))
    if refusal := sharing.refusal(pools, "student_gpus"):
        raise refusal
    held = Allocation.objects.filter(reservation__project=project, end__gt=timezone.now(), gpus__gte=1)
    wanted = Requirements((), share=to_parts(min(gpus, 1)))
    nodes = snapshots.nodes(Node.objects.filter(pk__in=held.values("node")))
    if node := next((each for each in nodes if not gives_share(each, wanted)), None):
        problem = Phrase(
            "{project} has booked {node}, whose cluster gives each student {gpus:gpus} there.",
            project=project,
            node=node.name,
            gpus=from_parts(node.only_part or WHOLE),
        )
        raise Invalid.at("student_gpus", problem)


def add_member(project: Project, user: User, *, by: User, role: str = ProjectRole.MEMBER) -> None:
    """Someone who is already a member gets this role."""
    with ledger.locked():
        require_member(by, project, Phrase("add members"))
        if not user.is_active:
            raise Invalid.at(
                "username", Phrase("{user} is deactivated. An admin can reactivate them.", user=user)
            )
        if (before := role_of(user, project)) == role:
            return
        project.members.add(user)
        if role == ProjectRole.STUDENT:
            if before:
                _require_another_member(project, user, by)
            project.students.add(user)
            kind, message = EventKind.STUDENT_ADDED, Message("student_added", user=user, project=project)
        else:
            project.students.remove(user)
            kind = EventKind.MEMBER_ADDED
            message = Message("student_promoted" if before else "member_added", user=user, project=project)
        events.record(kind, project, message, by=by, person=user)


def remove_member(project: Project, user: User, *, by: User) -> None:
    """What the user booked or submitted stays with the project. A student may leave."""
    with ledger.locked():
        role = role_of(user, project)
        if not (user == by and role):
            require_member(by, project, Phrase("remove members"))
        if not role:
            return
        if role == ProjectRole.MEMBER:
            _require_another_member(project, user, by)
        project.students.remove(user)
        project.members.remove(user)
        default_projects.forget(user, project)
        message = Message("member_removed", user=user, project=project)
        events.record(EventKind.MEMBER_REMOVED, project, message, by=by, person=user)


def set_default(user: User, project: Project, *, pinned: bool = True) -> None:
    """A pinned default stays, whichever other projects the user names later."""
    with ledger.locked():
        if role_of(user, project) != ProjectRole.MEMBER:
            raise Forbidden(
                Phrase("Only full members of {project} may make it their default.", project=project)
            )
        default_projects.store(user, project, pinned=pinned)
        message = Message("pinned" if pinned else "unpinned", user=user, project=project)
        events.record(EventKind.PEOPLE_CHANGED, None, message, by=user)


def require_member(user: User, project: Project, doing: str) -> None:
    if not may_manage(user, project):
        if project.students.contains(user):
            raise Forbidden(
                Phrase("As a student of {project}, you may not {doing}.", project=project, doing=doing)
            )
        raise Forbidden(
            Phrase("Only members of {project} and admins may {doing}.", project=project, doing=doing)
        )


def _require_another_member(project: Project, user: User, by: User) -> None:
    if not by.is_superuser and not full_members(project).filter(is_active=True).exclude(pk=user.pk).exists():
        raise Conflict(
            Phrase(
                "{user} is the last member of {project}. Add another first, or ask an admin.",
                user=user,
                project=project,
            )
        )
