"""What is to become of each unbooked process, and an approver's Stop."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import access, events, ledger
from scheduling.engine.enforcement import Step
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, NotFound
from scheduling.models import EventKind, ExternalWorkload, Order, User
from scheduling.services.sync.enforcement import orders
from scheduling.services.sync.enforcement.node_state import NodeState
from scheduling.services.sync.usage import unbooked


class Outlook(NamedTuple):
    status: str  # what has been done about the process, if anything
    can_stop: bool
    at_once: bool  # its account has been warned, so a Stop need not wait for the grace period
    effect: str  # what a Stop would do, or why it cannot


def unbooked_processes() -> QuerySet[ExternalWorkload]:
    rows = ExternalWorkload.objects.fresh().filter(verdict__in=unbooked.COUNTED).exclude(pid=None)
    rows = rows.filter(node__pool__backend__in=registry.backends_with(stops_processes=True))
    return rows.select_related("node__pool", "user").order_by("node__name", "key")


def with_outlooks(rows: Iterable[ExternalWorkload]) -> list[ExternalWorkload]:
    """Gives each its `outlook`."""
    now, nodes = timezone.now(), {row: row.node for row in rows if row.node}
    states = {node: NodeState(node, now) for node in set(nodes.values())}
    for row, node in nodes.items():
        row.outlook = _outlook(states[node], row)  # type: ignore[attr-defined]
    return list(nodes)


def stop(by: User, pk: int, *, at_once: bool = False) -> str:
    """Warn, and stop after the grace period; or `at_once`, if a warning has arrived. Says what follows."""
    with ledger.locked() as now:
        row = unbooked_processes().filter(pk=pk).first()
        if not row or not row.node:
            raise NotFound(Phrase("There is no such unbooked process. It may have ended, or been booked."))
        access.require_approver(by, row.node.pool, Phrase("stop a process"))
        state = NodeState(row.node, now)
        if not (outlook := _outlook(state, row)).can_stop:
            raise Conflict(outlook.effect)
        if at_once and not outlook.at_once:
            raise Conflict(Message("stop_needs_warning", account=row.login))
        order = state.stop(row) or orders.new_order(state, Order.Kind.STOP, row)
        order.by, order.seen_at, order.skips_grace = by, now, at_once
        if order.outcome:
            order.outcome, order.created_at = "", now  # which makes it a new order to the agent
        order.save()
        if at_once:
            message = Message("stop_asked_now", process=order.text)
        else:
            time = orders.warn(state, [row], of_stop=True).stop_at
            message = Message("stop_asked", process=order.text, time=time)
        events.record(EventKind.USAGE_STOP_NOTED, order.reservation or row.node, message, by=by)
    return message


def _outlook(state: NodeState, row: ExternalWorkload) -> Outlook:
    asked = state.use(row)._replace(stop_asked=True, skips_grace=True)
    others = [state.use(each) for each in state.processes if each != row]
    step = state.decide([asked, *others], state.now.timestamp()).get(asked)
    if step not in (Step.STOP, Step.WARN_OF_STOP):
        why = Message("process_exempt" if asked.is_exempt else "process_partly_booked")
        return Outlook(why, False, False, why)
    order = state.stop(row)
    if order and not order.has_failed and (order.outcome or order.skips_grace or not order.by_id):
        return Outlook(Message("being_stopped"), False, False, Message("being_stopped"))
    warning = state.warning(asked.account, of_stop=True)
    if step is Step.STOP:
        effect = Message("would_stop_now", pid=row.pid, seconds=orders.KILL_AFTER_S)
    else:
        time = warning.stop_at if warning else state.now + state.grace
        effect = Message("would_warn_and_stop", account=row.login, pid=row.pid, time=time)
    return Outlook(_status(state, row, order, warning), True, step is Step.STOP, effect)


def _status(state: NodeState, row: ExternalWorkload, stop: Order | None, warning: Order | None) -> str:
    if stop and stop.has_failed:
        return Message("stop_was_refused")
    is_meant = stop or state.pool.enforcement == Pool.Enforcement.STOP
    if warning and is_meant and warning.seen_at >= row.seen_at:
        return Message("warned_until", time=warning.stop_at)
    return Message("was_warned") if state.is_warned(row.login or "") else ""
