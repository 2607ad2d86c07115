from django.db import models
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from scheduling.models.allocation import Allocation
from scheduling.models.message import MessageField
from scheduling.models.task import Role, Task


class StopCause(models.TextChoices):
    OWNER = "owner", _("Stopped by hand")
    TIME_LIMIT = "time_limit", _("It reached its time limit")
    PREEMPTED = "preempted", _("Its GPUs were wanted back")
    PAUSED = "paused", _("It was paused")
    HOLD_ENDED = "hold_ended", _("Its reservation ended")
    NODE_LOST = "node_lost", _("A node was taken away")
    REPLICA_FAILED = "replica_failed", _("A replica failed")
    LOST = "lost", _("A replica vanished")
    CANNOT_START = "cannot_start", _("A replica could not start")
    SLOW_START = "slow_start", _("Its replicas did not all start in time")
    REJECTED = "rejected", _("A node rejected a replica")
    WAIT_LIMIT = "wait_limit", _("It did not start in time")
    DISCONNECTED = "disconnected", _("Its terminal was lost")
    IDLE = "idle", _("It stayed idle")
    OVER_SHARE = "over_share", _("It used more than its share of a GPU")


class Attempt(models.Model):
    """One run of a task. `ended_at` is set once every replica has been seen to be gone."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="attempts", db_index=False)
    number = models.PositiveIntegerField(default=1)
    borrowed = models.BooleanField(default=False, db_index=True)  # it ran on GPUs that a reservation lent
    backend = models.CharField(max_length=12, blank=True)  # set before the first launch, and never changed
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True, db_index=True)
    stop_cause = models.CharField(max_length=16, choices=StopCause, blank=True)
    reason = MessageField(blank=True)  # the cause, in a sentence that anyone may read
    signalled_at = models.DateTimeField(null=True, blank=True)
    restart_s = models.FloatField(default=0)  # of a resumed run, the part that is taken to make no progress

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["task", "number"], name="one_attempt_per_number"),
            models.UniqueConstraint(
                fields=["task"], condition=models.Q(ended_at=None), name="one_live_attempt"
            ),
        ]

    def __str__(self) -> str:
        return f"attempt {self.number} of {self.task}"


class ReplicaState(models.TextChoices):
    RECORDED = "recorded", _("Recorded")  # in the ledger, and not yet seen to exist
    STARTING = "starting", _("Starting")
    RUNNING = "running", pgettext_lazy("task", "Running")
    GONE = "gone", _("Gone")


PRESENT = (ReplicaState.RECORDED, ReplicaState.STARTING, ReplicaState.RUNNING)


class Replica(models.Model):
    """One process or pod. Until it is gone it occupies its GPUs, even past the end of its allocation."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="replicas", db_index=False)
    role = models.ForeignKey(Role, models.CASCADE, related_name="+")
    rank = models.PositiveIntegerField()
    allocation = models.OneToOneField(Allocation, models.PROTECT, related_name="replica")
    state = models.CharField(max_length=10, choices=ReplicaState, default=ReplicaState.RECORDED)
    handle = models.CharField(max_length=300, blank=True, db_index=True)  # the backend's name for it
    account = models.CharField(max_length=64, blank=True)  # the Unix account, if it runs as its owner
    exit_code = models.IntegerField(null=True, blank=True)
    detail = models.TextField(blank=True)  # what the backend last said of it; for insiders only
    interrupted = models.BooleanField(null=True, blank=True)  # as `ReplicaStatus.interrupted`

    class Meta:
        ordering = ["attempt_id", "rank"]
        indexes = [models.Index(fields=["state"])]
        constraints = [models.UniqueConstraint(fields=["attempt", "rank"], name="one_replica_per_rank")]

    def __str__(self) -> str:
        return f"rank {self.rank} of {self.attempt}"


class StoredLogChunk(models.Model):
    """Bytes [start, end) of a replica's output. Any host can serve them, long after the replica has gone."""

    replica = models.ForeignKey(Replica, models.CASCADE, related_name="log_chunks", db_index=False)
    start = models.PositiveBigIntegerField()
    end = models.PositiveBigIntegerField()
    data = models.BinaryField()

    class Meta:
        ordering = ["start"]
        constraints = [models.UniqueConstraint(fields=["replica", "start"], name="one_chunk_per_offset")]

    def __str__(self) -> str:
        return f"bytes {self.start} to {self.end} of {self.replica}"
