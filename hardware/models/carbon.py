from django.conf import settings
from django.core.validators import MaxLengthValidator, MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.grid.series import MAX_GRAMS_PER_KWH, Basis
from hardware.models.encrypted import EncryptedField
from hardware.models.named import Named
from hardware.models.pool import Site
from hardware.phrases import Phrase, joined

BASES = [(basis.value, basis.label) for basis in Basis]


class CarbonSource(models.Model):
    """Where a site's intensities come from. A site without one is never asked about."""

    class Kind(models.TextChoices):
        GB = "gb", "GB Carbon Intensity"
        ELECTRICITY_MAPS = "electricity_maps", "Electricity Maps"
        WATTTIME = "watttime", "WattTime"
        FILE = "file", _("Uploaded file")
        FIXED = "fixed", _("Fixed figure")

    site = models.OneToOneField(Site, models.CASCADE, primary_key=True, related_name="carbon_source")
    kind = models.CharField(_("kind"), max_length=20, choices=Kind)
    basis = models.CharField(_("basis"), max_length=10, choices=BASES, default=Basis.LIFECYCLE.value)
    region = models.CharField(
        _("region"),
        max_length=50,
        blank=True,
        help_text=_("GB: a postcode or region number, or empty for all. Others: their id for the grid."),
    )
    username = models.CharField(_("username"), max_length=150, blank=True, help_text=_("For WattTime."))
    # Never shown or logged.
    secret = EncryptedField(
        _("key or password"), default="", blank=True, validators=[MaxLengthValidator(500)]
    )
    fixed_grams_per_kwh = models.FloatField(
        _("fixed figure (g/kWh)"),
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(MAX_GRAMS_PER_KWH)],
    )

    refresh_at = models.DateTimeField(null=True, blank=True)  # when it is next due; never, if fixed
    fetched_at = models.DateTimeField(null=True, blank=True)  # when it last gave figures
    error = models.TextField(blank=True)  # why the last refresh failed
    note = models.TextField(blank=True)  # what was missing from the last successful refresh

    # Mean absolute error a day ahead, in g/kWh, over the last `error_days` days.
    forecast_error = models.FloatField(null=True, blank=True)
    yesterday_error = models.FloatField(null=True, blank=True)
    error_days = models.PositiveSmallIntegerField(default=0)

    class Meta:
        verbose_name, verbose_name_plural = _("carbon source"), _("carbon sources")

    def __str__(self) -> str:
        kind = dict(self.Kind.choices).get(self.kind, self.kind)
        return Phrase("{kind} ({region})", kind=kind, region=self.region) if self.region else joined([kind])

    @property
    def is_feed(self) -> bool:
        return self.kind not in (self.Kind.FILE, self.Kind.FIXED)

    @property
    def credit(self) -> str:
        """To show wherever its figures are."""
        if self.kind in CREDITS and settings.TIDE_IS_DEMO:  # the provider never gave these figures
            return Phrase("made up by a stand-in for {provider}", provider=self.Kind(self.kind).label)
        return CREDITS.get(self.kind, "")


CREDITS: dict[str, str] = {
    CarbonSource.Kind.GB: "Carbon Intensity API, National Energy System Operator (CC BY 4.0)",
    CarbonSource.Kind.ELECTRICITY_MAPS: "Electricity Maps",
    CarbonSource.Kind.WATTTIME: "WattTime",
}


class Intensity(models.Model):
    """One hour at one site, in g/kWh. Null is unknown. Each basis is a series of its own."""

    site = models.ForeignKey(Site, models.CASCADE, related_name="intensities", db_index=False)
    basis = models.CharField(max_length=10, choices=BASES)
    hour = models.BigIntegerField()  # its start in epoch seconds, as the forecast and the engine take it
    actual = models.FloatField(null=True)
    forecast = models.FloatField(null=True)  # the provider's
    own_forecast = models.FloatField(null=True)
    renewable_pct = models.FloatField(null=True)

    class Meta:
        verbose_name_plural = "intensities"
        constraints = [
            models.UniqueConstraint(fields=["site", "basis", "hour"], name="one_intensity_an_hour")
        ]

    def __str__(self) -> str:
        return f"hour {self.hour} at {self.site}"


class BoardPower(Named):
    """An admin's addition to, or correction of, the built-in table of rated power."""

    watts = models.FloatField(_("watts"), validators=[MinValueValidator(1), MaxValueValidator(10_000)])

    class Meta(Named.Meta):
        verbose_name = _("board power")
        verbose_name_plural = _("board powers")
