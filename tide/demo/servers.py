"""Made-up readings from the workstations, with one of each flag among them."""

import random
from datetime import datetime

from django.utils import timezone

from hardware.importers.nvidia_smi import Reading
from hardware.importers.reporter import Sample
from hardware.models import Gpu, Node
from scheduling.models import Allocation
from scheduling.services.reservations.timekeeping import start_reservations
from scheduling.services.usage import latest, receiving
from tide.demo.people import Cast
from tide.demo.work import ask, book

POOL = "Workstations"
FORGETFUL, INTRUDED_ON = "protein-folding", "speech"
INTRUDER, UNBOOKED = "climate-lab", "visitor"


def arrange(cast: Cast, now: datetime) -> None:
    for project in (FORGETFUL, INTRUDED_ON):
        book(cast, ask(project, POOL, 2, now, 72, task_type="debugging"))
    start_reservations()
    report()


def report() -> None:
    """What the pool's reporters would post now."""
    holds = Allocation.objects.at(timezone.now()).filter(pool__name=POOL)
    logins: dict[tuple[int, int], str] = {}
    for hold in holds.select_related("reservation__owner", "reservation__project"):
        for position, index in enumerate(hold.gpu_indices):
            logins[hold.node_id, index] = _login(hold, position)
    nodes = list(latest.watchable_nodes().filter(pool__name=POOL).prefetch_related("gpus"))
    free = [(node.pk, gpu.index) for node in nodes for gpu in node.gpus.all()]
    logins |= dict.fromkeys([each for each in free if each not in logins][-1:], UNBOOKED)
    for node in nodes:
        receiving.receive(node, _samples(node, logins))


def _login(hold: Allocation, position: int) -> str:
    if not hold.reservation or hold.reservation.project.name == FORGETFUL:
        return ""
    intruded = hold.reservation.project.name == INTRUDED_ON and position == 1
    return INTRUDER if intruded else hold.reservation.owner.username


def _samples(node: Node, logins: dict[tuple[int, int], str]) -> list[Sample]:
    return [_sample(gpu, logins.get((node.pk, gpu.index), "")) for gpu in node.gpus.all()]


def _sample(gpu: Gpu, login: str) -> Sample:
    load, total_mib = random.uniform(0.7, 1) if login else 0, (gpu.memory_gib or 24) * 1024
    reading = Reading(
        index=gpu.index,
        model=gpu.model,
        uuid=gpu.uuid,
        bus_id="",
        driver="",
        mig=False,
        memory_total_mib=total_mib,
        memory_used_mib=total_mib * random.Random(gpu.pk).uniform(0.4, 0.95) if login else 3,
        utilisation_percent=round(100 * load),
        temperature_celsius=round(random.uniform(31, 35) + 42 * load),
        watts=round(random.uniform(16, 22) + 400 * load),
    )
    return Sample(reading, (login,) if login else ())
