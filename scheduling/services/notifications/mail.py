"""Notices by e-mail. All that is due for one person goes in one message, except a password link."""

import smtplib
import ssl
from collections.abc import Sequence

from django.conf import settings
from django.core.mail import EmailMessage
from django.template.loader import render_to_string
from django.utils import translation

from hardware.phrases import Phrase, worded
from scheduling.core.access import Rights
from scheduling.models import Delivery, Event, EventKind, User
from scheduling.services.notifications import rendering
from scheduling.services.notifications.errors import Refused, Unavailable, Undelivered


def send(user: User, deliveries: Sequence[Delivery]) -> None:
    events = [delivery.event for delivery in deliveries]
    with translation.override(user.mail_language):
        if events[0].kind == EventKind.PASSWORD_LINK_REQUESTED:
            message = _compose_password_link(user, events[0])
        else:
            message = _compose(user, rendering.write(events, Rights(user)))
    try:
        message.send()
    except smtplib.SMTPRecipientsRefused as error:
        ((code, _),) = error.recipients.values()
        raise _rejection(
            Phrase("The mail server refused the address (SMTP {number}).", number=code), code
        ) from None
    except smtplib.SMTPDataError as error:
        refusal = Phrase("The mail server refused the message (SMTP {number}).", number=error.smtp_code)
        raise _rejection(refusal, error.smtp_code) from None
    except smtplib.SMTPAuthenticationError:
        raise Unavailable(Phrase("The mail server refused the user name or password.")) from None
    except smtplib.SMTPSenderRefused as error:
        raise Unavailable(
            Phrase("The mail server refused the sender (SMTP {number}).", number=error.smtp_code)
        ) from None
    except (ssl.SSLError, smtplib.SMTPNotSupportedError):
        raise Unavailable(
            Phrase("The mail server does not offer the TLS or sign-in that is configured.")
        ) from None
    except OSError:
        raise Unavailable(Phrase("The mail server could not be reached.")) from None
    except ValueError:
        raise Refused(Phrase("The address is not one that mail can be sent to.")) from None


def _rejection(message: str, code: int) -> Undelivered:
    return (Refused if code >= 500 else Undelivered)(message)


def _compose_password_link(user: User, event: Event) -> EmailMessage:
    """The event's note is the address at which the link was asked for."""
    link = (settings.TIDE_PUBLIC_URL or event.note) + user.password_path()
    body = render_to_string("accounts/reset_mail.txt", {"user": user, "link": link})
    return EmailMessage(translation.gettext("Set a new Compute Tide password"), body, to=[user.email])


def _compose(user: User, written: list[rendering.RenderedNotice]) -> EmailMessage:
    def said(text: str) -> str:
        return worded(text, user.zone, translation)

    subject, more = written[0].title, len(written) - 1
    if more:
        subject = Phrase("{first}, and {n} more", first=subject, n=more)
    parts = ["\n".join([said(each.title), *each.lines(user.zone, translation)]) for each in written]
    footer = (
        Phrase(
            "Choose what Compute Tide sends you at {url}", url=f"{settings.TIDE_PUBLIC_URL}/account/notices/"
        )
        if settings.TIDE_PUBLIC_URL
        else Phrase("Choose what Compute Tide sends you under My account")
    )
    return EmailMessage(
        subject=" ".join(f"[Compute Tide] {said(subject)}".split()),
        body="\n\n".join([*parts, f"-- \n{said(footer)}\n"]),
        to=[user.email],
        headers={"Auto-Submitted": "auto-generated"},  # so that out-of-office replies stay away
    )
