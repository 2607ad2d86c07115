"""The request form and the edit form. Both show what would happen before anything is sent."""

from contextlib import nullcontext
from datetime import timedelta
from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext

from hardware.models import Node, Pool
from hardware.phrases import Phrase
from scheduling.core import access, default_projects, events, ledger
from scheduling.core.idempotency import idempotent_form
from scheduling.models import Amendment, Reservation, ReservationState, Series
from scheduling.models.reservation import TERMS
from scheduling.services import reservations
from scheduling.services.carbon.suggestions import suggest
from scheduling.services.reservations import applicants, lifecycle, node_counts, versions
from tide.pages.reservations import offers
from tide.pages.reservations.actions import apply_changes, seen
from tide.pages.reservations.forms import EditForm, RequestForm, UsablePools, as_typed, project_names
from tide.pages.support import Request, refusals_on, render_page
from tide.pages.support.responses import is_htmx

USUAL_HOURS = 4
PREVIEW = "reservations/_preview.html"


def new(request: Request) -> HttpResponse:
    if not (pool := _starting_pool(request)):
        return render(request, "reservations/new.html")
    initial = _defaults(request, pool) | _copied(request) | offers.given(request.GET) | _named_node(request)
    pools = UsablePools(initial["pool"])
    form = RequestForm(offers.with_taken(request), initial, pools)
    if _is_sent(request) and form.is_valid():
        with refusals_on(form):
            return _send(request, form)
    # The preview has a form of its own, so that a page that was only opened marks no field as wrong.
    trial = RequestForm(form.data if form.is_bound else initial, initial, pools)
    context = {"form": form, "trial": trial, "projects": project_names(request.user)}
    if trial.is_valid():
        with refusals_on(trial):
            context |= _foresee(request, trial)
    return render_page(request, "reservations/new.html", context, fragment=PREVIEW)


def edit(request: Request, pk: int) -> HttpResponse:
    data = offers.with_taken(request)
    is_saving = data is not None and _is_sent(request)
    # Not an `edit_view`, as the preview is too slow for the lock.
    with ledger.locked() if is_saving else nullcontext():
        latest, reservation = events.latest(), lifecycle.get(pk)
        access.require_inside(
            request.user, reservation, Phrase("change {reservation}", reservation=reservation)
        )
        amendment = reservation.amendments.filter(state=Amendment.State.PENDING).first()
        stored = as_typed(reservations.as_spec(reservation))
        initial = stored | offers.given(request.GET)
        pools = UsablePools(reservation.pool_id)
        form = EditForm(data, initial if data is None else stored, pools, reservation)
        if is_saving and form.is_valid():
            # Nobody approves terms, or drops an amendment, that the page did not show them.
            must_be_current = "approve" in request.POST or (amendment and form.edited & set(TERMS))
            version = seen(request) if must_be_current else None
            with refusals_on(form), versions.unchanged_since(request.user, pk, version):
                apply_changes(request, pk, form.changes(), form.cleaned_data["reason"])
                return redirect(reservation)
    trial = EditForm(initial if data is None else data, stored, pools, reservation)
    approves = access.Rights(request.user).approves(reservation.pool_id)
    context = {"form": form, "trial": trial, "reservation": reservation, "approves": approves}
    context |= {"seen": latest, "amendment": amendment}
    if trial.is_valid():
        with refusals_on(trial):
            context["preview"] = reservations.preview_edit(request.user, pk, trial.changes())
    return render_page(request, "reservations/edit.html", context, fragment=PREVIEW)


def _is_sent(request: Request) -> bool:
    """As opposed to posted for a new preview, by the script or by a button."""
    return not (is_htmx(request) or "check" in request.POST or "take" in request.POST)


def _starting_pool(request: Request) -> Pool | None:
    """None while no pool is open."""
    linked = offers.given(request.GET).get("pool")
    named = Pool.find(linked) if linked else None
    if named and named.is_open:
        return named
    usual = applicants.usual_pool(request.user) or Pool.objects.filter(status=Pool.Status.ACTIVE).first()
    return usual and (named or usual)


def _defaults(request: Request, pool: Pool) -> dict[str, Any]:
    start = timezone.now().replace(second=0, microsecond=0)
    hours = min(filter(None, (USUAL_HOURS, pool.longest_reservation_hours, pool.auto_approve_hours)))
    end = start + timedelta(hours=hours, minutes=-(start.minute % 15))
    project = default_projects.name_for(request.user)
    return {"pool": pool.pk, "project": project, "gpus": 1, "start": start, "end": end, "lends_idle": True}


def _named_node(request: Request) -> dict[str, Any]:
    """`?node=ID` asks for that node, and for all its GPUs unless the link says how many."""
    pk = request.GET.get("node", "")
    if not (pk.isdecimal() and len(pk) < 10 and (node := Node.objects.filter(pk=int(pk)).first())):
        return {}
    gpus = request.GET.get("gpus", node_counts.all_gpus_of(node))
    named = {"pool": node.pool_id, "named_nodes": node.name, "gpus": gpus}
    return named | ({"project": project} if (project := request.GET.get("project")) else {})


def _copied(request: Request) -> dict[str, Any]:
    """`?copy=ID` asks again for all that a reservation asked for, but for its period."""
    pk = request.GET.get("copy", "")
    if not (pk.isdecimal() and len(pk) < 10):
        return {}
    earlier = lifecycle.get(int(pk))
    access.require_inside(request.user, earlier, Phrase("base a request on it"))
    typed = as_typed(reservations.as_spec(earlier))
    return {name: value for name, value in typed.items() if name not in ("start", "end")}


def _foresee(request: Request, form: RequestForm) -> dict[str, Any]:
    owner, spec = applicants.owner(request.user, form.cleaned_data["owner"]), form.filled_in()
    preview = reservations.preview(owner, spec)
    if repeat := form.repeat():
        repeats = reservations.preview_series(owner, spec, repeat, by=request.user)
        trouble = [each for each in repeats.dates if not each.fits]
        return {"preview": preview, "repeats": repeats, "dates": repeats.dates, "trouble": trouble}
    return {"preview": preview, "carbon": suggest(owner, preview)}


def _send(request: Request, form: RequestForm) -> HttpResponse:
    user, spec, key = request.user, form.filled_in(), form.cleaned_data["idempotency_key"]
    owner, asked = applicants.owner(user, form.cleaned_data["owner"]), form.cleaned_data
    if repeat := form.repeat():
        only_once = partial(idempotent_form, user, key, Series, asked)
        repeats = reservations.request_series(owner, spec, repeat, by=user, idempotently=only_once)
        messages.success(
            request, Phrase("Requested {count:dates}.", count=repeats.series.reservations.count())
        )
        if left_out := repeats.left_out:
            days = [date_format(each.day, gettext("D j M")) for each in left_out]
            why = left_out[0].refusal or left_out[0].conflict
            said = Phrase(
                "Left out {count:dates}: {days}. {first}: {why}",
                count=len(days),
                days=days,
                first=days[0],
                why=why,
            )
            messages.warning(request, said)
        return redirect(f"{reverse('reservations')}?show=all&series={repeats.series.pk}&sort=start")
    made = idempotent_form(user, key, Reservation, asked, lambda: reservations.request(owner, spec, by=user))
    if made.is_holding:
        messages.success(request, Phrase("Approved automatically. The GPUs are yours."))
    elif made.state == ReservationState.PENDING:
        messages.success(request, Phrase("Requested. You will get a notice when an approver has decided."))
    return redirect(made)
