"""Who is told of which kind of event. A kind that is not listed is only in the audit trail."""

from enum import Flag, auto
from typing import NamedTuple

from hardware.phrases import Phrase
from scheduling.models import Event, EventKind, Topic


class Who(Flag):
    OWNER = auto()  # of the reservation or task; its project too, if the owner has left or is deactivated
    MEMBERS = auto()  # of its project, without its students
    STUDENTS = auto()
    APPROVERS = auto()  # of the pool; the admins, if it has none
    ADMINS = auto()
    ACTOR = auto()  # whoever was seen doing it
    PERSON = auto()  # whose account or membership it is


class Rule(NamedTuple):
    title: str
    who: Who
    topic: Topic
    tone: str  # as pages draw it


OWNER, TEAM, APPROVERS, ADMINS = Who.OWNER, Who.OWNER | Who.MEMBERS, Who.APPROVERS, Who.ADMINS
STUDENTS = Who.STUDENTS

RULES: dict[str, Rule] = {
    EventKind.RESERVATION_REQUESTED: Rule(
        Phrase("Awaiting approval"), OWNER | APPROVERS, Topic.APPROVALS, "amber"
    ),
    EventKind.RESERVATION_REOPENED: Rule(
        Phrase("Room has appeared"), OWNER | APPROVERS, Topic.APPROVALS, "amber"
    ),
    EventKind.AMENDMENT_REQUESTED: Rule(
        Phrase("A change awaits approval"), OWNER | APPROVERS, Topic.APPROVALS, "amber"
    ),
    # Decisions
    EventKind.RESERVATION_APPROVED: Rule(Phrase("Approved"), OWNER, Topic.DECISIONS, "blue"),
    EventKind.RESERVATION_REJECTED: Rule(Phrase("Rejected"), OWNER, Topic.DECISIONS, "red"),
    EventKind.RESERVATION_CANCELLED: Rule(Phrase("Cancelled"), OWNER | STUDENTS, Topic.DECISIONS, "grey"),
    EventKind.RESERVATION_EXPIRED: Rule(Phrase("Expired undecided"), OWNER, Topic.DECISIONS, "grey"),
    EventKind.RESERVATION_CONFLICT: Rule(Phrase("In conflict"), OWNER | APPROVERS, Topic.DECISIONS, "orange"),
    EventKind.RESERVATION_CHANGED: Rule(
        Phrase("Time or resources changed"), OWNER | STUDENTS, Topic.DECISIONS, "blue"
    ),
    EventKind.AMENDMENT_APPROVED: Rule(Phrase("Change approved"), TEAM | STUDENTS, Topic.DECISIONS, "blue"),
    EventKind.AMENDMENT_REJECTED: Rule(Phrase("Change rejected"), TEAM, Topic.DECISIONS, "red"),
    EventKind.RESERVATION_EDITED: Rule(Phrase("Details edited"), OWNER, Topic.DECISIONS, "grey"),
    # Reservations
    EventKind.RESERVATION_LENT: Rule(Phrase("Idle GPUs lent"), OWNER, Topic.RESERVATIONS, "teal"),
    EventKind.RESERVATION_RECLAIMED: Rule(Phrase("Taking back lent GPUs"), OWNER, Topic.RESERVATIONS, "teal"),
    EventKind.RESERVATION_MOVED: Rule(Phrase("Moved to other hosts"), TEAM, Topic.RESERVATIONS, "blue"),
    EventKind.RESERVATION_STARTED: Rule(Phrase("Starting now"), TEAM | STUDENTS, Topic.RESERVATIONS, "green"),
    EventKind.RESERVATION_ENDING_SOON: Rule(Phrase("Ending soon"), TEAM, Topic.RESERVATIONS, "amber"),
    EventKind.RESERVATION_ENDED: Rule(Phrase("Ended"), OWNER, Topic.RESERVATIONS, "grey"),
    # Tasks
    EventKind.TASK_FINISHED: Rule(Phrase("Finished"), OWNER, Topic.TASKS, "violet"),
    EventKind.TASK_FAILED: Rule(Phrase("Failed"), OWNER, Topic.TASKS, "red"),
    EventKind.TASK_STOPPED: Rule(Phrase("Stopped"), OWNER, Topic.TASKS, "grey"),
    EventKind.SWEEP_FINISHED: Rule(Phrase("Finished"), OWNER, Topic.TASKS, "violet"),
    EventKind.SWEEP_FAILED: Rule(Phrase("Some runs failed"), OWNER, Topic.TASKS, "red"),
    EventKind.SWEEP_STOPPED: Rule(Phrase("Stopped"), OWNER, Topic.TASKS, "grey"),
    EventKind.TASK_PREEMPTED: Rule(Phrase("Preempted"), OWNER, Topic.TASKS, "orange"),
    EventKind.TASK_MISSED_DEADLINE: Rule(Phrase("Missed its deadline"), OWNER, Topic.TASKS, "red"),
    EventKind.TASK_READY: Rule(Phrase("Ready"), OWNER, Topic.TASKS, "green"),
    EventKind.TASK_ENDING_SOON: Rule(Phrase("Ending soon"), OWNER, Topic.TASKS, "amber"),
    EventKind.TASK_IDLE: Rule(Phrase("Idle"), OWNER, Topic.TASKS, "amber"),
    # People
    EventKind.MEMBER_ADDED: Rule(Phrase("Member added"), Who.PERSON | Who.MEMBERS, Topic.PEOPLE, "blue"),
    EventKind.STUDENT_ADDED: Rule(Phrase("You are a student"), Who.PERSON, Topic.PEOPLE, "blue"),
    EventKind.MEMBER_REMOVED: Rule(Phrase("Member removed"), Who.PERSON, Topic.PEOPLE, "grey"),
    EventKind.MEMBER_DEACTIVATED: Rule(Phrase("Work left behind"), Who.MEMBERS, Topic.PEOPLE, "amber"),
    EventKind.PROJECT_CHANGED: Rule(Phrase("Settings changed"), Who.MEMBERS | STUDENTS, Topic.PEOPLE, "blue"),
    EventKind.ACCOUNT_CHANGED: Rule(Phrase("Account changed"), Who.PERSON, Topic.PEOPLE, "blue"),
    # Alerts
    EventKind.RESERVATION_IDLE: Rule(Phrase("Booked but idle"), TEAM, Topic.ALERTS, "amber"),
    EventKind.USAGE_IDLE: Rule(Phrase("Booked but idle"), TEAM, Topic.ALERTS, "amber"),
    EventKind.USAGE_UNBOOKED: Rule(
        Phrase("Busy but not booked"), Who.ACTOR | APPROVERS, Topic.ALERTS, "orange"
    ),
    EventKind.USAGE_INTRUDER: Rule(
        Phrase("Used by someone else"), Who.ACTOR | TEAM | APPROVERS, Topic.ALERTS, "red"
    ),
    EventKind.USAGE_WARNED: Rule(
        Phrase("Using more than is booked"), Who.PERSON | TEAM, Topic.ALERTS, "orange"
    ),
    EventKind.USAGE_STOPPED: Rule(
        Phrase("Process stopped"), Who.PERSON | TEAM | APPROVERS, Topic.ALERTS, "red"
    ),
    EventKind.USAGE_NOT_STOPPED: Rule(Phrase("Process not stopped"), TEAM | APPROVERS, Topic.ALERTS, "red"),
    EventKind.RESERVATION_LOST_NODE: Rule(Phrase("Lost a node"), TEAM | APPROVERS, Topic.ALERTS, "red"),
    EventKind.RESERVATION_NOT_HELD: Rule(
        Phrase("Not held by its cluster"), OWNER | APPROVERS, Topic.ALERTS, "red"
    ),
    EventKind.RESERVATION_HELD: Rule(Phrase("Held by its cluster"), OWNER | APPROVERS, Topic.ALERTS, "green"),
    EventKind.RESERVATION_SQUATTED: Rule(
        Phrase("Other work holds its GPUs"), OWNER | ADMINS, Topic.ALERTS, "red"
    ),
    EventKind.TASK_LOST_NODE: Rule(Phrase("Loses its node"), OWNER, Topic.ALERTS, "red"),
    EventKind.NODE_GPUS_DIFFER: Rule(
        Phrase("A node's GPUs have changed"), ADMINS | APPROVERS, Topic.ALERTS, "red"
    ),
    EventKind.RESERVATION_GPUS_DIFFER: Rule(Phrase("Check your GPUs"), TEAM, Topic.ALERTS, "red"),
    EventKind.CLUSTER_UNREACHABLE: Rule(Phrase("Cluster unreachable"), ADMINS, Topic.ALERTS, "red"),
    EventKind.CLUSTER_BACK: Rule(Phrase("Cluster is back"), ADMINS, Topic.ALERTS, "green"),
}

# Where one kind stands for several changes, the code of its message says which it was.
TITLES = {
    "price_set": Phrase("New price"),
    "price_removed": Phrase("Price withdrawn"),
    "group_limits": Phrase("New group limits"),
    "project_renamed": Phrase("Renamed"),
    **dict.fromkeys(("project_moved", "user_moved"), Phrase("Moved to another group")),
    **dict.fromkeys(("student_share", "no_student_share"), Phrase("Students' share changed")),
    "join_link_creates_accounts": Phrase("Sign-up allowed"),
    "approver_added": Phrase("You are an approver"),
    "approver_removed": Phrase("You are no longer an approver"),
}


def title(event: Event) -> str:
    """Empty for a kind that nobody is told of."""
    if event.kind not in RULES:
        return ""
    code = event.message.data.get("code", "") if isinstance(event.message, Phrase) else ""
    return TITLES.get(code, RULES[event.kind].title)


# Nobody is told of their own action, except where the notice brings them something that they need.
EVEN_TO_THE_ACTOR = {EventKind.RESERVATION_STARTED, EventKind.USAGE_UNBOOKED, EventKind.USAGE_INTRUDER}

_OVERTAKEN = {EventKind.RESERVATION_REJECTED, EventKind.RESERVATION_CANCELLED, EventKind.RESERVATION_CONFLICT}

# The kinds that ask for a decision, and the kinds after which none is wanted any more.
ANSWERS: dict[tuple[EventKind, ...], set[EventKind]] = {
    (EventKind.RESERVATION_REQUESTED, EventKind.RESERVATION_REOPENED): {
        *_OVERTAKEN,
        EventKind.RESERVATION_APPROVED,
        EventKind.RESERVATION_EXPIRED,
    },
    (EventKind.AMENDMENT_REQUESTED,): {
        *_OVERTAKEN,
        EventKind.RESERVATION_ENDED,
        EventKind.AMENDMENT_APPROVED,
        EventKind.AMENDMENT_REJECTED,
        EventKind.AMENDMENT_WITHDRAWN,
    },
}
