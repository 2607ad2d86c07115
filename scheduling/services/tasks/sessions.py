"""Reaching a running task: a prompt in any, and the link to a notebook."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from hardware.phrases import Phrase
from scheduling.backends import sessions
from scheduling.backends.base import Unreachable
from scheduling.backends.registry import BACKENDS
from scheduling.backends.routes import LOOPBACK, Ports, Route
from scheduling.errors import Conflict, Forbidden, Invalid, NotFound
from scheduling.models import Replica, ReplicaState, Task, TaskState, User
from scheduling.models.task import TaskKind
from scheduling.services.tasks import logs

LEASE = timedelta(seconds=90)


@dataclass(frozen=True, slots=True)
class Access:
    route: Route
    idle: sessions.IdleRule
    url: str = ""  # of a notebook, with its token, once JupyterLab listens
    url_on_host: str = ""  # likewise, for someone who needs no tunnel since they are on `route.host`


def access(user: User, task: Task, rank: int = 0, local_port: int | None = None) -> Access:
    """`local_port` is the near end of a notebook's tunnel, and by default the same as the far end."""
    _require_owner(user, task, Phrase("open it"))
    if task.state != TaskState.RUNNING:
        raise Conflict(
            Phrase(
                "{name} is {state}. Only a running task can be opened.",
                name=task.name,
                state=TaskState(task.state).word,
            )
        )
    running = Replica.objects.filter(attempt__task=task, rank=rank, state=ReplicaState.RUNNING)
    replica = running.select_related("attempt__task", "allocation__node", "allocation__pool").first()
    if not replica:
        raise NotFound(Phrase("{name} has no running replica {rank}.", name=task.name, rank=rank))
    ip, port = _listening(user, task) if task.kind == TaskKind.NOTEBOOK else ("", 0)
    ports = Ports(local_port or port, port) if ip == LOOPBACK else None
    backend = BACKENDS[replica.attempt.backend]
    idle = sessions.idle_rule(replica, backend.capabilities)
    try:
        route = backend.route(replica, ports)
    except Unreachable as error:
        raise Conflict(str(error)) from None
    if not ip:
        return Access(route, idle)
    page = f"/lab?token={sessions.token(replica)}"
    if ports:
        return Access(route, idle, f"http://{ip}:{ports.local}{page}", f"http://{ip}:{port}{page}")
    url = f"http://{route.address or ip}:{port}{page}"
    return Access(route, idle, url, url)


def keep_alive(user: User, task: Task) -> None:
    """From the first call on, the shell is stopped once `LEASE` passes without another."""
    _require_owner(user, task, Phrase("keep it alive"))
    if task.kind != TaskKind.SHELL:
        raise Invalid(Phrase("Only a shell is tied to a terminal."))
    Task.objects.filter(pk=task.pk, ended_at=None).update(lease_until=timezone.now() + LEASE)


def _require_owner(user: User, task: Task, doing: str) -> None:
    """Not even an admin: whoever has a prompt or a notebook acts as its owner."""
    if user.pk != task.owner_id:
        raise Forbidden(
            Phrase(
                "{name} belongs to {owner}, and only they may {doing}.",
                name=task.name,
                owner=task.owner,
                doing=doing,
            )
        )


def _listening(user: User, task: Task) -> tuple[str, int]:
    """The address and port that JupyterLab printed. Every backend brings back a log."""
    offset, unfinished = 0, ""
    while True:
        piece = logs.read(user, task, offset=offset)
        lines, _, unfinished = (unfinished + piece.text).rpartition("\n")
        if found := sessions.LISTENING.search(lines):
            return found[1], int(found[2])
        if not piece.has_more:
            return "", 0
        offset = piece.next_offset
