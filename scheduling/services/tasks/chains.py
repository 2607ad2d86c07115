"""Followers: tasks and sweeps that are held until earlier ones, their predecessors, have ended."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.db.models import Max, Q, QuerySet

from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.backends.registry import capabilities
from scheduling.core import access, events
from scheduling.engine.messages import Message
from scheduling.errors import Invalid, Refusal
from scheduling.models import Attempt, Dependency, EventKind, Replica, Step, Sweep, Task, TaskState, User
from scheduling.services.tasks import feasibility, folders, names, sweeps, transitions
from scheduling.services.tasks.spec import TaskSpec

WAITS, FAILED = "dependency", "dependency_failed"  # a follower's reason codes
STEPS = ("task", "sweep", "on_task", "on_sweep")


class Predecessor(NamedTuple):
    step: Step
    needs_success: bool


def predecessors(user: User, spec: TaskSpec) -> list[Predecessor]:
    """Names are resolved once, here. A later task of the same name is another task."""
    found: dict[Step, bool] = {}
    for field, texts in (("after", spec.after), ("after_any", spec.after_any)):
        for text in texts:
            try:
                step = names.resolve(user, text)
            except Refusal as refusal:
                raise Invalid.at(field, refusal.message) from None
            access.require_inside(user, step, Phrase("make a task follow {name}", name=step.name))
            found.setdefault(step, field == "after")
    return [Predecessor(*each) for each in found.items()]


def share_folder(task: Task, earlier: Sequence[Predecessor], pools: Sequence[Pool]) -> None:
    """A follower works in the folder of the first predecessor that it names, unless it names its own."""
    if earlier:
        first = sweeps.first_task(earlier[0].step)
        task.shared_folder = first.folder_id
        if not task.directory and any(capabilities(pool).runs_as_user for pool in pools):
            task.directory = first.directory


def warnings(task: Task, earlier: Sequence[Predecessor], pools: Sequence[Pool]) -> Iterator[str]:
    for step, needs_success in earlier:
        if needs_success and _has_failed(step):
            yield Message("follows_a_failure", name=step.name)
        before = sweeps.first_task(step)
        places = Node.objects.filter(pool__in=before.pools.all()).exclude(state=Node.State.RETIRED)
        if not any(map(folders.are_apart, before.pools.all())):
            continue
        nodes = [before.node] if before.node else list(places[:2])
        is_in_one_place = len(nodes) == 1 or (isinstance(step, Task) and len(earlier) == 1)
        can_join = [task.node] == nodes if task.node else all(node.pool in pools for node in nodes)
        if not (is_in_one_place and can_join):
            yield Message("files_may_be_elsewhere", name=step.name)


def link(follower: Step, earlier: Sequence[Predecessor]) -> None:
    Dependency.objects.bulk_create(
        Dependency(**_column("", follower), **_column("on_", step), needs_success=needs_success)
        for step, needs_success in earlier
    )


def _column(prefix: str, step: Step) -> dict[str, Step]:
    return {f"{prefix}{step._meta.model_name}": step}


def state_of(step: Step) -> str:
    """Empty for a sweep that has not ended."""
    return step.outcome if isinstance(step, Sweep) else step.state


def _has_failed(step: Step) -> bool:
    return state_of(step) in (TaskState.FAILED, TaskState.STOPPED)


def failed_predecessor(follower: Step) -> Step | None:
    unmet = follower.dependencies.filter(is_met=False, needs_success=True).select_related(*STEPS)
    return next((each.predecessor for each in unmet if _has_failed(each.predecessor)), None)


def why_stopped(cause: Step) -> str:
    return Message(f"predecessor_{state_of(cause)}", name=cause.name)


def due() -> QuerySet[Dependency]:
    """Those whose predecessor has ended, and whose follower has yet to learn of it."""
    ended = Q(on_task__ended_at__isnull=False) | Q(on_sweep__ended_at__isnull=False)
    return Dependency.objects.filter(ended, is_met=False, task__ended_at=None, sweep__ended_at=None)


def advance(step: Step) -> None:
    """Stop a held step, release it, or say what it still waits for. Call it under the lock."""
    held = sweeps.tasks_of(step).filter(ended_at=None, is_held=True)
    unmet = list(step.dependencies.filter(is_met=False).select_related(*STEPS))
    if unmet and (cause := failed_predecessor(step)):
        transitions.dequeue(held, FAILED, why_stopped(cause))
    else:
        met = [each.pk for each in unmet if each.predecessor.ended_at]
        Dependency.objects.filter(id__in=met).update(is_met=True)
        if awaited := [each for each in unmet if each.pk not in met]:
            transitions.hold(held, WAITS, _why_held(awaited))
            return
        if unmet:
            _join_files(step)
            events.record(EventKind.TASK_RELEASED, sweeps.first_task(step), Message("released_from_chain"))
        if isinstance(step, Task):
            transitions.release(held)
    if isinstance(step, Sweep):
        sweeps.advance(step)


def _why_held(awaited: Sequence[Dependency]) -> str:
    first, *others = (each.predecessor.name for each in awaited)
    code = "wait_for_success" if all(each.needs_success for each in awaited) else "wait_for_end"
    return Message(code, names=Message("and_more", first=first, n=len(others)) if others else first)


def _join_files(follower: Step) -> None:
    """Keep a follower on the machine where its predecessors ran, if no other can see their files."""
    task, links = sweeps.first_task(follower), follower.dependencies.all()
    if task.node_id:
        return
    earlier = Q(task__in=links.values("on_task")) | Q(task__sweep__in=links.values("on_sweep"))
    last = Attempt.objects.filter(earlier).order_by().values("task").annotate(last=Max("id")).values("last")
    ran_on = Replica.objects.filter(attempt__in=last, rank=0).values("allocation__node")
    nodes, pools = list(Node.objects.filter(id__in=ran_on)[:2]), list(task.pools.all())
    if len(nodes) != 1 or nodes[0].pool not in pools or not folders.are_apart(nodes[0].pool):
        return
    task.node = nodes[0]
    if refusal := feasibility.why_never(task, list(task.roles.all()), pools):
        task.node = None
        message = Message("cannot_join_files", node=nodes[0], why=refusal.sentence)
        events.record(EventKind.TASK_RELEASED, task, message)
    else:
        sweeps.tasks_of(follower).update(node=task.node)
