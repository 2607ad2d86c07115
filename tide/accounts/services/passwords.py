from datetime import timedelta

import axes.utils
from django.db.models import QuerySet

from hardware.phrases import Phrase
from scheduling.core import events, jobs, ledger
from scheduling.core.access import require_admin
from scheduling.engine.messages import Message
from scheduling.errors import Conflict
from scheduling.models import Delivery, EventKind, User
from scheduling.services.notifications.deliveries import GIVE_UP_AFTER

MIN_MAIL_INTERVAL = timedelta(minutes=5)
MAIL_JOB = "accounts.mail_reset_links"


def change(user: User, password: str) -> None:
    """This also signs the user out everywhere, and lifts any block on their signing in."""
    user.set_password(password)  # slow on purpose, so not under the lock
    with ledger.locked():
        user.save(update_fields=["password"])
        _link_mails(user).filter(sent_at=None).delete()
        axes.utils.reset(username=user.username)
        events.record(EventKind.PEOPLE_CHANGED, None, Message("password_changed", user=user), by=user)


def reset_path(user: User, *, by: User) -> str:
    """The path of a password link, for an admin to pass on when there is no mail server."""
    require_admin(by, Phrase("make a password link"))
    if not user.is_active:
        raise Conflict(Phrase("{user} is deactivated. Reactivate them first.", user=user))
    with ledger.locked():
        events.record(
            EventKind.ACCOUNT_CHANGED, None, Message("password_link_made", user=user), by=by, person=user
        )
    return user.password_path()


def ask_for_reset_links(email: str, origin: str) -> None:
    """Does the same work for any address, so that timing does not reveal which have accounts."""
    jobs.send(MAIL_JOB, email, origin)


def queue_reset_links(email: str, origin: str) -> None:
    """Runs in a worker. The mail is retried like a notice, and its link is made when it is sent."""
    for user in User.objects.filter(email__iexact=email, is_active=True):
        if user.has_usable_password():  # single sign-on users stay under their provider's control
            _queue_link(user, origin)


def _queue_link(user: User, origin: str) -> None:
    with ledger.locked() as now:
        mails = _link_mails(user)
        if mails.filter(sent_at__range=(now - MIN_MAIL_INTERVAL, now)).exists():
            return
        if (unsent := mails.filter(sent_at=None, event__at__gt=now - GIVE_UP_AFTER)).exists():
            unsent.filter(claim="").update(due_at=now)
            return
        message = Message("password_link_requested", user=user)
        event = events.draft(EventKind.PASSWORD_LINK_REQUESTED, None, message, note=origin, person=user)
        events.record_all([event])
        Delivery.objects.create(event=event, user=user, due_at=now)


def _link_mails(user: User) -> QuerySet[Delivery]:
    return Delivery.objects.filter(user=user, event__kind=EventKind.PASSWORD_LINK_REQUESTED)
