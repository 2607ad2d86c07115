"""The approvers' inbox. It does not refresh by itself: a row must not move under a click."""

from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from hardware.phrases import Phrase
from scheduling.core import events
from scheduling.core.access import Rights
from scheduling.engine.messages import Message
from scheduling.errors import Forbidden, Invalid, Refusal
from scheduling.models import Amendment
from scheduling.services import reservations
from scheduling.services.reservations import approval, batch_decisions, listing
from tide.pages.reservations.actions import reason_given, seen
from tide.pages.support import Request, go_back, paginate, refusals_as_messages

PER_PAGE = 25
MAX_MESSAGES = 5


@require_safe
def inbox(request: Request) -> HttpResponse:
    rights, latest = _approver(request), events.latest()
    requests, changes = listing.requests_awaiting(rights), listing.amendments_awaiting(rights)
    pools = list(requests.order_by("pool__name").values_list("pool", "pool__name").annotate(Count("id")))
    if pool := request.GET.get("pool", ""):
        requests, changes = requests.filter(pool=pool), changes.filter(reservation__pool=pool)
    page = paginate(request, requests.prefetch_related("owner", "project", "group", "pool"), PER_PAGE)
    shown = list(page)
    series = requests.filter(series__in={each.series_id for each in shown}).order_by()
    dates = dict(series.values_list("series").annotate(Count("id")))
    series_sizes = [dates.pop(each.series_id, 0) for each in shown]  # only on a series' first row
    verdicts = approval.verdicts(shown, timezone.now())
    context = {
        "seen": latest,
        "page": page,
        "rows": list(zip(shown, reservations.competitors(shown), verdicts, series_sizes, strict=True)),
        "changes": changes.select_related("requested_by", "reservation__project", "reservation__pool")[
            :PER_PAGE
        ],
        "change_count": changes.count(),
        "pools": pools,
        "pool": pool,
    }
    return render(request, "reservations/approvals.html", context)


@require_safe
def change_fit(request: Request, pk: int) -> HttpResponse:
    """A change's fit takes a search, so the inbox asks for each once it is on the screen."""
    _approver(request)
    amendment = get_object_or_404(Amendment, pk=pk)
    context: dict[str, Any] = {}
    try:
        context["preview"] = reservations.preview_amendment(request.user, amendment)
    except Forbidden:
        raise
    except Refusal as refusal:
        context["refusal"] = refusal
    return render(request, "reservations/_change_fit.html", context)


@require_POST
def decide(request: Request, verb: str) -> HttpResponse:
    _approver(request)
    with refusals_as_messages(request):
        requests, changes = _ticked(request, "requests"), _ticked(request, "changes")
        if not requests and not changes:
            raise Invalid(Phrase("Tick at least one request first."))
        approve, reason = verb == "approve", reason_given(request, rejecting=verb == "reject")
        decided = batch_decisions.decide(
            request.user, requests, changes, approve=approve, reason=reason, seen=seen(request)
        )
        _report(request, decided, approve, Phrase.plural("{n:,} request", "{n:,} requests", n=decided.count))
    return go_back(request, "approvals")


@require_POST
def decide_series(request: Request, pk: str, verb: str) -> HttpResponse:
    with refusals_as_messages(request):
        approve, reason = verb == "approve", reason_given(request)
        decided = reservations.decide_series(
            request.user, int(pk), approve=approve, reason=reason, seen=seen(request)
        )
        if not (decided.count or decided.refusals):
            messages.info(request, Phrase("None of its dates awaits a decision."))
        _report(request, decided, approve, Message("dates", n=decided.count))
    return go_back(request, "approvals")


def _report(request: Request, decided: batch_decisions.Decided, approve: bool, count: str) -> None:
    if decided.count:
        done = (
            Phrase("Approved {count}.", count=count) if approve else Phrase("Rejected {count}.", count=count)
        )
        messages.success(request, done)
    for what, refusal in decided.refusals[:MAX_MESSAGES]:
        messages.error(request, Phrase("{place}: {problem}", place=what, problem=refusal))
    if (more := len(decided.refusals) - MAX_MESSAGES) > 0:
        messages.error(request, Phrase("{n} more could not be decided.", n=more))


def _approver(request: Request) -> Rights:
    rights = Rights(request.user)
    if not rights.is_approver:
        raise Forbidden(
            Phrase("Only admins and approvers have an inbox. Your requests are under Reservations.")
        )
    return rights


def _ticked(request: Request, name: str) -> list[int]:
    ids = request.POST.getlist(name)
    if len(ids) > PER_PAGE or not all(each.isdecimal() and len(each) < 10 for each in ids):
        raise Invalid(
            Phrase("Choose up to {most} requests from the list.", most=PER_PAGE)
            if name == "requests"
            else Phrase("Choose up to {most} changes from the list.", most=PER_PAGE)
        )
    return [int(each) for each in ids]
