from itertools import count
from typing import Any
from urllib.parse import quote

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.models.named import Named
from hardware.names import name_key, slug


class Site(Named):
    """A data centre."""

    ignores_case = True

    region = models.CharField(_("region"), max_length=100, blank=True)
    pue = models.FloatField(
        "PUE",
        default=1.2,
        validators=[MinValueValidator(1), MaxValueValidator(5)],
        help_text=_("The power that the building draws for each watt that reaches a machine."),
    )

    class Meta(Named.Meta):
        verbose_name = _("site")
        verbose_name_plural = _("sites")


class Pool(Named):
    """Nodes at one site, booked under one set of rules."""

    class Status(models.TextChoices):
        ACTIVE = "active", _("Active")
        CLOSED = "closed", _("Closed")

    class Enforcement(models.TextChoices):
        WATCH = "watch", _("Watch")
        WARN = "warn", _("Warn")
        STOP = "stop", _("Warn, then stop")

    id = models.CharField(primary_key=True, max_length=100, editable=False)
    site = models.ForeignKey(Site, models.PROTECT, verbose_name=_("site"), related_name="pools")
    type = models.CharField(
        _("type"), max_length=100, blank=True, help_text=_("Free text, such as training or inference.")
    )
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.ACTIVE)
    backend = models.CharField(_("backend"), max_length=12, default="manual")  # the scheduler checks it
    host = models.CharField(
        _("host"), max_length=255, blank=True, help_text=_("The host that runs a local pool's tasks.")
    )

    # Booking rules. An empty rule sets no limit, and approves nothing automatically.
    longest_reservation_hours = models.PositiveIntegerField(
        _("longest reservation hours"), null=True, blank=True
    )
    horizon_days = models.PositiveIntegerField(
        _("horizon days"), null=True, blank=True, help_text=_("How far ahead a reservation may end.")
    )
    longest_task_hours = models.PositiveIntegerField(_("longest task hours"), null=True, blank=True)
    gpus_per_person = models.PositiveIntegerField(
        _("GPUs at once for each person"),
        null=True,
        blank=True,
        help_text=_("Over all their bookings and tasks."),
    )
    weekly_gpu_hours_per_person = models.PositiveIntegerField(
        _("GPU-hours a week for each person"), null=True, blank=True, help_text=_("A week begins on Monday.")
    )
    auto_approve_gpus = models.PositiveIntegerField(
        _("approve automatically up to (GPUs)"), null=True, blank=True
    )
    auto_approve_hours = models.PositiveIntegerField(
        _("approve automatically up to (hours)"), null=True, blank=True
    )
    idle_warn_minutes = models.PositiveIntegerField(
        _("idle warn minutes"),
        null=True,
        blank=True,
        help_text=_("Warn the holder of a reservation seen unused for this long."),
    )
    idle_release_minutes = models.PositiveIntegerField(
        _("idle release minutes"),
        null=True,
        blank=True,
        help_text=_("Release it if it is still unused this long after the warning."),
    )
    defer_by_default = models.BooleanField(
        _("defer by default"),
        default=False,
        help_text=_("Tasks wait for cleaner electricity unless they opt out."),
    )
    gpu_sharing = models.BooleanField(
        _("allow parts of a GPU"),
        default=False,
        help_text=_("Several reservations or tasks may then share one GPU, and can slow each other down."),
    )

    # Use of a GPU without a booking, where the backend can stop processes.
    enforcement = models.CharField(
        _("enforcement"), max_length=10, choices=Enforcement, default=Enforcement.WATCH
    )
    stop_grace_minutes = models.PositiveIntegerField(
        _("grace period (minutes)"),
        default=10,
        validators=[MinValueValidator(1), MaxValueValidator(7 * 24 * 60)],
        help_text=_("From the warning to the stop."),
    )
    stop_only_when_wanted = models.BooleanField(
        _("stop only when the GPU is wanted"),
        default=False,
        help_text=_("By a reservation that runs or is about to, or by a task that waits for it."),
    )
    exempt_accounts = models.JSONField(_("exempt accounts"), default=list, blank=True)

    # Where tasks run as their owner.
    shared_folders = models.BooleanField(
        _("its machines share folders"),
        default=False,
        help_text=_("Otherwise a task stays on the machine that it was submitted on."),
    )
    shared_accounts = models.BooleanField(
        _("its machines share accounts"),
        default=False,
        help_text=_("An account proved on one counts on all, so root on any of them can act as anyone."),
    )

    # Shells and notebooks.
    jupyter_command = models.CharField(
        "JupyterLab",
        max_length=500,
        blank=True,
        default="",
        help_text=_("For people who have none of their own, such as /opt/jupyter/bin/jupyter-lab."),
    )
    session_image = models.CharField(
        _("default image"), max_length=255, blank=True, default="", help_text=_("For those who name none.")
    )
    trusted_network = models.BooleanField(
        _("its network is trusted"),
        default=False,
        help_text=_("Notebooks listen on it, unencrypted, and need no tunnel."),
    )

    ignores_case = True

    class Meta(Named.Meta):
        verbose_name = _("pool")
        verbose_name_plural = _("pools")

    def save(self, **kwargs: Any) -> None:
        if not self.id:
            stem = slug(self.name)[:90] or "pool"
            ids = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
            self.id = next(each for each in ids if not Pool.objects.filter(pk=each).exists())
            kwargs["force_insert"] = True
        super().save(**kwargs)

    def get_absolute_url(self) -> str:
        return f"/pools/{quote(self.pk)}/"

    @classmethod
    def find(cls, id_or_name: str) -> "Pool | None":
        return cls.objects.filter(pk=name_key(id_or_name)).first() or cls.named(id_or_name)

    @property
    def limits_each_person(self) -> bool:
        return self.gpus_per_person is not None or self.weekly_gpu_hours_per_person is not None

    @property
    def is_open(self) -> bool:
        return self.status == Pool.Status.ACTIVE
