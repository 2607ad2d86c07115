import logging
from collections.abc import Callable
from datetime import timedelta

import axes.utils
from django.core.mail import send_mail
from django.db.models import Q
from django.template.loader import render_to_string
from django.utils import timezone

from scheduling.errors import Conflict
from scheduling.models import Happened
from scheduling.services import background, events, ledger
from scheduling.services.access import require_admin
from tide.accounts.links import password_path
from tide.accounts.models import User

log = logging.getLogger(__name__)

BETWEEN_MAILS = timedelta(minutes=5)
MAIL_JOB = "accounts.mail_reset_links"


def change(user: User, password: str) -> None:
    """This also signs the user out everywhere, and lifts any block on their signing in."""
    user.set_password(password)  # slow on purpose, so not under the lock
    with ledger.locked():
        user.save(update_fields=["password"])
        axes.utils.reset(username=user.username)
        events.record(Happened.PEOPLE_CHANGED, None, f"Changed the password of {user}.", by=user)


def reset_path(user: User, *, by: User) -> str:
    """For an admin to pass on, where there is no mail server."""
    require_admin(by, "make a password link")
    if not user.is_active:
        raise Conflict(f"{user} is deactivated. Reactivate them first.")
    with ledger.locked():
        events.record(Happened.PEOPLE_CHANGED, None, f"Made a password link for {user}.", by=by)
    return password_path(user)


def ask_for_reset_links(email: str, origin: str) -> None:
    """The same work for any address, so that not even its timing says which have accounts."""
    background.send(MAIL_JOB, email, origin)


def mail_reset_links(email: str, absolute: Callable[[str], str]) -> None:
    """For a worker. Each link is made here, and so is never in a message."""
    now = timezone.now()
    not_just_mailed = Q(reset_mailed_at=None) | Q(reset_mailed_at__lte=now - BETWEEN_MAILS)
    for user in User.objects.filter(email__iexact=email, is_active=True):
        # Someone with single sign-on only must stay under their provider's control.
        if not user.has_usable_password():
            continue
        if not User.objects.filter(not_just_mailed, pk=user.pk).update(reset_mailed_at=now):
            continue
        body = render_to_string(
            "accounts/reset_mail.txt", {"user": user, "link": absolute(password_path(user))}
        )
        try:
            send_mail("Set a new Compute Tide password", body, None, [user.email])
        except OSError as error:
            log.error("Could not mail a password link to %s: %s", user, type(error).__name__)
