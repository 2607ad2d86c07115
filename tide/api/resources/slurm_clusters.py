"""Slurm clusters, for admins."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.phrases import Phrase
from scheduling.models import SlurmCluster
from scheduling.services.admin import slurm_setup
from tide.api.base.fields import Flag, Input, Output, Text, slugs, strings
from tide.api.base.views import Collection


class SlurmClusterOut(Output):
    site = serializers.CharField(source="site.name")
    health = serializers.CharField(help_text="unchecked, reachable or unreachable.")
    pools = slugs("pool_id", source="partitions")
    notes = strings()
    changes = strings(
        help_text="The commands that are still to be run, or that would be if it were enforced."
    )

    class Meta:
        model = SlurmCluster
        fields = ["id", "name", "observe_only", "error", "host", "seen_at"]


class NewSlurmClusterOut(SlurmClusterOut):
    secret = serializers.CharField(help_text="For `tide-agent join --slurm`. It cannot be shown again.")


class NewSlurmCluster(Input):
    name = Text(help_text="The name of one that exists gives it a new join token.")
    site = Text(default="")


class SlurmClusterChange(Input):
    observe_only = Flag()


class SlurmClusters(Collection):
    """Slurm clusters. For admins only."""

    queryset = SlurmCluster.objects.select_related("site").prefetch_related("partitions")
    serializer_class = SlurmClusterOut
    admin_only = Phrase("manage clusters")

    @extend_schema(request=NewSlurmCluster, responses={201: NewSlurmClusterOut})
    def create(self, request: Request) -> Response:
        """Connect a cluster. It starts in observe-only mode."""
        asked = self.body(NewSlurmCluster)
        cluster, secret = slurm_setup.issue_token(self.user, asked["name"], asked["site"])
        return self.show(cluster, 201, secret=secret)

    @extend_schema(request=SlurmClusterChange)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Set `observe_only` to false to start enforcing."""
        return self.act(slurm_setup.set_mode, **self.body(SlurmClusterChange))

    def destroy(self, request: Request, pk: str) -> Response:
        """Disconnect it. Its pools become manual, and what was made in Slurm stays there."""
        slurm_setup.disconnect(self.user, self.get_object())
        return Response(status=204)
