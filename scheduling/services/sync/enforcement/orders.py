"""Orders for a node's agent. They are decided afresh at each reading, so none outlives its cause."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from shlex import quote

from django.utils import timezone

from hardware.models import Node, Pool
from scheduling.core import events, ledger
from scheduling.engine.enforcement import Step
from scheduling.engine.messages import Message, sentences
from scheduling.models import EventKind, ExternalWorkload, Order, StopCause, Task, TaskState
from scheduling.models.order import task_subject
from scheduling.services.sync.enforcement import node_state, shares
from scheduling.services.sync.enforcement.node_state import NodeState
from scheduling.services.sync.enforcement.shares import Excess
from scheduling.services.tasks import attempts

KILL_AFTER_S = 30  # from SIGTERM to SIGKILL
REPEAT_AFTER = timedelta(seconds=2 * KILL_AFTER_S)  # an agent that restarts forgets the SIGKILL


def after_reading(node: Node, read_at: float) -> list[Order]:
    """Call it once the reading is recorded. Returns what the agent is to do now."""
    pool, now = node.pool, timezone.now()
    acts = pool.enforcement != Pool.Enforcement.WATCH
    may_act = acts and (node.workloads.unbooked().exists() or shares.excesses(node, now))
    if not may_act and not node.orders.exists():
        return []
    for_tasks = node_state.wanted_by_tasks(node, now) if pool.stop_only_when_wanted else set()
    with ledger.locked() as now:
        _forget_warnings(node)
        state = NodeState(node, now)
        steps = state.steps(read_at, for_tasks)
        by_warning = defaultdict(list)
        for row, step in steps.items():
            if step is not Step.STOP or state.warning(row.login or "", of_stop=True):
                by_warning[row.login, step is not Step.WARN].append(row)
        warnings = [warn(state, rows, of_stop=of_stop) for (_, of_stop), rows in by_warning.items()]
        warnings += _follow_tasks(state)
        stops = [_stop(state, row) for row, step in steps.items() if step is Step.STOP]
        _follow_stops(state, {row.process for row in steps if steps[row] is not Step.WARN})
        notes = [each for each in state.orders if each.kind == Order.Kind.NOTE]
        return [each for each in dict.fromkeys(warnings + stops + notes) if not each.outcome]


def warn(state: NodeState, rows: Sequence[ExternalWorkload], *, of_stop: bool) -> Order:
    """The account's standing warning, which is given now if there is none. Call it under the lock."""
    if standing := _renewed(state, rows[0].login or "", of_stop):
        return standing
    order = new_order(state, Order.Kind.WARNING, rows[0])
    order.stop_at = state.now + state.grace if of_stop else None
    excess = state.excesses.get(rows[0])
    order.text = _share_warning(state, excess, order) if excess else _warning(state, rows, order)
    return _give(state, order)


def _renewed(state: NodeState, subject: str, of_stop: bool) -> Order | None:
    if order := state.warning(subject, of_stop=of_stop):
        order.seen_at = state.now
        order.save(update_fields=["seen_at"])
    return order


def _give(state: NodeState, warning: Order) -> Order:
    warning.save()
    state.orders.append(warning)
    about = warning.task or warning.reservation or state.node
    events.record(EventKind.USAGE_WARNED, about, warning.text, person=warning.user)
    return warning


def _follow_tasks(state: NodeState) -> list[Order]:
    """A task that exceeds its share is stopped as any task is, which touches no neighbour."""
    warnings, steps = [], dict(state.task_steps())
    for task, step in steps.items():
        excess, of_stop = state.excesses[task], step is Step.WARN_OF_STOP
        if step is Step.STOP:
            reason = sentences(Message("stop_over_share"), _excess(state, excess))
            attempts.begin_stopping(task.attempts.get(ended_at=None), StopCause.OVER_SHARE, reason)
            continue
        if not (order := _renewed(state, task_subject(task.pk), of_stop)):
            order = Order(
                node=state.node, kind=Order.Kind.WARNING, login=excess.login, user=task.owner, task=task
            )
            order.created_at = order.seen_at = state.now
            order.stop_at = state.now + state.grace if of_stop else None
            order.text = _share_warning(state, excess, order)
            _give(state, order)
        warnings.append(order)
        Task.objects.filter(pk=task.pk).update(reason_code=StopCause.OVER_SHARE, reason=order.text)
    within_share = {each.task_id for each in state.orders if each.task_id} - {task.pk for task in steps}
    running = Task.objects.filter(pk__in=within_share, state=TaskState.RUNNING)
    running.filter(reason_code=StopCause.OVER_SHARE).update(reason_code="", reason="")
    return warnings


def new_order(state: NodeState, kind: Order.Kind, row: ExternalWorkload) -> Order:
    """Unsaved."""
    order = Order(node=state.node, kind=kind, login=row.login or "", user=row.user)
    order.created_at = order.seen_at = state.now
    order.reservation = row.conflicts_with.first()
    if kind == Order.Kind.STOP:
        order.pid, order.process_start = row.process
        order.text = Message("process_on_gpu", pid=row.pid, account=row.login, gpus=_gpus(state.node, [row]))
    return order


def _stop(state: NodeState, row: ExternalWorkload) -> Order:
    if not (order := state.stop(row)):
        state.orders.append(order := new_order(state, Order.Kind.STOP, row))
    elif order.outcome == Order.Outcome.DONE and (order.answered_at or state.now) <= state.now - REPEAT_AFTER:
        order.outcome, order.repeats = "", order.repeats + 1
    order.seen_at = state.now
    order.save()
    return order


def _follow_stops(state: NodeState, stoppable: set[tuple[int | None, float | None]]) -> None:
    """Keep each stop while its process is still to be stopped, and withdraw it otherwise."""
    stops = [each for each in state.orders if each.kind == Order.Kind.STOP]
    present = {row.process for row in state.processes}
    kept = [each.pk for each in stops if each.process in stoppable]
    state.node.orders.filter(pk__in=kept).update(seen_at=state.now)
    for order in stops:
        if order.pk not in kept:
            if not order.outcome:
                code = "stop_withdrawn" if order.process in present else "stop_unneeded"
                message = Message(code, process=order.text)
                events.record(EventKind.USAGE_STOP_NOTED, order.reservation or state.node, message)
            order.delete()


def _forget_warnings(node: Node) -> None:
    """Whoever books the GPU that they were using has a new grace period when that booking ends."""
    node.orders.exclude(pk__in=node.orders.standing()).delete()
    just_booked = [
        row.login
        for row in node.workloads.filter(verdict=ExternalWorkload.Verdict.USE)
        if row.first_seen_at < row.verdict_since == row.seen_at
    ]
    node.orders.filter(kind=Order.Kind.WARNING, login__in=just_booked, task=None).delete()


def _warning(state: NodeState, rows: Sequence[ExternalWorkload], order: Order) -> str:
    pool, node, account = state.pool, state.node, order.login
    if order.stop_at:
        outcome = Message("will_be_stopped", time=order.stop_at)
    elif pool.enforcement == Pool.Enforcement.STOP and pool.stop_only_when_wanted:
        outcome = Message("stopped_when_wanted", minutes=pool.stop_grace_minutes)
    else:
        outcome = Message("may_be_stopped")
    count = len({row.gpu_indices[0] for row in rows})
    command = f"tidectl book --pool {quote(pool.pk)} --gpus {count} --for 2h"
    if holder := order.reservation:
        use = Message("on_others_booking", account=account, gpus=_gpus(node, rows), holder=holder.owner)
        remedy = Message("book_another", command=command)
    else:
        use = Message("without_booking", account=account, gpus=_gpus(node, rows))
        remedy = Message("book_it", command=f"{command} --node {quote(node.name)}")
    return sentences(use, outcome, "" if order.user else Message("link_first"), remedy)


def _share_warning(state: NodeState, excess: Excess, order: Order) -> str:
    outcome = ""
    if order.stop_at:
        outcome = Message("will_be_stopped_if_over", time=order.stop_at)
    elif state.pool.enforcement == Pool.Enforcement.STOP:
        outcome = Message("stopped_when_wanted", minutes=state.pool.stop_grace_minutes)
    return sentences(_excess(state, excess), outcome, Message("keep_to_share"))


def _excess(state: NodeState, excess: Excess) -> Message:
    who = excess.work.name if isinstance(excess.work, Task) else excess.login
    gpus = Message("gpus_of_node", n=1, indices=[excess.gpu], node=state.node)
    return Message("over_share", who=who, used_gib=excess.used_gib, gpus=gpus, share_gib=excess.share_gib)


def _gpus(node: Node, rows: Sequence[ExternalWorkload]) -> Message:
    indices = sorted({row.gpu_indices[0] for row in rows})
    return Message("gpus_of_node", n=len(indices), indices=indices, node=node)
