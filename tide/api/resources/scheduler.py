from datetime import timedelta

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from scheduling import models
from scheduling.core import access, ledger
from scheduling.services.queue import controls, overview, shares
from scheduling.services.sync import health
from tide.api.base.fields import (
    Flag,
    FreeGpus,
    Input,
    Moment,
    Whole,
    WholeGpus,
    WithExactGpus,
    strings,
)
from tide.api.base.views import ApiView


class SchedulerOut(WithExactGpus):
    paused = serializers.BooleanField(source="status.paused")
    max_starting = serializers.IntegerField(source="status.max_starting", allow_null=True)
    stalled = serializers.BooleanField(source="status.stalled")
    last_tick_at = Moment(source="status.last_tick_at", allow_null=True)
    last_tick_s = serializers.FloatField(source="status.last_tick_s", allow_null=True)
    last_tick_error = serializers.CharField(source="status.last_tick_error")
    tasks = serializers.DictField(
        source="summary.tasks", child=serializers.IntegerField(), help_text="By state."
    )
    gpus = serializers.IntegerField(source="summary.gpus")
    used_gpus = WholeGpus(source="summary.used_gpus")
    free_gpus = FreeGpus(source="summary.free_gpus")
    starting_gpus = WholeGpus(source="summary.starting_gpus")
    starting_tasks = strings(help_text="At most 1,000 names.")
    unreachable_pools = strings()


class Switches(Input):
    paused = Flag(required=False)
    max_starting = Whole(required=False, allow_null=True, help_text="Null lifts the limit.")


class QueueOut(WithExactGpus):
    group = serializers.CharField(source="group.name")
    weight = serializers.IntegerField(source="group.weight")
    gpu_quota = serializers.IntegerField(source="group.gpu_quota", allow_null=True)
    use_per_weight = serializers.FloatField(help_text="The least goes next.")
    recent_gpus = serializers.FloatField()
    entitled_gpus = serializers.FloatField()
    gpus = WholeGpus()
    gpu_memory_gib = serializers.FloatField()
    cpus = serializers.IntegerField()
    memory_gib = serializers.IntegerField()
    waiting_tasks = serializers.IntegerField()
    waiting_gpus = WholeGpus()
    next_task = serializers.CharField(source="next_task.name", allow_null=True)


class ShareSpan(serializers.Serializer):
    hours = serializers.IntegerField(min_value=1, max_value=24 * 30, default=24)


class SharesOut(serializers.Serializer):
    group = serializers.CharField(source="group.name")
    times = serializers.ListField(child=Moment())
    held_gpus = serializers.ListField(child=WholeGpus())
    held_gpus_exact = serializers.ListField(source="held_gpus", child=serializers.FloatField())
    entitled_gpus = serializers.ListField(child=serializers.FloatField())
    waiting_gpus = serializers.ListField(child=WholeGpus())
    waiting_gpus_exact = serializers.ListField(source="waiting_gpus", child=serializers.FloatField())
    borrowed_gpu_hours = serializers.FloatField()


@extend_schema(tags=["scheduler"])
class Scheduler(ApiView):
    serializer_class = SchedulerOut

    def get(self, request: Request) -> Response:
        """A summary of tasks and GPUs, the switches, and the last tick."""
        return Response(self._state())

    @extend_schema(request=Switches)
    def patch(self, request: Request) -> Response:
        """For admins: pause or resume, or limit how many tasks are starting at once."""
        access.require_admin(self.user, "control the scheduler")
        switches = self.body(Switches)
        with ledger.locked():
            if "max_starting" in switches:
                controls.limit_starting(self.user, switches["max_starting"])
            if "paused" in switches:
                (controls.pause if switches["paused"] else controls.resume)(self.user)
        return Response(self._state())

    def _state(self) -> object:
        state = {
            "status": models.Scheduler.get(),
            "summary": overview.summary(),
            "starting_tasks": overview.starting().values_list("name", flat=True)[:1000],
            "unreachable_pools": list(health.outages()),
        }
        return SchedulerOut(state).data


@extend_schema(tags=["scheduler"])
class Queues(ApiView):
    pagination_class, filter_backends = None, []

    @extend_schema(responses=QueueOut(many=True))
    def get(self, request: Request) -> Response:
        """Each group's share, holdings and next task, in the order of their turns."""
        return Response(QueueOut(overview.queues(), many=True).data)


@extend_schema(tags=["scheduler"])
class Shares(ApiView):
    pagination_class, filter_backends = None, []

    @extend_schema(parameters=[ShareSpan], responses=SharesOut(many=True))
    def get(self, request: Request) -> Response:
        """Each group's GPUs against its entitlement, over time."""
        span, now = timedelta(hours=self.query(ShareSpan)["hours"]), timezone.now()
        borrowed = overview.borrowed_gpu_hours(now - span, now)
        rows = [
            vars(row) | {"borrowed_gpu_hours": borrowed.get(row.group.pk, 0)}
            for row in shares.history(span, including=borrowed)
        ]
        return Response(SharesOut(rows, many=True).data)
