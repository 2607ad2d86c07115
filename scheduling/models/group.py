from django.core.validators import MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.models.named import Named


class Group(Named):
    """A department or team: what shares, quotas and budgets are counted by."""

    weight = models.PositiveIntegerField(
        _("weight"),
        default=1,
        validators=[MinValueValidator(1)],
        help_text=_("Its share of busy GPUs, against other groups'."),
    )
    gpu_quota = models.PositiveIntegerField(
        _("GPU quota"), null=True, blank=True, help_text=_("The most GPUs that it may hold at once.")
    )
    guaranteed_gpus = models.PositiveIntegerField(
        _("guaranteed GPUs"), default=0, help_text=_("Other groups' tasks may only borrow these.")
    )
    gpu_ceiling = models.PositiveIntegerField(
        _("GPU ceiling"),
        null=True,
        blank=True,
        help_text=_("Its preemptible tasks may borrow idle GPUs beyond the quota, up to this many in all."),
    )
    monthly_gpu_hours = models.PositiveIntegerField(_("monthly budget (GPU-hours)"), null=True, blank=True)

    class Meta(Named.Meta):
        verbose_name, verbose_name_plural = _("group"), _("groups")
        constraints = [models.CheckConstraint(condition=models.Q(weight__gte=1), name="group_has_weight")]

    @classmethod
    def default(cls) -> "Group":
        return cls.objects.get_or_create(key="default", defaults={"name": "default"})[0]
