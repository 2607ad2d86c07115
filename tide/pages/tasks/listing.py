from django.http import HttpResponse

from hardware.models import Pool
from scheduling.backends import registry
from scheduling.models import Task
from scheduling.services.tasks import sweeps
from tide.common.filters.tasks import TaskFilter
from tide.pages.support import Request, paginate, render_page, sort

TASK_POOLS = Pool.objects.filter(backend__in=registry.backends_with(runs_tasks=True))
SORTS = {"name": "name", "gpus": "gpus", "submitted": "id"}


def index(request: Request) -> HttpResponse:
    filters = TaskFilter.for_page(request, Task.objects.all())
    ids = sweeps.one_per_sweep(filters.qs).values_list("pk", flat=True)  # whole rows are slow to sort
    page = paginate(request, sort(request, ids, SORTS))
    tasks = Task.objects.filter(pk__in=list(page)).prefetch_related("project", "owner", "pool")
    context = {
        "filters": filters.form,
        "page": page,
        "rows": sweeps.rows(sort(request, tasks, SORTS)),
        "is_filtered": filters.is_used,
        "task_pools": TASK_POOLS.all(),
    }
    return render_page(request, "tasks/list.html", context, fragment="tasks/_list.html")
