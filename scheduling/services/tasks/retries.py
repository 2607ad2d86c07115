"""Putting tasks that failed or were stopped back in the queue, with the followers that they took down."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from django.db.models import Min, Q, QuerySet

from hardware.phrases import Phrase, sentences
from scheduling.core import access, ledger
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Forbidden, Refusal
from scheduling.models import (
    CapturedEnvironment,
    Deferral,
    Dependency,
    EventKind,
    Receipt,
    Step,
    Sweep,
    Task,
    TaskState,
    UsageSummary,
    User,
)
from scheduling.models.task import KIND_NOUNS
from scheduling.services.tasks import captured, chains, create, names, sweeps, transitions
from scheduling.services.tasks.spec import TaskSpec

UNSUCCESSFUL = (TaskState.FAILED, TaskState.STOPPED)


@dataclass
class Retried:
    count: int  # of its own tasks
    followers: list[str] = field(default_factory=list)  # the names of those that are back
    left_stopped: dict[Step, str] = field(default_factory=dict)  # the other followers, and why

    @property
    def warnings(self) -> list[str]:
        return [
            sentences(Phrase("{name} stays stopped.", name=step.name), why)
            for step, why in self.left_stopped.items()
        ]


def retry(
    user: User,
    step: Step,
    *,
    failed_only: bool = False,
    captured_environment: Mapping[str, str] | None = None,
    umask: int | None = None,
) -> Retried:
    """Runs that finished are left alone. The environment is used only if the task's own has been erased."""
    if not may_retry(user, step):
        raise Forbidden(
            Phrase(
                "Only {owner} may retry {name}, since it runs for them. Use Run again.",
                owner=step.owner,
                name=step.name,
            )
        )
    with ledger.locked():
        step.refresh_from_db()
        rows = sweeps.tasks_of(step).filter(state__in=[TaskState.FAILED] if failed_only else UNSUCCESSFUL)
        if not (ids := list(rows.values_list("id", flat=True))):
            raise Conflict(_why_nothing(step, failed_only))
        if captured_environment and user == step.owner and captured.is_erased(sweeps.first_task(step)):
            _capture_again(sweeps.first_task(step), captured_environment, umask)
        _require_retryable(step)
        outcome = Retried(len(ids))
        due = _resubmit(step, Task.objects.filter(id__in=ids), Message("retried_by_hand"), by=user)
        while due:
            due += _bring_back(due.pop(0), outcome)
        step.refresh_from_db()
    return outcome


def may_retry(user: User, step: Step) -> bool:
    return user.is_superuser or user.pk == step.owner_id


def why_not(step: Step) -> str:
    """What would keep its owner from retrying it as it is, or else nothing."""
    try:
        _require_retryable(step)
    except Refusal as refusal:
        return refusal.message
    return ""


def _why_nothing(step: Step, failed_only: bool) -> str:
    if isinstance(step, Sweep):
        if failed_only:
            return Phrase("No run of {name} has failed.", name=step.name)
        return Phrase("No run of {name} has failed or been stopped.", name=step.name)
    if step.state == TaskState.STOPPED:
        return Phrase("{name} was stopped, and did not fail. Retry it without --failed.", name=step.name)
    if step.state == TaskState.FINISHED:
        return Phrase(
            "{name} has finished, so there is nothing to retry. To run it again, submit it again.",
            name=step.name,
        )
    return Phrase(
        "{name} is {state}, so there is nothing to retry yet.",
        name=step.name,
        state=TaskState(step.state).word,
    )


def _capture_again(task: Task, variables: Mapping[str, str], umask: int | None) -> None:
    spec = TaskSpec(roles=(), captured_environment=dict(variables), umask=umask)
    spec.check_captured()
    CapturedEnvironment.objects.create(
        task_id=captured.holder_id(task), variables=spec.captured(), umask=umask
    )


def whole_of(step: Step) -> Step:
    """A run's name, limit and predecessors are its sweep's."""
    return step.sweep if isinstance(step, Task) and step.sweep else step


def _require_retryable(step: Step) -> None:
    """Its owner must still be allowed what they were when they submitted it."""
    whole, task, owner = whole_of(step), sweeps.first_task(step), step.owner
    if task.is_interactive:
        raise Conflict(Phrase("A {kind} is not retried. Open a new one.", kind=KIND_NOUNS[task.kind]))
    if cause := chains.failed_predecessor(whole):
        advice = Phrase("Retry {cause}, which brings {name} back.", cause=cause.name, name=whole.name)
        raise Conflict(sentences(chains.why_stopped(cause), advice))
    if whole.ended_at:
        names.require_free(whole.project, owner, whole.name)
    if not owner.is_active:
        raise Conflict(Phrase("Its owner, {owner}, has been deactivated.", owner=owner))
    if not (task.reservation and task.project.students.contains(owner)):
        access.find_project(owner, task.project.name)
    pools = list(task.pools.all())
    if not task.reservation:
        for pool in pools:
            access.require_pool(owner, pool, task.group)
    elif not task.reservation.is_holding:
        raise Conflict(
            Phrase(
                "It ran inside {reservation}, which is over. Submit it again.", reservation=task.reservation
            )
        )
    create.require_rights(owner, pools, task.priority)
    if captured.is_erased(task):
        raise Conflict(
            Phrase(
                "The environment that {name} was submitted from has been erased. Its owner can run `tidectl "
                "retry {number}` in a shell like that one.",
                name=whole.name,
                number=names.number(step),
            ),
            reason="environment_erased",
        )


def _resubmit(step: Step, rows: QuerySet[Task], message: str, by: User | None = None) -> list[Step]:
    """Returns the followers that were stopped because these tasks had not succeeded."""
    whole = whole_of(step)
    # The next receipt will cover every attempt, and reports have counted these tasks as ended.
    UsageSummary.discard(rows.aggregate(first=Min("ended_at"))["first"])
    Receipt.objects.filter(task__in=rows).delete()
    Deferral.objects.filter(task__in=rows).delete()
    rows.update(is_paused=False)
    rows.exclude(used_s=None).update(used_s=0)  # it keeps its checkpoint, and has its whole time limit again
    transitions.move_alike(EventKind.TASK_RESUBMITTED, rows, message, by=by)
    after_it = Q(on_task__in=rows)
    if isinstance(whole, Sweep):
        whole.ended_at, whole.outcome = None, ""
        whole.save(update_fields=["ended_at", "outcome"])
        after_it |= Q(on_sweep=whole)
    chains.advance(whole)
    links = list(Dependency.objects.filter(after_it).select_related(*chains.STEPS))
    # A follower that still waits for something else must wait for this new end too.
    still_held = [each.pk for each in links if each.follower.dependencies.filter(is_met=False).exists()]
    Dependency.objects.filter(id__in=still_held).update(is_met=False)
    return list(dict.fromkeys(each.follower for each in links if each.needs_success))


def _bring_back(follower: Step, outcome: Retried) -> list[Step]:
    follower.refresh_from_db()
    stopped = sweeps.tasks_of(follower).filter(state=TaskState.STOPPED, reason_code=chains.FAILED)
    if not (ids := list(stopped.values_list("id", flat=True))):
        return []
    if cause := chains.failed_predecessor(follower):
        stopped.update(reason=chains.why_stopped(cause))
    if obstacle := chains.why_stopped(cause) if cause else why_not(follower):
        outcome.left_stopped[follower] = obstacle
        return []
    outcome.left_stopped.pop(follower, None)  # it was reached before another of its predecessors was back
    outcome.followers.append(follower.name)
    return _resubmit(follower, Task.objects.filter(id__in=ids), Message("follower_is_back"))
