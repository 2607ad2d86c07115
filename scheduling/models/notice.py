import base64
import secrets
from datetime import datetime
from typing import Self
from urllib.parse import urlsplit

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from hardware.models import Pool
from hardware.models.encrypted import EncryptedField
from hardware.models.named import Named
from hardware.phrases import joined
from scheduling.models.event import Event
from scheduling.models.message import MessageField

SECRET_PREFIX = "whsec_"


class Topic(models.TextChoices):
    """What people and webhooks choose among. Every kind of notice belongs to one."""

    APPROVALS = "approvals", _("Requests awaiting approval")
    DECISIONS = "decisions", _("Decisions and conflicts")
    RESERVATIONS = "reservations", _("Reservations starting and ending")
    TASKS = "tasks", _("Tasks finished, failed or preempted")
    ALERTS = "alerts", _("Lost nodes, idle or misused GPUs")
    PEOPLE = "people", _("Changes to projects, groups and roles")


class Notice(models.Model):
    """An event that one person is told of."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="notices")
    event = models.ForeignKey(Event, models.CASCADE, related_name="notices")
    read_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["user"], condition=Q(read_at=None), name="unread_notices")]

    def __str__(self) -> str:
        return f"notice {self.pk}"


class Subscriber(models.Model):
    """One person's choices. Someone without a row gets all e-mail and has no calendar feed."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="subscriber")
    muted = models.JSONField(default=list, blank=True)  # the topics that they want no e-mail on
    feed_digest = models.CharField(max_length=64, blank=True, db_index=True)
    feed_created_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"the subscriptions of {self.user}"


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


class Webhook(Named):
    """A receiver of notices. Its address is a secret too: for a chat service, it is the only one."""

    class Format(models.TextChoices):
        JSON = "json", _("JSON, for a program of your own")
        CHAT = "chat", _("Plain chat: Slack or Mattermost")
        FEISHU = "feishu", _("Feishu or Lark")
        DINGTALK = "dingtalk", _("DingTalk")
        TEAMS = "teams", _("Microsoft Teams")

    format = models.CharField(_("format"), max_length=10, choices=Format.choices, default=Format.JSON)
    url = EncryptedField(_("address"), default="")
    secret = EncryptedField(default=new_secret, editable=False)
    # Issued by Feishu or DingTalk, for their signatures.
    bot_secret = EncryptedField(_("bot secret"), default="", blank=True)
    topics = models.JSONField(_("topics"), default=list)
    pool = models.ForeignKey(
        Pool, models.CASCADE, verbose_name=_("pool"), null=True, blank=True, related_name="webhooks"
    )
    enabled = models.BooleanField(_("enabled"), default=True)

    class Meta(Named.Meta):
        verbose_name, verbose_name_plural = _("webhook"), _("webhooks")

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def topic_names(self) -> str:
        return joined((topic.label for topic in Topic if topic in self.topics), "semicolon")


class Deliveries(models.QuerySet["Delivery"]):
    def due(self, now: datetime) -> Self:
        return self.filter(due_at__lte=now).order_by("due_at", "id")

    def troubled(self) -> Self:
        """Being retried, or given up."""
        return self.exclude(error="")


class Delivery(models.Model):
    """A notice on its way to a mailbox or a webhook. It has a due time until it is sent or given up."""

    event = models.ForeignKey(Event, models.CASCADE, related_name="deliveries")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="deliveries")
    webhook = models.ForeignKey(Webhook, models.CASCADE, null=True, related_name="deliveries", db_index=False)

    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    claim = models.CharField(max_length=32, blank=True)  # of the job that is sending it
    tries = models.PositiveSmallIntegerField(default=0)
    tried_at = models.DateTimeField(null=True)
    sent_at = models.DateTimeField(null=True)
    error = MessageField(blank=True)  # in our own words, so it cannot echo a secret

    objects = Deliveries.as_manager()

    class Meta:
        verbose_name_plural = "deliveries"
        ordering = ["id"]
        indexes = [
            models.Index(fields=["tried_at"], condition=~Q(error=""), name="troubled_deliveries"),
            models.Index(fields=["webhook"], condition=Q(webhook__isnull=False), name="webhook_deliveries"),
        ]
        constraints = [
            models.CheckConstraint(
                name="delivery_has_one_receiver",
                condition=Q(user=None, webhook__isnull=False) | Q(user__isnull=False, webhook=None),
            )
        ]

    def __str__(self) -> str:
        return f"delivery {self.pk}"

    @property
    def state(self) -> str:
        if self.sent_at:
            return "sent"
        if self.due_at is None:
            return "failed"
        return "retrying" if self.error else "waiting"
