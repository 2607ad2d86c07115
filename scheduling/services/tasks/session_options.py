"""What a shell or a notebook may ask for, and its defaults."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.backends.registry import capabilities
from scheduling.errors import Invalid
from scheduling.models.task import KIND_NOUNS, MAX_SESSION_S
from scheduling.services.tasks.spec import TaskSpec

DEFAULT_LIMIT_S = 4 * 3600  # in the queue; inside a reservation it lasts until that ends
# Each of these could start it while nobody is there.
ONLY_FOR_BATCH = {
    "deferrable": Phrase("wait for cleaner electricity"),
    "preemptible": Phrase("be preemptible"),
    "resumable": Phrase("be paused"),
    "retries": Phrase("have retries"),
    "array": Phrase("be a sweep"),
    "each": Phrase("be a sweep"),
}


def completed(spec: TaskSpec, pools: Sequence[Pool]) -> TaskSpec:
    """Raises Invalid."""
    for option, what in ONLY_FOR_BATCH.items():
        if getattr(spec, option, None):
            raise Invalid.at(option, Phrase("A {kind} cannot {what}.", kind=KIND_NOUNS[spec.kind], what=what))
    if [role.replicas for role in spec.roles] != [1] or spec.roles[0].command.strip():
        raise Invalid.at(
            "roles", Phrase("A {kind} has one replica, and no command.", kind=KIND_NOUNS[spec.kind])
        )
    if spec.limit_s and spec.limit_s > MAX_SESSION_S:
        raise Invalid.at(
            "limit_s",
            Phrase(
                "A {kind} runs for at most {hours} h.",
                kind=KIND_NOUNS[spec.kind],
                hours=MAX_SESSION_S // 3600,
            ),
        )
    for pool in pools:
        if not capabilities(pool).runs_sessions:
            raise Invalid.at("pools", Phrase("{pool} has no shells or notebooks.", pool=pool))
    images = (pool.session_image for pool in pools if capabilities(pool).runs_containers)
    return replace(
        spec,
        name=spec.name.strip() or f"{spec.kind}-{secrets.token_hex(3)}",
        image=spec.image.strip() or next(images, ""),
        deferrable=False,
    )
