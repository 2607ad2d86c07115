"""One node's future: a short list of claims on it."""

from collections.abc import Iterable
from math import inf
from operator import itemgetter

# Start, end, GPUs, CPUs, GiB of memory, and whether a borrower may run up to its start.
# A plain tuple, because a cycle makes one for every hold in the ledger.
Claim = tuple[float, float, int, int, int, bool]

# GPUs, CPUs and GiB of memory. In a Room the GPUs are a set; in a Need they are a count.
Room = tuple[int, float, float]
Need = tuple[int, int, int]

by_end = itemgetter(1)


def room(claims: Iterable[Claim], whole: Room, start: float, end: float) -> Room:
    """What is free of `whole` all through [start, end)."""
    gpus, cpus, memory = whole
    ahead = []
    for claim in claims:
        if claim[0] < end and claim[1] > start:
            gpus &= ~claim[2]
            if claim[3] or claim[4]:
                ahead.append(claim)
    if not ahead:
        return gpus, cpus, memory
    # Use only rises where a claim begins, so those are the only moments to look at.
    most_cpus = most_memory = 0
    for moment in {claim[0] if claim[0] > start else start for claim in ahead}:
        used_cpus = used_memory = 0
        for since, until, _, claim_cpus, claim_memory, _ in ahead:
            if since <= moment < until:
                used_cpus += claim_cpus
                used_memory += claim_memory
        most_cpus, most_memory = max(most_cpus, used_cpus), max(most_memory, used_memory)
    return gpus, cpus - most_cpus, memory - most_memory


def holds(free: Room, need: Need) -> bool:
    """Needing none of something fits even a node that has shrunk below what is held of it."""
    return (
        free[0].bit_count() >= need[0]
        and (not need[1] or free[1] >= need[1])
        and (not need[2] or free[2] >= need[2])
    )


def earliest(claims: list[Claim], whole: Room, need: Need, after: float, length_s: float) -> float:
    """The first moment from which `need` is free for `length_s`, or infinity."""
    if not holds(whole, need):
        return inf
    start = after
    while start < inf:
        end = start + length_s
        in_the_way = [claim for claim in claims if claim[0] < end and claim[1] > start]
        in_the_way.sort(key=by_end, reverse=True)
        gpus = whole[0]
        for claim in in_the_way:
            gpus &= ~claim[2]
            if gpus.bit_count() < need[0]:
                start = claim[1]  # this claim and those that outlast it leave too few
                break
        else:
            if not (need[1] or need[2]) or holds(room(in_the_way, whole, start, end), need):
                return start
            start = in_the_way[-1][1]
    return inf


def pick_gpus(claims: Iterable[Claim], free: int, count: int, end: float, avoid: int = 0) -> int:
    """Take the GPUs that are next claimed soonest after `end`, which leaves the longest gaps whole."""
    if free.bit_count() == count:
        return free
    soonest = [claim[2] & ~avoid for claim in sorted(claim for claim in claims if claim[0] >= end)]
    picked = 0
    for offer in (*soonest, ~avoid, avoid):
        offer &= free & ~picked
        while offer and picked.bit_count() < count:
            lowest = offer & -offer
            picked |= lowest
            offer ^= lowest
    return picked
