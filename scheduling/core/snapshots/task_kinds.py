"""Tasks that ask for the same, counted by the database. A long queue has few kinds."""

from typing import Any

from django.db.models import Case, Count, Min, OuterRef, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Cast, Concat

from scheduling.core.bulk import Listed
from scheduling.models import Role, Task

# With its roles and pools, these decide where a task could run and whom it counts against.
COLUMNS: tuple[Any, ...] = (
    *("group", "project", "owner", "preemptible", "reservation", "pool", "node"),
    *("gpu_model", "gpu_vendor", "gpu_memory_gib", "gpu_slice_gib", "mig_profile"),
    *(Cast(column, TextField()) for column in ("node_labels", "tolerations")),
    Case(When(resumable=True, then="id")),  # each is tied to the pools that have its checkpoint
)
ROLE = Concat(
    "replicas", Value(" "), "gpus", Value(" "), "cpus", Value(" "), "memory_gib", output_field=TextField()
)


def count_alike(tasks: QuerySet[Task]) -> dict[int, int]:
    """The id of the first task of each kind, and how many there are of that kind."""
    kinds = tasks.order_by().values_list(
        *COLUMNS, _listed(Role.objects.all(), ROLE), _listed(Task.pools.through.objects.all(), "pool")
    )
    return {first: count for *_, first, count in kinds.annotate(first=Min("id"), count=Count("*"))}


def _listed(rows: QuerySet, column: Concat | str) -> Subquery:
    of_task = rows.filter(task=OuterRef("pk")).order_by().values("task")
    return Subquery(of_task.annotate(listed=Listed(column)).values("listed"))
