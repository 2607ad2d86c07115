"""Taking a GPU out of service when its driver has lost it, or calls it faulty. An admin returns it."""

from collections.abc import Sequence

from hardware import mig
from hardware.importers.nvidia_smi import Reading
from hardware.models import Node
from hardware.phrases import Phrase
from scheduling.services.nodes import lifecycle
from scheduling.services.nodes.impact import Handling
from scheduling.services.sync.usage import gpu_checks

MISSING = Phrase("the driver no longer lists it")


def withdraw(node: Node, readings: Sequence[Reading]) -> None:
    """Bookings of the GPU move where they can. Nothing is done if the readings cannot be told apart."""
    gpus, boards = list(node.gpus.all()), {each.uuid: each.fault for each in readings}
    readings = [device for each in readings for device in gpu_checks.as_recorded(gpus, each)]
    matched = gpu_checks.match(gpus, [each.uuid for each in readings])
    for gpu in gpus if matched else ():
        fault = readings[matched[gpu.index]].fault if gpu.index in matched else gpu.uuid and MISSING
        if gpu.mig_profile:  # one that has gone from a sound board is being repartitioned
            fault = boards.get(mig.board_uuid(gpu.uuid), fault)
        if fault and gpu.in_service:
            lifecycle.take_gpu_out_of_service(None, node, gpu.index, fault, handling=Handling.FORCE)
