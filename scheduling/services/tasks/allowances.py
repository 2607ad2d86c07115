"""A new task against the limits of its group and of its owner. The queue checks them again at its start."""

import math
from collections.abc import Sequence

from django.utils import timezone

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.engine.messages import Message
from scheduling.errors import Invalid, Refusal
from scheduling.models import Group, Task, User
from scheduling.services.reservations.allowance import Allowance, Limits, PersonalAllowance


class Allowances:
    """For a task in the queue. It needs its owner's allowance in only one of its pools."""

    def __init__(self, owner: User, group: Group, pools: Sequence[Pool]) -> None:
        now = timezone.now()
        self.group, self.own = Allowance(group, now), [PersonalAllowance(owner, pool, now) for pool in pools]
        self.ceiling = group.gpu_ceiling or 0

    def shorten_default_limit(self, task: Task) -> list[str]:
        """To half of what a budget has left, or this task would hold up the next. Returns warnings."""
        own = max((_affordable_s(each, task.gpus), each.budget_name) for each in self.own)
        limit_s, budget = min((_affordable_s(self.group, task.gpus), self.group.budget_name), own)
        if task.limit_s <= limit_s:
            return []
        task.limit_s = int(limit_s)
        warning = Phrase(
            "Its time limit is {hours:.2g} h, which takes half of what is left of {budget}. If it needs "
            "longer, give it a limit.",
            hours=limit_s / 3600,
            budget=budget,
        )
        return [warning]

    def refusal(self, gpus: float, limit_s: int, preemptible: bool) -> Refusal | None:
        if refusal := self.group.task_refusal(gpus, limit_s, preemptible and gpus <= self.ceiling):
            return refusal
        refusals = [each.task_refusal(gpus, limit_s) for each in self.own]
        return refusals[0] if all(refusals) else None


def require_within_share(task: Task) -> None:
    project = task.project
    if project.is_class and task.gpus > project.student_gpus and project.students.contains(task.owner):
        needs, share = (Message("gpus", n=n) for n in (task.gpus, project.student_gpus))
        raise Invalid.at(
            "roles",
            Phrase(
                "It needs {needs} at once, and a student of {project} may hold {share}.",
                needs=needs,
                project=project,
                share=share,
            ),
        )


def _affordable_s(limits: Limits, gpus: float) -> float:
    balance = limits.balance()
    return max(1, int(balance.left / 2 / gpus * 60)) * 60 if balance else math.inf
