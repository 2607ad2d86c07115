"""Comparing the GPUs that a machine has now with those on record, and telling people when they differ."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

from django.db.models import QuerySet
from django.utils import timezone

from hardware.errors import BadFile
from hardware.importers import this_machine
from hardware.importers.nvidia_smi import Reading
from hardware.importers.reporter import Sample
from hardware.models import Gpu, Node
from scheduling.backends import registry
from scheduling.backends.environment import device_uuids
from scheduling.core import events, jobs, ledger
from scheduling.engine.messages import Message, sentences
from scheduling.models import Event, EventKind

Seen = TypeVar("Seen", Reading, Sample)


class Difference(NamedTuple):
    sentence: str = ""  # empty if there is none
    missing: frozenset[int] = frozenset()  # indices
    state: str = "missing"  # or "faulty"


def as_recorded(gpus: Sequence[Gpu], board: Seen) -> Sequence[Seen]:
    """A board's slices, unless it is on record as one GPU."""
    if not board.slices or not any(gpu.mig_profile for gpu in gpus):
        return [board]
    uuid = board.reading.uuid if isinstance(board, Sample) else board.uuid
    return [board] if uuid and any(gpu.uuid == uuid for gpu in gpus) else board.slices


def match(boards: Sequence[Gpu], uuids: Sequence[str]) -> dict[int, int]:
    """By a board's index, its position among the `uuids` that the driver lists, which may be blank.

    Boards that no UUID identifies are matched in order, but only if there are as many as before.
    """
    repeats = Counter(board.uuid for board in boards)
    known = {board.uuid: board.index for board in boards if board.uuid and repeats[board.uuid] == 1}
    matched = {known[uuid]: position for position, uuid in enumerate(uuids) if uuid in known}
    if len(uuids) == len(boards):
        rest = (position for position in range(len(uuids)) if position not in matched.values())
        matched |= dict(zip([b.index for b in boards if b.index not in matched], list(rest), strict=True))
    return matched


def check(node: Node, uuids: Sequence[str], faults: Sequence[str] = ()) -> None:
    """Each difference is told once. `faults` has what the driver says is wrong with each of `uuids`."""
    if any(_news(node, uuids, faults, timezone.now())):
        with ledger.locked() as now:
            events.record_all(list(_news(node, uuids, faults, now)))


def _news(node: Node, uuids: Sequence[str], faults: Sequence[str], now: datetime) -> Iterator[Event]:
    boards = list(node.gpus.all())
    difference = _difference(node, boards, uuids)
    if not difference.sentence:
        difference = _faults(node, boards, uuids, faults)
    last = node.events.filter(kind__in=[EventKind.NODE_GPUS_DIFFER, EventKind.NODE_GPUS_MATCH]).first()
    told = last.message if last and last.kind == EventKind.NODE_GPUS_DIFFER else ""
    if not difference.sentence:
        if told:
            yield events.draft(EventKind.NODE_GPUS_MATCH, node, Message("gpus_match", node=node))
    elif (message := sentences(difference.sentence, Message(f"advice_{difference.state}"))) != told:
        yield events.draft(EventKind.NODE_GPUS_DIFFER, node, message)
        for hold in node.allocations.at(now).exclude(reservation=None):
            if not difference.missing.isdisjoint(hold.gpu_indices):
                harm = Message(f"holds_{difference.state}")
            elif difference.state == "missing" and hold.gpus and not device_uuids(boards, hold.gpu_indices):
                harm = Message("indices_shifted")
            else:
                continue
            yield events.draft(
                EventKind.RESERVATION_GPUS_DIFFER, hold.reservation, sentences(difference.sentence, harm)
            )


def _difference(node: Node, boards: Sequence[Gpu], uuids: Sequence[str]) -> Difference:
    matched = match(boards, uuids)
    if not matched and len(uuids) != len(boards) and uuids:
        return Difference(Message("gpu_count_differs", node=node, reported=len(uuids), recorded=len(boards)))
    missing = [
        board.index
        for board in boards
        if board.in_service
        and (board.index not in matched or _is_another(board, uuids[matched[board.index]]))
    ]
    if missing:
        which = Message("gpu_indices", n=len(missing), indices=missing)
        sentence = Message("gpus_missing", node=node, which=which)
        return Difference(sentence, frozenset(missing))
    whole = {board.index for board in boards if not board.mig_profile}  # slices are numbered by us
    positions = [matched[index] for index in sorted(matched.keys() & whole)]
    if positions != sorted(positions) or len(uuids) > len(boards):
        return Difference(Message("gpus_renumbered", node=node))
    return Difference()


def _faults(node: Node, boards: Sequence[Gpu], uuids: Sequence[str], faults: Sequence[str]) -> Difference:
    working = {board.index for board in boards if board.in_service}
    matched = sorted(match(boards, uuids).items()) if faults else []
    faulty = {index: faults[position] for index, position in matched if index in working and faults[position]}
    said = (Message("gpu_faulty", index=index, node=node, fault=fault) for index, fault in faulty.items())
    return Difference(sentences(*said), frozenset(faulty), "faulty")


def _is_another(board: Gpu, uuid: str) -> bool:
    return bool(board.uuid and uuid and board.uuid != uuid)


def request_local_checks() -> None:
    """A local pool has no reporter, so the worker on its host looks."""
    for host in set(_local_nodes().values_list("pool__host", flat=True)) - {""}:
        jobs.send("backends.check_gpus", host, queue=jobs.host_queue(host))


def check_this_host(host: str) -> None:
    try:
        uuids = [gpu.uuid for gpu in this_machine.describe().gpus]
    except BadFile:  # the driver does not answer, so it offers no GPU
        uuids = []
    for node in _local_nodes().filter(pool__host=host, address=host):
        check(node, uuids)


def _local_nodes() -> QuerySet[Node]:
    """Those that `import_nodes --this-machine` described, and that have GPUs."""
    on_one_host = registry.backends_with(runs_on_one_host=True)
    nodes = Node.objects.filter(pool__backend__in=on_one_host, source=this_machine.SOURCE)
    return nodes.exclude(state=Node.State.RETIRED).exclude(gpus=None)
