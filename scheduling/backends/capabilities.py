"""What a backend can do. Code outside the backends asks this, and never a backend's name."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Capabilities:
    runs_tasks: bool = False
    runs_sessions: bool = False  # shells at least, which `Backend.route` reaches
    runs_containers: bool = False  # a task needs an image; other backends ignore it
    runs_as_service: bool = False  # under the service's own account, so only for trusted users
    runs_as_user: bool = False  # under its owner's Unix account, in a folder that they choose
    runs_on_one_host: bool = False  # on `Pool.host`, whatever the nodes are called
    limits_resources: bool = False  # a task is held to its CPUs and memory
    pins_devices: bool = False  # work gets the very GPUs that the ledger names, not just that many
    shares_gpus: bool = False  # it can put several pieces of work on one GPU
    allows_direct_use: bool = False  # people can use a reservation without submitting a task
    takes_reporters: bool = False  # it does not see the use of its GPUs by itself
    discovers_nodes: bool = False  # its cluster describes the nodes, and overwrites edits
    has_agents: bool = False  # each node runs `tide-agent`, which calls us
    has_own_scheduler: bool = False  # tasks wait in its queue, and it reserves only whole nodes
    stops_processes: bool = False  # it can warn and stop work that we did not launch
    ignored_variables: tuple[str, ...] = ()  # left out of a task's environment, since they choose devices

    @property
    def runs_notebooks(self) -> bool:
        """A cluster with its own scheduler is reached through its login node, which gives only a prompt."""
        return self.runs_sessions and not self.has_own_scheduler
