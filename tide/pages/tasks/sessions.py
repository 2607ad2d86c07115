"""Opening a shell or a notebook, and the card that says how to reach a task."""

import shlex
from copy import deepcopy
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import default_projects, prices
from scheduling.core.idempotency import idempotent_form
from scheduling.errors import Conflict, Refusal
from scheduling.models import Reservation, Task, TaskDefaults, TaskState, User
from scheduling.models.task import TaskKind
from scheduling.services import tasks
from scheduling.services.tasks import costs, seats, session_options, sessions
from tide.pages.support import Request, posted, refusals_on, render_page
from tide.pages.support.responses import is_htmx
from tide.pages.tasks.create import likeliest_pool, linked, own_reservations
from tide.pages.tasks.forms import RoleForm, TaskForm

SESSION_POOLS = Pool.objects.filter(
    backend__in=registry.backends_with(runs_sessions=True), status=Pool.Status.ACTIVE
)


class SessionForm(TaskForm):
    """Part of the task form, with one role's amounts."""

    AMOUNTS = {"gpus": _("GPUs"), "cpus": _("CPUs"), "memory_gib": _("Memory (GiB)")}
    KEPT = (
        "idempotency_key",
        "pool",
        "hours",
        "project",
        "name",
        "image",
        "gpu_model",
        "gpu_slice_gib",
        "mig_profile",
        *TaskForm.AS_USER,
    )

    def __init__(
        self, *args: Any, pools: list[Pool], reservation: Reservation | None, **options: Any
    ) -> None:
        super().__init__(*args, pools=pools, reservation=reservation, **options)
        self.fields = {name: self.fields[name] for name in self.KEPT if name in self.fields}
        for name, label in self.AMOUNTS.items():
            self.fields[name] = deepcopy(RoleForm().fields[name])
            self.fields[name].label = label
        hours = session_options.DEFAULT_LIMIT_S // 3600
        self.fields["hours"].help_text = (
            _("Until the reservation ends, if empty.")
            if reservation
            else _("{hours} h, if empty.").format(hours=hours)
        )
        self.fields["minutes"] = forms.IntegerField(
            label=_("Wait at most (minutes)"), required=False, min_value=1, max_value=100_000
        )
        usable = [reservation.pool] if reservation else pools
        containers = [pool for pool in usable if registry.capabilities(pool).runs_containers]
        if "project" in self.fields:
            self.fields["project"].initial = self.initial.get("project")  # so that it stays folded
        self.needs_image = any(not pool.session_image for pool in containers)

    def session(self, kind: str) -> tasks.TaskSpec:
        chosen = self.cleaned_data
        amounts = {name: value for name in self.AMOUNTS if (value := chosen.pop(name)) is not None}
        minutes = chosen.pop("minutes")
        chosen |= {"kind": kind, "wait_limit_s": minutes and minutes * 60}
        if not self.reservation:
            chosen["other_pools"] = []
        return self.spec([tasks.RoleSpec(command="", **amounts)])


def new(request: Request, kind: str) -> HttpResponse:
    user, pools = request.user, list(SESSION_POOLS.all())
    if kind == TaskKind.NOTEBOOK:
        pools = [pool for pool in pools if registry.capabilities(pool).runs_notebooks]
    reservation = linked(request, "reservation", Reservation)
    initial = {
        "project": default_projects.name_for(user),
        "gpus": seats.usual_gpus(reservation) if reservation else 1,
        "pool": request.GET.get("pool") or likeliest_pool(user, pools),
        **(TaskDefaults.objects.filter(user=user).values(*TaskForm.AS_USER).first() or {}),
    }
    form = SessionForm(posted(request), initial=initial, pools=pools, reservation=reservation)
    if not is_htmx(request) and form.is_valid():
        key, spec = form.cleaned_data["idempotency_key"], form.session(kind)
        with refusals_on(form, pools="pool", limit_s="hours", roles="gpus"):
            return redirect(idempotent_form(user, key, Task, spec, lambda: tasks.submit(user, spec)))
    context = {
        "kind": kind,
        "form": form,
        "has_pools": bool(pools),
        "reservations": [] if reservation else own_reservations(user, pools),
        "open_ones": user.tasks.filter(kind=kind, ended_at=None)[:5],
    }
    if prices.currency():
        # A form of its own, so that a page that was only opened marks no field as wrong.
        trial = SessionForm(posted(request) or initial, pools=pools, reservation=reservation)
        context |= {"has_prices": True, **_cost(user, trial, kind)}
    return render_page(request, "tasks/session_form.html", context, fragment="tasks/_cost.html")


def _cost(user: User, form: SessionForm, kind: str) -> dict[str, Any]:
    if not form.is_valid():
        return {}
    try:
        draft = tasks.draft(user, form.session(kind))
    except Refusal:  # the form says why once it is sent
        return {}
    return {"task": draft.task, "cost": costs.estimate(draft)}


@require_safe
@never_cache
def open_notebook(request: Request, pk: int) -> HttpResponse:
    """A redirect, so that no page holds the token."""
    task = get_object_or_404(Task, pk=pk)
    if not (url := sessions.access(request.user, task).url):
        raise Conflict(Phrase("{name} has no JupyterLab that is ready.", name=task.name))
    return HttpResponseRedirect(url)


def card(user: User, task: Task) -> dict[str, Any]:
    """The context of tasks/_access.html. It is empty for anyone but the owner of a running task."""
    if user.pk != task.owner_id or task.state != TaskState.RUNNING:
        return {}
    try:
        found = sessions.access(user, task)
    except Refusal as refusal:
        return {"problem": refusal.message} if task.is_interactive else {}
    route = found.route
    if not (task.is_interactive or route.shell):
        return {}
    return {
        "is_ready": bool(found.url),
        "shell": shlex.join(route.shell),
        "tunnel": shlex.join(route.tunnel),
        "host": route.host,
        "idle_limit_s": found.idle.limit_s,
    }
