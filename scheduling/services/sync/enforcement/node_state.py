"""One node's processes and orders, read for a decision."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

from hardware.models import Node, Pool
from scheduling.engine import enforcement
from scheduling.engine.enforcement import Step, Use
from scheduling.engine.queue import Reason
from scheduling.engine.resources import devices_of
from scheduling.models import Allocation, ExternalWorkload, Order, Scheduler, Task
from scheduling.models.order import task_subject
from scheduling.services.queue.snapshot import take_snapshot
from scheduling.services.sync.enforcement import shares
from scheduling.services.sync.enforcement.shares import Excess
from scheduling.services.sync.usage import unbooked
from scheduling.services.sync.usage.owners import is_on_team


class NodeState:
    """`node.workloads` is as the latest reading left it."""

    def __init__(self, node: Node, now: datetime) -> None:
        self.node, self.pool, self.now = node, node.pool, now
        self.grace = timedelta(minutes=self.pool.stop_grace_minutes)
        self.orders = list(node.orders.standing().order_by("pk"))

    @cached_property
    def processes(self) -> list[ExternalWorkload]:
        return list(self.node.workloads.fresh().exclude(pid=None).select_related("user"))

    @cached_property
    def unbooked(self) -> set[ExternalWorkload]:
        """Work whose own team's reservation of that GPU is about to begin counts as booked."""
        return {
            row
            for row in unbooked.work_on(self.node, self.now)
            if not any(a.start > self.now and is_on_team(row, a.reservation) for a in self._holding(row))
        }

    @cached_property
    def excesses(self) -> dict[Task | ExternalWorkload, Excess]:
        return {each.work: each for each in shares.excesses(self.node, self.now)}

    def warning(self, subject: str, *, of_stop: bool) -> Order | None:
        own = (each for each in self.orders if each.kind == Order.Kind.WARNING and each.subject == subject)
        return next((each for each in own if bool(each.stop_at) == of_stop), None)

    def stop(self, row: ExternalWorkload) -> Order | None:
        return next((each for each in self.orders if each.process == row.process), None)

    def is_warned(self, login: str) -> bool:
        return any(each.subject == login for each in self._delivered)

    def use(self, row: ExternalWorkload, is_wanted: bool = False) -> Use:
        stop = self.stop(row)
        return Use(
            account=row.login or "",
            pid=row.pid or 0,
            gpu=row.gpu_indices[0],
            is_booked=row not in self.unbooked and row not in self.excesses,
            is_exempt=_is_exempt(row, self.pool),
            is_wanted=self.excesses[row].has_neighbours if row in self.excesses else is_wanted,
            stop_asked=bool(stop and stop.by_id),
            skips_grace=bool(stop and stop.skips_grace),
        )

    def decide(self, uses: list[Use], read_at: float) -> dict[Use, Step]:
        mode = self.pool.enforcement
        rules = enforcement.Rules(
            mode != Pool.Enforcement.WATCH, mode == Pool.Enforcement.STOP, self.pool.stop_only_when_wanted
        )
        warned = {each.subject for each in self._delivered}
        stop_at = {each.subject: each.stop_at.timestamp() for each in self._delivered if each.stop_at}
        return enforcement.decide(uses, rules, warned, stop_at, read_at, self.now.timestamp())

    def steps(self, read_at: float, for_tasks: set[int]) -> dict[ExternalWorkload, Step]:
        """`for_tasks` has the GPUs that waiting tasks want."""
        uses = {
            self.use(row, row.gpu_indices[0] in for_tasks or bool(self._holding(row))): row
            for row in self.processes
        }
        read_at = min([read_at, *(row.seen_at.timestamp() for row in self.processes)])
        return {uses[use]: step for use, step in self.decide(list(uses), read_at).items()}

    def task_steps(self) -> Iterator[tuple[Task, Step]]:
        """For the tasks that exceed their shares, by the same rules. Each has a grace period of its own."""
        for task, excess in self.excesses.items():
            if isinstance(task, Task):
                is_exempt = excess.login in self.pool.exempt_accounts
                use = Use(task_subject(task.pk), 0, excess.gpu, False, is_exempt, excess.has_neighbours)
                if step := self.decide([use], excess.read_at.timestamp()).get(use):
                    yield task, step

    @cached_property
    def _delivered(self) -> list[Order]:
        return [o for o in self.orders if o.kind == Order.Kind.WARNING and o.outcome == Order.Outcome.DONE]

    @cached_property
    def _held(self) -> list[Allocation]:
        """Now or within the grace period, so that a GPU is free by the time that its reservation starts."""
        rows = self.node.allocations.overlapping(self.now, self.now + self.grace).filter(maintenance=None)
        return list(rows.prefetch_related("reservation__project__members"))

    def _holding(self, row: ExternalWorkload) -> list[Allocation]:
        return [held for held in self._held if row.gpu_indices[0] in held.gpu_indices]


def _is_exempt(row: ExternalWorkload, pool: Pool) -> bool:
    return bool(row.protected) or row.login in ("", "root", *pool.exempt_accounts)


def wanted_by_tasks(node: Node, now: datetime) -> set[int]:
    """The node's GPUs that keep a task waiting. This plans the queue, so call it outside the lock."""
    pending = Task.objects.queued().filter(reservation=None)
    waiting = pending.exclude(reason_code=Reason.DEFERRED)
    work = ExternalWorkload.objects.fresh().filter(node__pool__enforcement=Pool.Enforcement.STOP)
    if not (work.unbooked().filter(node=node).exists() and waiting.filter(pools=node.pool_id).exists()):
        return set()
    rows = list(work.select_related("node__pool"))
    booked = {(row.node_id, row.pid) for row in rows if row.verdict not in unbooked.COUNTED}
    staying = [
        row
        for row in rows
        if not row.node or not row.pid or (row.node_id, row.pid) in booked or _is_exempt(row, row.node.pool)
    ]
    stoppable = defaultdict(list)
    for pk, index in work.devices() - {(row.node_id, i) for row in staying for i in row.gpu_indices}:
        stoppable[pk].append(index)
    snapshot, due = take_snapshot(now), set(waiting.values_list("pk", flat=True))
    snapshot = replace(snapshot, pending=[task for task in snapshot.pending if task.id in due])
    devices = {pk: devices_of(each) for pk, each in stoppable.items()}
    wanted = enforcement.wanted_by_tasks(snapshot, Scheduler.get().policy, devices)
    return {index for pk, index in wanted if pk == node.pk}
