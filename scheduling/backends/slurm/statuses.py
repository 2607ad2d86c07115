"""What has become of each of our jobs."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from scheduling.backends.delegation import DesiredJob, JobStatus
from scheduling.backends.slurm.look import ENDED, WAITING, Job, Look, hosts, seconds
from scheduling.backends.state import ReplicaStatus
from scheduling.engine.messages import Message
from scheduling.models import ReplicaState, StopCause

ENDED_BY_ITSELF = ("COMPLETED", "FAILED", "OUT_OF_MEMORY")
CAUSES = {
    "CANCELLED": StopCause.OWNER,
    "PREEMPTED": StopCause.PREEMPTED,
    "NODE_FAIL": StopCause.NODE_LOST,
    "BOOT_FAIL": StopCause.NODE_LOST,
}
# What the job wrote for itself: its id, nodes and start, and perhaps its exit code and end.
RECORD = re.compile(r"([0-9]{1,19}) (\S+) ([0-9]{1,10})(?: ([0-9]{1,3}) ([0-9]{1,10}))?\s*")
SUBMISSION_ERROR = re.compile(r"submission failed: (.{1,200})")
MAX_SIGNAL = 31


def of(look: Look, desired: Sequence[DesiredJob], ids: Mapping[str, int]) -> dict[int, JobStatus]:
    """By handover. `ids` are the nodes', by Slurm's names."""
    rows = defaultdict(list)
    for job in look.jobs:
        rows[job.key].append(job)
    found = {each.id: _status(each, rows[each.key], look.notes.get(each.key), ids) for each in desired}
    return {pk: status for pk, status in found.items() if status}


def _status(
    wanted: DesiredJob, rows: list[Job], note: Mapping[str, Any] | None, ids: Mapping[str, int]
) -> JobStatus | None:
    """Without the agent's note, which has the size of its log, no job is said to have ended."""
    if note and note["refusal"]:
        words = SUBMISSION_ERROR.search(note["refusal"])
        reason = Message("job_refused_because", why=words[1].rstrip(".")) if words else Message("job_refused")
        return JobStatus(reason=reason, replica=ReplicaStatus(ReplicaState.GONE, detail=note["refusal"]))
    record = RECORD.fullmatch(note["record"]) if note else None
    job_id = wanted.job_id or (note and note["job_id"]) or (record and record[1])
    if not (note or job_id):  # anyone can put our key in a comment, and the agent has not checked this one
        rows = [each for each in rows if each.user == wanted.account]
    # Slurm also keeps a row for a submission that it refused, which may be tried again.
    rows = [each for each in rows if each.id == job_id or not (job_id or each.state == "FAILED")]
    if not (job := min(rows, key=lambda each: int(each.id), default=None)):
        return _forgotten(job_id, record, note, ids) if note and job_id else None
    known = JobStatus(job.id, job.user, log_bytes=note["log_bytes"] if note else ())
    if job.state in WAITING or job.state == "CONFIGURING":
        why = job.reason if job.state == "PENDING" else job.state
        reason = Message("job_waits", id=job.id, why=why[:200] if why != "None" else "WaitingForScheduling")
        return known._replace(reason=reason, estimate=_moment(seconds(job.start_time)))
    started_at, nodes = _moment(seconds(job.start_time)), [ids.get(name, 0) for name in job.nodes]
    if job.state not in ENDED:
        detail = f"Slurm job {job.id}" + (" is suspended." if job.state in ("STOPPED", "SUSPENDED") else "")
        running = ReplicaStatus(ReplicaState.RUNNING, detail=detail, started_at=started_at)
        return known._replace(replica=running, nodes=() if job.state == "COMPLETING" else nodes)
    if not note:
        return None
    gone = ReplicaStatus(
        ReplicaState.GONE,
        _exit_code(job, record),
        f"Slurm job {job.id}: {job.state}" + (f" ({job.reason[:200]})" if job.reason != "None" else ""),
        interrupted=note["signalled"] or job.state not in ENDED_BY_ITSELF,
        ended_at=_moment(seconds(job.end_time)),
        started_at=started_at,
        stop_cause=CAUSES.get(job.state),
    )
    return known._replace(reason=Message("job_ended", id=job.id, state=job.state), replica=gone, nodes=nodes)


def _forgotten(
    job_id: str, record: re.Match[str] | None, note: Mapping[str, Any], ids: Mapping[str, int]
) -> JobStatus:
    """Slurm forgets a job minutes after its end. If we were away for longer, the job's own record is left."""
    known = JobStatus(
        job_id, note["account"], Message("job_forgotten", id=job_id), log_bytes=note["log_bytes"]
    )
    if not record:
        return known._replace(replica=ReplicaStatus(ReplicaState.GONE, detail=known.reason))
    try:
        nodes = [ids.get(name, 0) for name in hosts(record[2])]
    except ValueError:
        nodes = []
    code, start, end = (None if each is None else int(each) for each in record.group(4, 3, 5))
    gone = ReplicaStatus(
        ReplicaState.GONE,
        code,
        known.reason,
        interrupted=note["signalled"] or (None if code is None else False),
        ended_at=_moment(end),
        started_at=_moment(start),
    )
    return known._replace(replica=gone, nodes=nodes)


def _exit_code(job: Job, record: re.Match[str] | None) -> int | None:
    """Negative for a signal. Up to 22.05 squeue prints a wait status, and since then CODE:SIGNAL."""
    if record and record[4]:
        return int(record[4])
    if found := re.fullmatch(r"([0-9]{1,3}):([0-9]{1,3})", job.exit_code):
        code, signal = int(found[1]), int(found[2])
    else:
        status = seconds(job.exit_code) or 0
        code, signal = status >> 8 & 0xFF, status & 0x7F
    if signal:  # a larger number is one of Slurm's own errors, such as a launch that failed
        return -signal if signal <= MAX_SIGNAL else None
    return code if code or job.state == "COMPLETED" else None


def _moment(at: int | None) -> datetime | None:
    return datetime.fromtimestamp(at, UTC) if at else None
