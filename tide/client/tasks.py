"""Submitting tasks, and following them."""

from __future__ import annotations

import math
import re
import secrets
import shlex
import sys
import time
import warnings
from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from tide.client import local_agent, surroundings
from tide.client.errors import Conflict, Invalid, NotFound, Unreachable
from tide.client.records import Accuracy, Login, Reservation, Sweep, Task
from tide.client.session import Session

if TYPE_CHECKING:
    from typing import Unpack

T = TypeVar("T")
Work = TypeVar("Work", Task, Sweep)

UNFINISHED = ("pending", "starting", "running", "stopping")
POLL_S = 0.5
ANSWER_TIMEOUT_S = 300  # how long following waits for a server that is down: tasks outlive its restarts


@dataclass(frozen=True)
class Role:
    """One part of a task, such as its server or its workers. The amounts are per replica."""

    name: str
    command: str | Sequence[str]
    replicas: int = 1
    gpus: float = 1
    cpus: int = 0
    memory_gib: int = 0


class TaskOptions(TypedDict, total=False):
    name: str | None
    priority: str | None
    grace_s: int | None
    wait_limit_s: int | None
    preemptible: bool | None
    retries: int | None
    gpu_model: str | None
    gpu_vendor: str | None
    gpu_memory_gib: int | None
    gpu_slice_gib: float | None  # in place of `gpus`: the part of one GPU with this much memory
    mig_profile: str | None  # in place of `gpus`: one MIG slice, such as 1g.10gb
    node_labels: Mapping[str, str] | None
    tolerations: Sequence[str] | None
    image: str | None
    environment: Mapping[str, str] | None
    deferrable: bool | None
    resumable: bool | None
    restart_s: int | None
    least_run_s: int | None
    deadline: datetime | None
    energy_kwh: float | None
    # It is held until these have succeeded, or ended.
    after: Sequence[Task | Sweep | int | str] | None
    after_any: Sequence[Task | Sweep | int | str] | None
    # For `submit_sweep`.
    array: str | None
    each: Sequence[str] | None
    max_running: int | None
    sbatch_options: str | None  # for Slurm pools, such as "--account=vision --qos=long"
    # For pools that run tasks as their owner. `surroundings` fills in most.
    directory: str | None
    setup: str | None
    node: str | None
    submitted_from: str | None
    captured_environment: Mapping[str, str] | None
    umask: int | None


class Tasks(Session):
    def submit(
        self,
        command: str | Sequence[str] | Sequence[Role] = "",
        *,
        kind: str = "batch",
        reservation: Reservation | int | None = None,
        pools: str | Sequence[str] = (),
        project: str | None = None,
        gpus: float = 1,
        cpus: int = 0,
        memory_gib: int = 0,
        replicas: int = 1,
        limit: timedelta | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[TaskOptions],
    ) -> Task:
        """Run a line of shell, a list of words or a list of roles, in a reservation or from a queue.

        The amounts are per replica, and roles carry their own. In a queue, the project is by default
        `me.default_project`. The kinds "shell" and "notebook" take no command.
        """
        roles = _roles(command, replicas=replicas, gpus=gpus, cpus=cpus, memory_gib=memory_gib)
        body = {
            "roles": [asdict(role) | {"command": _line(role.command)} for role in roles],
            "kind": None if kind == "batch" else kind,
            "reservation": reservation.id if isinstance(reservation, Reservation) else reservation,
            "pools": [pools] if isinstance(pools, str) else list(pools),
            "project": project,
            "limit_s": None if limit is None else math.ceil(limit.total_seconds()),
            **options,
            "after": _steps(options.get("after")),
            "after_any": _steps(options.get("after_any")),
        }
        task = Task.read(self._http.send("POST", "tasks", body, key=idempotency_key or secrets.token_hex(16)))
        if task.raw.get("accounts"):
            local_agent.poke()
        return task

    def surroundings(
        self,
        directory: str | None = None,
        *,
        environment: bool = True,
        warn: Callable[[str], None] = warnings.warn,
    ) -> TaskOptions:
        """Options for `submit` with which a task runs here: in this folder, in this environment.

        Off Linux, whose paths would mean nothing on the machines, there is only a `directory` that is given.
        """
        if sys.platform != "linux":
            warn("This is not Linux, so the task gets neither this folder nor this environment.")
            return {"directory": directory}
        options = TaskOptions(
            directory=surroundings.folder(directory or "."), submitted_from=surroundings.host()
        )
        if environment:
            options["captured_environment"] = surroundings.variables(self._http.credentials.token, warn)
            options["umask"] = surroundings.umask()
        return options

    def link(self) -> Login:
        """Let your tasks run as this process's Unix account, which this machine's agent vouches for."""
        proof = local_agent.prove(self.url, self.me.username)
        return Login.read(self._http.send("POST", "logins/link", {"secret": proof["secret"]}))

    def task(self, task: Task | int | str) -> Task:
        """As it is now, by its id or its name. A name means your latest."""
        return Task.read(self._http.get(f"tasks/{self._task_id(task)}"))

    def tasks(
        self,
        *,
        mine: bool = True,
        states: Sequence[str] = UNFINISHED,
        pool: str | None = None,
        owner: str | None = None,
        limit: int | None = None,
        in_sweep: bool | None = None,
    ) -> list[Task]:
        """Your projects', or everyone's, newest first. No `states` means all."""
        found = self._http.each(
            "tasks", limit, mine=mine or None, state=states, pool=pool, owner=owner, in_sweep=in_sweep
        )
        return [Task.read(each) for each in found]

    def accuracy(self) -> Accuracy:
        """How good start estimates have been here."""
        return Accuracy.read(self._http.get("scheduler")["accuracy"])

    def stop(self, task: Task | int | str) -> Task:
        """Take it out of the queue, or signal it. It may go on for its grace period."""
        return self._act_on_task(task, "stop")

    def pause(self, task: Task | int | str) -> Task:
        """Have a resumable task save and give back its GPUs, until `resume`."""
        return self._act_on_task(task, "pause")

    def resume(self, task: Task | int | str) -> Task:
        """Put it back in the queue. A deferrable task still keeps to its plan, unless you call `run_now`."""
        return self._act_on_task(task, "resume")

    def run_now(self, task: Task | int | str) -> Task:
        """Stop it waiting or pausing for cleaner electricity. It still takes its turn in the queue."""
        return self._act_on_task(task, "run-now")

    def watch(self, task: Task | int | str) -> Iterator[Task]:
        """The task now, and after each change of its state or reason, until it has ended."""
        yield from changes(partial(self.task, self._task_id(task)), attrgetter("state", "reason"), POLL_S)

    def wait(self, task: Task | int | str) -> Task:
        """The task once it has ended, with its `exit_code`."""
        *_, ended = self.watch(task)
        return ended

    def logs(
        self,
        task: Task | int | str,
        *,
        follow: bool = False,
        rank: int = 0,
        attempt: int | None = None,
        tail: int | None = None,
    ) -> Iterator[str]:
        """One replica's output in pieces, from the start of an attempt: the latest, unless one is named.

        With `follow` it goes on, through any later attempts, until the task has ended. With `tail` it
        begins that many lines before the end.
        """
        return (piece["text"] for piece in self._log_pieces(task, follow, rank, attempt, tail))

    def log_bytes(
        self,
        task: Task | int | str,
        *,
        follow: bool = False,
        rank: int = 0,
        attempt: int | None = None,
        tail: int | None = None,
    ) -> Iterator[bytes]:
        """As `logs`, but exactly what the replica wrote, whether or not it is UTF-8."""
        for piece in self._log_pieces(task, follow, rank, attempt, tail):
            yield b64decode(piece["base64"]) if piece.get("base64") else piece["text"].encode()

    def _log_pieces(
        self, task: Task | int | str, follow: bool, rank: int, attempt: int | None, tail: int | None
    ) -> Iterator[dict[str, Any]]:
        task, offset = self._task_id(task), 0
        while True:
            read = partial(
                self._http.get, f"tasks/{task}/logs", rank=rank, offset=offset, attempt=attempt, tail=tail
            )
            piece = with_retries(read) if follow else read()
            attempt, offset, tail = piece["attempt"] or None, piece["next_offset"], None
            if piece["text"]:
                yield piece
            if piece["has_more"]:
                continue
            if not follow:
                return
            if piece["is_complete"]:
                present = with_retries(partial(self.task, task))
                if present.attempts > (attempt or 0):
                    attempt, offset = (attempt or 0) + 1, 0
                    continue
                if present.ended_at:
                    return
            time.sleep(POLL_S)

    def _act_on_task(self, task: Task | int | str, verb: str) -> Task:
        return Task.read(self._http.send("POST", f"tasks/{self._task_id(task)}/{verb}", repeatable=True))

    def _task_id(self, task: Task | int | str) -> int:
        if not isinstance(task, str):
            return task.id if isinstance(task, Task) else int(task)
        if found := self._find(task)["task"]:
            return int(found)
        raise Invalid(f"{task} is a sweep. Name one of its runs, as in {task}:1.")

    def _find(self, name: str) -> dict[str, Any]:
        """The id of the "task" or the "sweep" that a name means. The other is None."""
        if numbered := re.fullmatch(r"sweep/([0-9]+)", name):
            return {"task": None, "sweep": int(numbered[1])}
        if not name.strip():
            raise NotFound(f"There is no task {name!r}.")
        return dict(self._http.get("tasks/find", name=name))


def _steps(given: Any) -> list[str] | None:
    """One predecessor or several, as the API names them."""
    if given is None:
        return None
    steps = [given] if isinstance(given, (Task, Sweep, int, str)) else given
    return [
        f"sweep/{each.id}" if isinstance(each, Sweep) else str(each.id if isinstance(each, Task) else each)
        for each in steps
    ]


def _roles(command: Sequence[Any], **amounts: Any) -> Sequence[Role]:
    if not any(isinstance(each, Role) for each in command):
        return [Role("main", command, **amounts)]
    if not all(isinstance(each, Role) for each in command):
        raise TypeError("Give either the words of a command or roles, not both.")
    if Role("", "", **amounts) != Role("", ""):
        raise TypeError("Give replicas, gpus, cpus and memory_gib to each Role, not to submit().")
    return command


def _line(command: str | Sequence[str]) -> str:
    return command if isinstance(command, str) else shlex.join(command)


def changes(read: Callable[[], Work], key: Callable[[Work], object], poll_s: float) -> Iterator[Work]:
    """Poll a task or a sweep until it has ended, yielding it whenever its `key` differs from the last."""
    last = None
    while True:
        present = with_retries(read)
        if key(present) != last:
            last = key(present)
            yield present
        if present.ended_at:
            return
        time.sleep(poll_s)


def with_retries(ask: Callable[[], T]) -> T:
    """Retry while the server is down. A Conflict here means that a log is briefly unavailable."""
    deadline = time.monotonic() + ANSWER_TIMEOUT_S
    while True:
        try:
            return ask()
        except (Unreachable, Conflict):
            if time.monotonic() > deadline:
                raise
        time.sleep(POLL_S)
