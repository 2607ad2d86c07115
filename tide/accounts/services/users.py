"""Creating users, and changing what they are and may do."""

from collections.abc import Collection

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.core import events, ledger
from scheduling.core.access import require_admin
from scheduling.core.validation import require_name, validate
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Invalid, NotFound
from scheduling.models import EventKind, Group, User
from scheduling.models.user import MAX_FULL_NAME
from scheduling.services.admin import leavers, people
from scheduling.services.notifications import feed


def named(username: str) -> User:
    user = User.objects.filter(username=User.normalize_username(username.strip())).first()
    if user is None:
        raise NotFound(Phrase("There is no user called {name!r}.", name=username))
    return user


def is_taken(username: str) -> bool:
    """Ignores case, because such names would be mistaken for each other."""
    return User.objects.filter(username__iexact=username).exists()


def draft(username: str, password: str | None, *, email: str = "", full_name: str = "") -> User:
    """An unsaved user. Hashing is slow on purpose, so this comes before the lock."""
    user = User(username=User.normalize_username(username.strip()), email=email)
    user.full_name = _checked_name(full_name)
    validate(user, exclude=["password"], validate_unique=False)
    if password is not None:
        try:
            validate_password(password, user)
        except ValidationError as error:
            raise Invalid.at("password", " ".join(error.messages)) from None
    user.set_password(password)
    return user


def add(user: User, *, how: str, admin: bool = False, group: Group | None = None) -> User:
    """Save a `draft`. `how` ends the event's sentence."""
    with ledger.locked():
        if is_taken(user.username):
            raise Invalid.at(
                "username", Phrase("The name {name} is taken. Choose another.", name=user.username)
            )
        user.is_superuser = user.is_staff = admin
        user.save()
        code = "admin_added" if admin else "user_added"
        events.record(EventKind.PEOPLE_CHANGED, None, Message(code, user=user, how=how))
        if group:
            people.set_rights(user, by=None, group=group)
    return user


def set_roles(
    user: User,
    *,
    by: User,
    admin: bool,
    group: Group,
    approves: Collection[Pool],
    trusted: bool,
    urgent: bool,
) -> None:
    require_admin(by, Phrase("change roles"))
    with ledger.locked():
        set_admin(user, admin, by=by)
        people.set_rights(user, by=by, group=group, trusted=trusted, may_use_urgent=urgent)
        people.set_approverships(user, approves, by=by)


def set_admin(user: User, admin: bool, *, by: User | None) -> None:
    """For callers that have checked who is asking. `by` is None for the identity provider."""
    with ledger.locked() as now:
        user.refresh_from_db()
        if user.is_superuser == admin:
            return
        if not admin:
            _require_another_admin(user)
            user.invitations.open(now).update(expires_at=now)
        user.is_superuser = user.is_staff = admin
        user.save(update_fields=["is_superuser", "is_staff"])
        message = Message("admin_granted", user=user) if admin else Message("admin_revoked", user=user)
        events.record(EventKind.ACCOUNT_CHANGED, None, message, by=by, person=user)


def deactivate(user: User, *, by: User) -> None:
    """End their sessions, tokens, feeds and links for good. Their projects' work carries on."""
    require_admin(by, Phrase("deactivate a user"))
    with ledger.locked() as now:
        user.refresh_from_db()
        if not user.is_active:
            return
        _require_another_admin(user)
        user.is_active = False
        user.session_epoch += 1
        user.save(update_fields=["is_active", "session_epoch"])
        user.tokens.filter(revoked_at=None).update(revoked_at=now)
        user.invitations.open(now).update(expires_at=now)
        feed.revoke(user, by=by)
        leavers.tell_projects(user, by=by)
        events.record(EventKind.PEOPLE_CHANGED, None, Message("deactivated", user=user), by=by)


def reactivate(user: User, *, by: User) -> None:
    require_admin(by, Phrase("reactivate a user"))
    with ledger.locked():
        if User.objects.filter(pk=user.pk, is_active=False).update(is_active=True):
            events.record(
                EventKind.ACCOUNT_CHANGED, None, Message("reactivated", user=user), by=by, person=user
            )


def set_profile(
    user: User, *, time_zone: str, email: str, language: str | None = None, by: User | None = None
) -> None:
    """`by` is an admin who does it for them. An empty `language` follows the browser, and None keeps it."""
    with ledger.locked():
        user.refresh_from_db()
        wanted = {"time_zone": time_zone, "email": email, "language": language}
        if changed := [name for name, value in wanted.items() if value not in (None, getattr(user, name))]:
            for name in changed:
                setattr(user, name, wanted[name])
            user.save(update_fields=changed)
            message = Message("profile_changed", changed=list(map(Message, changed)), user=user)
            if by in (None, user):
                events.record(EventKind.PEOPLE_CHANGED, None, message, by=user)
            else:
                events.record(EventKind.ACCOUNT_CHANGED, None, message, by=by, person=user)


def set_full_name(user: User, full_name: str, *, by: User | None) -> None:
    """People set their own, and admins anyone's. `by` is None for the identity provider."""
    if by and by != user:
        require_admin(by, Phrase("change someone else's name"))
    with ledger.locked():
        user.refresh_from_db()
        before, user.full_name = user.full_name, _checked_name(full_name)
        if user.full_name != before:
            user.save(update_fields=["first_name", "last_name"])
            events.record(EventKind.PEOPLE_CHANGED, None, Message("name_changed", user=user), by=by)


def _checked_name(full_name: str) -> str:
    if len(full_name) > MAX_FULL_NAME:
        raise Invalid.at(
            "full_name", Phrase("A full name may have at most {most} characters.", most=MAX_FULL_NAME)
        )
    require_name("full_name", full_name)
    return full_name


def _require_another_admin(user: User) -> None:
    others = User.objects.filter(is_superuser=True, is_active=True).exclude(pk=user.pk)
    if user.is_superuser and user.is_active and not others.exists():
        raise Conflict(Phrase("{user} is the only admin. Make someone else an admin first.", user=user))
