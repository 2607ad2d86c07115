"""Every change to a node, and the catalogue in which to find one.

All that can take capacity away goes through `capacity`, and takes a `handling` and a `preview`.
"""

from scheduling.services.nodes.catalogue import (
    allocations_now,
    every_node,
    gpu_summary,
    is_barred,
    known_gpu_models,
    known_types,
    labels_and_taints,
    next_free_slot,
    state_reason,
)
from scheduling.services.nodes.edit import add_node, edit_node, set_device_access
from scheduling.services.nodes.export import export_nodes
from scheduling.services.nodes.gpu_kinds import GpuKind, kinds_of, regrouped
from scheduling.services.nodes.impact import Affected, Handling, Impact, Outcome
from scheduling.services.nodes.lifecycle import (
    migrate,
    retire,
    return_gpu_to_service,
    return_to_service,
    take_gpu_out_of_service,
    take_out_of_service,
)
from scheduling.services.nodes.maintenance import end_maintenance, schedule_maintenance
