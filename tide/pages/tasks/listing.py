from django.http import HttpResponse

from hardware.models import Pool
from scheduling.backends import registry
from scheduling.models import Task
from scheduling.services.tasks import sweeps
from tide.common.filters.tasks import TaskFilter
from tide.pages.support import Request, paginate, render_page, sort

TASK_POOLS = Pool.objects.filter(backend__in=registry.backends_with(runs_tasks=True))


def index(request: Request) -> HttpResponse:
    filters = TaskFilter.for_page(request, Task.objects.prefetch_related("project", "owner", "pool"))
    tasks = sweeps.one_per_sweep(filters.qs)
    page = paginate(request, sort(request, tasks, {"name": "name", "gpus": "gpus", "submitted": "id"}))
    context = {
        "filters": filters.form,
        "page": page,
        "rows": sweeps.rows(page),
        "is_filtered": filters.is_used,
        "task_pools": TASK_POOLS.all(),
    }
    return render_page(request, "tasks/list.html", context, fragment="tasks/_list.html")
