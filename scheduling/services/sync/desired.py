"""What should be true of a target, read from the database as plain values."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from django.db.models import Count, Q, QuerySet

from hardware.models import Node, Policy
from hardware.phrases import marked
from hardware.taints import Taint
from scheduling.backends import sessions
from scheduling.backends.deadlines import signal_time
from scheduling.backends.environment import (
    JAX_FRACTION,
    JAX_NEWER_FRACTION,
    device_names,
    replica_environment,
    shared_memory_gib,
)
from scheduling.backends.registry import BACKENDS
from scheduling.backends.state import DesiredAttempt, DesiredNode, DesiredReplica, Launch, ReplicaStatus
from scheduling.core import bulk, external
from scheduling.core.logins import Accounts
from scheduling.engine.parts import WHOLE
from scheduling.models import Attempt, CapturedEnvironment, Replica, ReplicaState, StopCause
from scheduling.models.attempt import PRESENT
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
    launches = _launches([each.pk for each in waiting if each.attempt_id not in blocked])
    refused: set[int] = set()
    if BACKENDS[backend].capabilities.runs_as_user and launches:
        launches, refused = _as_owners(launches)
    found = [
        DesiredAttempt(
            id=attempt.pk,
            task=attempt.task_id,
            shared_folder=attempt.task.shared_folder,
            task_name=attempt.task.name,
            started_at=attempt.started_at,
            grace_s=attempt.task.grace_s,
            stop=bool(attempt.stop_cause),
            replicas=[_replica(each, launches.get(each.pk)) for each in gang],
        )
        for attempt, gang in groupby(replicas, lambda each: each.attempt)
    ]
    statuses = {each.pk: BLOCKED for each in waiting if each.attempt_id in blocked}
    return found, statuses | dict.fromkeys(refused, NO_ACCOUNT)


def _replica(replica: Replica, launch: Launch | None) -> DesiredReplica:
    held, task = replica.allocation, replica.attempt.task
    signal_at = signal_time(held.start, held.end, task.limit_s, task.grace_s)
    state = ReplicaState(replica.state)
    return DesiredReplica(replica.pk, replica.rank, signal_at, held.end, state, replica.detail, launch)


def _blocked(attempts: set[int]) -> set[int]:
    """The attempts with a GPU, in any pool, of which earlier replicas or outside work leave too little."""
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


def _launches(ids: list[int]) -> dict[int, Launch]:
    rows = Replica.objects.filter(pk__in=ids)
    rejected = Attempt.objects.filter(task__in=rows.values("attempt__task"), stop_cause=StopCause.REJECTED)
    rejections = dict(rejected.order_by().values_list("task").annotate(Count("pk")))
    rows = rows.select_related("attempt__task", "role", "allocation__node")
    launches = {}
    for replica in rows.prefetch_related("attempt__task__roles", "allocation__node__gpus"):
        task, role, held = replica.attempt.task, replica.role, replica.allocation
        roles = list(task.roles.all())
        launches[replica.pk] = Launch(
            command=role.command,
            environment=replica_environment(replica, roles),
            replicas=sum(each.replicas for each in roles),
            pool=held.pool_id,
            node=held.node_id,
            devices=device_names(held.node.gpus.all(), held.gpu_indices),
            gpu_share=held.share / WHOLE,
            gpu_memory_gib=shared_memory_gib(held),
            mig_profile=task.mig_profile,
            cpus=role.cpus,
            memory_gib=role.memory_gib,
            project=task.project_id,
            image=task.image,
            tolerations=task.tolerations,
            rejections=rejections.get(task.pk, 0),
        )
        if task.is_interactive:
            able = BACKENDS[replica.attempt.backend].capabilities
            launches[replica.pk] = sessions.launch(launches[replica.pk], replica, able)
    return launches


def _as_owners(launches: dict[int, Launch]) -> tuple[dict[int, Launch], set[int]]:
    """Add each owner's account and surroundings. Also returns the replicas that now have no account."""
    replicas = list(Replica.objects.filter(pk__in=launches).select_related("attempt__task__sweep"))
    accounts = Accounts({each.attempt.task.owner_id for each in replicas})
    shells = captured.of({each.attempt.task for each in replicas})
    found, changed = {}, []
    for replica in replicas:
        task, launch = replica.attempt.task, launches[replica.pk]
        if not (login := accounts.on(task.owner_id, launch.node, launch.pool)):
            continue
        shell = shells.get(task.pk) or CapturedEnvironment()
        clashing = JAX_NEWER_FRACTION if JAX_FRACTION in launch.environment else None
        found[replica.pk] = replace(
            launch,
            account=login.name,
            uid=login.uid,
            directory=task.directory,
            setup=task.setup,
            captured_environment={name: value for name, value in shell.variables.items() if name != clashing},
            umask=shell.umask,
        )
        if replica.account != login.name:
            changed.append((login.name, replica.pk))
    bulk.update(Replica, ["account"], changed)
    return found, launches.keys() - found.keys()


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
