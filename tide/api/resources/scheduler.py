from datetime import timedelta

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.phrases import Phrase
from scheduling import models
from scheduling.core import access, ledger
from scheduling.models.scheduler import POLICY_FIELDS
from scheduling.services.queue import accuracy, controls, overview, shares
from scheduling.services.sync import health
from tide.api.base.fields import (
    Flag,
    FreeGpus,
    Input,
    ModelInput,
    Moment,
    Whole,
    WholeGpus,
    WithExactGpus,
    strings,
)
from tide.api.base.views import ApiView


class QueuePolicy(ModelInput):
    """The parameters of the queue's order, in hours."""

    class Meta:
        model = models.Scheduler
        fields = list(POLICY_FIELDS)


class AccuracyOut(serializers.Serializer):
    """The fraction of recent waits that came within a factor of two of their first estimate."""

    tasks = serializers.IntegerField()
    likely = serializers.FloatField(allow_null=True, help_text="Of `likely_start`.")
    by_limits = serializers.FloatField(allow_null=True, help_text="Of `estimated_start`.")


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
    policy = QueuePolicy(source="status.policy")
    accuracy = AccuracyOut()


class Switches(Input):
    paused = Flag(required=False)
    max_starting = Whole(required=False, allow_null=True, help_text="Null lifts the limit.")
    policy = QueuePolicy(required=False)


class QueueOut(WithExactGpus):
    group = serializers.CharField(source="group.name")
    weight = serializers.IntegerField(source="group.weight")
    gpu_quota = serializers.IntegerField(source="group.gpu_quota", allow_null=True)
    use_per_weight = serializers.FloatField(help_text="The least has the smallest penalty.")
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
        state = {
            "status": models.Scheduler.get(),
            "summary": overview.summary(),
            "accuracy": accuracy.of_estimates(),
            "starting_tasks": overview.starting().values_list("name", flat=True)[:1000],
            "unreachable_pools": list(health.outages()),
        }
        return Response(SchedulerOut(state).data)

    @extend_schema(request=Switches)
    def patch(self, request: Request) -> Response:
        """For admins: pause or resume, limit how many tasks are starting at once, or change the policy."""
        access.require_admin(self.user, Phrase("control the scheduler"))
        switches = self.body(Switches)
        with ledger.locked():
            if "max_starting" in switches:
                controls.limit_starting(self.user, switches["max_starting"])
            if "policy" in switches:
                controls.set_policy(self.user, **switches["policy"])
            if "paused" in switches:
                (controls.pause if switches["paused"] else controls.resume)(self.user)
        return self.get(request)


@extend_schema(tags=["scheduler"])
class Queues(ApiView):
    @extend_schema(responses=QueueOut(many=True))
    def get(self, request: Request) -> Response:
        """Each group's share, holdings and next task."""
        return Response(QueueOut(overview.queues(), many=True).data)


@extend_schema(tags=["scheduler"])
class Shares(ApiView):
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
