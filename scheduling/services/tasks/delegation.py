"""What a task may ask of a pool whose cluster has a scheduler of its own, and its defaults there."""

from collections.abc import Sequence
from dataclasses import replace

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.errors import Invalid
from scheduling.services.tasks.spec import TaskSpec


def completed(spec: TaskSpec, pools: Sequence[Pool], default_limit_s: int) -> TaskSpec:
    """Raises Invalid."""
    if not (theirs := [pool for pool in pools if registry.capabilities(pool).has_own_scheduler]):
        return spec
    if len(spec.roles) > 1:
        raise Invalid.at("roles", Phrase("A task in {pool} is one job, so it has one role.", pool=theirs[0]))
    if spec.preemptible and spec.reservation is None:
        raise Invalid.at(
            "preemptible",
            Phrase("{pool} lends no reserved GPUs, so no task there is preemptible.", pool=theirs[0]),
        )
    most_s = min(registry.setup_of(pool).max_limit_s or default_limit_s for pool in theirs)
    is_capped = most_s < default_limit_s and not spec.limit_s and not spec.resumable
    return replace(spec, limit_s=most_s) if is_capped else spec
