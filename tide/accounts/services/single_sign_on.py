"""Turning an identity provider's claims into a user, a group and a role."""

import contextlib
import itertools
import re
from collections.abc import Mapping
from typing import Any
from zoneinfo import available_timezones

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from hardware.phrases import Phrase
from scheduling.core import events, ledger
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import EventKind, Group, User
from scheduling.services.admin import people
from tide.accounts.services import users

Claims = Mapping[str, Any]


def admit(account: SocialAccount, claims: Claims, *, link_to: User | None = None) -> User:
    """The user behind a provider's account, brought into line with its claims.

    Only the provider's subject identifies someone. A matching name or e-mail address never does,
    because many providers let people choose those.
    """
    claimed = _claimed_groups(claims)
    required = settings.TIDE_OIDC_REQUIRED_GROUP
    if required and required not in claimed:
        raise Forbidden(
            Phrase(
                "Only members of {group} may sign in here. Ask whoever manages that group.", group=required
            )
        )
    with ledger.locked():
        user = _linked_user(account, claims, link_to)
        if not user.is_active:
            raise Forbidden(Phrase("Your account here is deactivated. An admin can reactivate it."))
        if not user.full_name:
            with contextlib.suppress(Invalid):  # an invalid full name must not prevent signing in
                users.set_full_name(user, _full_name(claims), by=None)
        if settings.TIDE_OIDC_GROUPS_CLAIM:
            people.set_rights(user, by=None, group=_group(claimed))
        if settings.TIDE_OIDC_ADMIN_GROUP:
            with contextlib.suppress(Conflict):  # the last admin is never demoted
                users.set_admin(user, settings.TIDE_OIDC_ADMIN_GROUP in claimed, by=None)
    return user


def _linked_user(account: SocialAccount, claims: Claims, link_to: User | None) -> User:
    known = SocialAccount.objects.filter(provider=account.provider, uid=account.uid).first()
    if known and link_to and known.user != link_to:
        raise Conflict(Phrase("That identity already signs in as {user}.", user=known.user))
    if known:
        return known.user
    user = link_to or users.add(_newcomer(claims), how=Message("by_single_sign_on"))
    SocialAccount.objects.create(user=user, provider=account.provider, uid=account.uid)
    if link_to:
        events.record(EventKind.PEOPLE_CHANGED, None, Message("single_sign_on_linked", user=user), by=user)
    return user


def _newcomer(claims: Claims) -> User:
    user = users.draft(_free_name(claims), None, email=_email(claims))
    if (zone := str(claims.get("zoneinfo"))) in available_timezones():
        user.time_zone = zone
    return user


def _claimed_groups(claims: Claims) -> list[str]:
    """The claim's name is tried whole first, since some are URLs, and then as a dotted path."""
    name = settings.TIDE_OIDC_GROUPS_CLAIM or "groups"
    found: Any = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, Mapping) else None
    return [value for value in (found if isinstance(found, list) else [found]) if isinstance(value, str)]


def _group(claimed: list[str]) -> Group:
    mapping = settings.TIDE_OIDC_GROUP_MAP
    names = [ours for theirs, ours in mapping.items() if theirs in claimed] if mapping else sorted(claimed)
    return next(filter(None, map(Group.named, names)), None) or Group.default()


def _email(claims: Claims) -> str:
    email = str(claims.get("email", ""))
    try:
        validate_email(email)
    except ValidationError:
        return ""
    return email


def _full_name(claims: Claims) -> str:
    whole, given, family = (
        name if isinstance(name := claims.get(key), str) else ""
        for key in ("name", "given_name", "family_name")
    )
    return whole or f"{given} {family}"


def _free_name(claims: Claims) -> str:
    wanted = User.normalize_username(
        str(claims.get("preferred_username") or _email(claims).partition("@")[0])
    )
    stem = re.sub(r"[^\w.@+-]+", "-", wanted).strip("-")[:100] or "user"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not users.is_taken(name))
