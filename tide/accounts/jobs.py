"""The accounts' Celery tasks."""

from django.conf import settings

from scheduling.services.background import job
from tide.accounts.services import passwords


@job(passwords.MAIL_JOB, may_overlap=True)  # it claims each user's mail for itself
def mail_reset_links(email: str, origin: str) -> None:
    passwords.mail_reset_links(email, lambda path: (settings.TIDE_PUBLIC_URL or origin) + path)
