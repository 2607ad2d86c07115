import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings

from hardware.models import Pool
from hardware.phrases import Phrase, marked
from scheduling.backends import replicas, runs
from scheduling.backends.base import Backend, Unreachable
from scheduling.backends.capabilities import Capabilities
from scheduling.backends.environment import master_port, rendezvous, visible_devices
from scheduling.backends.replicas import RetryableError
from scheduling.backends.results import Location, by_rsync, destination
from scheduling.backends.routes import Ports, Route, by_ssh
from scheduling.backends.state import (
    MAX_LOG_BYTES,
    Desired,
    DesiredAttempt,
    DesiredReplica,
    Launch,
    LogChunk,
    Observed,
    ReplicaStatus,
    Target,
)
from scheduling.models import Replica, ReplicaState, Task
from scheduling.models.task import TaskKind
from supervision import attach, control

INHERITED = ("HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "LOGNAME", "PATH", "TZ", "USER")


class LocalBackend(Backend):
    """A target is a host, and a handle is the host and the name of the replica's folder."""

    name = "local"
    label = Phrase("Local")
    summary = Phrase("tasks run on one host")
    capabilities = Capabilities(
        runs_tasks=True,
        runs_sessions=True,
        runs_as_service=True,
        runs_on_one_host=True,
        pins_devices=True,
        shares_gpus=True,
    )

    def results(self, task: Task, replicas: Sequence[Replica]) -> list[Location]:
        host = replicas[0].handle.rpartition("/")[0] or socket.gethostname()
        return [by_rsync(host, getpass.getuser(), host, str(_work_folder(task.folder_id)), destination(task))]

    def route(self, replica: Replica, ports: Ports | None) -> Route:
        """A prompt is the service's account's, as the task is."""
        host, _, name = replica.handle.rpartition("/")
        prompt = [sys.executable, "-I", attach.__file__, name]
        return by_ssh(host, host, getpass.getuser(), prompt if sys.platform == "linux" else [], ports)

    def targets(self, pools: Sequence[Pool]) -> list[Target]:
        hosts = sorted({pool.host for pool in pools})
        return [Target(host, [pool.pk for pool in pools if pool.host == host], host) for host in hosts]

    def reconcile(self, desired: Desired) -> Observed:
        if not desired.target.host:  # the first worker to serve a pool binds it
            Pool.objects.filter(pk__in=desired.target.pools, host="").update(host=socket.gethostname())
        _require_host(desired.target.host)
        return Observed(replicas.reconcile(self, desired.attempts))

    def logs(self, handle: str, offset: int, limit: int) -> LogChunk:
        host, _, name = handle.rpartition("/")
        try:
            return LogChunk(*control.read_output(runs.root() / name, offset, limit))
        except FileNotFoundError:
            _require_host(host)
            return LogChunk()

    def start(self, attempt: DesiredAttempt, replica: DesiredReplica, launch: Launch) -> None:
        folder = runs.folder(replica.id, attempt.started_at)
        directory = _work_folder(attempt.folder)
        shell = shutil.which("bash") or "/bin/sh"
        job = {
            "arguments": [shell, "-c", launch.command],
            "prompt": {"arguments": [shell, "-i"]},
            "is_shell": launch.kind == TaskKind.SHELL,
            "environment": {
                **_inherited(),
                "PYTHONUNBUFFERED": "1",  # or Python's output would reach the log only at the end
                **launch.environment,
                **rendezvous("127.0.0.1", master_port(attempt.id)),
                **visible_devices(launch.devices),
            },
            "directory": str(directory),
            "umask": settings.TIDE_TASK_UMASK,  # the service's own would hide a task's results from its owner
            "grace_s": attempt.grace_s,
            "max_log_bytes": MAX_LOG_BYTES,
        }
        try:
            directory.mkdir(parents=True, exist_ok=True)
            _set_deadline(replica, folder)
            control.start(folder, job, _inherited())
        except OSError as error:
            raise RetryableError(f"This host cannot start a process: {error.strerror}.") from error
        except subprocess.SubprocessError as error:
            raise RetryableError(marked("This host could not start the replica's supervisor.")) from error

    def stop(self, attempt: DesiredAttempt, replica: DesiredReplica) -> None:
        control.stop(runs.folder(replica.id, attempt.started_at))

    def observe(self, attempts: Sequence[DesiredAttempt]) -> dict[int, ReplicaStatus]:
        folders = [
            (r, runs.folder(r.id, attempt.started_at)) for attempt in attempts for r in attempt.replicas
        ]
        return {
            replica.id: replace(_status(replica, folder), handle=f"{socket.gethostname()}/{folder.name}")
            for replica, folder in folders
            if control.is_claimed(folder)
        }


def _work_folder(folder_id: int) -> Path:
    return settings.TIDE_DATA_DIR / "work" / str(folder_id)


def _require_host(host: str) -> None:
    if host not in ("", socket.gethostname()):
        raise Unreachable(
            Phrase("Its tasks run on {host}, and this is {here}.", host=host, here=socket.gethostname())
        )


def _inherited() -> dict[str, str]:
    return {name: os.environ[name] for name in INHERITED if name in os.environ}


def _set_deadline(replica: DesiredReplica, folder: Path) -> None:
    control.set_deadline(folder, replica.signal_at.timestamp(), replica.deadline.timestamp())


def _status(replica: DesiredReplica, folder: Path) -> ReplicaStatus:
    status = control.status(folder)
    if status.is_running:
        with contextlib.suppress(OSError):
            _set_deadline(replica, folder)  # it follows the allocation
    return ReplicaStatus(
        ReplicaState.RUNNING if status.is_running else ReplicaState.GONE,
        status.exit_code,
        status.detail,
        interrupted=status.interrupted,
        ended_at=datetime.fromtimestamp(status.ended_at, UTC) if status.ended_at else None,
    )
