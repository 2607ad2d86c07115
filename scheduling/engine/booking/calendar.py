"""One pool's future: who holds what on each node."""

import math
from collections.abc import Iterable, Mapping
from copy import copy
from itertools import chain
from operator import attrgetter
from typing import Any

from scheduling.engine import timeline
from scheduling.engine.booking.request import Request, candidates_by_model
from scheduling.engine.fleet import Allocation, Kind, Node
from scheduling.engine.matching import Candidate, Requirements
from scheduling.engine.parts import to_parts
from scheduling.engine.timeline import Timeline

FREEZE_S = 10 * 60  # a reservation this close to its start stays where it is
REACH_S = 7 * 24 * 3600  # how far before and after a request others may be moved for it


def horizon(request: Request) -> tuple[float, float]:
    """The period whose allocations `book` and `extend` may look at."""
    return request.start - REACH_S, request.end + REACH_S


class Calendar:
    """A pool's nodes and top-level allocations. Nothing in the engine changes a calendar.

    `movable` has the approved reservations that may be moved, each with the GPU model it was given.
    `student_gpus` has each class's share for a student, by project.
    """

    def __init__(
        self,
        nodes: Iterable[Node],
        allocations: Iterable[Allocation],
        movable: Mapping[int, Request] | None = None,
        student_gpus: Mapping[int | None, float] = {},
    ) -> None:
        self.student_gpus = student_gpus
        self.nodes = {node.id: node for node in sorted(nodes, key=attrgetter("id"))}
        self._restricts_projects = any(node.projects is not None for node in self.nodes.values())
        self._is_delegated = any(node.is_delegated for node in self.nodes.values())
        self._candidates: dict[tuple[object, ...], dict[str, list[Candidate]]] = {}
        self._fill(allocations, movable)

    def of_nodes(self, nodes: Iterable[Node], allocations: Iterable[Allocation] = ()) -> "Calendar":
        """A calendar of only some of this one's nodes."""
        return Calendar(nodes, allocations, student_gpus=self.student_gpus)

    def with_allocations(
        self, allocations: Iterable[Allocation], movable: Mapping[int, Request] | None = None
    ) -> "Calendar":
        """Another calendar of the same nodes, which shares this one's cache of candidates."""
        other = copy(self)
        other._fill(allocations, movable)
        return other

    def _fill(self, allocations: Iterable[Allocation], movable: Mapping[int, Request] | None) -> None:
        self.movable = {} if movable is None else movable
        self.timelines = timeline.by_node(self.nodes, allocations)
        self.preemptible = [each for each in chain.from_iterable(self.timelines.values()) if each.preemptible]
        self.answers: dict[tuple[object, ...], Any] = {}  # a cache for `decision`
        self._rivals: dict[tuple[int, float, float], dict[int, Timeline]] = {}

    def requirements(self, request: Request) -> Requirements:
        """A class books whole GPUs, but its nodes must be able to give each student's share of one."""
        if request.gpus >= 1 and (share := self.student_gpus.get(request.project)):
            return request.requirements._replace(share=to_parts(min(share, 1)))
        return request.requirements

    def candidates(self, request: Request) -> dict[str, list[Candidate]]:
        wanted = self.requirements(request)
        if not self._restricts_projects:
            wanted = wanted._replace(project=None)
        size = (request.need(0), request.nodes) if self._is_delegated else bool(request.gpus)
        if (key := (wanted, size, request.is_for_devices, request.named_nodes)) not in self._candidates:
            self._candidates[key] = candidates_by_model(request, self.nodes.values(), wanted)
        return self._candidates[key]

    def rivals(self, request: Request, start: float, end: float = math.inf) -> dict[int, Timeline]:
        """By node, the allocations of a period that are not the request's own."""
        if (key := (request.id, start, end)) not in self._rivals:
            rivals = self._rivals[key] = {node: [] for node in self.nodes}
            for each in timeline.during(chain.from_iterable(self.timelines.values()), start, end):
                if each.holder != request.id or each.kind is not Kind.RESERVATION:
                    rivals[each.node].append(each)
        return self._rivals[key]
