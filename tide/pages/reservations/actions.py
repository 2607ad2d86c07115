"""The buttons on a reservation. Each calls one service, and goes back with a message."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.translation import gettext
from django.views.decorators.http import require_POST

from hardware.characters import plain
from hardware.phrases import Phrase, marked
from scheduling.errors import Conflict, Invalid
from scheduling.models import Amendment
from scheduling.services import reservations
from scheduling.services.reservations import Action, amendments, versions
from tide.pages.reservations import offers
from tide.pages.reservations.forms import ReasonForm
from tide.pages.support import Request, go_back, refusals_as_messages

OUTCOMES = {
    Action.APPROVE: marked("Reservation {number} is approved."),
    Action.REJECT: marked("Reservation {number} is rejected."),
    Action.START: marked("Reservation {number} has started."),
    Action.END: marked("Reservation {number} is released. Its remaining hours are not charged."),
    Action.FLAG: marked("Reservation {number} is flagged, and holds no GPUs until it is approved."),
    Action.CANCEL: marked("Reservation {number} is cancelled."),
}
AMENDMENT_ACTIONS: dict[str, Callable[..., Amendment]] = {
    "approve": reservations.approve_amendment,
    "reject": reservations.reject_amendment,
    "withdraw": reservations.withdraw_amendment,
}


def reason_given(request: Request, *, rejecting: bool = False) -> str:
    """The box for a rejection's reason is required, and browsers count spaces as filling it."""
    form = ReasonForm(request.POST)
    if not form.is_valid():
        raise Invalid(Phrase("The reason cannot be used. {problem}", problem=form.errors["reason"][0]))
    reason = plain(form.cleaned_data["reason"])
    if rejecting and "reason" in request.POST and not reason:
        raise Invalid(Phrase("Nothing was rejected: give a reason, which its owner will read."))
    return reason


def seen(request: Request) -> int | None:
    """The latest event when the page was drawn."""
    text = request.POST.get("seen", "")
    return int(text) if text.isdecimal() and len(text) < 19 else None


@require_POST
def act(request: Request, pk: str, verb: str) -> HttpResponse:
    action = Action[verb.upper()]
    with refusals_as_messages(request):
        reservations.act(
            request.user,
            int(pk),
            action,
            reason_given(request, rejecting=action is Action.REJECT),
            seen=seen(request),
        )
        messages.success(request, gettext(OUTCOMES[action]).format(number=pk))
    return go_back(request, "reservation", pk)


@require_POST
def close_amendment(request: Request, pk: str, verb: str) -> HttpResponse:
    amendment = get_object_or_404(Amendment, pk=pk)
    with refusals_as_messages(request):
        closed = AMENDMENT_ACTIONS[verb](
            request.user, amendment.pk, reason_given(request, rejecting=verb == "reject")
        )
        messages.success(request, Phrase("The change is {state}.", state=amendments.CLOSED[closed.state]))
    return go_back(request, amendment.reservation)


@require_POST
def cancel_series(request: Request, pk: int) -> HttpResponse:
    with refusals_as_messages(request):
        try:
            from_date = forms.DateField(required=False).clean(request.POST.get("from_date"))
        except forms.ValidationError as error:
            raise Invalid(
                Phrase("The first date to cancel cannot be used. {problem}", problem=error.messages[0])
            ) from None
        cancelled = reservations.cancel_series(request.user, pk, reason_given(request), from_date)
        messages.success(request, Phrase("Cancelled {count:dates}.", count=len(cancelled)))
    return go_back(request, "reservations")


@require_POST
def change(request: Request, pk: int) -> HttpResponse:
    """Extend it, or take an alternative. If that fails, the edit form shows why, and what would fit."""
    terms = offers.given(offers.with_taken(request) or {})
    try:
        with versions.unchanged_since(request.user, pk, seen(request)):
            apply_changes(request, pk, offers.parsed(terms), reason_given(request))
    except versions.Stale as stale:  # the button's terms were worked out from the old ones
        messages.error(request, str(stale))
    except (Conflict, Invalid):
        messages.error(request, Phrase("Nothing was changed."))
        return redirect(f"{reverse('reservation-edit', args=[pk])}?{urlencode(terms)}")
    return go_back(request, "reservation", pk)


def apply_changes(request: Request, pk: int, changes: dict[str, Any], reason: str) -> None:
    if "approve" in request.POST:
        reservations.adjust_and_approve(request.user, pk, changes, reason)
        messages.success(request, Phrase("Reservation {number} is approved on these terms.", number=pk))
    elif reservations.edit(request.user, pk, changes, reason).amendment:
        messages.success(request, Phrase("The change awaits approval. Meanwhile you keep what you have."))
    else:
        messages.success(request, Phrase("The change is made."))
