"""Following the tasks that are in a cluster's own queue, or that it runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache

from django.db.models import Q, QuerySet
from django.utils import timezone

from hardware.models import Node
from scheduling.backends import registry, stored_logs
from scheduling.backends.delegation import DesiredJob, JobStatus, Submission
from scheduling.backends.environment import master_port
from scheduling.backends.state import Launch, ReplicaStatus
from scheduling.core import bulk, ledger, snapshots
from scheduling.core.batch import change_each
from scheduling.core.logins import Accounts
from scheduling.core.snapshots.tasks import pending_tasks
from scheduling.engine import matching
from scheduling.engine.messages import Message
from scheduling.engine.resources import count, devices_of
from scheduling.models import (
    Allocation,
    Attempt,
    EventKind,
    Handover,
    Replica,
    ReplicaState,
    StopCause,
    Task,
)
from scheduling.services.sync import adoption, launches
from scheduling.services.tasks import captured, statuses, timekeeping, transitions

WAITING = Q(attempt=None, task__is_handed_over=True)
RUNNING = Q(attempt__isnull=False, attempt__ended_at=None)


def desired(pools: Sequence[str]) -> list[DesiredJob]:
    """Handovers that are no longer wanted are deleted first, so that the agent cancels their jobs."""
    rows = Handover.objects.filter(pool__in=pools)
    if (over := rows.exclude(WAITING | RUNNING)).exists():
        with ledger.locked():
            over.delete()
    offsets, kill_at = defaultdict(list), {}
    for replica in _replicas(rows).select_related("attempt", "allocation"):
        is_full = replica.log_size >= stored_logs.MAX_BYTES
        offsets[replica.attempt_id].append(None if is_full else replica.log_size)
        if replica.attempt.stop_cause:
            kill_at[replica.attempt_id] = replica.allocation.end
    facts = ("attempt", "pool", "task__owner", "task__roles__replicas", "task__sbatch_options")
    found = list(rows.values_list("pk", "created_at", "job_id", *facts))
    accounts = Accounts({row[5] for row in found})
    return [
        DesiredJob(
            id=pk,
            key=Handover(pk=pk, created_at=created_at).key,
            job_id=job_id,
            account=str(accounts.in_pool(owner, pool) or ""),
            replicas=replicas,
            sbatch_options=options,
            log_offsets=offsets.get(attempt) or [0] * replicas,
            kill_at=kill_at.get(attempt),
        )
        for pk, created_at, job_id, attempt, pool, owner, replicas, options in found
    ]


def _replicas(handovers: QuerySet[Handover]) -> QuerySet:
    rows = Replica.objects.filter(attempt__in=handovers.exclude(attempt=None).values("attempt"))
    return rows.annotate(log_size=stored_logs.SIZE).order_by("attempt_id", "rank")


def submissions(jobs: Sequence[DesiredJob], nodes: QuerySet[Node]) -> dict[int, Submission]:
    """By handover. `nodes` are the whole cluster's, since a partition may have nodes of several pools."""
    waiting = Handover.objects.filter(WAITING, pk__in=[job.id for job in jobs])
    if not (rows := list(waiting.select_related("task__sweep", "pool"))):
        return {}
    tasks = Task.objects.filter(pk__in=[each.task_id for each in rows])
    pending = {each.id: each for each in pending_tasks(tasks)}
    shells = captured.of([each.task for each in rows])
    accounts = Accounts({each.task.owner_id for each in rows})
    # A node that is only down for now is the cluster's to avoid.
    usable = snapshots.nodes(nodes.filter(Q(state=Node.State.IN_SERVICE) | Q(health__withdrawn=True)))

    @cache
    def suited(wanted: matching.Requirements, gpus: float) -> frozenset[int]:
        return frozenset(
            each.node.id for each in matching.candidates(usable, wanted) if count(each.devices) >= gpus
        )

    found = {}
    for handover in rows:
        task = handover.task
        if not (login := accounts.in_pool(task.owner_id, handover.pool_id)):
            change_each(Handover.objects.filter(WAITING, pk=handover.pk), _fail_without_account)
            continue
        launch = launches.as_owner(_launch(handover), login, shells.get(task.pk))
        gpus = int(pending[task.pk].roles[0].gpus)
        wanted = pending[task.pk].requirements._replace(node=task.node.name if task.node else "")
        where = suited(wanted, gpus)
        if task.reservation:  # which may hold a draining node
            where |= set(task.reservation.allocations.values_list("node", flat=True))
        found[handover.pk] = Submission(
            task.name, launch, gpus, task.gpu_model, _limit_s(handover), task.reservation_id, where
        )
    return found


def _limit_s(handover: Handover) -> int:
    """A cluster starts no job whose limit runs into maintenance, even if its reservation ends first."""
    if not (reservation := handover.task.reservation):
        return handover.limit_s
    return max(1, min(handover.limit_s, int((reservation.end - timezone.now()).total_seconds())))


def _launch(handover: Handover) -> Launch:
    """As for the first replica of its next attempt, on a node that is yet to be chosen."""
    task, role = handover.task, handover.task.roles.get()
    devices = devices_of(range(int(role.gpus)))
    held = Allocation(node=Node(pk=0), pool=handover.pool, gpus=role.gpus, gpu_mask=devices)
    attempt = Attempt(task=task, number=task.attempts.count() + 1, started_at=handover.created_at)
    replica = Replica(attempt=attempt, role=role, rank=0, allocation=held)
    launch, port = launches.of(replica, registry.capabilities(handover.pool)), str(master_port(handover.pk))
    return replace(launch, environment={**launch.environment, "MASTER_PORT": port, "PET_MASTER_PORT": port})


def _fail_without_account(handover: Handover) -> None:
    _end(handover.task, EventKind.TASK_FAILED, StopCause.CANNOT_START, Message("job_without_account"))


def record(seen: Mapping[int, JobStatus], logs: Mapping[str, stored_logs.Piece]) -> None:
    """Runs that have ended go first, since the cluster may have given their GPUs to those that follow."""
    rows = Handover.objects.filter(pk__in=seen)
    _follow_runs(rows, seen, logs)
    waiting = list(rows.filter(WAITING).values_list("pk", flat=True))
    _record_waits({pk: seen[pk] for pk in waiting if not seen[pk].nodes and not _has_ended(seen[pk])})
    begun = (pk for pk in waiting if seen[pk].nodes or _has_ended(seen[pk]))
    for pk in sorted(begun, key=lambda pk: (not _has_ended(seen[pk]), _began(seen[pk]))):
        one = Handover.objects.filter(pk=pk)
        change_each(one.filter(WAITING).select_related("task", "pool"), lambda row: _begin(row, seen[row.pk]))
        _follow_runs(one, seen, logs)
    # The tick cannot apply limits on waiting here: a job may have started since the last look.
    unstarted = Handover.objects.filter(WAITING, pk__in=[pk for pk in waiting if seen[pk].replica is None])
    timekeeping.give_up_if_overdue(Task.objects.filter(handover__in=unstarted))


def _has_ended(job: JobStatus) -> bool:
    return job.replica is not None and job.replica.state == ReplicaState.GONE


def _began(job: JobStatus) -> datetime:
    return (job.replica and job.replica.started_at) or snapshots.FOR_EVER


def _record_waits(seen: Mapping[int, JobStatus]) -> None:
    """Write only what has changed, which on a quiet queue is nothing."""
    rows = Handover.objects.filter(WAITING, pk__in=seen)
    stored = rows.values_list("pk", "job_id", "task__reason", "task__estimated_start")
    told = {pk: (job.job_id, job.reason, job.estimate) for pk, job in seen.items() if job.reason}
    if changed := [pk for pk, *said in stored if told.get(pk, tuple(said)) != tuple(said)]:
        with ledger.locked():
            tasks = dict(rows.filter(pk__in=changed).values_list("pk", "task"))
            bulk.update(Handover, ["job_id"], [(told[pk][0], pk) for pk in tasks])
            waits = [(*told[pk][1:], told[pk][2], task) for pk, task in tasks.items()]  # it has one estimate
            bulk.update(Task, ["reason", "estimated_start", "likely_start"], waits)


def _begin(handover: Handover, job: JobStatus) -> None:
    assert job.replica
    if job.nodes and adoption.adopt(handover, job):
        return
    if not _has_ended(job):
        _record_waits({handover.pk: job._replace(reason=Message("job_runs_unrecorded", id=job.job_id))})
    elif job.replica.stop_cause == StopCause.OWNER:
        _end(handover.task, EventKind.TASK_STOPPED, StopCause.OWNER, job.reason)
    else:
        _end(handover.task, EventKind.TASK_FAILED, StopCause.CANNOT_START, job.reason, job.replica.detail)


def _end(task: Task, kind: EventKind, cause: StopCause, reason: str, note: str = "") -> None:
    message = Message("task_stopped" if kind is EventKind.TASK_STOPPED else "task_failed", reason=reason)
    transitions.move(kind, {task: message}, cause, reason, note=note)


def _follow_runs(
    rows: QuerySet[Handover], seen: Mapping[int, JobStatus], logs: Mapping[str, stored_logs.Piece]
) -> None:
    jobs = {attempt: seen[pk] for pk, attempt in rows.filter(RUNNING).values_list("pk", "attempt")}
    replicas, behind = list(_replicas(rows.filter(RUNNING)).select_related("attempt")), set()
    for replica in replicas:
        size = stored_logs.receive(replica.pk, replica.log_size, logs.get(replica.handle))
        sizes = jobs[replica.attempt_id].log_bytes
        if replica.rank < len(sizes) and size < min(sizes[replica.rank], stored_logs.MAX_BYTES):
            behind.add(replica.attempt_id)
    news = {}
    for replica in replicas:
        job = jobs[replica.attempt_id]
        if job.replica is None:  # an admin has put it back in the cluster's queue, so its run is over
            news[replica] = ReplicaStatus(ReplicaState.GONE, stop_cause=StopCause.PREEMPTED)
        elif _has_ended(job) and replica.attempt_id in behind:
            # Report the end once the whole log is here: whoever follows a log stops at its replica's end.
            news[replica] = ReplicaStatus(ReplicaState.RUNNING, detail=replica.detail)
        else:
            news[replica] = replace(job.replica, started_at=None)  # its allocations begin when it did
    statuses.record(news)
