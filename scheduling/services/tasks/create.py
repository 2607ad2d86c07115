"""Accepting a task into the queue."""

import math
import secrets
from dataclasses import asdict, dataclass

from django.utils import timezone

from hardware.models import Pool
from hardware.names import name_key
from hardware.phrases import Phrase, joined, sentences
from scheduling.backends import registry
from scheduling.core import access, default_projects, events, gpu_models, ledger
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import (
    CapturedEnvironment,
    EventKind,
    Priority,
    Project,
    Reservation,
    Role,
    Step,
    Task,
    User,
)
from scheduling.models.task import MAX_LIMIT_S, MAX_SESSION_S, TaskKind
from scheduling.services.tasks import (
    accounts,
    chains,
    delegation,
    folders,
    ignored,
    limit_advice,
    names,
    resumable_options,
    session_options,
    sizing,
    sweeps,
)
from scheduling.services.tasks.allowances import Allowances, require_within_share
from scheduling.services.tasks.arrays import Runs
from scheduling.services.tasks.feasibility import require_possible
from scheduling.services.tasks.spec import TaskSpec

DEFAULT_LIMIT_S = 24 * 3600
DEFAULT_GRACE_S = 30


@dataclass(frozen=True)
class Draft:
    """A task that passed every check, and is not saved. Its project is not either, if it is new."""

    task: Task
    roles: list[Role]
    pools: list[Pool]
    warnings: list[str]
    runs: Runs | None  # if it is a sweep
    predecessors: list[chains.Predecessor]


def submit(user: User, spec: TaskSpec) -> Task:
    """Returns the task, or a sweep's first run.

    Raises Invalid, Forbidden, or Conflict for a name in use or a reservation that holds nothing.
    """
    new = draft(user, spec)
    task = new.task
    with ledger.locked() as now:
        if task.project.pk is None:
            task.project = access.join_project(user, task.project.name)
        elif not task.reservation:
            default_projects.remember(user, task.project)
        names.require_free(task.project, user, task.name)
        task.group, task.submitted_at, task.is_held = task.project.group, now, bool(new.predecessors)
        task.save()
        Role.objects.bulk_create(new.roles)
        if task.was_captured:
            CapturedEnvironment.objects.create(task=task, variables=spec.captured(), umask=spec.umask)
        # Not `pools.set`, which would lose their order.
        Task.pools.through.objects.bulk_create(Task.pools.through(task=task, pool=pool) for pool in new.pools)
        where = task.reservation or [pool.name for pool in new.pools]
        step: Step = task
        message = Message("submitted", where=where)
        if new.runs:
            step = sweeps.create(task, new.runs)
            message = Message("sweep_submitted", name=step.name, n=len(new.runs.items), where=where)
        note = joined(new.warnings, "line") if new.warnings else ""
        events.record(EventKind.TASK_SUBMITTED, task, message, by=user, note=note)
        if task.is_held:
            chains.link(step, new.predecessors)
            chains.advance(step)
            task.refresh_from_db()
    return task


def draft(user: User, spec: TaskSpec) -> Draft:
    """Everything that `submit` does short of saving, for previews."""
    spec.check()
    reservation = None if spec.reservation is None else _reservation(user, spec)
    project = reservation.project if reservation else _project(user, spec)
    pools = [reservation.pool] if reservation else _pools(user, spec, project)
    require_rights(user, pools, spec.priority, "reservation" if reservation else "pools")
    if spec.kind != TaskKind.BATCH:
        spec = session_options.completed(spec, pools)
    spec = delegation.completed(spec, pools, _limit_s(spec, pools, reservation))
    allowances = Allowances(user, project.group, pools) if spec.total_gpus and not reservation else None

    def is_allowed(gpus: float) -> bool:
        return not (allowances and allowances.refusal(gpus, spec.limit_s or 0, spec.preemptible))

    spec = sizing.sized(spec, pools, reservation, is_allowed)
    task, roles = _unsaved(user, spec, project, pools, reservation)
    warnings = list(ignored.warnings(spec, pools))
    if allowances and not spec.limit_s:
        warnings += allowances.shorten_default_limit(task)
    if spec.grace_s is None:
        usual_s = resumable_options.DEFAULT_GRACE_S if spec.resumable else DEFAULT_GRACE_S
        task.grace_s = min(usual_s, task.limit_s // 10)
    registry.require_valid(pools, task)
    if reservation:  # its tolerations were validated when it was booked
        task.tolerations += [each for each in reservation.tolerations if each not in task.tolerations]
    _require_sensible(task, pools)
    require_within_share(task)
    if allowances and (refusal := allowances.refusal(task.gpus, task.limit_s, task.preemptible)):
        raise refusal
    earlier = chains.predecessors(user, spec)
    chains.share_folder(task, earlier, pools)
    warnings += folders.choose_node(task, spec, roles, pools)
    resumable_options.require_sensible(task, roles, pools)
    require_possible(task, roles, pools)
    warnings += resumable_options.warnings(task, pools)
    warnings += accounts.warnings(task, pools)
    warnings += limit_advice.warnings(task)
    warnings += chains.warnings(task, earlier, pools)
    if runs := spec.runs():
        sweeps.require_sensible(task, roles, runs)
    names.require_free(project, user, task.name)
    return Draft(task, roles, pools, warnings, runs, earlier)


def _unsaved(
    user: User, spec: TaskSpec, project: Project, pools: list[Pool], reservation: Reservation | None
) -> tuple[Task, list[Role]]:
    place = {"project": project, "group": project.group, "reservation": reservation, "pool": pools[0]}
    task = Task(owner=user, kind=spec.kind, **place, **spec.options())
    task.name = name_key(spec.name) or f"task-{secrets.token_hex(5)}"
    task.gpus = spec.total_gpus
    task.limit_s = _limit_s(spec, pools, reservation)
    task.preemptible = spec.preemptible and not reservation
    task.deferrable = _is_deferrable(spec, pools[0]) and not reservation
    task.gpu_model = gpu_models.full_name(task.gpu_model, pools)
    task.tolerations = list(dict.fromkeys(spec.tolerations))
    runs_as_user = any(registry.capabilities(pool).runs_as_user for pool in pools)
    task.was_captured = runs_as_user and bool(spec.captured())
    roles = [Role(task=task, **asdict(role)) for role in spec.roles]
    for role in roles:
        role.command = role.command.replace("\r\n", "\n")  # browsers send CRLF, which no shell reads
        role.cpus = role.cpus or (0 if role.gpus else 1)
    return task, roles


def _is_deferrable(spec: TaskSpec, home: Pool) -> bool:
    if spec.deferrable is not None:
        return spec.deferrable
    if spec.resumable and spec.deadline:  # its deadline says how long it can wait
        return True
    return home.defer_by_default and not spec.wait_limit_s  # or it would give up while deferred


def _reservation(user: User, spec: TaskSpec) -> Reservation:
    found = (
        Reservation.objects.select_related("pool", "project__group").filter(pk=spec.reservation or 0).first()
    )
    if found is None:
        raise Invalid.at("reservation", Phrase("There is no reservation {id}.", id=spec.reservation))
    if not user.is_superuser and not found.project.members.contains(user):
        raise Forbidden(
            Phrase(
                "Only members of {project} may run tasks in {reservation}.",
                project=found.project,
                reservation=found,
            )
        )
    if not found.is_holding:
        raise Conflict(
            Phrase(
                "Tasks run only in an approved or running reservation, and this one is {state}.",
                state=found.get_state_display().lower(),
            )
        )
    if any(Pool.find(name) != found.pool for name in spec.pools):
        raise Invalid.at(
            "pools",
            Phrase(
                "A task in {reservation} runs in its pool, {pool}. Name no other.",
                reservation=found,
                pool=found.pool,
            ),
        )
    if name_key(spec.project) not in ("", found.project.key):
        raise Invalid.at(
            "project",
            Phrase(
                "A task in {reservation} belongs to its project, {project}.",
                reservation=found,
                project=found.project,
            ),
        )
    return found


def _project(user: User, spec: TaskSpec) -> Project:
    return access.find_project(user, spec.project or default_projects.name_for(user))


def _pools(user: User, spec: TaskSpec, project: Project) -> list[Pool]:
    pools = []
    for name in spec.pools:
        pool = access.find_pool(name, "pools")
        access.require_pool(user, pool, project.group, "pools")
        pools.append(pool)
    return list(dict.fromkeys(pools))


def require_rights(
    user: User, pools: list[Pool], priority: str = Priority.NORMAL, field: str = "pools"
) -> None:
    profile = access.profile_of(user)
    for pool in pools:
        if not registry.capabilities(pool).runs_tasks:
            raise Invalid.at(
                field,
                Phrase(
                    "{pool} runs no tasks: people log in to its machines. Reserve GPUs there instead.",
                    pool=pool,
                ),
            )
        if registry.capabilities(pool).runs_as_service and not (user.is_superuser or profile.trusted):
            raise Forbidden(
                Phrase(
                    "{pool} runs commands as the service's own account, so only admins and trusted users may "
                    "submit to it. Ask an admin.",
                    pool=pool,
                )
            )
    if priority == Priority.URGENT and not (user.is_superuser or profile.may_use_urgent):
        raise Forbidden(
            Phrase("You may not use the priority urgent. Use high, or ask an admin for the right.")
        )


def _limit_s(spec: TaskSpec, pools: list[Pool], reservation: Reservation | None) -> int:
    """Inside a reservation, its end is the only bound."""
    is_batch = spec.kind == TaskKind.BATCH
    if reservation:
        return spec.limit_s or min(
            math.ceil(reservation.hours * 3600), MAX_LIMIT_S if is_batch else MAX_SESSION_S
        )
    rules = [(pool.longest_task_hours, pool.name) for pool in pools if pool.longest_task_hours]
    hours, pool = min(rules, default=(MAX_LIMIT_S // 3600, ""))
    if spec.limit_s and spec.limit_s > hours * 3600 and not spec.resumable:
        advice = (
            Phrase("For longer, reserve GPUs, or make it resumable.")
            if is_batch
            else Phrase("For longer, reserve GPUs.")
        )
        rule = Phrase("Tasks in {pool} run for at most {hours} h.", pool=pool, hours=hours)
        raise Invalid.at("limit_s", sentences(rule, advice))
    return spec.limit_s or min(DEFAULT_LIMIT_S if is_batch else session_options.DEFAULT_LIMIT_S, hours * 3600)


def _require_sensible(task: Task, pools: list[Pool]) -> None:
    if task.grace_s >= task.limit_s:
        raise Invalid.at(
            "grace_s",
            Phrase("The grace period is the last part of the time limit, so it must be shorter than that."),
        )
    if task.deadline and task.deadline <= timezone.now():
        raise Invalid.at("deadline", Phrase("The deadline has already passed."))
    for pool in pools:
        if registry.capabilities(pool).runs_containers and not task.image:
            raise Invalid.at("image", Phrase("{pool} runs containers, so name an image.", pool=pool))
