"""Making room by moving reservations that have not started.

    n1  AAAAAA......        n1  AAAAAABBBBBB
    n2  ......BBBBBB   ->   n2  ...RRRRRR...

The request goes where it displaces least. Each displaced allocation then does the same, and so on, until
all are placed or the effort is spent. An allocation grows costlier each time it is displaced, so the search
escapes from loops and learns which allocations are hard to place. It works on a copy of the calendar,
so a search that fails changes nothing.
"""

import heapq
import math
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from operator import attrgetter

from scheduling.engine import timeline
from scheduling.engine.booking.calendar import FREEZE_S, Calendar, horizon
from scheduling.engine.booking.exclusivity import WHOLE_NODE, fit
from scheduling.engine.booking.placement import Demand, Fit, Offer, best_offers, excluding, must_stay, offer
from scheduling.engine.booking.request import Request
from scheduling.engine.fleet import Allocation, Kind
from scheduling.engine.matching import Candidate
from scheduling.engine.resources import Assignment, amount_of, count
from scheduling.engine.timeline import Timeline

# Effort is counted in allocations looked at, so that a decision does not depend on the machine's speed.
MAX_EFFORT = 1_000_000
EFFORT_PER_NODE = 20_000
COST_OF_A_TIMELINE = 10
COST_OF_AN_OFFER = 40
FREE_CHOICES = 4  # how many free nodes a displaced allocation compares
BREADTH = 32  # if none is free, on how many nodes it considers displacing others


def effort_for(calendar: Calendar) -> int:
    return min(MAX_EFFORT, EFFORT_PER_NODE * len(calendar.nodes))


def difficulty(allocation: Allocation) -> float:
    """Wide allocations are harder to place again than narrow ones; long ones too, but less so."""
    return max(1, count(allocation.devices)) * math.sqrt(allocation.end - allocation.start)


def _may_move(request: Request, calendar: Calendar, rivals: Sequence[Allocation], now: float) -> set[int]:
    """The reservations that the calendar shows whole, in time and in nodes, and that may go anywhere."""
    since, until = horizon(request)
    earliest = max(since, now + FREEZE_S)
    return {
        holder
        for holder, nodes in Counter(each.holder for each in rivals if each.kind is Kind.RESERVATION).items()
        if (other := calendar.movable.get(holder))
        and (other.start > earliest and other.end <= until and other.nodes == nodes)
        and not other.named_nodes
    }


class Rearrangement:
    """One search. With `cutting`, preemptible tasks may be ended at the request's start as well."""

    def __init__(self, request: Request, calendar: Calendar, now: float, effort: int, cutting: bool) -> None:
        self.request, self.calendar, self.effort = request, calendar, effort
        self.timelines: dict[int, Timeline] = {node: [] for node in calendar.nodes}
        self.placed: dict[int, dict[int, Allocation]] = defaultdict(dict)  # by reservation, then by id
        self.prices: dict[int, float] = {}  # by id, for the allocations that may move
        self.originals: dict[int, Allocation] = {}  # by id, the displaced allocations as they first were
        self.unplaced: list[tuple[float, int, Allocation]] = []  # a heap: the costliest, then the earliest
        self.displacements = 0
        self.cut: list[Allocation] = []
        self.turn = 0
        rivals = list(chain.from_iterable(calendar.rivals(request, *horizon(request)).values()))
        may_move = _may_move(request, calendar, rivals, now)
        for each in rivals:
            if each.kind is Kind.RESERVATION and each.holder in may_move:
                self.prices[each.id] = difficulty(each)
                self.placed[each.holder][each.id] = each
            elif cutting and each.preemptible and each.end > request.start:
                self.cut.append(each)
                each = replace(each, end=request.start)
            self.timelines[each.node].append(each)

    def run(self, gpu_model: str, demands: Sequence[Demand], pinned: bool) -> Fit | None:
        """A `pinned` request stays where the demands put it; otherwise it may be displaced too."""
        request = self.request = replace(self.request, gpu_model=gpu_model)
        offers = best_offers(request, demands, lambda node: self._rivals(node, request), self._price)
        if not offers:
            return None
        for number, chosen in enumerate(offers, start=1):
            new = self._accept(chosen, request, request.id, -number)
            if not pinned:
                self.prices[new.id] = difficulty(new)
        while self.unplaced:
            *_, hardest = heapq.heappop(self.unplaced)
            if self.effort <= 0 or not (found := self._best_offer(hardest)):
                return None
            self._accept(found, hardest, hardest.holder, hardest.id)
        cut = tuple(sorted(task.id for task in self.cut if not self._restore(task)))
        moved = {each.holder for each in self.originals.values() if each.id > 0 and not self._restore(each)}
        moves = {holder: self._assignments(holder) for holder in sorted(moved)}
        return Fit(self._assignments(request.id), gpu_model, moves, cut)

    def _price(self, allocation: Allocation) -> float | None:
        return self.prices.get(allocation.id)

    def _rivals(self, node: int, period: Request | Allocation) -> Timeline:
        self.effort -= COST_OF_A_TIMELINE + len(self.timelines[node])
        return timeline.during(self.timelines[node], period.start, period.end)

    def _best_offer(self, displaced: Allocation) -> Offer | None:
        """A free fit on any node, or else the cheapest among the next few nodes in turn."""
        holder = displaced.holder
        owner = self.request if holder == self.request.id else self.calendar.movable[holder]
        need = WHOLE_NODE if owner.is_for_devices else amount_of(displaced)
        siblings = {each.node for each in self.placed[holder].values()}
        # To a request the empty model means any, but here it means GPUs whose model is not recorded.
        candidates = self.calendar.candidates(owner).get(owner.gpu_model if owner.gpus else "", [])
        self.turn = (self.turn + BREADTH) % max(1, len(candidates))
        candidates = candidates[self.turn :] + candidates[: self.turn]
        for price, enough in ((must_stay, FREE_CHOICES), (self._price, BREADTH)):
            found = (
                offer(each, need, owner, self._rivals(each.node.id, displaced), price)
                for each in candidates
                if each.node.id not in siblings
            )
            if offers := list(islice(filter(None, found), enough)):
                break
        self.effort -= COST_OF_AN_OFFER * len(offers)
        return min(offers, key=attrgetter("rank"), default=None)

    def _accept(self, chosen: Offer, period: Request | Allocation, holder: int, id: int) -> Allocation:
        for gone in chosen.displaced:
            self._remove(gone)
            self.originals.setdefault(gone.id, gone)
            self.prices[gone.id] += difficulty(gone)
            self.displacements += 1
            heapq.heappush(self.unplaced, (-self.prices[gone.id], self.displacements, gone))
        new = Allocation.of(chosen.assignment, period.start, period.end, Kind.RESERVATION, holder, id)
        self._add(new)
        return new

    def _remove(self, allocation: Allocation) -> None:
        self.timelines[allocation.node] = excluding(self.timelines[allocation.node], [allocation])
        if allocation.kind is Kind.RESERVATION:
            del self.placed[allocation.holder][allocation.id]

    def _add(self, allocation: Allocation) -> None:
        insort(self.timelines[allocation.node], allocation, key=attrgetter("start"))
        if allocation.kind is Kind.RESERVATION:
            self.placed[allocation.holder][allocation.id] = allocation

    def _restore(self, original: Allocation) -> bool:
        """Put an allocation back as it was, if the search turned out not to need its devices."""
        siblings = self.placed[original.holder] if original.kind is Kind.RESERVATION else {}
        if any(each.node == original.node and each.id != original.id for each in siblings.values()):
            return False
        candidate = Candidate.of(self.calendar.nodes[original.node], original.devices)
        rivals = excluding(self._rivals(original.node, original), [original])
        if fit(candidate, amount_of(original), rivals) is None:
            return False
        self._remove(siblings.get(original.id, original))
        self._add(original)
        return True

    def _assignments(self, holder: int) -> tuple[Assignment, ...]:
        return tuple(each.assignment for each in sorted(self.placed[holder].values(), key=attrgetter("node")))
