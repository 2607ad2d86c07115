"""Options that are accepted and have no effect where a task runs. Whoever submits it is told."""

from collections.abc import Iterator, Sequence

from hardware.models import Pool
from hardware.phrases import Phrase, lines_of
from scheduling.backends.environment import OLDER_TORCH_OPTIONS, TORCH_FRACTION, TORCH_OPTIONS
from scheduling.backends.registry import capabilities
from scheduling.engine.messages import Message
from scheduling.engine.parts import is_part
from scheduling.models import EventKind, Task
from scheduling.services.tasks.spec import TaskSpec


def warnings(spec: TaskSpec, pools: Sequence[Pool]) -> Iterator[str]:
    on_host = [pool.name for pool in pools if not capabilities(pool).runs_containers]
    if on_host and spec.image.strip():
        yield Phrase(
            "The image is ignored in {pools:or}: the command runs directly on the host, in no container.",
            pools=on_host,
        )
    unlimited = [pool.name for pool in pools if not capabilities(pool).limits_resources]
    if unlimited and any(role.cpus or role.memory_gib for role in spec.roles):
        yield Phrase(
            "CPUs and memory are counted in {pools:or}, but the command is not held to them.", pools=unlimited
        )
    as_others = [pool.name for pool in pools if not capabilities(pool).runs_as_user]
    if as_others and (spec.directory or spec.setup.strip() or spec.captured_environment):
        yield Message("folder_ignored", pools=as_others)
    direct = [pool.name for pool in pools if not capabilities(pool).has_own_scheduler]
    if direct and spec.sbatch_options.strip():
        yield Phrase("Its sbatch options are ignored in {pools:or}, where no Slurm runs it.", pools=direct)
    for name in sorted(spec.environment):
        if ignoring := [pool.name for pool in pools if name in capabilities(pool).ignored_variables]:
            yield Phrase(
                "{name} is ignored in {pools:or}: the cluster picks the devices.", name=name, pools=ignoring
            )
    options = {**spec.captured_environment, **spec.environment}.get(OLDER_TORCH_OPTIONS)
    is_shared = not spec.mig_profile and any(is_part(role.gpus) for role in spec.roles)
    if is_shared and options is not None and TORCH_FRACTION not in options:
        yield Phrase(
            "With {older} set, PyTorch is not held to its share of the GPU's memory. Use {newer} instead.",
            older=OLDER_TORCH_OPTIONS,
            newer=TORCH_OPTIONS,
        )
    if spec.reservation is not None and spec.preemptible:
        yield Phrase("Being preemptible is ignored inside a reservation, whose GPUs are its own.")
    if spec.reservation is not None and spec.deferrable:
        yield Phrase("Waiting for cleaner electricity is ignored inside a reservation, whose time is set.")


def warnings_of(task: Task) -> list[str]:
    """The warnings given at submission, which that event's note keeps."""
    submitted = task.events.filter(kind=EventKind.TASK_SUBMITTED).first()
    return lines_of(submitted.note) if submitted else []
