"""What a resumable task may ask for."""

from collections.abc import Iterator, Sequence

from hardware.grid.series import HOUR
from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.backends.registry import capabilities
from scheduling.engine.messages import Message
from scheduling.errors import Invalid
from scheduling.models import Role, Task
from scheduling.services.tasks import folders

DEFAULT_GRACE_S = 120  # time to write a checkpoint


def require_sensible(task: Task, roles: Sequence[Role], pools: Sequence[Pool]) -> None:
    if not task.resumable:
        for option in ("restart_s", "least_run_s"):
            if getattr(task, option) is not None:
                raise Invalid.at(
                    option, Phrase("A restart cost or a least run is only for a resumable task.")
                )
        return
    for pool in pools:
        is_spread = sum(role.replicas for role in roles) > 1 and not task.node
        if is_spread and folders.are_apart(pool):
            raise Invalid.at(
                "resumable",
                Phrase(
                    "The machines of {pool} do not share folders, so its replicas might not find their "
                    "checkpoints again. Keep it on one machine.",
                    pool=pool,
                ),
            )
        longest_s = 0 if task.reservation else (pool.longest_task_hours or 0) * HOUR
        if 0 < longest_s < min(task.limit_s, 2 * ((task.restart_s or 0) + task.grace_s)):
            raise Invalid.at(
                "restart_s" if task.restart_s else "grace_s",
                Phrase(
                    "Tasks in {pool} run for at most {hours} h at a time, "
                    "and restarting and saving would take over half of that.",
                    pool=pool,
                    hours=pool.longest_task_hours,
                ),
            )


def warnings(task: Task, pools: Sequence[Pool]) -> Iterator[str]:
    if task.resumable and (names := [pool.name for pool in pools if capabilities(pool).runs_containers]):
        yield Message("resumable_needs_volume", pools=names)
