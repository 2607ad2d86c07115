"""shell and notebook. Both run the ssh or kubectl line that the server gives, with the user's own access."""

from __future__ import annotations

import getpass
import shlex
import signal
import socket
import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from math import inf
from typing import Any

from tide.client import Access, Client, Task, TideError, local_agent, surroundings
from tide.client.cli import output, reservations, run, run_options, times
from tide.client.cli.tasks import id_or_name, title
from tide.client.cli.values import whole
from tide.client.tasks import POLL_S

REFRESH_EVERY_S = 10  # for warnings, and to renew a shell's lease of 90 s
OWN_END_S = 5  # how long a shell is given to end by itself after its prompt, before it is stopped
LAST_LINES = 10
PR_SET_PDEATHSIG = 1


def add_options(command: ArgumentParser, existing: str) -> None:
    command.add_argument("task", nargs="?", help=f"a number or name: {existing}")
    command.add_argument("--rank", type=whole, default=0, metavar="N", help="which replica of that task")
    run_options.add_common(command)
    run_options.add_surroundings(command)
    unset = {
        name: value for name, value in vars(command.parse_args([])).items() if name not in ("task", "rank")
    }
    command.set_defaults(replicas=1, deadline=None, unset=unset)


def shell(given: Namespace) -> int:
    client = Client()
    follower = Follower(client, _task(client, given), is_tied=not (given.task or given.json))
    with _stopped_if_left(follower, unless=bool(given.task)):
        access = follower.wait(given.rank)
        if given.json:
            output.as_json(access)
            return 0
        is_here = access.host == surroundings.host() and access.account == getpass.getuser()
        if not (command := access.shell_on_host if is_here else access.shell):
            raise TideError(
                f"{access.host} cannot open prompts. If it has an agent, an admin must upgrade it."
            )
        output.say(
            f"{follower.place(access)} {'Leaving it frees its GPUs.' if follower.is_tied else ''}".strip()
        )
        with _running(command) as prompt:
            status = follower.follow(prompt)
        follower.finish()
    return status


def notebook(given: Namespace) -> int:
    client = Client()
    follower = Follower(client, _task(client, given), is_tied=False)
    if follower.task.kind != "notebook":
        raise TideError(f"Task {follower.task.id} is not a notebook. Use: tidectl shell {follower.task.id}")
    port = _free_port()
    with _stopped_if_left(follower, unless=bool(given.task)):
        access = follower.wait(0, port)
    if given.json:
        output.as_json(access)
        return 0
    output.say(f"{follower.place(access)} End it with: tidectl stop {follower.task.id}")
    if access.tunnel and access.host != surroundings.host():
        return _tunnel(follower, access, port)
    if access.tunnel:
        output.say(f"From another machine, first run: {shlex.join(client.access(follower.task).tunnel)}")
    output.show(access.url_on_host)
    return 0


def extend(given: Namespace) -> None:
    if not given.task:
        return reservations.extend(given)
    if given.reservation:
        given.misuse("name a reservation or a task, not both")
    client = Client()
    task, by = client.task(id_or_name(given.task)), given.duration or reservations.HOUR
    if given.until and task.held_until:
        by = client.instant(times.moment(given.until, client.now())) - task.held_until
        if by.total_seconds() <= 0:
            raise TideError(f"Task {task.id} already runs until {output.when(task.held_until)}.")
    task = client.extend_task(task, by)
    return output.result(given, task, f"{title(task)} now runs until {output.when(task.held_until)}.")


class Follower:
    """Says what becomes of a task. One that is tied to this terminal is kept alive, and ends with it."""

    def __init__(self, client: Client, task: Task, *, is_tied: bool) -> None:
        self.client, self.task, self.is_tied = client, task, is_tied
        self.impatient = Client(timeout_s=5, retries=0)  # so that an outage never holds up the terminal
        self.said, self.refreshed_at = "", -inf

    def wait(self, rank: int, local_port: int | None = None) -> Access:
        try:
            return self.client.wait_for_access(
                self.task, rank=rank, local_port=local_port, on_look=self._waiting
            )
        except TideError:
            if self._refresh().state == "failed":  # its output says why, as when JupyterLab is missing
                for line in "".join(self.client.logs(self.task)).splitlines()[-LAST_LINES:]:
                    output.say(line)
            raise

    def place(self, access: Access) -> str:
        where = f" on {access.host}" if access.host else ""
        until = output.when(self.task.held_until)
        idle = f", or until it is idle for {access.idle_limit_s // 60} min" if access.idle_limit_s else ""
        return f"{title(self.task)} runs{where} until {until}{idle}."

    def follow(self, process: subprocess.Popen[bytes], *, until_its_end: bool = False) -> int:
        while not (until_its_end and self.task.ended_at):
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(REFRESH_EVERY_S)
                return status if status >= 0 else 128 - status
            task = self._refresh()
            if task.reason not in ("", self.said):
                is_ending = task.raw["reason_code"] == "ending_soon"
                advice = f" To extend it: tidectl extend --task {task.id}" if is_ending else ""
                _interject(f"{output.plain(task.reason)}{advice}")
            self.said = task.reason  # so that a warning that comes again is said again
        return 0

    def finish(self) -> None:
        give_up_at = time.monotonic() + OWN_END_S
        while not self._refresh().ended_at and self.is_tied and time.monotonic() < give_up_at:
            time.sleep(POLL_S)
        if self.is_tied:
            self.stop()
        if self.task.state != "running":
            reason = "" if self.task.state == "finished" else self.task.reason
            output.say(f"Task {self.task.id} is {self.task.state}. {reason}".strip())

    def stop(self) -> None:
        if not self.task.ended_at:
            with suppress(TideError):  # it has just ended, or else a shell's lease will run out
                self.task = self.impatient.stop(self.task)

    def _waiting(self, task: Task) -> None:
        self.task = task
        if task.state == "pending" and task.reason not in ("", self.said):
            self.said = task.reason
            output.say(f"Waiting: {task.reason}")
        if self.is_tied and time.monotonic() - self.refreshed_at >= REFRESH_EVERY_S:
            self._refresh()

    def _refresh(self) -> Task:
        self.refreshed_at = time.monotonic()
        with suppress(TideError):  # tasks outlive the server's restarts
            self.task = (self.impatient.keep_alive if self.is_tied else self.impatient.task)(self.task)
        return self.task


def _interject(text: str) -> None:
    """The terminal may be raw, where a new line does not return to the margin."""
    print(f"\r\ntidectl: {text}\r", file=sys.stderr, flush=True)


def _task(client: Client, given: Namespace) -> Task:
    if given.task:
        if any(getattr(given, name) != value for name, value in given.unset.items()):
            given.misuse("a task that exists takes no options of a new one: it keeps what it has")
        return client.task(id_or_name(given.task))
    # A laptop's folder and environment would mean nothing on the machine.
    task = run.submit(client, given, "", kind=given.command, from_here=local_agent.node() is not None)
    output.say(f"{title(task)} was submitted to {run.whereabouts(task, given)}")
    return task


def _tunnel(follower: Follower, access: Access, port: int) -> int:
    again = f"The notebook goes on. To reach it again: tidectl notebook {follower.task.id}"
    try:
        with _running(access.tunnel, stdout=subprocess.DEVNULL) as tunnel:
            while tunnel.poll() is None and not _is_listening(port):  # ssh may be asking for a password
                time.sleep(0.1)
            if tunnel.poll() is None:
                output.show(access.url)
                output.say("Keep this running for the link to work.")
            status = follower.follow(tunnel, until_its_end=True)
    except KeyboardInterrupt:
        output.say(again)
        raise
    follower.finish()
    if follower.task.state == "running":
        raise TideError(f"The tunnel ended with status {status}: {shlex.join(access.tunnel)}. {again}")
    return 0


@contextmanager
def _stopped_if_left(follower: Follower, *, unless: bool) -> Iterator[None]:
    """An error, Ctrl-C, a hang-up or `kill` stops the task."""
    for name in ("SIGHUP", "SIGTERM"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    try:
        yield
    except BaseException:
        if not unless:
            follower.stop()
        raise


@contextmanager
def _running(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    if sys.platform == "linux":  # it must go even if tidectl is killed outright
        import ctypes  # here, or every command would wait for it to load

        prctl = ctypes.CDLL(None).prctl
        options["preexec_fn"] = lambda: prctl(PR_SET_PDEATHSIG, signal.SIGHUP, 0, 0, 0)
    try:
        process = subprocess.Popen(command, **options)
    except OSError as error:
        raise TideError(f"It needs {command[0]}, which could not be run: {error.strerror}.") from None
    try:
        yield process
    finally:
        process.terminate()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
