from decimal import Decimal

from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.models import Node, Pool

ANY_MODEL = "any"


class Price(models.Model):
    """What an hour of a whole GPU costs in a pool. A row never changes: a later one takes over from it."""

    pool = models.ForeignKey(Pool, models.CASCADE, verbose_name=_("pool"), related_name="prices")
    gpu_model = models.CharField(
        _("GPU model"),
        max_length=100,
        blank=True,
        help_text=_("Words of its name, such as A100. Empty is any."),
    )
    start = models.DateField(_("first day"))
    per_gpu_hour = models.DecimalField(
        _("price of a GPU-hour"), max_digits=12, decimal_places=4, validators=[MinValueValidator(Decimal(0))]
    )
    currency = models.CharField(
        _("currency"),
        max_length=3,
        validators=[RegexValidator(r"\A[A-Z]{3}\Z", _("Give its three letters, such as EUR."))],
    )
    # The first day's midnight, or the moment it was set if that is later. So it changes no past figure.
    since = models.DateTimeField(editable=False)

    class Meta:
        verbose_name, verbose_name_plural = _("price"), _("prices")
        ordering = ["pool_id", "gpu_model", "start", "id"]

    def __str__(self) -> str:
        return f"{self.rate} {self.currency}"

    @property
    def rate(self) -> Decimal:
        """With two decimals, or as many more as it has."""
        cents = self.per_gpu_hour.quantize(Decimal("0.01"))
        return cents if cents == self.per_gpu_hour else self.per_gpu_hour.normalize()


class FormerGpus(models.Model):
    """A node's GPU models before a change, by which the hours until then are still priced."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="+")
    until = models.DateTimeField()
    gpus = models.JSONField()  # pairs of an index and a model

    class Meta:
        verbose_name_plural = "former GPUs"

    def __str__(self) -> str:
        return f"GPUs of node {self.node_id} until {self.until}"
