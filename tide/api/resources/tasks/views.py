from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from scheduling.core.idempotency import idempotent
from scheduling.models import Sweep, Task
from scheduling.services import tasks
from scheduling.services.carbon import deferrals
from scheduling.services.carbon.preview import preview
from scheduling.services.tasks import costs, names, stops
from tide.api.base.views import IDEMPOTENCY_KEY, get_action, post_action
from tide.api.resources.gpu_history import WithGpuHistory
from tide.api.resources.tasks import chains, shapes
from tide.api.resources.tasks.output import WithOutput
from tide.api.resources.tasks.sessions import WithSessions
from tide.common.filters.tasks import TaskFilter


class Tasks(WithGpuHistory, WithSessions, WithOutput):
    """Work to run, inside a reservation or from the queue. Newest first."""

    queryset = Task.objects.prefetch_related(
        "owner", "project", "group", "pools", "node", "roles", "deferral__site"
    )
    filterset_class = TaskFilter

    def get_queryset(self) -> QuerySet[Task]:
        rows = super().get_queryset()
        if self.action in ("list", "logs", "logs_search", "logs_download", "gpu_history", "access"):
            return rows
        return rows.prefetch_related("attempts__replicas__role", "attempts__replicas__allocation__node")

    def get_serializer_class(self) -> type[BaseSerializer]:
        return shapes.TaskOut if self.action == "list" else shapes.TaskDetail

    @extend_schema(request=shapes.NewTask, responses={201: shapes.TaskDetail}, parameters=[IDEMPOTENCY_KEY])
    def create(self, request: Request) -> Response:
        """Submit a task. One that could never run is refused."""
        spec = shapes.task_spec(self.body(shapes.NewTask))
        return self.show(
            idempotent(self.user, self.idempotency_key, Task, spec, lambda: tasks.submit(self.user, spec)),
            201,
        )

    @post_action(shapes.NewTask, shapes.TaskPreview, detail=False)
    def preview(self, request: Request) -> Response:
        """Check a task without submitting it, and compare its emissions now and later."""
        spec = shapes.task_spec(self.body(shapes.NewTask))
        draft = tasks.draft(self.user, spec)
        outlook = {
            "task": draft.task,
            "cost": costs.estimate(draft),
            "carbon": preview(draft),
            "warnings": draft.warnings,
        }
        return Response(shapes.TaskPreview(outlook).data)

    @post_action()
    def stop(self, request: Request, pk: str) -> Response:
        """Take it out of the queue, or send it SIGTERM and, after its grace period, SIGKILL."""
        return self.act(tasks.stop)

    @post_action(chains.Retry, chains.RetriedTasks)
    def retry(self, request: Request, pk: str) -> Response:
        """Put a task that failed or was stopped back in the queue, and bring back its followers."""
        retried = tasks.retry(self.user, self.get_object(), **self.body(chains.Retry))
        return Response(chains.RetriedTasks(retried).data)

    @get_action(chains.Name, chains.Named, detail=False)
    def find(self, request: Request) -> Response:
        """The task or sweep that a name means: the caller's latest, or else their projects' latest."""
        found = names.find(self.user, self.query(chains.Name)["name"])
        kind = "sweep" if isinstance(found, Sweep) else "task"
        return Response({"task": None, "sweep": None, kind: found.pk})

    @post_action()
    def pause(self, request: Request, pk: str) -> Response:
        """Send a resumable task SIGTERM, and keep it out of the queue until it is resumed."""
        return self.act(tasks.pause)

    @post_action()
    def resume(self, request: Request, pk: str) -> Response:
        """Put a task that was paused by hand back in the queue."""
        return self.act(tasks.resume)

    @post_action()
    def run_now(self, request: Request, pk: str) -> Response:
        """Stop waiting or pausing for cleaner electricity. It still takes its turn in the queue."""
        return self.act(deferrals.run_now)

    @post_action()
    def write_off(self, request: Request, pk: str) -> Response:
        """For admins: free the GPUs of a stopping task whose host will never answer."""
        return self.act(stops.write_off)
