from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from hardware import mig
from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.models.gpus import GpusField
from scheduling.models.group import Group
from scheduling.models.message import MessageField
from scheduling.models.project import Project


class ReservationState(models.TextChoices):
    PENDING = "pending", _("Pending")
    CONFLICT = "conflict", _("Conflict")
    APPROVED = "approved", _("Approved")
    RUNNING = "running", _("Running")
    ENDED = "ended", _("Ended")
    REJECTED = "rejected", _("Rejected")
    CANCELLED = "cancelled", _("Cancelled")
    EXPIRED = "expired", _("Expired")


class ConflictCause(models.TextChoices):
    NO_ROOM = "no_room", _("It does not fit now")
    DISPLACED = "displaced", _("It lost its nodes after approval")
    FLAGGED = "flagged", _("An approver flagged it")


UNDECIDED = (ReservationState.PENDING, ReservationState.CONFLICT)
HOLDING = (ReservationState.APPROVED, ReservationState.RUNNING)
LIVE = UNDECIDED + HOLDING

# Sources give one board's memory with or without what ECC and the driver keep back: 48 GiB, or 44.99.
SAME_MEMORY_FROM = 0.93


def least_gpu_memory_gib(asked: int, given: float) -> float:
    """What each GPU must have, for a reservation that asked for so much and has been given so much."""
    return max(asked, round(given * SAME_MEMORY_FROM, 1))


class Terms(models.Model):
    """What is wanted, and when: the part of a reservation that needs approval."""

    # The shape: totals, spread evenly over exactly this many nodes.
    node_count = models.PositiveIntegerField(_("nodes"), default=1)
    gpus = GpusField(_("GPUs"), db_column="gpu_parts")  # whole ones, or part of one
    cpus = models.PositiveIntegerField(_("CPUs"), default=0)
    memory_gib = models.PositiveIntegerField(_("memory (GiB)"), default=0)
    gpu_model = models.CharField(_("GPU model"), max_length=100, blank=True, help_text=_("Empty is any."))
    gpu_memory_gib = models.PositiveIntegerField(_("least memory per GPU (GiB)"), default=0)
    named_nodes = models.JSONField(_("named nodes"), default=list, blank=True)  # node ids
    # As hardware.taints.Toleration writes them.
    tolerations = models.JSONField(_("tolerations"), default=list, blank=True)

    start = models.DateTimeField(_("start"))
    end = models.DateTimeField(_("end"))

    class Meta:
        abstract = True

    @property
    def hours(self) -> float:
        # Timestamps, because subtracting two times of one zone ignores a clock change between them.
        return (self.end.timestamp() - self.start.timestamp()) / 3600

    @property
    def gpu_hours(self) -> float:
        return self.gpus * self.hours


TERMS = tuple(field.name for field in Terms._meta.fields)


class Series(models.Model):
    """Repeats that were asked for together. Each is a reservation of its own, and is decided by itself."""

    class Every(models.TextChoices):
        DAY = "day", _("Day")
        WEEK = "week", _("Week")

    every = models.CharField(max_length=4, choices=Every)
    time_zone = models.CharField(max_length=64)  # whose clock the repeats keep

    class Meta:
        verbose_name_plural = "series"

    def __str__(self) -> str:
        return Phrase("series {id}", id=self.pk)


class Reservation(Terms):
    """A request for GPUs over a period. Once approved, it holds them through its allocations."""

    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, verbose_name=_("owner"), related_name="reservations"
    )
    project = models.ForeignKey(
        Project, models.PROTECT, verbose_name=_("project"), related_name="reservations"
    )
    # The one that is charged for it.
    group = models.ForeignKey(Group, models.PROTECT, verbose_name=_("group"), related_name="reservations")
    pool = models.ForeignKey(Pool, models.PROTECT, verbose_name=_("pool"), related_name="reservations")
    series = models.ForeignKey(Series, models.PROTECT, null=True, blank=True, related_name="reservations")
    import_key = models.CharField(max_length=32, blank=True)  # of the sheet's row that it came from, if any
    # It counts against no one person's limits. Fixed when it is requested, so that its approver sees it.
    for_class = models.BooleanField(_("for class"), default=False)

    # What was written on the request. None of it gives any right.
    applicant = models.CharField(_("applicant"), max_length=100, blank=True)
    department = models.CharField(_("department"), max_length=100, blank=True)
    task_type = models.CharField(_("task type"), max_length=100, blank=True)
    purpose = models.TextField(_("purpose"), max_length=2000, blank=True)
    lends_idle = models.BooleanField(
        _("lend idle GPUs"),
        default=True,
        help_text=_("Preemptible tasks may borrow them until you need them."),
    )

    state = models.CharField(
        _("state"), max_length=10, choices=ReservationState, default=ReservationState.PENDING
    )
    conflict_cause = models.CharField(max_length=10, choices=ConflictCause, blank=True)
    remark = MessageField(blank=True)  # what is in its way, or what it has lost; anyone may read it
    given_model = models.CharField(max_length=100, blank=True)  # fixed by approval, and kept if it moves
    given_memory_gib = models.FloatField(default=0)  # of its smallest GPU; it never moves to smaller ones
    # Where the timeline draws it while it holds nothing, as [node id, GPU mask] pairs.
    tentative_placement = models.JSONField(default=list, blank=True)

    created_at = models.DateTimeField(default=timezone.now)
    decided_at = models.DateTimeField(null=True, blank=True)
    started_at = models.DateTimeField(null=True, blank=True)
    closed_at = models.DateTimeField(null=True, blank=True)
    last_seen_at = models.DateTimeField(null=True, blank=True)  # when its use could last be observed
    last_used_at = models.DateTimeField(null=True, blank=True)
    idle_since = models.DateTimeField(null=True, blank=True)  # seen to be unused, without a gap, from here
    idle_until = models.DateTimeField(null=True, blank=True)  # to here
    idle_warned_at = models.DateTimeField(null=True, blank=True)
    announced_end = models.DateTimeField(null=True, blank=True)  # the end that its members were reminded of
    reviewed_event = models.BigIntegerField(default=0)  # the round of review that it was last part of

    class Meta:
        verbose_name, verbose_name_plural = _("reservation"), _("reservations")
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["state", "start"]),
            models.Index(fields=["state", "end"]),
            models.Index(fields=["pool", "end"]),
            models.Index(fields=["group", "end"]),
        ]
        constraints = [
            models.CheckConstraint(condition=models.Q(end__gte=models.F("start")), name="reservation_period")
        ]

    def __str__(self) -> str:
        return Phrase("reservation {id}", id=self.pk)

    def get_absolute_url(self) -> str:
        return f"/reservations/{self.pk}/"

    def get_state_display(self) -> str:  # type: ignore[no-redef]
        """Django's own translates every choice to find one, for each row of a list."""
        return str(ReservationState(self.state).label)

    @property
    def is_undecided(self) -> bool:
        return self.state in UNDECIDED

    @property
    def mig_profile(self) -> str:
        return mig.profile_of(self.gpu_model)

    @property
    def is_holding(self) -> bool:
        return self.state in HOLDING

    def forget_given_gpus(self) -> None:
        """From now on, any GPUs that its terms allow will do."""
        self.given_model, self.given_memory_gib = "", 0
