from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from hardware.importers.description import MAX_GPUS
from hardware.models import Node, Pool
from hardware.models.encrypted import EncryptedField
from hardware.phrases import Phrase
from scheduling.models.gpus import GpusField
from scheduling.models.group import Group
from scheduling.models.message import MessageField
from scheduling.models.project import Project
from scheduling.models.reservation import Reservation

MAX_LIMIT_S = 366 * 86400
MAX_SESSION_S = 7 * 86400  # of a shell or notebook, with all its extensions
DEFAULT_RESTART_S = 300
MAX_RESTART_S = 3600
MAX_REPLICAS = 4096
MAX_AMOUNT = 10**6  # of CPUs, or GiB of memory


class TaskState(models.TextChoices):
    PENDING = "pending", pgettext_lazy("task", "Pending")
    STARTING = "starting", _("Starting")
    RUNNING = "running", pgettext_lazy("task", "Running")
    STOPPING = "stopping", _("Stopping")
    FINISHED = "finished", _("Finished")
    FAILED = "failed", _("Failed")
    STOPPED = "stopped", _("Stopped")

    @property
    def word(self) -> str:
        """For a refusal. It is in the reader's language already, since a phrase has no context."""
        return self.label.lower()


class TaskKind(models.TextChoices):
    BATCH = "batch", _("Batch")
    SHELL = "shell", _("Shell")
    NOTEBOOK = "notebook", _("Notebook")


KIND_NOUNS: dict[str, str] = {TaskKind.SHELL: Phrase("shell"), TaskKind.NOTEBOOK: Phrase("notebook")}


class Priority(models.TextChoices):
    URGENT = "urgent", _("Urgent")
    HIGH = "high", _("High")
    NORMAL = "normal", _("Normal")
    LOW = "low", _("Low")


ACTIVE = (TaskState.STARTING, TaskState.RUNNING, TaskState.STOPPING)
UNFINISHED = (TaskState.PENDING, *ACTIVE)
DONE = (TaskState.FINISHED, TaskState.FAILED, TaskState.STOPPED)
ELIGIBLE_AT = Coalesce("released_at", "submitted_at")  # a task's age in the queue counts from this


def between(least: int, most: int) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(least), MaxValueValidator(most)]


class TaskQuerySet(models.QuerySet["Task"]):
    def queued(self) -> "TaskQuerySet":
        """Those that the queue may start."""
        return self.waiting().filter(is_handed_over=False)

    def waiting(self) -> "TaskQuerySet":
        """In our queue or in a cluster's."""
        return self.filter(state=TaskState.PENDING, is_held=False, is_paused=False)


class Task(models.Model):
    """Work to run, inside a reservation or from the queue.

    A field that `TaskSpec` also has is an option. The form, the API and the checks take its limits from here.
    """

    name = models.CharField(
        _("name"), max_length=100, db_index=True, help_text=_("Without one, a name is made up.")
    )
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="tasks")
    project = models.ForeignKey(Project, models.PROTECT, related_name="tasks")
    group = models.ForeignKey(Group, models.PROTECT, related_name="tasks")  # charged for it
    reservation = models.ForeignKey(Reservation, models.PROTECT, null=True, blank=True, related_name="tasks")
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="tasks")  # its home: the first that it names
    pools = models.ManyToManyField(Pool, related_name="allowed_tasks")  # all that it names
    gpus = GpusField(_("GPUs"), db_column="gpu_parts")  # over all roles

    kind = models.CharField(
        _("kind"),
        max_length=8,
        choices=TaskKind,
        default=TaskKind.BATCH,
        help_text=_("A shell or notebook has no command."),
    )
    priority = models.CharField(
        _("priority"),
        max_length=6,
        choices=Priority,
        default=Priority.NORMAL,
        help_text=_("Within your group."),
    )
    limit_s = models.PositiveIntegerField(_("time limit (s)"), validators=between(1, MAX_LIMIT_S))
    wait_limit_s = models.PositiveIntegerField(
        _("wait at most (s)"),
        null=True,
        blank=True,
        validators=between(1, MAX_LIMIT_S),
        help_text=_("It gives up if it has not started by then."),
    )
    preemptible = models.BooleanField(
        _("preemptible"),
        default=False,
        help_text=_("It may borrow idle reserved GPUs, and goes back to the queue when they are wanted."),
    )
    deferrable = models.BooleanField(
        _("deferrable"),
        default=False,
        help_text=_("May wait for cleaner electricity. The default is the pool's."),
    )
    resumable = models.BooleanField(
        _("resumable"),
        default=False,
        help_text=_(
            "It saves on SIGTERM and carries on when run again, so it can pause for bookings and "
            "through dirty hours."
        ),
    )
    restart_s = models.PositiveIntegerField(
        _("restart cost (s)"),
        null=True,
        blank=True,
        validators=between(0, MAX_RESTART_S),
        help_text=_("If resumable: the time lost to each pause."),
    )
    least_run_s = models.PositiveIntegerField(
        _("least run (s)"),
        null=True,
        blank=True,
        validators=between(1, MAX_LIMIT_S),
        help_text=_("If resumable: between two pauses."),
    )
    deadline = models.DateTimeField(_("finish by"), null=True, blank=True)
    image = models.CharField(
        _("container image"), max_length=255, blank=True, help_text=_("For pools that run containers.")
    )
    environment = EncryptedField(_("environment"), default=dict, blank=True)

    # For pools that run it as its owner.
    directory = models.TextField(
        _("folder"),
        max_length=4096,
        blank=True,
        default="",
        help_text=_("A full path. Without one, your home."),
    )
    setup = models.TextField(
        _("set-up lines"),
        max_length=10_000,
        blank=True,
        default="",
        help_text=_("Your shell runs them before the command. If one fails, so does the task."),
    )
    node = models.ForeignKey(Node, models.PROTECT, null=True, blank=True, related_name="+")  # its only one
    was_captured = models.BooleanField(default=False)  # whether it ever had a `CapturedEnvironment`

    # For pools with a queue of their own.
    sbatch_options = models.TextField(
        _("sbatch options"),
        max_length=4000,
        blank=True,
        default="",
        help_text=_("For Slurm pools, such as --account=vision --qos=long."),
    )
    is_handed_over = models.BooleanField(default=False)  # pending, but in that queue and no longer in ours

    gpu_model = models.CharField(_("GPU model"), max_length=100, blank=True)
    gpu_vendor = models.CharField(_("GPU vendor"), max_length=50, blank=True)
    gpu_memory_gib = models.PositiveIntegerField(
        _("least GPU memory (GiB)"), default=0, validators=between(0, MAX_AMOUNT)
    )
    # A role's `gpus` is then the most that the slice can come to, as is the task's until it is placed.
    gpu_slice_gib = models.FloatField(
        _("GPU slice (GiB)"),
        default=0,
        validators=between(0, MAX_AMOUNT),
        help_text=_("Each replica shares one GPU, and gets this much of its memory."),
    )
    mig_profile = models.CharField(
        _("MIG slice"),
        max_length=30,
        blank=True,
        default="",
        help_text=_("Each replica gets one slice of this profile, such as 1g.10gb, in place of a GPU."),
    )
    node_labels = models.JSONField(_("node labels"), default=dict, blank=True)
    # As hardware.taints.Toleration writes them.
    tolerations = models.JSONField(_("tolerations"), default=list, blank=True)
    retries = models.PositiveSmallIntegerField(_("retries"), default=0, validators=between(0, 100))
    grace_s = models.PositiveIntegerField(
        _("grace period (s)"),
        default=30,
        validators=between(0, 3600),
        help_text=_("From SIGTERM to SIGKILL."),
    )
    energy_kwh = models.FloatField(
        _("energy (kWh)"), null=True, blank=True, validators=between(0, 10**9), help_text=_("If you know it.")
    )

    sweep = models.ForeignKey("Sweep", models.PROTECT, null=True, blank=True, related_name="runs")
    index = models.PositiveIntegerField(null=True, blank=True)  # in its sweep
    item = models.TextField(blank=True, default="")  # its line, in a sweep over lines
    shared_folder = models.PositiveBigIntegerField(null=True, blank=True)  # see `folder_id`
    is_held = models.BooleanField(default=False)  # pending, but kept from the queue by its chain or sweep
    released_at = models.DateTimeField(null=True, blank=True)  # from its last hold

    # For resumable tasks.
    used_s = models.FloatField(null=True, blank=True)  # of its limit, by closed attempts; null until one ran
    learned_restart_s = models.FloatField(null=True, blank=True)
    is_paused = models.BooleanField(default=False)  # by hand: it does not run again until it is resumed

    # For shells and notebooks.
    lease_until = models.DateTimeField(null=True, blank=True)  # stopped then, unless tidectl renews it
    announced_end = models.DateTimeField(null=True, blank=True)  # the end that its owner was warned of
    idle_since = models.DateTimeField(null=True, blank=True)
    idle_warned_at = models.DateTimeField(null=True, blank=True)

    missed_deadline = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=TaskState, default=TaskState.PENDING)
    reason_code = models.CharField(_("reason code"), max_length=30, blank=True)
    reason = MessageField(blank=True)  # why it waits, or how it ended; anyone may read it
    estimated_start = models.DateTimeField(null=True, blank=True)  # if every task runs to its limit
    likely_start = models.DateTimeField(null=True, blank=True)
    first_estimated_start = models.DateTimeField(null=True, blank=True)  # these two are kept, to be scored
    first_likely_start = models.DateTimeField(null=True, blank=True)
    backfill_since = models.DateTimeField(null=True, blank=True)  # when it got its backfill reservation

    submitted_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)  # of its first attempt
    ended_at = models.DateTimeField(null=True, blank=True, db_index=True)

    objects = TaskQuerySet.as_manager()

    class Meta:
        verbose_name, verbose_name_plural = _("task"), _("tasks")
        ordering = ["-id"]
        indexes = [models.Index(fields=["state", "id"])]
        constraints = [
            models.UniqueConstraint(
                fields=["project", "name", "owner"],
                condition=models.Q(ended_at=None),
                name="one_live_task_per_name",
            )
        ]

    def __str__(self) -> str:
        return Phrase("task {name}", name=self.name)

    def get_absolute_url(self) -> str:
        return f"/tasks/{self.pk}/"

    @property
    def has_unplaced_slice(self) -> bool:
        """Then `gpus` is the most that it could come to."""
        return bool(self.gpu_slice_gib) and not self.started_at

    @property
    def is_interactive(self) -> bool:
        return self.kind != TaskKind.BATCH

    @property
    def has_checkpoint(self) -> bool:
        """Whether it is resumable and an earlier attempt ran."""
        return self.used_s is not None

    @property
    def restart_cost_s(self) -> float:
        """As stated at first, and then as learned from its pauses."""
        known = (self.learned_restart_s, self.restart_s, DEFAULT_RESTART_S)
        return next(each for each in known if each is not None)

    @property
    def restart_allowance_s(self) -> float:
        """What its present or next attempt gets on top of its limit. Learning never cuts a stated figure."""
        return max(self.restart_s or 0, self.restart_cost_s) if self.has_checkpoint else 0

    @property
    def left_s(self) -> float:
        """How long its present or next attempt may run before the task reaches its time limit."""
        return self.limit_s - (self.used_s or 0) + self.restart_allowance_s

    @property
    def folder_id(self) -> int:
        """Names its folder where a backend makes one: the id of the first task of its chain or sweep."""
        return self.shared_folder or self.pk


class CapturedEnvironment(models.Model):
    """The shell that a task was submitted from. Only its owner sees it."""

    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="captured")
    variables = EncryptedField(default=dict)
    umask = models.PositiveSmallIntegerField(null=True)

    def __str__(self) -> str:
        return f"environment of task {self.task_id}"


class TaskDefaults(models.Model):
    """What someone last typed into the task form, for pools that run tasks as their owner."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")
    directory = models.TextField(blank=True)
    setup = models.TextField(blank=True)
    node = models.CharField(max_length=253, blank=True)

    def __str__(self) -> str:
        return f"task defaults of user {self.user_id}"


class Role(models.Model):
    """A set of identical replicas of a task, such as its workers. The amounts are per replica."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="roles")
    name = models.CharField(_("name"), max_length=40, default="main")
    command = models.TextField(_("command"), max_length=10_000, help_text=_("Run by a shell."))
    replicas = models.PositiveIntegerField(_("replicas"), default=1, validators=between(1, MAX_REPLICAS))
    gpus = GpusField(_("GPUs"), db_column="gpu_parts", default=1, validators=between(0, MAX_GPUS))
    cpus = models.PositiveIntegerField(_("CPUs"), default=0, validators=between(0, MAX_AMOUNT))
    memory_gib = models.PositiveIntegerField(_("memory (GiB)"), default=0, validators=between(0, MAX_AMOUNT))

    class Meta:
        ordering = ["id"]  # ranks are given in this order
        constraints = [models.UniqueConstraint(fields=["task", "name"], name="one_role_per_name")]

    def __str__(self) -> str:
        return self.name
