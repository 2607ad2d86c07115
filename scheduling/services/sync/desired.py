"""What should be true of a target, read from the database as plain values."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

from django.db.models import Count, Q, QuerySet

from hardware.models import Node, Policy
from hardware.phrases import marked
from hardware.taints import Taint
from scheduling.backends.capabilities import Capabilities
from scheduling.backends.deadlines import signal_time
from scheduling.backends.registry import BACKENDS
from scheduling.backends.state import DesiredAttempt, DesiredNode, DesiredReplica, Launch, ReplicaStatus
from scheduling.core import bulk, external
from scheduling.core.logins import Accounts
from scheduling.engine.parts import WHOLE
from scheduling.models import Attempt, Replica, ReplicaState, StopCause
from scheduling.models.attempt import PRESENT
from scheduling.services.sync import launches
from scheduling.services.tasks import captured

BLOCKED = ReplicaStatus(ReplicaState.RECORDED, detail=marked("Its GPUs' last occupant has not gone yet."))
NO_ACCOUNT = ReplicaStatus(
    ReplicaState.RECORDED,
    detail=marked("Its owner no longer has a Unix account linked here."),
    unrecoverable=True,
)
# A target may have thousands of live replicas, so only those about to launch are loaded whole.
COLUMNS = (
    *("rank", "state", "detail", "allocation__start", "allocation__end"),
    *("attempt__backend", "attempt__started_at", "attempt__stop_cause"),
    *("attempt__task__name", "attempt__task__limit_s", "attempt__task__grace_s"),
    "attempt__task__shared_folder",
)


def live_replicas(backend: str, pools: Sequence[str]) -> QuerySet[Replica]:
    """Those that the backend has been given, and those that it is about to be."""
    ours = Q(attempt__backend=backend) | Q(attempt__backend="", allocation__pool__backend=backend)
    return Replica.objects.filter(ours, state__in=PRESENT, allocation__pool__in=pools)


def attempts(live: QuerySet[Replica], backend: str) -> tuple[list[DesiredAttempt], dict[int, ReplicaStatus]]:
    """Also returns the status of each replica that may not launch yet."""
    replicas = list(live.select_related("attempt__task", "allocation").only(*COLUMNS))
    if new := {each.attempt_id for each in replicas if not each.attempt.backend}:
        Attempt.objects.filter(pk__in=new).update(backend=backend)
    waiting = [
        each for each in replicas if each.state == ReplicaState.RECORDED and not each.attempt.stop_cause
    ]
    blocked = _blocked({each.attempt_id for each in waiting})
    ready = [each.pk for each in waiting if each.attempt_id not in blocked]
    launching = _launches(ready, BACKENDS[backend].capabilities) if ready else {}
    found = [
        DesiredAttempt(
            id=attempt.pk,
            task_name=attempt.task.name,
            folder=attempt.task.folder_id,
            started_at=attempt.started_at,
            grace_s=attempt.task.grace_s,
            stop=bool(attempt.stop_cause),
            replicas=[_replica(each, launching.get(each.pk)) for each in gang],
        )
        for attempt, gang in groupby(replicas, lambda each: each.attempt)
    ]
    statuses = {each.pk: BLOCKED for each in waiting if each.attempt_id in blocked}
    return found, statuses | {pk: NO_ACCOUNT for pk in ready if pk not in launching}


def _replica(replica: Replica, launch: Launch | None) -> DesiredReplica:
    held, task = replica.allocation, replica.attempt.task
    signal_at = signal_time(held.start, held.end, task.limit_s, task.grace_s)
    state = ReplicaState(replica.state)
    return DesiredReplica(replica.pk, replica.rank, signal_at, held.end, state, replica.detail, launch)


def _blocked(attempts: set[int]) -> set[int]:
    """The attempts that need a GPU which outside work, or an earlier replica in any pool, still occupies."""
    nodes = Replica.objects.filter(attempt__in=attempts).values("allocation__node")
    present = Replica.objects.filter(state__in=PRESENT, allocation__node__in=nodes)
    work = external.blocking().filter(node__in=nodes, knows_devices=True)
    taken = Counter(dict.fromkeys(work.devices(), WHOLE))
    blocked = set()
    for replica in present.select_related("allocation").order_by("attempt_id"):
        held = replica.allocation
        for index in held.gpu_indices:
            taken[held.node_id, index] += held.share
            if taken[held.node_id, index] > WHOLE:
                blocked.add(replica.attempt_id)
    return blocked


def _launches(ids: list[int], capabilities: Capabilities) -> dict[int, Launch]:
    rows = Replica.objects.filter(pk__in=ids)
    rejected = Attempt.objects.filter(task__in=rows.values("attempt__task"), stop_cause=StopCause.REJECTED)
    rejections = dict(rejected.order_by().values_list("task").annotate(Count("pk")))
    rows = rows.select_related("attempt__task__sweep", "role", "allocation__node")
    found = {
        replica: launches.of(replica, capabilities, rejections.get(replica.attempt.task_id, 0))
        for replica in rows.prefetch_related("attempt__task__roles", "allocation__node__gpus")
    }
    if capabilities.runs_as_user:
        found = _as_owners(found)
    return {replica.pk: launch for replica, launch in found.items()}


def _as_owners(planned: dict[Replica, Launch]) -> dict[Replica, Launch]:
    """A replica whose owner has no account on its node is left out. The others' accounts are recorded."""
    tasks = {replica.attempt.task for replica in planned}
    accounts, shells = Accounts({task.owner_id for task in tasks}), captured.of(tasks)
    found = {
        replica: launches.as_owner(launch, login, shells.get(replica.attempt.task_id))
        for replica, launch in planned.items()
        if (login := accounts.on(replica.attempt.task.owner_id, launch.node, launch.pool))
    }
    changed = [(launch.account, each.pk) for each, launch in found.items() if each.account != launch.account]
    bulk.update(Replica, ["account"], changed)
    return found


def nodes(pools: Sequence[str]) -> list[DesiredNode]:
    labels: dict[str, dict[str, str]] = defaultdict(dict)
    taints: dict[str, list[Taint]] = defaultdict(list)
    for policy in Policy.objects.filter(pool__in=pools):
        labels[policy.pool_id] |= policy.node_labels
        taints[policy.pool_id] += policy.node_taints
    rows = Node.objects.filter(pool__in=pools).values_list("pk", "name", "source_id", "pool", "state")
    return [
        DesiredNode(pk, name, source_id, pool, retired=True)
        if state == Node.State.RETIRED
        else DesiredNode(pk, name, source_id, pool, labels[pool], taints[pool])
        for pk, name, source_id, pool, state in rows
    ]
