"""What admins do about e-mail and webhooks. The audit trail names a webhook, and never its address."""

from collections.abc import Collection
from datetime import timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.utils import timezone

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.core import events, ledger
from scheduling.core.access import require_admin
from scheduling.core.validation import validate
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Invalid, NotFound
from scheduling.models import Delivery, EventKind, User, Webhook
from scheduling.models.notice import Deliveries, new_secret
from scheduling.services.notifications.inbox import require_topics

MANAGE = Phrase("manage the delivery of notices")
MAX_WEBHOOKS = 20
MAX_ADDRESS = 2000
RECENT = timedelta(days=3)


def save_webhook(
    by: User | None,
    webhook: Webhook | None,
    *,
    name: str,
    topics: Collection[str],
    url: str = "",
    format: str = "",
    bot_secret: str = "",
    pool: Pool | None = None,
    enabled: bool = True,
) -> Webhook:
    """Add one, or change one. An address, format or bot secret that is left empty stays as it is."""
    require_admin(by, MANAGE)
    require_topics(topics)
    if not topics:
        raise Invalid.at("topics", Phrase("Choose at least one topic."))
    with ledger.locked():
        if webhook is None and Webhook.objects.count() >= MAX_WEBHOOKS:
            raise Conflict(Phrase("There are already {most} webhooks. Remove one first.", most=MAX_WEBHOOKS))
        saved = _reread(webhook) if webhook else Webhook()
        saved.name, saved.topics, saved.pool, saved.enabled = name.strip(), sorted(set(topics)), pool, enabled
        _set_format(saved, format or saved.format, bot_secret.strip())
        saved.url = _checked_address(url.strip() or saved.url)
        validate(saved)
        saved.save()
        if not enabled:
            saved.deliveries.filter(sent_at=None).delete()
        _record(by, Message("webhook_changed" if webhook else "webhook_added", webhook=saved))
    return saved


def _set_format(webhook: Webhook, format: str, bot_secret: str) -> None:
    if bot_secret and format not in (Webhook.Format.FEISHU, Webhook.Format.DINGTALK):
        raise Invalid.at(
            "bot_secret", Phrase("Only Feishu and DingTalk bots have a secret. Choose one of those formats.")
        )
    if bot_secret or format != webhook.format:
        webhook.bot_secret = bot_secret
    webhook.format = format


def _checked_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise Invalid.at("url", Phrase("Enter a whole address, such as https://chat.example.org/hooks/abc."))
    if len(url) > MAX_ADDRESS:
        raise Invalid.at("url", Phrase("An address has at most {most:,} characters.", most=MAX_ADDRESS))
    return url


def replace_secret(by: User, webhook: Webhook) -> Webhook:
    require_admin(by, MANAGE)
    with ledger.locked():
        webhook = _reread(webhook)
        webhook.secret = new_secret()
        webhook.save()
        _record(by, Message("webhook_secret_replaced", webhook=webhook))
    return webhook


def remove_webhook(by: User, webhook: Webhook) -> None:
    require_admin(by, MANAGE)
    with ledger.locked():
        _reread(webhook).delete()
        _record(by, Message("webhook_removed", webhook=webhook))


def send_test(by: User, webhook: Webhook | None) -> Delivery:
    """To a webhook, or with none to the admin's own mailbox. It goes the way that real notices go."""
    require_admin(by, MANAGE)
    if webhook is None and not settings.TIDE_EMAIL_URL:
        raise Conflict(Phrase("No mail server is configured. Set TIDE_EMAIL_URL and restart."))
    if webhook is None and not by.email:
        raise Conflict(Phrase("Your account has no e-mail address. Add one under My account."))
    with ledger.locked() as now:
        webhook = webhook and _reread(webhook)
        way = Message("to_webhook", webhook=webhook) if webhook else Message("by_mail")
        event = events.draft(EventKind.NOTICE_TESTED, None, Message("notice_tested", way=way), by=by)
        events.record_all([event])
        return Delivery.objects.create(event=event, webhook=webhook, user=None if webhook else by, due_at=now)


def troubled() -> Deliveries:
    """What failed at its last try, if that was lately."""
    return Delivery.objects.troubled().filter(tried_at__gte=timezone.now() - RECENT)


def retry(by: User) -> int:
    """Make all that failed lately due now, except what a job is sending at this moment."""
    require_admin(by, MANAGE)
    return troubled().filter(claim="").update(due_at=timezone.now())


def _reread(webhook: Webhook) -> Webhook:
    if found := Webhook.objects.filter(pk=webhook.pk).first():
        return found
    raise NotFound(Phrase("The webhook {webhook} has been removed.", webhook=webhook))


def _record(by: User | None, message: str) -> None:
    events.record(EventKind.SETTINGS_CHANGED, None, message, by=by)
