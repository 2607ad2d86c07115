"""Fair shares for everyone to see, and the scheduler's switches for operators."""

from datetime import timedelta

from django import forms
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from hardware.models import Pool
from hardware.phrases import Phrase, marked
from scheduling.core import access
from scheduling.models import Scheduler, Task, TaskState
from scheduling.services.queue import accuracy, controls, overview, shares
from scheduling.services.sync import health
from scheduling.services.tasks import sweeps
from tide.pages.charts import Series, TimeChart
from tide.pages.support import (
    Request,
    edit_view,
    merge_edits,
    paginate,
    posted,
    refusals_on,
    render_page,
    succeed,
)
from tide.pages.tasks.listing import TASK_POOLS

SPANS = {marked("6h"): timedelta(hours=6), marked("24h"): timedelta(days=1), marked("7d"): timedelta(days=7)}
CHARTED_GROUPS = 6
LISTED = 100


class StartingLimit(forms.Form):
    max_starting = forms.IntegerField(
        label=_("Most tasks starting at once"),
        required=False,
        help_text=_("Spares an image registry or a file server. Empty is no limit."),
    )


def queue(request: Request) -> HttpResponse:
    span = request.GET.get("span", "")
    span = span if span in SPANS else "24h"
    now = timezone.now()
    borrowed = overview.borrowed_gpu_hours(now - SPANS[span], now)
    history = shares.history(SPANS[span], including=borrowed)
    waiting = sweeps.one_per_sweep(Task.objects.filter(state=TaskState.PENDING))
    waiting = waiting.order_by(F("likely_start").asc(nulls_last=True), "id")
    page = paginate(request, waiting.prefetch_related("group", "project"), 25)
    summary = overview.summary([TaskState.PENDING, TaskState.RUNNING])
    listed, pools = LISTED if "all" in request.GET else CHARTED_GROUPS, shares.by_pool(summary.task_pools)
    groups = history[:listed]
    context = {
        "pools": pools,
        "scale": max((max(row.held, row.due) for pool in pools for _, row in pool.groups), default=0),
        "listed": str(listed),
        "more_standings": listed < LISTED and any(len(pool.groups) > listed for pool in pools),
        "spans": SPANS,
        "span": span,
        "task_pools": TASK_POOLS.all(),
        "more_groups": len(history) - len(groups),
        "charts": [(each.group, borrowed.get(each.group.pk, 0), _chart(each)) for each in groups],
        "borrowed": sum(borrowed.values()),
        "summary": summary,
        "free_gpus": sum(each.gpus.free for each in summary.task_pools),
        "accuracy": accuracy.of_estimates(),
        "page": page,
        "rows": sweeps.rows(page),
    }
    return render_page(request, "queue/queue.html", context, fragment="queue/_queue.html")


def _chart(history: shares.ShareHistory) -> TimeChart:
    series = [
        Series(Phrase("Held"), history.held_gpus, tone="green", area=True),
        Series(Phrase("Waiting for"), history.waiting_gpus, tone="amber"),
        Series(Phrase("Fair share"), history.entitled_gpus, tone="blue", dashed=True),
    ]
    title = Phrase("The share of {group}", group=history.group)
    return TimeChart(title=title, unit=Phrase("GPUs"), times=history.times, series=series, height_px=140)


@edit_view
def scheduler(request: Request) -> HttpResponse:
    status = Scheduler.get()
    form = StartingLimit(posted(request), initial={"max_starting": status.max_starting})
    merge_edits(form)
    if form.is_bound:
        access.require_admin(request.user, Phrase("control the scheduler"))
        if switch := {"pause": controls.pause, "resume": controls.resume}.get(request.POST.get("action", "")):
            switch(request.user)
            return redirect("scheduler")
        if form.is_valid():
            with refusals_on(form):
                controls.limit_starting(request.user, form.cleaned_data["max_starting"])
                return succeed(request, Phrase("Saved the limit."), "scheduler")
    troubles = health.outages()
    context = {
        "form": form,
        "status": status,
        "summary": (summary := overview.summary()),
        "tally": [(TaskState(state), count) for state, count in summary.tasks.items()],
        "queues": overview.queues()[:LISTED],
        "starting": overview.starting()[:LISTED],
        "troubles": [(pool, troubles[pool.pk]) for pool in Pool.objects.filter(pk__in=troubles)],
    }
    return render_page(request, "queue/scheduler.html", context, fragment="queue/_scheduler.html")
