"""Invitations by which many people join a project. Only an admin can let one create accounts."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.core import events, ledger
from scheduling.core.access import require_admin
from scheduling.core.digests import digest
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Invalid, NotFound
from scheduling.models import EventKind, Group, Project, User
from scheduling.models.project import ProjectRole
from scheduling.services.admin import projects
from scheduling.services.admin.classes import MAX_SEATS
from tide.accounts.models import Invitation
from tide.accounts.services import invitations

USUAL_DAYS, MAX_DAYS = 30, 366


def make(
    project: Project, *, by: User, uses: int, days: int = USUAL_DAYS, role: str = ProjectRole.STUDENT
) -> tuple[Invitation, str]:
    """The link and its secret. With single sign-on, newcomers get their accounts from that."""
    secret = secrets.token_urlsafe(32)
    with ledger.locked() as now:
        projects.require_member(by, project, Phrase("make a join link"))
        for name, value, most in (("uses", uses, MAX_SEATS), ("days", days, MAX_DAYS)):
            if not 1 <= value <= most:
                raise Invalid.at(name, Phrase("This must be from 1 to {most:,}.", most=most))
        if any(each.role == role for each in of(project)):
            who = Phrase("students") if role == ProjectRole.STUDENT else Phrase("members")
            raise Conflict(
                Phrase(
                    "{project} already has a join link for {who}. Revoke it to make a new one.",
                    project=project,
                    who=who,
                )
            )
        link = Invitation.objects.create(
            digest=digest(secret),
            group=Group.default(),
            project=project,
            role=role,
            uses_left=uses,
            creates_accounts=by.is_superuser and not settings.TIDE_OIDC_ISSUER,
            created_by=by,
            expires_at=now + timedelta(days=days),
        )
        message = Message("join_link_made", uses=uses, project=project, end=link.expires_at)
        events.record(EventKind.PEOPLE_CHANGED, project, message, by=by)
    return link, secret


def of(project: Project) -> list[Invitation]:
    """The project's join links that still work."""
    rows = Invitation.objects.open(timezone.now()).filter(project=project, invitee="").order_by("pk")
    return [each for each in rows.select_related("created_by", "project") if invitations.is_backed(each)]


def join(secret: str, user: User) -> Project:
    """For someone who has an account. If they already have the link's role, no use of it is counted."""
    with ledger.locked():
        link = invitations.find(secret)
        if not link.is_join_link or not link.project:
            raise Invalid(Phrase("This invitation creates a new account. Open it in a browser."))
        if projects.role_of(user, link.project) not in (ProjectRole.MEMBER, link.role):
            invitations.use(link, user)
    return link.project


def allow_sign_up(link_id: int, *, by: User) -> Project:
    """Let a link create accounts. It becomes the admin's, and stops working if they lose that role."""
    require_admin(by, Phrase("let a link create accounts"))
    with ledger.locked() as now:
        link = Invitation.objects.open(now).filter(pk=link_id, invitee="").first()
        if not (link and link.project and invitations.is_backed(link)):
            raise NotFound(Phrase("That join link is used up, has expired or was revoked."))
        if not link.creates_accounts:
            link.creates_accounts, link.created_by = True, by
            link.save(update_fields=["creates_accounts", "created_by"])
            message = Message("join_link_creates_accounts", project=link.project)
            events.record(EventKind.PROJECT_CHANGED, link.project, message, by=by)
    return link.project


def revoke(project: Project, link_id: int, *, by: User) -> None:
    """Those who have joined stay."""
    with ledger.locked():
        projects.require_member(by, project, Phrase("revoke a join link"))
        if Invitation.objects.filter(pk=link_id, project=project, invitee="").delete()[0]:
            events.record(
                EventKind.PEOPLE_CHANGED, project, Message("join_link_revoked", project=project), by=by
            )
