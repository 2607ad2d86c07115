"""Rescheduling the work that has lost its nodes. Everything here runs under the ledger lock."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime

from django.db.models import Max

from scheduling.core import events, ledger, snapshots
from scheduling.core.eviction import evict
from scheduling.engine.messages import Message, sentences
from scheduling.engine.resources import indices_of, without
from scheduling.models import (
    Allocation,
    ConflictCause,
    EventKind,
    Maintenance,
    Reservation,
    ReservationState,
    Task,
    User,
)
from scheduling.services.nodes import relocation
from scheduling.services.nodes.impact import Affected, Impact, Outcome
from scheduling.services.nodes.losses import Loss
from scheduling.services.reservations import placement, transitions
from scheduling.services.reservations.allowance import Allowance


def release(losses: list[Loss]) -> placement.Hosts:
    """Take the lost allocations out of the ledger. A task or an approved reservation loses all of its own.

    Returns the hosts that the approved reservations had.
    """
    for at in {loss.at for loss in losses}:
        evict([loss.row.pk for loss in losses if loss.row.task_id and loss.at == at], at)
    approved = {loss.work.pk for loss in losses if _is_approved(loss.work)}
    hosts = placement.withdraw(approved)
    for loss in losses:
        if isinstance(loss.work, Task) or _is_approved(loss.work):
            continue
        if loss.left:
            ledger.narrow(
                loss.row, loss.left, loss.row.children.overlapping(loss.at).values_list("id", flat=True)
            )
        else:
            ledger.cut(Allocation.objects.filter(pk=loss.row.pk), loss.at)
            if loss.back_at:
                _resume(loss.row, loss.back_at)
    return hosts


def _resume(row: Allocation, start: datetime) -> None:
    """Allocate the row's resources again, from `start` until the row's end."""
    assert row.reservation is not None
    ledger.add([ledger.draft(row.reservation, snapshots.assignment(row), row.pool_id, start, row.end)])


def give_back(window: Maintenance, by: User) -> None:
    """Once a window is cut short, the running reservations that were waiting for its end have the node now.

    Their groups were not charged for the window, and may have booked that allowance elsewhere.
    """
    since = max(window.start, ledger.now())
    running = Allocation.objects.filter(node=window.node, reservation__state=ReservationState.RUNNING)
    later = running.filter(start__gte=window.end).select_related("reservation__group")
    next_rows = {row.reservation: row for row in later.order_by("reservation_id", "-start")}
    for reservation, row in next_rows.items():
        assert reservation is not None
        if limit := _limit_passed(reservation, row.gpus, since, window.end):
            node, start, owner, group = window.node, row.start, reservation.owner, reservation.group
            if limit.startswith("personal"):
                said = Message("maintenance_cut_short_for_owner", owner=owner, node=node, start=start)
            else:
                said = Message(
                    "maintenance_cut_short", group=group, limit=Message(limit), node=node, start=start
                )
            actor = None  # so that an admin who owns the reservation is told too
        else:
            _hold_sooner(row, since, window.end)
            code = "maintenance_lifted" if row.start == window.end else "maintenance_lifted_until"
            said, actor = Message(code, node=window.node, end=window.end), by
        _remark(reservation, said)
        events.record(EventKind.RESERVATION_CHANGED, reservation, said, by=actor)


def _limit_passed(reservation: Reservation, gpus: float, start: datetime, end: datetime) -> str:
    """Which limit its group or its owner would pass with these GPUs on top of all that they hold, if any."""
    whose = {name: getattr(reservation, name) for name in ("owner", "pool", "for_class")}
    extra = Reservation(gpus=gpus, start=start, end=end, **whose)
    refusal = Allowance(reservation.group, ledger.now()).refusal(extra)
    return refusal.facts["limit"] if refusal else ""


def _hold_sooner(row: Allocation, start: datetime, end: datetime) -> None:
    """Allocate a later row's resources from `start` to `end` as well, joining the rows that then touch."""
    rows = Allocation.objects.filter(reservation=row.reservation, node=row.node_id)
    if row.start == end:
        ledger.withdraw(rows.filter(pk=row.pk))
    else:  # it has the node until the next window, and again afterwards
        row.end = end
    before = rows.filter(end=start)
    if [snapshots.assignment(each) for each in before] == [snapshots.assignment(row)]:
        ledger.widen(before, row.end)
    else:
        _resume(row, start)


def relocate(
    losses: list[Loss],
    hosts: placement.Hosts,
    causes: Mapping[int, str],
    by: User | None,
    avoiding: Collection[int] = (),
) -> Impact:
    """After `release`: move what can be moved, and tell the owners of the rest. `causes` is by node id."""
    by_work: dict[Reservation | Task, list[Loss]] = defaultdict(list)
    for loss in sorted(losses, key=lambda loss: (isinstance(loss.work, Task), loss.work.pk)):
        by_work[loss.work].append(loss)
    nodes = {work: frozenset(loss.row.node_id for loss in lost) for work, lost in by_work.items()}
    why = {work: Message("clauses", parts=[causes[node] for node in sorted(nodes[work])]) for work in by_work}
    approved: dict[Reservation, str] = {
        work: Message("sentence", clause=why[work])
        for work in by_work
        if isinstance(work, Reservation) and _is_approved(work)
    }
    moved = relocation.move(approved, avoiding, hosts)
    stuck = {work: Message("displaced", cause=why[work]) for work in approved if work not in moved}
    transitions.mark_conflict(stuck, ConflictCause.DISPLACED, by)
    impact, stopped = Impact(), []
    for work, lost in by_work.items():
        if isinstance(work, Task):
            outcome, message = Outcome.STOPPED, Message("task_loses_place", when=_when(lost), cause=why[work])
            stopped.append(events.draft(EventKind.TASK_LOST_NODE, work, message, by=by))
        elif work in approved:
            outcome = Outcome.MOVED if work in moved else Outcome.CONFLICT
        else:
            outcome = _carry_on(work, lost, why[work], by)
        period = min(loss.row.start for loss in lost), max(loss.row.end for loss in lost)
        affected = Affected(work, outcome, nodes[work], *period)
        (impact.moved if outcome is Outcome.MOVED else impact.in_the_way).append(affected)
    events.record_all(stopped)
    return impact


def _is_approved(work: Reservation | Task) -> bool:
    return isinstance(work, Reservation) and work.state == ReservationState.APPROVED


def _carry_on(reservation: Reservation, losses: list[Loss], cause: str, by: User | None) -> Outcome:
    """A running reservation never moves. It keeps the rest, and ends when it has nothing left."""
    last = reservation.allocations.aggregate(end=Max("end"))["end"] or ledger.now()
    if back_at := losses[0].back_at:
        outcome, result = Outcome.INTERRUPTED, Message("same_gpus_again", back_at=back_at)
    elif last > losses[0].at:
        outcome, result = Outcome.SHRUNK, Message("keeps_the_rest")
    else:
        outcome, result = Outcome.ENDED, Message("nothing_left")
    said = Message(
        "loses", what=list(dict.fromkeys(map(_what, losses))), when=_when(losses), cause=cause, result=result
    )
    reservation.end = min(reservation.end, max(last, ledger.now()))
    _remark(reservation, said)
    events.record(EventKind.RESERVATION_LOST_NODE, reservation, said, by=by)
    if reservation.end <= ledger.now():
        transitions.close(EventKind.RESERVATION_ENDED, reservation, Message("ended_with_nothing"), by)
    return outcome


def _remark(reservation: Reservation, said: str) -> None:
    reservation.remark = sentences(reservation.remark, said)
    reservation.save(update_fields=["remark", "end"])


def _what(loss: Loss) -> str:
    if loss.left is None:
        return str(loss.row.node)
    gpus = indices_of(without(loss.row.gpu_mask, loss.left.devices))
    lost = Message("lost_gpus", indices=gpus) if gpus else Message("lost_cpus")
    return Message("of_node", what=lost, node=loss.row.node)


def _when(losses: list[Loss]) -> str:
    at = losses[0].at
    return Message("at", at=at) if at > ledger.now() else Message("now")
