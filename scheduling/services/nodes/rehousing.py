"""What becomes of work that has lost its place. Everything here runs under the ledger lock."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from django.db.models import Max
from django.utils import timezone

from scheduling.engine.fleet import indices_of
from scheduling.models import (
    Allocation,
    ConflictCause,
    Happened,
    Reservation,
    ReservationState,
    Task,
)
from scheduling.services import events, ledger
from scheduling.services.nodes.impact import Affected, Fate, Impact
from scheduling.services.nodes.losses import Loss
from scheduling.services.reservations import transitions

if TYPE_CHECKING:
    from tide.accounts.models import User


def release(losses: list[Loss]) -> None:
    """Take the lost holds out of the ledger. A task needs all its replicas, and a promise all its nodes."""
    for loss in losses:
        if isinstance(loss.work, Task):
            ledger.cut(loss.work.allocations.all(), loss.at)
    for loss in losses:
        if isinstance(loss.work, Task):
            continue
        if loss.work.state == ReservationState.APPROVED:
            ledger.withdraw(loss.work.allocations.all())
        elif loss.left:
            ledger.narrow(
                loss.row, loss.left, loss.row.children.overlapping(loss.at).values_list("id", flat=True)
            )
        else:
            ledger.cut(Allocation.objects.filter(pk=loss.row.pk), loss.at)


def rehouse(losses: list[Loss], causes: Mapping[int, str], by: "User | None") -> Impact:
    """After `release`: move what can be moved, and tell the owners of the rest. `causes` is by node id."""
    by_work: dict[Reservation | Task, list[Loss]] = defaultdict(list)
    for loss in losses:
        by_work[loss.work].append(loss)
    impact = Impact()
    for work in sorted(by_work, key=lambda work: (isinstance(work, Task), work.pk)):
        rows = [loss.row for loss in by_work[work]]
        nodes = frozenset(row.node_id for row in rows)
        fate = _settle(work, by_work[work], "; ".join(causes[node] for node in sorted(nodes)), by)
        affected = Affected(work, fate, nodes, min(row.start for row in rows), max(row.end for row in rows))
        (impact.moved if fate is Fate.MOVED else impact.in_the_way).append(affected)
    return impact


def try_to_move(work: Reservation | Task, why: str) -> bool:
    """Move an approved reservation if there is another place for it, and otherwise leave it be."""
    return transitions.place_again(Reservation.objects.get(pk=work.pk), why)


def _settle(work: Reservation | Task, losses: list[Loss], cause: str, by: "User | None") -> Fate:
    if isinstance(work, Task):
        events.record(Happened.TASK_LOST_NODE, work, f"It loses its place{_when(losses)}: {cause}.", by=by)
        return Fate.STOPPED
    if work.state == ReservationState.RUNNING:
        return _carry_on(work, losses, cause, by)
    if transitions.place_again(work, f"{cause}."):
        return Fate.MOVED
    transitions.mark_conflict(
        work, ConflictCause.DISPLACED, f"{cause}, and there is no other room for it.", by
    )
    return Fate.CONFLICT


def _carry_on(reservation: Reservation, losses: list[Loss], cause: str, by: "User | None") -> Fate:
    """A running reservation never moves. It keeps the rest, and ends when it has nothing left."""
    last = reservation.allocations.aggregate(end=Max("end"))["end"] or ledger.now()
    keeps = last > losses[0].at
    outcome = "It keeps the rest." if keeps else "With nothing left, it ends early."
    said = f"It loses {', '.join(map(_what, losses))}{_when(losses)}: {cause}. {outcome}"
    reservation.remark = f"{reservation.remark} {said}".strip()
    reservation.end = min(reservation.end, max(last, ledger.now()))
    reservation.save(update_fields=["remark", "end"])
    events.record(Happened.RESERVATION_LOST_NODE, reservation, said, by=by)
    if reservation.end <= ledger.now():
        transitions.close(
            reservation, ReservationState.ENDED, "Ended early, having lost all that it held.", by
        )
    return Fate.SHRUNK if keeps else Fate.ENDED


def _what(loss: Loss) -> str:
    if loss.left is None:
        return str(loss.row.node)
    gpus = indices_of(loss.row.gpu_mask & ~loss.left.gpus)
    lost = f"GPU {' and '.join(map(str, gpus))}" if gpus else "some CPUs or memory"
    return f"{lost} of {loss.row.node}"


def _when(losses: list[Loss]) -> str:
    at = losses[0].at
    return f" at {timezone.localtime(at):%Y-%m-%d %H:%M %Z}" if at > ledger.now() else " now"
