"""Searching for room. Every offer could be requested, and approved, at the moment of the search."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from hardware import mig
from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import access, gpu_models, sharing, snapshots
from scheduling.engine import booking
from scheduling.engine.parts import exact, is_part
from scheduling.errors import Invalid
from scheduling.models import Group, Project, Reservation, User
from scheduling.services.reservations import calendars, create, occupancy, rules, slices
from scheduling.services.reservations.allowance import Allowance
from scheduling.services.reservations.calendars import PoolCalendar
from scheduling.services.reservations.create import ReservationSpec

MAX_OTHER_POOLS = 3
HOUR = timedelta(hours=1)
MAX_HOURS = create.MAX_HORIZON // HOUR


@dataclass(frozen=True, slots=True)
class Offer:
    spec: ReservationSpec  # to pass to `request`, or whose fields to pass to `edit`
    pool: Pool
    automatic: bool  # the pool's thresholds would approve it
    change: booking.Change | None = None  # for an alternative: how it differs from what was asked
    warnings: Sequence[str] = ()  # for a search: the outside work that it could not avoid


@dataclass(frozen=True, kw_only=True)
class Search:
    """So many GPUs for so long, in any pool."""

    gpus: float
    hours: float
    gpu_model: str = ""  # all or some of the words of a model's name
    gpu_memory_gib: int = 0
    gpu_slice_gib: float = 0  # in place of `gpus`
    mig_profile: str = ""  # likewise
    after: datetime | None = None
    project: str = ""  # whose group's limits and whose devices count; without it, the user's own group


@dataclass(frozen=True)
class Found:
    offers: list[Offer] = field(default_factory=list)  # for each pool and GPU model, soonest first
    left_out: list[tuple[Pool, str]] = field(default_factory=list)  # the other pools, and why


def find(user: User, search: Search) -> Found:
    """The earliest start in each pool, on as few nodes as can hold the GPUs."""
    now = timezone.now()
    if not search.gpus > 0:
        raise Invalid.at("gpus", Phrase("Search for at least one GPU, or for part of one."))
    start, end = _period(search.after, search.hours, now)
    if search.project:
        project = access.find_project(user, search.project)
    else:
        project = Project(group=access.profile_of(user).group)
    shape: dict[str, Any] = {name: getattr(search, name) for name in ("gpus", "gpu_model", "gpu_memory_gib")}
    create.check_fields(
        ReservationSpec(
            project="", pool="", start=start, end=end, gpu_slice_gib=search.gpu_slice_gib, **shape
        )
    )
    shape["gpus"] = exact(search.gpus)
    shape |= {"project": project, "for_class": project.is_class}
    found, allowance = Found(), Allowance(project.group, now)
    pools = open_pools(user, project.group)
    by_pool = calendars.of_pools([pool.pk for pool in pools], start.timestamp())
    for pool in pools:
        wanted = Reservation(pool=pool, owner=user, start=start, end=end, **shape)
        try:
            candidates = _earliest(search, wanted, by_pool[pool.pk])
        except Invalid as refused:
            found.left_out.append((pool, str(refused)))
            continue
        refusals = [rules.refusal(each, now) or allowance.refusal(each) for each in candidates]
        found.offers.extend(
            replace(_offer(each), warnings=occupancy.warnings_in(each, by_pool[pool.pk]))
            for each, refusal in zip(candidates, refusals, strict=True)
            if not refusal
        )
        if all(refusals):
            found.left_out.append((pool, str(refusals[0]) if refusals else _cannot_hold(search.gpus)))
    # Larger parts come first, since a slice of memory is the largest part of the smallest GPU.
    found.offers.sort(key=lambda o: (o.spec.start, bool(o.warnings), o.spec.node_count, -o.spec.gpus))
    return found


def _cannot_hold(gpus: float) -> str:
    if gpus > 1:
        return Phrase("It cannot hold {gpus:,} such GPUs at once.", gpus=gpus)
    return Phrase("It cannot hold such a GPU.")


def alternatives(
    user: User, wanted: Reservation, calendar: PoolCalendar, allowance: Allowance
) -> list[Offer]:
    """For terms that do not fit: the earliest start, fewer GPUs, a shorter time, and other pools."""
    if not wanted.node_count:
        return []
    request = snapshots.request(wanted, allowance.now)
    candidates = [
        (change, _as(wanted, other))
        for change, other in booking.alternatives(request, calendar.as_is(request.start)).items()
        if not booking.never_fits(other, calendar.empty)
    ]
    if not wanted.is_holding and not wanted.named_nodes:
        candidates += [(booking.Change.ELSEWHERE, each) for each in _elsewhere(user, wanted, allowance.now)]
    return [
        _offer(candidate, change)
        for change, candidate in candidates
        if not (rules.refusal(candidate, allowance.now) or allowance.refusal(candidate))
    ]


def shorter_extension(reservation: Reservation, wanted: Reservation, no_fit: booking.NoFit) -> list[Offer]:
    """A running reservation can stay until the first of those in its way begins."""
    until = snapshots.moment(min((each.start for each in no_fit.blockers), default=0))
    shorter = copy(wanted)
    shorter.end = until.replace(second=0, microsecond=0)
    return [_offer(shorter, booking.Change.SHORTER)] if shorter.end > reservation.end else []


def _elsewhere(user: User, wanted: Reservation, now: datetime) -> list[Reservation]:
    pools = [pool for pool in open_pools(user, wanted.group) if pool != wanted.pool]
    pools.sort(key=lambda pool: pool.site_id != wanted.pool.site_id)
    by_pool = calendars.of_pools(
        [pool.pk for pool in pools], wanted.start.timestamp(), wanted.end.timestamp()
    )
    found = []
    for pool in pools:
        candidate = copy(wanted)
        candidate.pool = pool
        candidate.forget_given_gpus()
        if _fits(candidate, by_pool[pool.pk], now):
            found.append(candidate)
            if len(found) == MAX_OTHER_POOLS:
                break
    return found


def _fits(candidate: Reservation, calendar: booking.Calendar, now: datetime) -> bool:
    request = snapshots.request(candidate, now)
    if rules.refusal(candidate, now) or booking.never_fits(request, calendar):
        return False
    try:
        registry.require_valid([candidate.pool], candidate)
    except Invalid:
        return False
    return booking.fit_as_is(request, calendar) is not None


def _earliest(search: Search, wanted: Reservation, calendar: booking.Calendar) -> list[Reservation]:
    """For each GPU model that has the search's words."""
    found = []
    for choice in _of_each_model(search, wanted, calendar):
        if gpu_models.has_words(choice.gpu_model, search.gpu_model) and (
            first := booking.earliest(choice, calendar)
        ):
            found.append(other := _as(wanted, first))
            other.gpu_model, other.gpu_memory_gib = choice.gpu_model, int(choice.gpu_memory_gib)
    return found


def _of_each_model(search: Search, wanted: Reservation, calendar: booking.Calendar) -> list[booking.Request]:
    request, pool = replace(snapshots.request(wanted), gpu_model=""), wanted.pool
    if profile := search.mig_profile or mig.profile_in(search.gpu_model):
        if search.gpus > 1 or search.gpu_slice_gib:
            raise Invalid.at("gpus", sharing.ONE_KIND if search.gpu_slice_gib else sharing.ONE_GPU)
        return slices.mig_slices(request, profile, search.gpu_model, pool)
    if search.gpu_slice_gib:
        return slices.parts_of_each_kind(request, search.gpu_slice_gib, pool)
    if is_part(request.gpus) and pool.gpu_sharing:
        request.gpus = sharing.time_slice(request.gpus, pool.nodes.all(), "", "gpus") or request.gpus
    return [
        replace(request, nodes=nodes, gpu_model=model)
        for model, candidates in calendar.candidates(request).items()
        if (nodes := booking.fewest_nodes(request.gpus, candidates))
    ]


def _period(after: datetime | None, hours: float, now: datetime) -> tuple[datetime, datetime]:
    if not 1 / 60 <= hours <= MAX_HOURS:
        raise Invalid.at("hours", Phrase("This must be from one minute to {most:,} hours.", most=MAX_HOURS))
    if after and after > now + create.MAX_HORIZON:
        raise Invalid.at("after", Phrase("This must be within ten years."))
    start = max(after or now, now).astimezone(now.tzinfo)
    return start, start + hours * HOUR


def open_pools(user: User, group: Group) -> list[Pool]:
    pools = Pool.objects.filter(status=Pool.Status.ACTIVE).select_related("site")
    return list(pools if user.is_superuser else pools.filter(Q(access=None) | Q(access__group=group)))


def _as(wanted: Reservation, request: booking.Request) -> Reservation:
    other = copy(wanted)
    other.start, other.end = snapshots.moment(request.start), snapshots.moment(request.end)
    other.node_count, other.gpus = request.nodes, request.gpus
    other.cpus, other.memory_gib = request.cpus, request.memory_gib
    return other


def _offer(candidate: Reservation, change: booking.Change | None = None) -> Offer:
    return Offer(create.as_spec(candidate), candidate.pool, rules.is_automatic(candidate), change)
