"""Dividing the time between two reports among those who held each GPU. Metering and history add these up."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from scheduling.engine.parts import WHOLE
from scheduling.models import Allocation, GpuReading


class Observation(NamedTuple):
    """One report's readings, and the indices of the GPUs that an intruder was using."""

    at: datetime
    readings: Sequence[GpuReading] = ()
    intruded: frozenset[int] = frozenset()


class Holder(NamedTuple):
    """A reservation's own task has both ids. A borrower has only its own, since the lender is not charged."""

    reservation: int | None = None
    task: int | None = None


class Interval(NamedTuple):
    """A period in which a holder had one GPU or part of it, and the reading that stands for it."""

    start: datetime
    end: datetime
    holder: Holder
    reading: GpuReading
    is_intruded: bool  # the work that was seen is someone else's
    gpus: float = 1
    power_share: float = 1  # a shared board's power is divided in proportion to the parts that are held


def between(before: Observation, after: Observation, allocations: Sequence[Allocation]) -> Iterator[Interval]:
    """A reading stands for the time since the last. A holder that has left in between keeps its last.

    One that came and went between the two was not observed, and is never given another's reading.
    """
    for index in sorted({each.index for each in (*before.readings, *after.readings)}):
        held = [each for each in allocations if index in each.gpu_indices]
        seen = {
            holder: (reading, index in observation.intruded)
            for observation in (before, after)
            for reading in observation.readings
            if reading.index == index
            for holder in _holders(held, observation.at)
        }
        changes = {at for each in held for at in (each.start, each.end) if before.at < at < after.at}
        for start, end in pairwise(sorted({before.at, *changes, after.at})):
            shares = _holders(held, start)
            has_tasks = any(holder.task for holder in shares)
            for holder in filter(seen.__contains__, shares):
                reading, is_intruded = seen[holder]
                parts = shares[holder] / WHOLE, shares[holder] / shares.total()
                yield Interval(
                    start, end, holder, reading, is_intruded or (has_tasks and not holder.task), *parts
                )


def _holders(allocations: Sequence[Allocation], at: datetime) -> Counter[Holder]:
    """Each holder's parts of one GPU. A reservation has those that no task inside it has."""
    held = {each.pk: each for each in allocations if each.start <= at < each.end}
    shares = Counter[Holder]()
    for each in held.values():
        holder = Holder(each.task.reservation_id, each.task.pk) if each.task else Holder(each.reservation_id)
        shares[holder] += each.share
        if parent := held.get(each.parent_id or 0):
            shares[Holder(parent.reservation_id)] -= each.share
    return +shares or Counter({Holder(): WHOLE})
