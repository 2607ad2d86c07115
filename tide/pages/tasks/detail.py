from datetime import timedelta

from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext
from django.views.decorators.http import require_POST

from hardware.phrases import Phrase, marked
from scheduling.core.access import Rights
from scheduling.engine.messages import Message
from scheduling.errors import Invalid
from scheduling.models import Deferral, Replica, Role, Task
from scheduling.models.task import KIND_NOUNS
from scheduling.services import tasks
from scheduling.services.carbon import deferrals
from scheduling.services.queue import extension
from scheduling.services.tasks import accounts, results, stops
from tide.common import formats
from tide.pages.support import Request, go_back, refusals_as_messages
from tide.pages.support.responses import is_htmx
from tide.pages.tasks import course, output, sessions, sweeps

LATEST_ATTEMPTS = 5
FIRST_REPLICAS = 64
LATEST_EVENTS = 30

ACTIONS = {
    "stop": (tasks.stop, marked("Told {name} to stop.")),
    "run-now": (deferrals.run_now, marked("{name} no longer waits for cleaner electricity.")),
    "pause": (tasks.pause, marked("Told {name} to pause.")),
    "resume": (tasks.resume, marked("{name} is back in the queue.")),
    "defer": (
        lambda user, task: deferrals.set_deferrable(user, task, True),
        marked("{name} may wait for cleaner electricity."),
    ),
    "extend": (
        lambda user, task: extension.extend(user, task, timedelta(hours=1)),
        marked("{name} has another hour."),
    ),
    "write-off": (stops.write_off, marked("Wrote off {name}.")),
}


def show(request: Request, pk: int) -> HttpResponse:
    task = get_object_or_404(Task.objects.select_related("owner", "project", "group", "pool"), pk=pk)
    replicas = Replica.objects.filter(rank__lt=FIRST_REPLICAS).select_related("role", "allocation__node")
    roles = list(task.roles.all())
    captured = accounts.captured_variables(request.user, task)
    context = {
        "task": task,
        "is_inside": (is_inside := Rights(request.user).is_inside(task)),
        "access": sessions.card(request.user, task),
        "roles": roles,
        "shapes": [(role, _shape(task, role)) for role in roles],
        "environment": list(task.environment.items()),  # a template would mistake a key called "items"
        "accounts": accounts.names(task) if is_inside else [],
        "results": results.locations(task) if is_inside else [],
        "captured": "\n".join(f"{name}={value}" for name, value in sorted(captured.items())),
        "node_labels": list(task.node_labels.items()),
        "replica_count": sum(role.replicas for role in roles),
        "attempts": task.attempts.order_by("-id").prefetch_related(Prefetch("replicas", replicas))[
            :LATEST_ATTEMPTS
        ],
        "events": task.events.select_related("actor")[:LATEST_EVENTS],
        "runs": course.card(task),
        "plan": Deferral.objects.filter(task=task).select_related("site").first(),
    }
    if is_inside and not is_htmx(request):  # the output follows by itself
        context["output"] = output.card(request, task)
    return render(request, "tasks/detail.html", context)


def _shape(task: Task, role: Role) -> str:
    gpus: str = Message("gpus", n=role.gpus)
    if role.gpus and task.mig_profile:
        gpus = Phrase("a MIG slice of {profile}", profile=task.mig_profile)
    elif role.gpus and task.gpu_slice_gib:
        gpus = Phrase("{gib} GiB of a GPU", gib=formats.number(task.gpu_slice_gib))
    cpus = Message("cpus", n=role.cpus)
    amounts = [gpus, *([cpus] if role.cpus else []), *([f"{role.memory_gib} GiB"] if role.memory_gib else [])]
    if task.is_interactive:
        return Phrase("A {kind} with {amounts}", kind=KIND_NOUNS[task.kind], amounts=amounts)
    return Phrase.plural(
        "{n} replica with {amounts}", "{n} replicas with {amounts} each", n=role.replicas, amounts=amounts
    )


@require_POST
def act(request: Request, pk: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=pk)
    if request.POST.get("action") == "retry":
        return sweeps.retry(request, task)
    if (chosen := ACTIONS.get(request.POST.get("action", ""))) is None:
        raise Invalid(Phrase("The action must be one of {actions}.", actions=["retry", *ACTIONS]))
    service, done = chosen
    with refusals_as_messages(request):
        service(request.user, task)
        messages.success(request, gettext(done).format(name=task.name))
    return go_back(request, task)
