"""The list of nodes, one node's page, and the buttons on it that give capacity back."""

from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST, require_safe

from hardware.models import Node
from hardware.phrases import Phrase
from scheduling.core import default_projects
from scheduling.engine.parts import WHOLE, from_parts
from scheduling.errors import Invalid, Refusal
from scheduling.models import Allocation, ExternalWorkload, Maintenance, User
from scheduling.services import nodes, reservations
from scheduling.services.nodes.catalogue import MAX_SLOT_HOURS
from scheduling.services.reservations import node_counts
from tide.common.downloads import nodes_csv
from tide.common.filters.nodes import NodeFilter
from tide.pages.hardware import specification
from tide.pages.hardware.node_changes import admins_node
from tide.pages.support import Request, paginate, refusals_as_messages, refusals_on, succeed

USUAL_HOURS = 4
EVENTS_SHOWN = 12
MAX_PROJECTS_TRIED = 10
ALWAYS_SHOWN = ("search", "site", "pool", "gpu_model", "least_gpus", "free_now")


class SlotForm(forms.Form):
    hours = forms.FloatField(
        label=_("For at least (hours)"),
        min_value=0.25,
        max_value=MAX_SLOT_HOURS,
        widget=forms.NumberInput({"step": "any"}),
    )


@require_safe
def detail(request: Request, pk: int) -> HttpResponse:
    node, now = get_object_or_404(nodes.every_node().select_related("drain", "access"), pk=pk), timezone.now()
    labels, taints = nodes.labels_and_taints(node)
    holds = nodes.allocations_now(node)
    usual_hours = min(USUAL_HOURS, node.pool.longest_reservation_hours or USUAL_HOURS)
    form = SlotForm({"hours": request.GET.get("hours", usual_hours)})
    gpus = sorted(node.gpus.all(), key=lambda gpu: gpu.index if gpu.board is None else gpu.board)
    context = {
        "node": node,
        "now": now,
        "state_reason": nodes.state_reason(node),
        "gpus": [
            (gpu, holds.get(gpu.index, []), 0 if gpu.mig_profile else _left_of(holds.get(gpu.index, [])))
            for gpu in gpus
        ],
        "occupied": {
            index for _, index in ExternalWorkload.objects.filter(node=node).fresh().unbooked().devices()
        },
        "labels": [f"{key}={value}" for key, value in labels.items()],
        "taints": taints,
        "specification": specification.sections(node),
        "is_barred": nodes.is_barred(request.user, node),
        "profiles": sorted({gpu.mig_profile for gpu in gpus} - {""}),
        "has_only_slices": bool(gpus) and all(gpu.mig_profile for gpu in gpus),
        "form": form,
        "slot": _slot(request.user, node, form.cleaned_data["hours"]) if form.is_valid() else None,
        "windows": node.maintenance.filter(end__gt=now),
        "history": node.events.select_related("actor")[:EVENTS_SHOWN],
        "may_change": request.user.is_superuser and node.state != Node.State.RETIRED,
    }
    return render(request, "hardware/node.html", context)


def _left_of(holds: list[Allocation]) -> float:
    """Of one GPU."""
    return from_parts(WHOLE - sum(each.share for each in holds))


def _slot(user: User, node: Node, hours: float) -> dict[str, Any] | None:
    if (slot := nodes.next_free_slot(node, hours)) is None:
        return None
    start, free_until = slot
    # The form holds whole minutes, and must not start inside the booking before.
    is_now = start <= timezone.now()
    first = start.replace(second=0, microsecond=0)
    first += timedelta(minutes=0 if is_now or first == start else 1)
    end = min(filter(None, (first + timedelta(hours=hours), free_until)))
    query = {"node": node.pk, "start": first.isoformat(), "end": end.isoformat()}
    usual = default_projects.name_for(user)
    if refusal := _refusal(user, usual, node, first, end):
        others = user.projects.exclude(name=usual).values_list("name", flat=True)[:MAX_PROJECTS_TRIED]
        if project := next((name for name in others if not _refusal(user, name, node, first, end)), None):
            refusal, query["project"] = None, project
    return {
        "start": start,
        "end": free_until,
        "is_now": is_now,
        "url": f"{reverse('reservation-new')}?{urlencode(query)}",
        "refusal": refusal,
    }


def _refusal(user: User, project: str, node: Node, start: datetime, end: datetime) -> Refusal | None:
    """Why the request that the booking link fills in would be refused."""
    terms: dict[str, Any] = {
        "gpus": node_counts.all_gpus_of(node),
        "named_nodes": [node.pk],
        "start": start,
        "end": end,
    }
    return reservations.refusal_of(
        user, reservations.ReservationSpec(project=project, pool=node.pool_id, **terms)
    )


@require_POST
def bring_back(request: Request, pk: int) -> HttpResponse:
    node = admins_node(request, pk)
    nodes.return_to_service(request.user, node)
    if node.state == Node.State.DRAINING:
        return succeed(request, Phrase("{node} is draining.", node=node), node)
    return succeed(request, Phrase("{node} is in service.", node=node), node)


@require_POST
def bring_gpu_back(request: Request, pk: int, index: int) -> HttpResponse:
    node = admins_node(request, pk)
    with refusals_as_messages(request):
        nodes.return_gpu_to_service(request.user, node, index)
        messages.success(request, Phrase("GPU {index} is back in service.", index=index))
    return redirect(node)


@require_POST
def end_maintenance(request: Request, pk: int) -> HttpResponse:
    window = get_object_or_404(Maintenance, pk=pk)
    nodes.end_maintenance(request.user, window)
    return succeed(request, Phrase("The maintenance no longer holds the node."), window.node)


@require_safe
def index(request: Request) -> HttpResponse:
    filters, found = NodeFilter.for_page(request, nodes.every_node()), Node.objects.none()
    form = filters.form
    if form.is_valid():
        with refusals_on(form):
            found = filters.qs
    others = [field for field in form.visible_fields() if field.name not in ALWAYS_SHOWN]
    context = {
        "form": form,
        "first_row": [form[name] for name in ALWAYS_SHOWN],
        "others": others,
        "uses_others": any(field.data for field in others),
        "is_filtered": any(field.data for field in form.visible_fields()),
        "page": paginate(request, found),
        "models": nodes.known_gpu_models(),
    }
    return render(request, "hardware/nodes.html", context)


@require_safe
def export(request: Request) -> HttpResponseBase:
    filters = NodeFilter.for_page(request, nodes.every_node())
    if errors := filters.errors:
        raise Invalid(" ".join(f"{filters.form[name].label}: {each[0]}" for name, each in errors.items()))
    return nodes_csv(filters.qs)
