"""Requesting a reservation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, timedelta
from typing import Any, cast

from hardware import mig
from hardware.characters import plain, plain_line
from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import access, events, gpu_models, ledger, sharing, snapshots
from scheduling.engine import booking
from scheduling.engine.messages import Message
from scheduling.engine.parts import exact, from_parts, is_part, slice_parts
from scheduling.engine.resources import count
from scheduling.errors import Invalid, Refusal
from scheduling.models import Event, EventKind, Project, Reservation, User
from scheduling.models.reservation import TERMS
from scheduling.services.reservations import request_limit, review, rules, slices
from scheduling.services.reservations.allowance import Allowance
from scheduling.services.reservations.calendars import PoolCalendar, refusal

MAX_AMOUNT = 100_000_000
MAX_HORIZON = timedelta(days=3653)
AMOUNTS = ("node_count", "gpus", "cpus", "memory_gib", "gpu_memory_gib", "gpu_slice_gib")
TEXTS = {"applicant": 100, "department": 100, "task_type": 100, "gpu_model": 100, "purpose": 2000}


@dataclass(frozen=True, kw_only=True)
class ReservationSpec:
    """What an applicant fills in. Errors name these fields."""

    project: str
    pool: str  # an id or a name
    start: datetime
    end: datetime
    gpus: float  # whole ones, or part of one
    node_count: int = 1
    cpus: int = 0
    memory_gib: int = 0
    gpu_model: str = ""
    gpu_memory_gib: int = 0
    gpu_slice_gib: float = 0  # in place of `gpus`. It is stored as a part of the model that was chosen
    mig_profile: str = ""  # likewise
    named_nodes: Sequence[int] = ()
    tolerations: Sequence[str] = ()
    lends_idle: bool = True
    applicant: str = ""
    department: str = ""
    task_type: str = ""
    purpose: str = ""


STORED = [
    field.name for field in fields(ReservationSpec) if field.name not in ("gpu_slice_gib", "mig_profile")
]


def as_spec(reservation: Reservation) -> ReservationSpec:
    """What would have been filled in to get it, as a start for an edit or a similar request."""
    values = {name: getattr(reservation, name) for name in STORED}
    values.update(project=reservation.project.name, pool=reservation.pool_id)
    return ReservationSpec(**values)


def request(
    user: User, spec: ReservationSpec, *, by: User | None = None, must_fit: bool = False
) -> Reservation:
    """Store a request: pending or approved if it fits now, and a conflict if only others are in its way.

    `by` is an admin who asks on the user's behalf. With `must_fit`, a conflict is refused instead.
    """
    with ledger.locked() as now:
        reservation = draft(user, spec, access.join_project(user, spec.project, by), now)
        calendar = PoolCalendar(reservation.pool_id)
        requested = request_event(reservation, by)
        if refused := objection_to_new(reservation, calendar, Allowance(reservation.group, now)):
            raise refused
        reservation.save()
        events.record_all([requested])
        review.settle(reservation, calendar)
        if must_fit and reservation.conflict_cause:
            raise refusal(cast(booking.NoFit, calendar.find(snapshots.request(reservation, now), now)))
    return reservation


def request_event(reservation: Reservation, by: User | None) -> Event:
    """The event to record once the draft is saved. Only an admin may request on another's behalf."""
    by, message = by or reservation.owner, Message("requested")
    if by != reservation.owner:
        access.require_admin(by, Phrase("book for someone else"))
        message = Message("requested_for", username=reservation.owner.username)
    return events.draft(EventKind.RESERVATION_REQUESTED, reservation, message, by=by)


def draft(user: User, spec: ReservationSpec, project: Project, now: datetime) -> Reservation:
    """The unsaved reservation, or a refusal of whatever is wrong with the request itself."""
    payer = payer_fields(user, project)
    values = cleaned(spec, now, payer=payer)
    access.require_pool(user, values["pool"], project.group)
    return Reservation(created_at=now, **values | payer)


def payer_fields(owner: User, project: Project) -> dict[str, Any]:
    return {"owner": owner, "project": project, "group": project.group, "for_class": project.is_class}


def cleaned(
    spec: ReservationSpec, now: datetime, pool: Pool | None = None, payer: dict[str, Any] | None = None
) -> dict[str, Any]:
    """A spec's values as they are stored. Given the `pool`, it looks up neither pool nor GPU model.

    Given the `payer_fields`, it turns a slice of memory into a part that their limits allow.
    """
    check_fields(spec)
    check_period(spec.start, spec.end, now)
    if not pool:
        pool = access.find_pool(spec.pool)
        if not spec.mig_profile:
            spec = replace(spec, gpu_model=gpu_models.full_name(spec.gpu_model, [pool], spec.named_nodes))
    if spec.mig_profile or mig.profile_in(spec.gpu_model):
        spec = _with_mig_slice(spec, pool, now)
    elif spec.gpu_slice_gib:
        spec = _with_slice(spec, pool, now, payer)
    elif is_part(spec.gpus) and pool.gpu_sharing:
        nodes = slices.nodes_for(pool, spec.named_nodes)
        spec = replace(spec, gpus=sharing.time_slice(spec.gpus, nodes, spec.gpu_model, "gpus") or spec.gpus)
    spec = _rounded_up(spec, pool, now) if registry.capabilities(pool).has_own_scheduler else spec
    settled = {
        "pool": pool,
        "gpus": exact(spec.gpus),
        "start": max(spec.start.astimezone(UTC), now),
        "end": spec.end.astimezone(UTC),
        "named_nodes": sorted(set(spec.named_nodes)),
        "tolerations": list(spec.tolerations),
        **{field: plain_line(getattr(spec, field)) for field in TEXTS},
        "purpose": plain(spec.purpose),
    }
    registry.require_valid([pool], spec)
    return {name: getattr(spec, name) for name in STORED} | settled | whole_nodes(spec, pool)


def _as_request(spec: ReservationSpec, now: datetime, **changes: int) -> booking.Request:
    return snapshots.request(Reservation(**{name: getattr(spec, name) for name in TERMS} | changes), now)


def _with_slice(
    spec: ReservationSpec, pool: Pool, now: datetime, payer: dict[str, Any] | None
) -> ReservationSpec:
    def is_affordable(gpus: float) -> bool:
        wanted = Reservation(pool=pool, gpus=gpus, start=max(spec.start, now), end=spec.end, **payer or {})
        return not (payer and Allowance(wanted.group, now).refusal(wanted))

    if refused := sharing.refusal([pool], "gpu_slice_gib"):
        raise refused
    part = slices.as_part(
        _as_request(spec, now, gpus=1, node_count=1), spec.gpu_slice_gib, pool, is_affordable
    )
    return replace(spec, gpus=part.gpus, gpu_model=part.gpu_model, gpu_memory_gib=int(part.gpu_memory_gib))


def _with_mig_slice(spec: ReservationSpec, pool: Pool, now: datetime) -> ReservationSpec:
    """A model that is a slice says the same as its profile. A slice is always booked whole."""
    if spec.gpus > 1 or spec.node_count > 1:
        raise Invalid.at(
            "gpus", Phrase("A reservation holds one MIG slice. Make one for each slice that you need.")
        )
    if spec.gpu_slice_gib:
        raise Invalid.at("gpu_slice_gib", sharing.ONE_KIND)
    model = spec.gpu_model
    if spec.mig_profile or not mig.profile_of(model):
        profile = spec.mig_profile or mig.profile_in(model)
        choices = slices.mig_slices(_as_request(spec, now, node_count=1), profile, model, pool)
        model = slices.first_with_room(choices, pool).gpu_model
    return replace(spec, gpus=from_parts(slice_parts(model)), gpu_model=model)


def _rounded_up(spec: ReservationSpec, pool: Pool, now: datetime) -> ReservationSpec:
    """To all the GPUs of its nodes, in a pool that reserves only whole ones."""
    if not spec.node_count:
        return spec
    if len(set(spec.named_nodes)) == spec.node_count:
        whole = whole_nodes(replace(spec, gpus=0, cpus=0, memory_gib=0), pool)
        return replace(spec, gpus=max(spec.gpus, whole.get("gpus", 0)))
    request = _as_request(spec, now)
    models = PoolCalendar(pool.pk).empty.candidates(request).values() if spec.gpus else ()
    sizes = (
        count(each.devices) for candidates in models for each in candidates if each.covers(request.need(0))
    )
    return replace(spec, gpus=max(spec.gpus, min(sizes, default=0) * spec.node_count))


def whole_nodes(spec: ReservationSpec, pool: Pool) -> dict[str, int]:
    """Naming nodes with GPUs and no amounts asks for all of each, so that the GPUs are counted."""
    if not spec.named_nodes or spec.gpus or spec.cpus or spec.memory_gib:
        return {}
    nodes = snapshots.nodes_of([pool.pk], spec.named_nodes)
    models = [Counter(gpu.model.casefold() for gpu in node.gpus if not gpu.mig_profile) for node in nodes]
    if not nodes or not all(models):
        return {}
    allowed = [spec.gpu_model.casefold()] if spec.gpu_model else models[0]
    model = max(allowed, key=lambda model: min(counts[model] for counts in models))
    sizes = {
        "gpus": [counts[model] or max(counts.values()) for counts in models],
        "cpus": [node.cpus or 0 for node in nodes],
        "memory_gib": [node.memory_gib or 0 for node in nodes],
    }
    # Where any of several nodes will do, it asks for what the smallest has.
    takes_all = spec.node_count == len(nodes)
    return {
        field: sum(each) if takes_all and all(each) else min(each) * spec.node_count
        for field, each in sizes.items()
    }


def check_period(start: datetime, end: datetime, now: datetime) -> None:
    for field, moment in (("start", start), ("end", end)):
        if not 1 < moment.year < 9999:
            raise Invalid.at(field, Phrase("The year {year} is out of range.", year=moment.year))
        if not booking.exists(moment):
            skipped = Phrase(
                "{clock} on {day:%Y-%m-%d} does not exist in {zone}: the clocks go forward then.",
                clock=f"{moment:%H:%M}",
                day=moment.date(),
                zone=moment.tzinfo,
            )
            raise Invalid.at(field, skipped)
    # Timestamps, because two times of one zone compare by their clock faces.
    if end.timestamp() <= start.timestamp():
        raise Invalid.at("end", Phrase("The end must be after the start."))
    if end <= now:
        raise Invalid.at("end", Phrase("The end is in the past."))
    if end > now + MAX_HORIZON:
        raise Invalid.at("end", Phrase("The end must be within ten years."))


def objection(reservation: Reservation, calendar: PoolCalendar, allowance: Allowance) -> Refusal | None:
    """Why it may not be asked for at all: the pool's size or rules, or the group's limits."""
    return (
        misfit(reservation, calendar)
        or rules.refusal(reservation, allowance.now)
        or allowance.refusal(reservation)
    )


def objection_to_new(
    reservation: Reservation, calendar: PoolCalendar, allowance: Allowance
) -> Refusal | None:
    return request_limit.refusal(reservation.owner) or objection(reservation, calendar, allowance)


def misfit(reservation: Reservation, calendar: PoolCalendar) -> Invalid | None:
    """Why the pool could not hold it even if it were empty."""
    found = booking.never_fits(snapshots.request(reservation), calendar.empty)
    return (
        Invalid.at("node_count" if found.field == "nodes" else found.field, found.sentence) if found else None
    )


def check_fields(spec: ReservationSpec) -> None:
    for field in AMOUNTS:
        if not 0 <= getattr(spec, field) <= MAX_AMOUNT:
            raise Invalid.at(field, Phrase("This must be from 0 to {most:,}.", most=MAX_AMOUNT))
    if problem := sharing.amount_problem(spec.gpus):
        raise Invalid.at("gpus", problem)
    if spec.gpu_slice_gib and spec.gpus > 1:
        raise Invalid.at("gpu_slice_gib", sharing.ONE_GPU)
    for field, longest in (TEXTS | {"mig_profile": 30}).items():
        if len(getattr(spec, field)) > longest:
            raise Invalid.at(field, Phrase("This may have at most {most:,} characters.", most=longest))
    try:
        snapshots.tolerations(spec.tolerations)
    except ValueError as error:
        raise Invalid.at("tolerations", str(error)) from None
