"""One reservation: its page, and its card on the timeline."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from hardware.models import Node
from scheduling.core import events
from scheduling.core.access import Rights
from scheduling.errors import Conflict, Invalid, Refusal
from scheduling.models import Amendment, Receipt, Reservation, Task, User
from scheduling.services import reservations
from scheduling.services.queue import loans
from scheduling.services.reservations import Action, access_instructions, approval, occupancy
from scheduling.services.tasks import logs, sweeps
from tide.pages.support import Request, render_page
from tide.pages.support.responses import is_htmx

MAX_EVENTS, MAX_TASKS, TASKS_WITH_OUTPUT, OUTPUT_LINES = 50, 20, 3, 8
EXTENSIONS = (timedelta(hours=1), timedelta(hours=4), timedelta(days=1))


@require_safe
def detail(request: Request, pk: int) -> HttpResponse:
    context = _outline(request, pk)
    reservation = context["reservation"]
    tasks = sweeps.rows(sweeps.one_per_sweep(reservation.tasks.select_related("owner"))[:MAX_TASKS])
    elapsed_hours = (timezone.now() - reservation.start) / timedelta(hours=1)
    context |= {
        "is_refresh": is_htmx(request),
        "elapsed_hours": min(max(elapsed_hours, 0), reservation.hours),
        "events": reservation.events.select_related("actor")[:MAX_EVENTS],
        "loans": loans.of(reservation)[:MAX_TASKS],
        "named_nodes": Node.objects.filter(pk__in=reservation.named_nodes),
        "receipt": Receipt.objects.filter(reservation=reservation).first(),
        "extensions": [(each, reservation.end + each) for each in EXTENSIONS],
        "tasks": [(row, "") for row in tasks],
    }
    if context["is_inside"]:
        context["series"] = reservations.series_counts(request.user, reservation)
        context["warnings"] = occupancy.warnings_of(reservation)
        context["access"] = access_instructions.access_details(reservation)
        context["tasks"][:TASKS_WITH_OUTPUT] = [
            (row, "" if row.progress else _output(request.user, row.task))
            for row in tasks[:TASKS_WITH_OUTPUT]
        ]
        if reservation.is_undecided:
            with suppress(Refusal):  # it is over, and the next tick will say so
                context |= _fit(request.user, reservation)
    return render_page(request, "reservations/detail.html", context, fragment="reservations/_detail.html")


@require_safe
def card(request: Request, pk: int) -> HttpResponse:
    return render(request, "reservations/_card.html", _outline(request, pk))


@require_safe
def extension_fit(request: Request, pk: int) -> HttpResponse:
    """What each Extend button would do. That takes searches, so it is asked for when the dialog opens."""
    reservation, outcomes, calendar = get_object_or_404(Reservation, pk=pk), [], None
    for length in EXTENSIONS:
        try:
            preview = reservations.preview_edit(request.user, pk, {"end": reservation.end + length}, calendar)
            calendar = preview.calendar
            outcomes.append((length, preview.fits, preview.sentence))
        except (Conflict, Invalid) as refusal:
            outcomes.append((length, False, str(refusal)))
    return render(request, "reservations/_extension_fit.html", {"outcomes": outcomes})


def _outline(request: Request, pk: int) -> dict[str, Any]:
    latest = events.latest()
    rows = Reservation.objects.select_related("owner", "project", "group", "pool__site", "series")
    reservation, rights = get_object_or_404(rows, pk=pk), Rights(request.user)
    is_inside = rights.is_inside(reservation)
    actions = reservations.allowed_actions(rights, reservation)
    return {
        "reservation": reservation,
        "seen": latest,
        "is_inside": is_inside,
        "approves": rights.approves(reservation.pool_id),
        "may_edit": is_inside and (reservation.is_undecided or reservation.is_holding),
        "actions": [action.verb for action in actions],
        "verdict": _verdict(reservation, actions),
        "amendment": reservation.amendments.filter(state=Amendment.State.PENDING).first(),
    }


def _verdict(reservation: Reservation, actions: list[Action]) -> approval.Verdict | None:
    """What Approve or Start now would find, if one of them is offered."""
    now = timezone.now()
    if Action.APPROVE in actions:
        return approval.verdict(reservation, now)
    if Action.START in actions and now < reservation.start:
        return approval.early_start(reservation, now)
    return None


def _fit(user: User, reservation: Reservation) -> dict[str, Any]:
    """Approving an alternative in another pool takes the right to approve in both."""
    preview, rights = reservations.preview_edit(user, reservation.pk, {}), Rights(user)
    pools = (
        {offer.pool.pk for offer in preview.alternatives} if rights.approves(reservation.pool_id) else set()
    )
    return {"preview": preview, "approvable": {pool for pool in pools if rights.approves(pool)}}


def _output(user: User, task: Task) -> str:
    try:
        return "\n".join(logs.tail(user, task).splitlines()[-OUTPUT_LINES:])
    except Conflict as unreachable:
        return str(unreachable)
