from dataclasses import fields
from typing import TYPE_CHECKING

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from scheduling.engine.carbon import Rules
from scheduling.engine.queue import DEFAULT_POLICY, QueuePolicy

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

CARBON = Rules()
STALLED_AFTER_TICKS = 10
MIN_STALLED_AFTER_S = 30
POLICY_FIELDS = tuple(each.name for each in fields(QueuePolicy))
MAX_POLICY_H = 366 * 24


def _hours(name: str, label: "StrOrPromise", help_text: "StrOrPromise", least: int = 0) -> models.FloatField:
    limits = [MinValueValidator(least), MaxValueValidator(MAX_POLICY_H)]
    default = getattr(DEFAULT_POLICY, name)
    return models.FloatField(label, default=default, validators=limits, help_text=help_text)


class Scheduler(models.Model):
    """The one row that holds the operators' switches and the tick's own state."""

    paused = models.BooleanField(default=False)
    max_starting = models.PositiveIntegerField(null=True, blank=True)
    carbon_advise_only = models.BooleanField(default=False)
    carbon_across_bases = models.BooleanField(default=CARBON.across_bases)
    carbon_min_gain_pct = models.FloatField(
        _("least saving worth a shift (%)"),
        default=CARBON.min_gain_pct,
        validators=[MinValueValidator(0), MaxValueValidator(100)],
    )
    carbon_min_gain_grams = models.FloatField(
        _("least saving worth a shift (g)"),
        default=CARBON.min_gain_grams,
        validators=[MinValueValidator(0), MaxValueValidator(10**9)],
    )
    carbon_urgent_room_pct = models.FloatField(
        _("GPUs that shifted work leaves for urgent tasks (%)"),
        default=CARBON.urgent_room_pct,
        validators=[MinValueValidator(0), MaxValueValidator(100)],
    )
    carbon_changed_at = models.DateTimeField(null=True, blank=True)  # plans made before this are stale

    length_penalty_h = _hours(
        "length_penalty_h",
        _("length penalty (h)"),
        _("The most that a long task waits for shorter, later ones."),
    )
    long_task_h = _hours(
        "long_task_h", _("long task (h)"), _("A task this long gets half the length penalty."), least=1
    )
    use_penalty_h = _hours(
        "use_penalty_h",
        _("use penalty (h)"),
        _("For a tenth of all recent use. Each further tenth about doubles it."),
    )
    half_life_h = _hours(
        "half_life_h", _("half-life of use (h)"), _("Keep it many times the longest tasks."), least=1
    )
    overdue_credit_h = _hours(
        "overdue_credit_h",
        _("overdue credit (h)"),
        _("Waiting counts until this long after the length penalty."),
    )

    lease_holder = models.CharField(max_length=32, blank=True)
    lease_until = models.DateTimeField(null=True, blank=True)
    nudged = models.BooleanField(default=False)  # a tick has been asked for since the last one began
    last_tick_at = models.DateTimeField(null=True, blank=True)
    last_tick_s = models.FloatField(null=True, blank=True)
    last_tick_error = models.TextField(blank=True)
    reviewed_event = models.BigIntegerField(default=0)  # undecided requests were last reviewed as of this

    def __str__(self) -> str:
        return "the scheduler"

    @property
    def policy(self) -> QueuePolicy:
        return QueuePolicy(**{name: getattr(self, name) for name in POLICY_FIELDS})

    @property
    def stalled(self) -> bool:
        """Whether no tick has finished lately, or ever."""
        timeout_s = max(MIN_STALLED_AFTER_S, STALLED_AFTER_TICKS * settings.TIDE_TICK_SECONDS)
        return self.last_tick_at is None or (timezone.now() - self.last_tick_at).total_seconds() > timeout_s

    @classmethod
    def get(cls) -> "Scheduler":
        return cls.objects.get_or_create(pk=1)[0]

    @classmethod
    def set(cls, **values: object) -> None:
        """Write only these fields: the tick and the operators share the row."""
        if not cls.objects.filter(pk=1).update(**values):
            cls.objects.filter(pk=cls.get().pk).update(**values)
