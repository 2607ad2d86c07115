from scheduling.models.access import Approver, DeviceAccess, PoolAccess, Standing
from scheduling.models.allocation import Allocation
from scheduling.models.attempt import Attempt, Replica, ReplicaState, StopCause
from scheduling.models.event import Event, Happened
from scheduling.models.group import Group
from scheduling.models.maintenance import Maintenance
from scheduling.models.project import Project
from scheduling.models.reservation import ConflictCause, Reservation, ReservationState
from scheduling.models.scheduler import Scheduler
from scheduling.models.task import Priority, Role, Task, TaskState

__all__ = [
    "Allocation",
    "Approver",
    "Attempt",
    "ConflictCause",
    "DeviceAccess",
    "Event",
    "Group",
    "Happened",
    "Maintenance",
    "PoolAccess",
    "Priority",
    "Project",
    "Replica",
    "ReplicaState",
    "Reservation",
    "ReservationState",
    "Role",
    "Scheduler",
    "Standing",
    "StopCause",
    "Task",
    "TaskState",
]
