"""Decide a scenario's requests one by one as they are submitted, with the code that approval uses."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from scheduling.engine.booking import Calendar, Fit, Request, book, horizon
from scheduling.engine.fleet import Hold, Kind, Node
from scheduling.replay.placements import Placement
from scheduling.replay.scenario import Scenario
from scheduling.replay.summary import HOUR, Summary
from scheduling.replay.tasks import Progress


class Desk:
    """One pool's promises. A request that does not fit is refused for good."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.promised: dict[int, Request] = {}
        self.holds: dict[int, list[Hold]] = {}  # by request
        self.upcoming: list[Request] = []  # promised and not over
        self.hold_ids = count(1)

    def decide(self, request: Request, now: float) -> Fit | None:
        self.upcoming = [other for other in self.upcoming if other.end > now]
        since, until = horizon(request)
        near = (other.id for other in self.upcoming if other.end > since and other.start < until)
        fit = book(
            request, Calendar(self.nodes, (h for key in near for h in self.holds[key]), self.promised), now
        )
        if not isinstance(fit, Fit):
            return None
        self.promised[request.id] = replace(request, gpu_model=fit.gpu_model)
        self.upcoming.append(request)
        for key, parts in {request.id: fit.parts, **fit.moved}.items():
            period = self.promised[key].start, self.promised[key].end
            self.holds[key] = [
                Hold(
                    next(self.hold_ids), Kind.RESERVATION, key, p.node, p.gpus, p.cpus, p.memory_gib, *period
                )
                for p in parts
            ]
        return fit


def replay_requests(scenario: Scenario, progress: Progress) -> tuple[list[Placement], Summary]:
    desks: dict[str, Desk] = defaultdict(Desk)
    for node in scenario.nodes:
        desks[node.pool].nodes.append(node)
    fits = {}
    for key, asked in enumerate(scenario.requests):
        start = max(asked.start, asked.submit)  # as in life, a start in the past becomes now
        request = Request(key, start, asked.end, asked.nodes, asked.nodes * asked.gpus_each)
        if start < asked.end and (fit := desks[asked.pool].decide(request, asked.submit)):
            fits[key] = fit
        progress(key + 1, len(scenario.requests))
    placements = [
        Placement(asked.name, scenario.nodes[hold.node].name, hold.gpus, hold.start, hold.end)
        for key, asked in enumerate(scenario.requests)
        for hold in desks[asked.pool].holds.get(key, ())
    ]
    return placements, _summary(scenario, list(fits.values()), placements)


def _summary(scenario: Scenario, fits: Sequence[Fit], placements: Sequence[Placement]) -> Summary:
    gpu_hours = sum(each.gpus.bit_count() * (each.end - each.start) for each in placements) / HOUR
    return [
        ("Requests", f"{len(scenario.requests):,}"),
        ("GPUs", f"{sum(len(node.gpus) for node in scenario.nodes):,}"),
        ("Approved", f"{len(fits):,}"),
        ("Approved by moving others", f"{sum(bool(fit.moved) for fit in fits):,}"),
        ("Refused", f"{len(scenario.requests) - len(fits):,}"),
        ("GPU-hours booked", f"{gpu_hours:,.0f}"),
    ]
