"""What a backend needs in order to start a replica."""

from dataclasses import replace

from scheduling.backends import sessions
from scheduling.backends.capabilities import Capabilities
from scheduling.backends.environment import (
    device_names,
    replica_environment,
    with_torch_options,
    without_clashes,
)
from scheduling.backends.state import Launch
from scheduling.models import CapturedEnvironment, Login, Replica


def of(replica: Replica, capabilities: Capabilities, rejections: int = 0) -> Launch:
    task, role, held = replica.attempt.task, replica.role, replica.allocation
    roles = list(task.roles.all())
    launch = Launch(
        command=role.command,
        environment=replica_environment(replica, roles),
        replicas=sum(each.replicas for each in roles),
        pool=held.pool_id,
        node=held.node_id,
        devices=device_names(held.node.gpus.all(), held.gpu_indices),
        mig_profile=task.mig_profile,
        cpus=role.cpus,
        memory_gib=role.memory_gib,
        project=task.project_id,
        image=task.image,
        tolerations=task.tolerations,
        rejections=rejections,
        directory=task.directory,
        setup=task.setup,
    )
    return sessions.launch(launch, replica, capabilities) if task.is_interactive else launch


def as_owner(launch: Launch, login: Login, shell: CapturedEnvironment | None) -> Launch:
    """With its owner's account, and the environment of the shell from which it was submitted."""
    shell = shell or CapturedEnvironment()
    variables = without_clashes(shell.variables, launch.environment)
    environment = with_torch_options(launch.environment, shell.variables)
    return replace(
        launch,
        environment=environment,
        account=login.name,
        uid=login.uid,
        captured_environment=variables,
        umask=shell.umask,
    )
