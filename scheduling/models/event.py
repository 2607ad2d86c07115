from enum import StrEnum

from django.conf import settings
from django.db import models

from hardware.models import Node, Pool
from scheduling.models.message import MessageField
from scheduling.models.project import Project
from scheduling.models.reservation import Reservation
from scheduling.models.task import Task


class EventKind(StrEnum):
    """The kinds of event. The values are stored, and sent to webhooks."""

    RESERVATION_REQUESTED = "reservation.requested"
    RESERVATION_APPROVED = "reservation.approved"
    RESERVATION_REJECTED = "reservation.rejected"
    RESERVATION_CANCELLED = "reservation.cancelled"
    RESERVATION_EXPIRED = "reservation.expired"
    RESERVATION_CONFLICT = "reservation.conflict"
    RESERVATION_REOPENED = "reservation.reopened"
    RESERVATION_MOVED = "reservation.moved"  # to other hosts
    RESERVATION_GPUS_CHANGED = "reservation.gpus_changed"  # on the same hosts
    RESERVATION_STARTED = "reservation.started"
    RESERVATION_LOST_NODE = "reservation.lost_node"
    RESERVATION_GPUS_DIFFER = "reservation.gpus_differ"
    RESERVATION_SQUATTED = "reservation.squatted"
    RESERVATION_NOT_HELD = "reservation.not_held"  # by its cluster's own scheduler
    RESERVATION_HELD = "reservation.held"  # again
    RESERVATION_ENDED = "reservation.ended"
    RESERVATION_EDITED = "reservation.edited"  # its details, such as the purpose
    RESERVATION_CHANGED = "reservation.changed"  # its terms
    RESERVATION_ENDING_SOON = "reservation.ending_soon"
    RESERVATION_IDLE = "reservation.idle"
    RESERVATION_LENT = "reservation.lent"
    RESERVATION_RECLAIMED = "reservation.reclaimed"

    AMENDMENT_REQUESTED = "amendment.requested"
    AMENDMENT_APPROVED = "amendment.approved"
    AMENDMENT_REJECTED = "amendment.rejected"
    AMENDMENT_WITHDRAWN = "amendment.withdrawn"

    TASK_SUBMITTED = "task.submitted"
    TASK_RESUBMITTED = "task.resubmitted"  # by hand, after it had ended
    TASK_RELEASED = "task.released"  # what it followed has ended
    TASK_DEFERRED = "task.deferred"
    TASK_DEFERRAL_CHANGED = "task.deferral_changed"
    TASK_MISSED_DEADLINE = "task.missed_deadline"
    TASK_HANDED_OVER = "task.handed_over"  # to a cluster's own queue
    TASK_STARTED = "task.started"
    TASK_RUNNING = "task.running"
    TASK_REPLICAS_ENDED = "task.replicas_ended"
    TASK_READY = "task.ready"  # a shell or notebook that had to wait
    TASK_ENDING_SOON = "task.ending_soon"
    TASK_EXTENDED = "task.extended"
    TASK_IDLE = "task.idle"
    TASK_STOPPING = "task.stopping"
    TASK_LOST_NODE = "task.lost_node"
    TASK_PREEMPTED = "task.preempted"
    TASK_PAUSED = "task.paused"
    TASK_RESUMED = "task.resumed"  # by hand; it then waits in the queue
    TASK_RETRIED = "task.retried"
    TASK_FINISHED = "task.finished"
    TASK_FAILED = "task.failed"
    TASK_STOPPED = "task.stopped"
    # These are about a whole sweep, and are recorded on its first run.
    SWEEP_FINISHED = "task.sweep_finished"
    SWEEP_FAILED = "task.sweep_failed"
    SWEEP_STOPPED = "task.sweep_stopped"

    USAGE_UNBOOKED = "usage.unbooked"
    USAGE_INTRUDER = "usage.intruder"
    USAGE_IDLE = "usage.idle"
    USAGE_WARNED = "usage.warned"
    USAGE_STOPPED = "usage.stopped"
    USAGE_NOT_STOPPED = "usage.not_stopped"  # an agent did not carry out a warning or a stop
    USAGE_STOP_NOTED = "usage.stop_noted"  # asked for, withdrawn or repeated, which nobody need be told

    NODES_IMPORTED = "node.imported"
    NODE_CHANGED = "node.changed"
    NODE_MIGRATED = "node.migrated"
    NODE_MARKED = "node.marked"
    NODE_GPUS_DIFFER = "node.gpus_differ"
    NODE_GPUS_MATCH = "node.gpus_match"
    POOL_CHANGED = "pool.changed"
    CLUSTER_UNREACHABLE = "cluster.unreachable"
    CLUSTER_BACK = "cluster.back"

    PEOPLE_CHANGED = "people.changed"
    MEMBER_ADDED = "people.member_added"
    STUDENT_ADDED = "people.student_added"
    MEMBER_REMOVED = "people.member_removed"
    PROJECT_CHANGED = "people.project_changed"
    ACCOUNT_CHANGED = "people.account_changed"
    MEMBER_DEACTIVATED = "people.member_deactivated"
    PASSWORD_LINK_REQUESTED = "people.password_link_requested"

    SETTINGS_CHANGED = "settings.changed"
    NOTICE_TESTED = "settings.notice_tested"


class Event(models.Model):
    """Who did what, and why. Written under the ledger lock, so ids follow the order of commits."""

    at = models.DateTimeField(db_index=True)
    kind = models.CharField(max_length=40)
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    message = MessageField()  # anyone signed in may read it
    note = MessageField(blank=True)  # for the project's members and the pool's approvers only
    terms = models.JSONField(null=True)  # of its reservation as it was then, which its notices repeat

    reservation = models.ForeignKey(Reservation, models.CASCADE, null=True, related_name="events")
    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="events")
    node = models.ForeignKey(Node, models.SET_NULL, null=True, related_name="events")
    pool = models.ForeignKey(Pool, models.SET_NULL, null=True, related_name="events")
    project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="events")
    person = models.ForeignKey(  # whose account or membership it concerns
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["kind"])]  # for the rare kinds, among so many of tasks

    def __str__(self) -> str:
        return self.message
