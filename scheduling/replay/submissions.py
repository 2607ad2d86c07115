"""What the scheduler is told of a scenario's tasks."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import multimode

from hardware.errors import BadFile, quoted
from scheduling.engine.queue import Fleet, Group, PendingTask, Requirements, Role, why_never
from scheduling.engine.queue.borrowing import most_gpus
from scheduling.engine.queue.pieces import least_run_s
from scheduling.replay.scenario import Scenario, Task


def as_submitted(scenario: Scenario, fleet: Fleet, groups: Mapping[str, int]) -> list[PendingTask]:
    """A task that would wait for ever is refused, as on submit."""
    tasks = []
    for key, task in enumerate(scenario.tasks):
        tasks.append(_pending(task, fleet, key, groups[task.group]))
        if task.wait_s is None and (why := _why_never(task, tasks[-1], scenario, fleet)):
            raise BadFile(f"It could never run. {why}", "tasks.csv", f"task {quoted(task.name)}")
    return tasks


def runnable(scenario: Scenario) -> tuple[Scenario, list[str]]:
    """Without the tasks that would wait for ever, and the commonest cause, if any."""
    fleet = Fleet(scenario.nodes)
    causes = [_why_never(task, _pending(task, fleet), scenario, fleet) for task in scenario.tasks]
    kept = [task for task, cause in zip(scenario.tasks, causes, strict=True) if not cause]
    return replace(scenario, tasks=kept), multimode(filter(None, causes))[:1]


def _pending(task: Task, fleet: Fleet, key: int = 0, group: int = 0) -> PendingTask:
    pools = (pool for site in task.sites for pool, nodes in fleet.pools.items() if nodes[0].site == site)
    needs = task.requirements or Requirements(tuple(pools) or task.sites)
    roles = task.roles or (Role(task.replicas, task.gpus_each, task.cpus_each, task.memory_gib_each),)
    pending = PendingTask(key, group, task.submit, task.limit_s, roles, needs, task.priority)
    pending.preemptible = task.preemptible
    if task.resume_cost_s is not None:
        pending.least_run_s = least_run_s(task.resume_cost_s)
    return pending


def _why_never(task: Task, pending: PendingTask, scenario: Scenario, fleet: Fleet) -> str:
    if refusal := why_never(pending, fleet):
        return refusal.sentence
    if pending.gpus > (most := most_gpus(scenario.groups.get(task.group, Group()), task.preemptible)):
        return f"Its group may hold {most:g} GPUs at once."
    others = sum(each.guaranteed_gpus for name, each in scenario.groups.items() if name != task.group)
    if others and not task.preemptible and pending.gpus > max(0, fleet.own_gpus - others):
        return f"{others} GPUs are guaranteed to other groups."
    return ""
