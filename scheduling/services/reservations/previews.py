"""What would happen to a request or an edit, by the code that would decide it. Nothing is written."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import QuerySet
from django.utils import timezone

from hardware.phrases import Phrase, sentences
from scheduling.core import access, prices, snapshots
from scheduling.engine import booking, resources
from scheduling.engine.parts import is_part
from scheduling.errors import Conflict, Refusal
from scheduling.models import Amendment, Reservation, User
from scheduling.models.reservation import UNDECIDED
from scheduling.services.reservations import (
    approval,
    availability,
    costs,
    create,
    lifecycle,
    occupancy,
    request_limit,
    resize,
    rules,
    update,
)
from scheduling.services.reservations.allowance import Allowance, Balance
from scheduling.services.reservations.calendars import PoolCalendar, refusal
from scheduling.services.reservations.create import ReservationSpec
from scheduling.services.reservations.draft_calendar import tentative_placement


@dataclass
class Preview:
    wanted: Reservation  # unsaved, with the terms in question
    calendar: PoolCalendar  # as it was read, for further questions about the same pool
    budget: list[Balance]  # empty if the group has none
    refusal: Refusal | None = None  # why it could not be submitted: the pool's size or rules, budget or quota
    conflict: Conflict | None = None  # what is in its way, with `facts["blockers"]`
    fit: booking.Fit | None = None  # where it would go, whom it would move, and which tasks it would evict
    automatic: bool = False  # it would take effect without an approver
    withdraws: Amendment | None = None  # the waiting amendment that an edit would drop or replace
    competitors: list[Reservation] = field(default_factory=list)
    alternatives: list[availability.Offer] = field(default_factory=list)

    @property
    def fits(self) -> bool:
        return self.fit is not None

    @property
    def gpu_hours(self) -> float:
        return Allowance(self.wanted.group, timezone.now()).gpu_hours(self.wanted)

    @cached_property
    def cost(self) -> prices.Estimate | None:
        """While it awaits an approver, it may still get any model that suits."""
        return costs.estimate([self.wanted], self.fit.gpu_model if self.fit and self.automatic else "")

    @cached_property
    def week(self) -> Balance | None:
        return Allowance(self.wanted.group, timezone.now()).tightest_week(self.wanted)

    @cached_property
    def warnings(self) -> list[str]:
        return occupancy.warnings(self.wanted, self.fit.assignments) if self.fit else []

    @property
    def sentence(self) -> str:
        if self.fit is None:
            return str(self.refusal or self.conflict)
        effects: list[str] = []
        if self.fit.moved:
            effects.append(Phrase("moving {count:reservations} to other GPUs", count=len(self.fit.moved)))
        if self.fit.cut:
            effects.append(Phrase("ending preemptible tasks at its start"))
        fits = Phrase("It fits, by {effects:and}.", effects=effects) if effects else Phrase("It fits.")
        return sentences(
            fits, Phrase("It needs no approval.") if self.automatic else Phrase("An approver will decide.")
        )


def preview(user: User, spec: ReservationSpec) -> Preview:
    """Raises only for what is wrong with the request itself, such as a missing pool or a bad period."""
    now = timezone.now()
    wanted = create.draft(user, spec, access.find_project(user, spec.project), now)
    calendar, allowance = PoolCalendar(wanted.pool_id), Allowance(wanted.group, now)
    result = Preview(
        wanted, calendar, allowance.balances(wanted), create.objection_to_new(wanted, calendar, allowance)
    )
    is_over_cap = result.refusal and result.refusal.facts.get("limit") == request_limit.LIMIT
    if not is_over_cap:  # over the cap, no alternative would help
        _try_request(result, user, calendar, allowance)
    return result


def refusal_of(user: User, spec: ReservationSpec) -> Refusal | None:
    """Why `request` would store nothing. Quicker than a preview, since it looks for no room."""
    now = timezone.now()
    try:
        wanted = create.draft(user, spec, access.find_project(user, spec.project), now)
    except Refusal as refused:
        return refused
    calendar = PoolCalendar(wanted.pool_id, only=wanted.named_nodes or None)
    return create.objection_to_new(wanted, calendar, Allowance(wanted.group, now))


def preview_edit(
    user: User, reservation_id: int, changes: update.Changes, calendar: PoolCalendar | None = None
) -> Preview:
    """With no changes, this is a stored request as its approver would find it.

    `calendar` is that of an earlier preview in the same pool, to spare reading the pool again.
    """
    now, reservation = timezone.now(), lifecycle.get(reservation_id)
    access.require_inside(user, reservation, Phrase("change {reservation}", reservation=reservation))
    wanted = update.with_changes(user, reservation, changes, now)
    approves = access.Rights(user).approves(wanted.pool_id)
    if reservation.is_undecided and approves:
        wanted = approval.as_approvable(wanted)
    calendar, allowance = calendar or PoolCalendar(wanted.pool_id), Allowance(wanted.group, now)
    result = Preview(
        wanted,
        calendar,
        allowance.balances(wanted),
        update.objection(user, reservation, wanted, calendar, allowance),
    )
    waiting = reservation.amendments.filter(state=Amendment.State.PENDING).first()
    if waiting and update.changes_terms(reservation, wanted) and update.described(waiting, wanted):
        result.withdraws = waiting
    if reservation.is_undecided:
        result.refusal = result.refusal or allowance.refusal(wanted)
        _try_request(result, user, calendar, allowance)
    elif not result.refusal:
        answer = resize.plan(reservation, wanted, calendar, now)
        if isinstance(answer, booking.Fit):
            result.automatic = not update.needs_approver(reservation, wanted)
            # An approver can change it outright, which leaves nothing undecided.
            result.refusal = (
                None if result.automatic or approves else request_limit.amendment_refusal(user, reservation)
            )
            result.fit = None if result.refusal else answer
        else:
            result.conflict = refusal(answer)
            if reservation.started_at:
                result.alternatives = availability.shorter_extension(reservation, wanted, answer)
            else:
                result.alternatives = availability.alternatives(user, wanted, calendar, allowance)
    return result


def preview_amendment(user: User, amendment: Amendment) -> Preview:
    return preview_edit(user, amendment.reservation_id, update.as_changes(amendment, timezone.now()))


def _try_request(result: Preview, user: User, calendar: PoolCalendar, allowance: Allowance) -> None:
    wanted, request = result.wanted, snapshots.request(result.wanted, allowance.now)
    if not result.refusal:
        answer = calendar.find(request, allowance.now)
        if isinstance(answer, booking.Fit):
            result.fit = answer
            result.automatic = rules.is_automatic(wanted)
        else:
            result.conflict = refusal(answer)
        if _undecided_beside([wanted]).exists():
            wanted.tentative_placement = tentative_placement(request, calendar)
            result.competitors = competitors([wanted])[0]
    if not result.fits:
        result.alternatives = availability.alternatives(user, wanted, calendar, allowance)


def competitors(requests: Sequence[Reservation]) -> list[list[Reservation]]:
    """For each undecided request, the others that are tentatively on its GPUs at that time. One query.

    A request is placed clear of older ones wherever there is room, so an overlap means that GPUs are short.
    """
    if not requests:
        return []
    on_node = defaultdict(list)
    for other in _undecided_beside(requests).select_related("project", "owner"):
        for node, devices in other.tentative_placement:
            on_node[node].append((other, devices))

    def rivals(request: Reservation) -> set[Reservation]:
        beside = {
            other
            for node, devices in request.tentative_placement
            for other, its_devices in on_node[node]
            if other.pk != request.pk and other.start < request.end and other.end > request.start
            if resources.common(devices, its_devices) or not (devices or its_devices)
        }
        share_one_gpu = is_part(request.gpus) and sum(each.gpus for each in (request, *beside)) <= 1
        return set() if share_one_gpu else beside

    return [sorted(rivals(request), key=lambda other: other.pk) for request in requests]


def _undecided_beside(requests: Sequence[Reservation]) -> QuerySet[Reservation]:
    return Reservation.objects.filter(
        state__in=UNDECIDED,
        pool__in={each.pool_id for each in requests},
        start__lt=max(each.end for each in requests),
        end__gt=min(each.start for each in requests),
    )
