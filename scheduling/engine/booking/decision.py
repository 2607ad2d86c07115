"""Whether a request can be approved, and at what cost to others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from operator import ge

from scheduling.engine import timeline
from scheduling.engine.booking.calendar import Calendar
from scheduling.engine.booking.placement import (
    Demand,
    Fit,
    Options,
    Placement,
    cheapest_placement,
    must_stay,
    options_for,
    price_of_colliding,
    price_of_cutting,
)
from scheduling.engine.booking.rearrangement import Rearrangement, effort_for
from scheduling.engine.booking.refusals import never_fits
from scheduling.engine.booking.request import Request, needs_within
from scheduling.engine.fleet import Allocation, all_devices, from_gpus
from scheduling.engine.matching import Candidate, GpuSet
from scheduling.engine.messages import Message
from scheduling.engine.parts import from_parts, slice_parts
from scheduling.engine.resources import (
    NO_DEVICES,
    Assignment,
    Devices,
    Resources,
    amount_of,
    count,
    gpus_of,
    includes,
    pick,
    without,
)


@dataclass(frozen=True, slots=True)
class NoFit:
    sentence: str
    blockers: tuple[Allocation, ...] = ()  # what is in the way where the request collides least


def fit_as_is(request: Request, calendar: Calendar) -> Fit | None:
    """What `book` answers if nothing need move or be cut. Needs only the allocations in its period."""
    if (key := ("as is", request)) not in calendar.answers:
        found = cheapest_placement(request, options_for(request, calendar), calendar, must_stay)
        calendar.answers[key] = found.fit() if found else None
    return calendar.answers[key]


def is_hopeless(request: Request, calendar: Calendar) -> bool:
    """Too few GPUs are free for any move to help. Then `book` too needs only the request's own period."""
    models = calendar.candidates(request)
    return all(_spare_gpus(request, model, calendar, cutting=True) < request.gpus for model in models)


def best_effort(request: Request, calendar: Calendar) -> tuple[Assignment, ...]:
    """Where a request that holds nothing collides least. Empty if it could never fit."""
    found = _least_colliding(request, calendar)
    return tuple(each.assignment for each in found.offers) if found else ()


def _least_colliding(request: Request, calendar: Calendar) -> Placement | None:
    if (key := ("colliding", request)) not in calendar.answers:
        options = options_for(request, calendar)
        calendar.answers[key] = cheapest_placement(request, options, calendar, price_of_colliding(request))
    return calendar.answers[key]


def book(request: Request, calendar: Calendar, now: float) -> Fit | NoFit:
    """Needs the allocations that overlap `horizon(request)`. The request's own are ignored."""
    options = options_for(request, calendar)
    if fit := fit_as_is(request, calendar) or _make_room(request, options, calendar, now, pinned=False):
        return fit
    if misfit := never_fits(request, calendar):
        return NoFit(misfit.sentence)
    if calendar.preemptible:
        return NoFit(_shortage(request, options, calendar), _blockers(request, options, calendar))
    found = _least_colliding(request, calendar)
    return NoFit(_shortage(request, options, calendar), found.displaced() if found else ())


def extend(request: Request, held: Sequence[Assignment], calendar: Calendar, now: float) -> Fit | NoFit:
    """Keep what is `held`, unmoved, over the request's period: from the present end to the new one."""
    request = replace(request, id=-1)  # what the reservation holds already is in the way of those that move
    demands = []
    for each in held:
        node = calendar.nodes.get(each.node)
        if not node or without(each.devices, all_devices(node.gpus)) or not node.reservable:
            return NoFit(Message("no_longer_reservable"))
        gpus = GpuSet.of([gpu for gpu in node.gpus if includes(each.devices, gpu.index)])
        demands.append(Demand(amount_of(each), 1, [Candidate.with_gpus(node, gpus)]))
    options = {request.gpu_model: demands}
    if found := cheapest_placement(request, options, calendar, must_stay):
        return found.fit()
    return _make_room(request, options, calendar, now, pinned=True) or NoFit(
        Message("taken_afterwards"),
        _blockers(request, options, calendar),
    )


def narrow(
    request: Request, held: Sequence[Assignment], busy: Mapping[int, Devices]
) -> tuple[Assignment, ...] | None:
    """The request out of what is held already, keeping the `busy` devices of each node first."""
    left = [each for each in held if not request.named_nodes or each.node in request.named_nodes]
    left.sort(key=lambda each: (each.node not in busy, -count(busy.get(each.node, NO_DEVICES)), each.node))
    pairs = _even_pairs(request, left)
    if not pairs and request.names_each_node:
        pairs = list(zip(left, needs_within(request, [amount_of(each) for each in left]), strict=False))
    kept = []
    for each, need in pairs:
        devices = pick(each.devices, ceil(need.gpus), [busy.get(each.node, NO_DEVICES)])
        kept.append(each if request.is_for_devices else Assignment(each.node, devices, *need[1:], need.share))
    return tuple(kept) or None


def _even_pairs(request: Request, held: Sequence[Assignment]) -> list[tuple[Assignment, Resources]]:
    """Each node's need with the first remaining assignment that covers it. Empty if a need finds none."""
    left, pairs = list(held), []
    for need in map(request.need, range(request.nodes)):
        if not (found := next((each for each in left if all(map(ge, amount_of(each), need))), None)):
            return []
        left.remove(found)
        pairs.append((found, need))
    return pairs


def _make_room(
    request: Request, options: Options, calendar: Calendar, now: float, pinned: bool
) -> Fit | None:
    """Moving a reservation harms nobody and cutting a task does, so cutting comes last."""
    may_cut = any(each.end > request.start for each in calendar.preemptible)
    for cutting in (False, True) if may_cut else (False,):
        if cutting and (found := cheapest_placement(request, options, calendar, price_of_cutting)):
            return found.fit()
        models = [each for each in options if _spare_gpus(request, each, calendar, cutting) >= request.gpus]
        for model in models:
            search = Rearrangement(request, calendar, now, effort_for(calendar) // len(models), cutting)
            if fit := search.run(model, options[model], pinned):
                return fit
    return None


def _spare_gpus(request: Request, gpu_model: str, calendar: Calendar, cutting: bool) -> float:
    """The model's free GPUs at the period's busiest moment. No rearrangement can find more."""
    cutting = cutting and bool(calendar.preemptible)
    if (key := ("spare", request.id, request.start, request.end, gpu_model, cutting)) not in calendar.answers:
        total, spans, rivals = 0, [], calendar.rivals(request, request.start, request.end)
        for node, devices in from_gpus(
            calendar.nodes.values(), lambda gpus: all_devices(gpu for gpu in gpus if gpu.model == gpu_model)
        ):
            total += count(devices)
            for each in rivals[node.id]:
                if not (cutting and each.preemptible):
                    spans.append((each.start, each.end, gpus_of(each, devices)))
        calendar.answers[key] = max(0, from_parts(total * slice_parts(gpu_model)) - timeline.peak(spans))
    return calendar.answers[key]


def _shortage(request: Request, options: Options, calendar: Calendar) -> str:
    if not request.gpus:
        return Message("no_room", nodes=request.nodes)
    spare = max(_spare_gpus(request, model, calendar, cutting=True) for model in options)
    if spare < request.gpus:
        code = "short_of_one_model" if len(options) > 1 and request.gpus > 1 else "short_of_gpus"
        return Message(
            code, gpus=request.gpus, free=Message("only_free", n=spare) if spare else Message("none_free")
        )
    nodes = Message("named_nodes") if request.named_nodes else Message("nodes", n=request.nodes)
    return Message("fragmented_cpus" if request.cpus or request.memory_gib else "fragmented", nodes=nodes)


def _blockers(request: Request, options: Options, calendar: Calendar) -> tuple[Allocation, ...]:
    colliding = price_of_colliding(request)
    found = cheapest_placement(request, options, calendar, lambda a: 0 if a.preemptible else colliding(a))
    return tuple(each for each in found.displaced() if not each.preemptible) if found else ()
