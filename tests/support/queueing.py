"""Submitting tasks, and playing the backend's part for those that start."""

from django.utils import timezone

from scheduling.backends.state import ReplicaStatus
from scheduling.core import ledger
from scheduling.models import Replica, ReplicaState, Task, TaskState
from scheduling.services import tasks
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.tasks import holds, statuses


def spec(name="", *, gpus=1, replicas=1, cpus=0, memory_gib=0, hours=1, command="true", **fields):
    role = tasks.RoleSpec(command=command, replicas=replicas, gpus=gpus, cpus=cpus, memory_gib=memory_gib)
    where = {} if "reservation" in fields else {"project": "vision", "pools": ["lab"]}
    return tasks.TaskSpec(
        **{"name": name, "roles": [role], "limit_s": round(hours * 3600), **where, **fields}
    )


def submit(user, name="", **fields):
    """To the pool "lab" in the project "vision", unless told otherwise."""
    return tasks.submit(user, spec(name, **fields))


def run(task):
    """Plan the queue, and see the task's replicas running."""
    plan_queue()
    statuses.record(
        dict.fromkeys(Replica.objects.filter(attempt__task=task), ReplicaStatus(ReplicaState.RUNNING))
    )
    task.refresh_from_db()
    return task


def end(task, state=TaskState.FINISHED):
    """As if its replicas had been seen to exit just now."""
    with ledger.locked():
        ledger.cut(task.allocations.all(), timezone.now())
        Replica.objects.filter(attempt__task=task).update(state=ReplicaState.GONE)
        task.attempts.filter(ended_at=None).update(ended_at=timezone.now())
        Task.objects.filter(pk=task.pk).update(state=state)


def exit_with(code, *names):
    """As if a backend had reported it of these tasks' replicas."""
    replicas = Replica.objects.filter(attempt__task__name__in=names, attempt__ended_at=None)
    statuses.record(dict.fromkeys(replicas, ReplicaStatus(ReplicaState.GONE, code)))


def turn(*, plan=True):
    """The tick's steps that move waiting tasks on."""
    holds.release_held()
    if plan:
        plan_queue()


def started():
    return set(Task.objects.filter(state=TaskState.STARTING).values_list("name", flat=True))


def reasons():
    return dict(Task.objects.filter(state=TaskState.PENDING).values_list("name", "reason_code"))
