"""A sweep's page, and the buttons that it shares with a task's."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext
from django.views.decorators.http import require_POST, require_safe

from hardware.phrases import Phrase, marked, sentences
from scheduling.core.access import Rights
from scheduling.errors import Invalid
from scheduling.models import Step, Sweep, TaskState, User
from scheduling.models.task import ACTIVE
from scheduling.services import tasks
from scheduling.services.carbon import deferrals
from scheduling.services.tasks import sweeps
from tide.pages.support import Request, go_back, paginate, refusals_as_messages, render_page

RETRIES = {"retry": False, "retry-failed": True}  # whether the action takes only what failed
ACTIONS: dict[str, tuple[Callable[[User, Sweep], None], str]] = {
    "stop": (tasks.stop, marked("Told {name} to stop.")),
    "run-now": (deferrals.run_sweep_now, marked("{name} no longer waits for cleaner electricity.")),
}


@require_safe
def show(request: Request, pk: int) -> HttpResponse:
    sweep = get_object_or_404(Sweep.objects.select_related("owner", "project", "pool", "first_run"), pk=pk)
    progress = sweeps.progress([sweep.pk])[sweep.pk]
    runs, state = sweep.runs.order_by("id"), request.GET.get("state", "")
    if state in progress.counts:
        runs = runs.filter(state__in=ACTIVE if state == TaskState.RUNNING else [state])
    context = {
        "sweep": sweep,
        "first": sweep.first_run,
        "progress": progress,
        "is_inside": Rights(request.user).is_inside(sweep),
        "may_wait": sweep.runs.filter(state=TaskState.PENDING, deferrable=True).exists(),
        "counts": [(TaskState(name), count) for name, count in progress.counts.items()],
        "state": TaskState(state) if state in progress.counts else "",
        "page": paginate(request, runs),
    }
    return render_page(request, "tasks/sweep.html", context, fragment="tasks/_sweep.html")


@require_POST
def act(request: Request, pk: int) -> HttpResponse:
    sweep, action = get_object_or_404(Sweep, pk=pk), request.POST.get("action", "")
    if action in RETRIES:
        return retry(request, sweep, failed_only=RETRIES[action])
    if action not in ACTIONS:
        raise Invalid(Phrase("The action must be one of {actions}.", actions=[*ACTIONS, *RETRIES]))
    service, done = ACTIONS[action]
    with refusals_as_messages(request):
        service(request.user, sweep)
        messages.success(request, gettext(done).format(name=sweep.name))
    return go_back(request, sweep)


def retry(request: Request, step: Step, *, failed_only: bool = False) -> HttpResponse:
    with refusals_as_messages(request):
        retried = tasks.retry(request.user, step, failed_only=failed_only)
        said = Phrase("Retrying {name}.", name=step.name)
        if isinstance(step, Sweep):
            said = Phrase("Retrying {count:sweep_runs} of {name}.", count=retried.count, name=step.name)
        back = Phrase("Waiting again: {followers}.", followers=retried.followers) if retried.followers else ""
        messages.success(request, sentences(said, back))
        for warning in retried.warnings:
            messages.warning(request, warning)
    return go_back(request, step)
