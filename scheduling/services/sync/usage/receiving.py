"""Taking in a server's report."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from hardware.importers.reporter import Sample
from hardware.models import Gpu, Node
from hardware.phrases import Phrase
from scheduling.core.locks import try_lock
from scheduling.engine.attribution import ExternalWork
from scheduling.errors import Conflict
from scheduling.models import Allocation, ExternalWorkload, GpuReading, NodeReport, Reservation
from scheduling.models.external import FRESH_FOR
from scheduling.services.sync import external
from scheduling.services.sync.usage import (
    gpu_checks,
    history,
    idle_sessions,
    idleness,
    metering,
    shared_gpus,
    unbooked,
)
from scheduling.services.sync.usage.intervals import Observation, between


def receive(node: Node, samples: Sequence[Sample]) -> None:
    """Readings are not in the ledger, so its lock is taken only for what follows from them, such as an alert.

    A report is dropped if another of the same node is being taken in.
    """
    gpus = list(node.gpus.all())
    samples = [device for each in samples for device in gpu_checks.as_recorded(gpus, each)]
    uuids, faults = [each.reading.uuid for each in samples], [each.reading.fault for each in samples]
    gpu_checks.check(node, uuids, faults)  # even if the report is then refused
    by_index = _by_index(node, gpus, samples)
    with try_lock(f"readings:{node.pk}") as is_held:
        if is_held:
            _record(node, by_index, timezone.now())


def _record(node: Node, samples: Mapping[int, Sample], now: datetime) -> None:
    """Readings are dated on arrival, so a server's clock does not matter."""
    last = NodeReport.objects.filter(node=node, at__range=(now - FRESH_FOR, now)).first()
    # Nothing is carried across a silence: neither time used nor how long a GPU has been idle.
    before = _observation(node, last.at, list(last.gpus.all())) if last else Observation(now)
    held = Allocation.objects.filter(node=node, start__lte=now, end__gt=before.at, gpus__gt=0)
    allocations = list(held.select_related("reservation", "task", "replica").order_by("-start", "-pk"))
    reserved = [each for each in allocations if each.reservation and each.end > now]
    # The reading of a shared GPU names its oldest reservation.
    holders = {index: each.reservation for each in reserved for index in each.gpu_indices}
    report = NodeReport(node=node, at=now)
    readings = [_reading(report, index, sample, holders.get(index)) for index, sample in samples.items()]

    idleness.follow(report, readings, before.readings, reserved)
    idle_sessions.follow(node, samples, allocations, now, after_silence=last is None)
    external.record(Node.objects.filter(pk=node.pk), _work(node, samples), sees_all=False)
    shared_gpus.attribute(node, readings, samples, allocations)
    intervals = list(between(before, _observation(node, now, readings), allocations))
    with transaction.atomic():
        report.save()
        report.gpus.all().delete()
        GpuReading.objects.bulk_create(readings)
        unbooked.follow(node, now)
        history.record(node, intervals)
        metering.add_up(intervals, now)
    for reservation in {each.reservation for each in reserved if each.reservation}:
        idleness.note_seen(reservation, now)


def _work(node: Node, samples: Mapping[int, Sample]) -> Iterator[ExternalWork]:
    """One piece for each owner on each busy GPU. A GPU can be busy with no process to be seen."""
    for index, sample in samples.items():
        for login, pid, start, protected, replica in sample.owners:
            if not replica:
                key = f"{index}/{login}" + (f"/{pid}/{start}" if pid else "")
                work = ExternalWork(key, node.pk, 1, [index], login=login)
                yield work._replace(pid=pid, process_start=start, protected=protected)
        if sample.is_busy and not sample.owners:
            yield ExternalWork(f"{index}", node.pk, 1, [index])


def _observation(node: Node, at: datetime, readings: Sequence[GpuReading]) -> Observation:
    intruded = ExternalWorkload.objects.filter(node=node, verdict=ExternalWorkload.Verdict.INTRUDER).devices()
    return Observation(at, readings, frozenset(index for _, index in intruded))


def _by_index(node: Node, boards: Sequence[Gpu], samples: Sequence[Sample]) -> dict[int, Sample]:
    matched = gpu_checks.match(boards, [each.reading.uuid for each in samples])
    if not matched:
        raise Conflict(
            Phrase(
                "The report has {reported} GPUs and {node} has {recorded}, with no UUID in common, so "
                "there is no telling which is which. Import the node again from `nvidia-smi -q -x`.",
                reported=len(samples),
                node=node,
                recorded=len(boards),
            )
        )
    return {index: samples[position] for index, position in matched.items()}


def _reading(report: NodeReport, index: int, sample: Sample, holder: Reservation | None) -> GpuReading:
    return GpuReading(
        report=report,
        index=index,
        utilisation_percent=sample.reading.utilisation_percent,
        memory_used_mib=sample.reading.memory_used_mib,
        memory_total_mib=sample.reading.memory_total_mib,
        temperature_celsius=sample.reading.temperature_celsius,
        watts=sample.reading.watts,
        fault=sample.reading.fault,
        is_busy=sample.is_busy,
        reservation=holder,
    )
