"""How to get on a reservation's machines."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.translation import gettext

from scheduling.backends import registry
from scheduling.backends.environment import (
    device_names,
    device_uuids,
    framework_variables,
    share_variables,
    visible_devices,
)
from scheduling.core.holdings import held_to_the_end
from scheduling.models import Allocation, Reservation, ReservationState


@dataclass(frozen=True, slots=True)
class Machine:
    node: str
    address: str  # its login address, or else its name
    gpu_indices: list[int]
    gpu_uuids: list[str]  # beside the indices, or empty where they are not all known
    cpus: int
    memory_gib: int
    environment: dict[str, str]  # empty where the cluster picks the devices

    @property
    def exports(self) -> str:
        """A line to paste into a shell."""
        pairs = " ".join(f"{name}={value}" for name, value in self.environment.items())
        return f"export {pairs}" if pairs else ""


@dataclass(frozen=True, slots=True)
class Access:
    machines: list[Machine]  # none unless it is approved or running
    is_provisional: bool  # it may still be moved to other machines or GPUs

    def as_text(self) -> str:
        lines = [
            f"{each.address}: {each.exports}" if each.exports else each.address for each in self.machines
        ]
        if self.is_provisional:
            lines.append(gettext("These are provisional until the reservation starts."))
        return "\n".join(lines)


def access_details(reservation: Reservation) -> Access:
    """For those inside the reservation: the caller checks that."""
    return access_details_of([reservation])[reservation.pk]


def access_details_of(reservations: Sequence[Reservation]) -> dict[int, Access]:
    """By id, in two queries."""
    holding = {reservation.pk: reservation for reservation in reservations if reservation.is_holding}
    machines = defaultdict(list)
    rows = held_to_the_end(Allocation.objects.filter(reservation__in=holding))
    for row in rows.select_related("node", "pool").prefetch_related("node__gpus").order_by("node_id"):
        is_nominal = not registry.capabilities(row.pool).pins_devices
        gpus = [] if is_nominal else list(row.node.gpus.all())
        machines[row.reservation_id].append(
            Machine(
                node=row.node.name,
                address=row.node.address or row.node.name,
                gpu_indices=row.gpu_indices,
                gpu_uuids=device_uuids(gpus, row.gpu_indices),
                cpus=row.cpus,
                memory_gib=row.memory_gib,
                environment={}
                if is_nominal
                else visible_devices(device_names(gpus, row.gpu_indices))
                | share_variables(row)
                | framework_variables(row),
            )
        )
    return {
        each.pk: Access(machines[each.pk], each.state == ReservationState.APPROVED and not each.named_nodes)
        for each in reservations
    }
