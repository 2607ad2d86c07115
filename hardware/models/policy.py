from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.models.pool import Pool
from hardware.taints import Effect, Taint, parse_label


def validate_key_value(text: str) -> None:
    try:
        parse_label(text)
    except ValueError as error:
        raise ValidationError(str(error)) from None


class Policy(models.Model):
    """A label and a taint that a pool puts on its nodes while enabled."""

    pool = models.ForeignKey(Pool, models.CASCADE, verbose_name=_("pool"), related_name="policies")
    name = models.CharField(_("name"), max_length=100)
    label = models.CharField(
        _("label"), max_length=381, blank=True, validators=[validate_key_value], help_text="key=value"
    )
    taint = models.CharField(
        _("taint"), max_length=381, blank=True, validators=[validate_key_value], help_text="key=value"
    )
    effect = models.CharField(
        _("effect"),
        max_length=20,
        choices=[(e.value, e.value) for e in Effect],
        default=Effect.NO_SCHEDULE.value,
    )
    enabled = models.BooleanField(_("enabled"), default=True)

    class Meta:
        verbose_name = _("policy")
        verbose_name_plural = _("policies")
        ordering = ["pool_id", "name"]
        constraints = [models.UniqueConstraint(fields=["pool", "name"], name="one_policy_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def node_labels(self) -> dict[str, str]:
        return dict([parse_label(self.label)]) if self.enabled and self.label else {}

    @property
    def node_taints(self) -> list[Taint]:
        return [Taint(*parse_label(self.taint), Effect(self.effect))] if self.enabled and self.taint else []
