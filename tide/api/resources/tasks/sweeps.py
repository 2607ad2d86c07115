from typing import Any

from django.db.models import Model
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from scheduling.models import Sweep, TaskState
from scheduling.services import tasks
from scheduling.services.carbon import deferrals
from scheduling.services.tasks import sweeps
from tide.api.base.fields import Moment, Output
from tide.api.base.views import Collection, post_action
from tide.api.resources.tasks import chains
from tide.common.filters.tasks import SweepFilter


class RunCounts(serializers.Serializer):
    total = serializers.IntegerField()
    pending = serializers.IntegerField()
    running = serializers.IntegerField(help_text="Including those that are starting or stopping.")
    finished = serializers.IntegerField()
    failed = serializers.IntegerField()
    stopped = serializers.IntegerField()


class SweepOut(Output):
    owner = serializers.CharField(source="owner.username")
    project = serializers.CharField(source="project.name")
    state = serializers.ChoiceField(TaskState.choices, source="progress.state")
    summary = serializers.CharField(source="progress.summary")
    reason = serializers.CharField(source="progress.reason", help_text="Why runs wait, or were stopped.")
    likely_start = Moment(source="progress.likely_start", allow_null=True, help_text="Of its next run.")
    runs = RunCounts(source="progress")
    follows = chains.PredecessorOut(source="dependencies", many=True)

    class Meta:
        model = Sweep
        fields = ["id", "name", "max_running", "first_run", "pool", "submitted_at", "ended_at"]


class Sweeps(Collection):
    """Newest first. Submit one as a task with `array` or `each`, and list its runs as `tasks?sweep=ID`."""

    queryset = Sweep.objects.prefetch_related(
        "owner", "project", "dependencies__on_task", "dependencies__on_sweep"
    )
    serializer_class = SweepOut
    filterset_class = SweepFilter

    def get_serializer(self, *args: Any, **options: Any) -> serializers.BaseSerializer:
        if args:
            rows: list[Any] = [args[0]] if isinstance(args[0], Model) else args[0]
            found = sweeps.progress(each.pk for each in rows)
            for each in rows:
                each.progress = found[each.pk]
        return super().get_serializer(*args, **options)

    @post_action()
    def stop(self, request: Request, pk: str) -> Response:
        """Stop every run that has not ended."""
        return self.act(tasks.stop)

    @post_action()
    def run_now(self, request: Request, pk: str) -> Response:
        """No run waits for cleaner electricity any more. Each still takes its turn in the queue."""
        return self.act(deferrals.run_sweep_now)

    @post_action(chains.Retry, chains.RetriedTasks)
    def retry(self, request: Request, pk: str) -> Response:
        """Put the runs that failed or were stopped back in the queue, and bring back its followers."""
        retried = tasks.retry(self.user, self.get_object(), **self.body(chains.Retry))
        return Response(chains.RetriedTasks(retried).data)
