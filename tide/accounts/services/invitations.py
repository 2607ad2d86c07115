"""Links that each let one person create an account. An admin passes them on, so no mail server is needed."""

import secrets
from datetime import timedelta

from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.core import default_projects, events, ledger
from scheduling.core.access import require_admin
from scheduling.core.digests import digest
from scheduling.core.validation import require_name
from scheduling.engine.messages import Message
from scheduling.errors import Forbidden, Invalid, NotFound
from scheduling.models import EventKind, Group, Project, User
from scheduling.models.project import ProjectRole
from scheduling.services.admin import projects
from tide.accounts.models import Invitation
from tide.accounts.services import users

LIFETIME = timedelta(days=7)


def invite(
    *, by: User, invitee: str, group: Group, project: Project | None = None, admin: bool = False
) -> str:
    """Create an invitation, and return its secret. Only a digest is stored."""
    require_admin(by, Phrase("invite people"))
    require_name("invitee", invitee)
    secret = secrets.token_urlsafe(32)
    with ledger.locked() as now:
        if Invitation.objects.open(now).filter(invitee=invitee).exists():
            raise Invalid.at(
                "invitee",
                Phrase("{invitee} already has an invitation. Revoke it to make a new one.", invitee=invitee),
            )
        Invitation.objects.create(
            digest=digest(secret),
            invitee=invitee,
            group=group,
            project=project,
            as_admin=admin,
            created_by=by,
            expires_at=now + LIFETIME,
        )
        code = "admin_invited" if admin else "user_invited"
        events.record(EventKind.PEOPLE_CHANGED, None, Message(code, group=group), by=by, note=invitee)
    return secret


def find(secret: str) -> Invitation:
    invitation = Invitation.objects.open(timezone.now()).filter(digest=digest(secret)).first()
    if invitation is None or not is_backed(invitation):
        raise NotFound(
            Phrase("This invitation has been used, has expired or was revoked. Ask its sender for a new one.")
        )
    return invitation


def is_backed(invitation: Invitation) -> bool:
    """A join link works only while its maker could add the people themselves."""
    project = invitation.project
    return not invitation.is_join_link or bool(
        project and projects.may_manage(invitation.created_by, project)
    )


def accept(
    secret: str, *, username: str, password: str, email: str, time_zone: str, full_name: str = ""
) -> User:
    user = users.draft(username, password, email=email, full_name=full_name)
    user.time_zone = time_zone
    with ledger.locked():
        invitation = find(secret)
        if not invitation.creates_accounts:
            raise Forbidden(Phrase("This link creates no accounts. Sign in first."))
        how = Message("by_invitation", inviter=invitation.created_by)
        users.add(user, how=how, admin=invitation.as_admin, group=invitation.group)
        use(invitation, user)
        if invitation.project and invitation.role == ProjectRole.MEMBER:
            default_projects.store(user, invitation.project)  # the invitation page showed this project
    return user


def use(invitation: Invitation, user: User) -> None:
    """Add the user to the invitation's project, and count one use. Call it under the lock."""
    if invitation.project:
        projects.add_member(invitation.project, user, by=invitation.created_by, role=invitation.role)
    invitation.uses_left -= 1
    if invitation.uses_left:
        invitation.save(update_fields=["uses_left"])
    else:
        invitation.delete()


def revoke(invitation_id: int, *, by: User) -> bool:
    """False if it was no longer open."""
    require_admin(by, Phrase("revoke an invitation"))
    with ledger.locked() as now:
        invitation = Invitation.objects.open(now).filter(pk=invitation_id).first()
        if invitation:
            invitation.delete()
            events.record(
                EventKind.PEOPLE_CHANGED, None, Message("invitation_revoked"), by=by, note=invitation.invitee
            )
        return invitation is not None
