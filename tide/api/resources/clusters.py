from typing import Any

from django.db.models import F, Value
from django.db.models.functions import Coalesce
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.models import (
    Cluster,
    ClusterNode,
    ClusterPool,
    ExternalWorkload,
    NodeHealth,
    Project,
    ProjectNamespace,
    Reservation,
)
from scheduling.services.admin import cluster_setup
from scheduling.services.admin.cluster_setup import MAX_ENTRIES
from scheduling.services.nodes import evictions
from tide.api.base.fields import Flag, Input, Moment, Output, Text, Whole, editable_fields
from tide.api.base.views import Collection, get_action

POOL_PATH, PROJECT_PATH = r"pools/(?P<pool>[^/]+)", r"projects/(?P<project>[0-9]{1,18})"
POOL = OpenApiParameter("pool", str, "path", description="An id or a name. A new name creates the pool.")
PROJECT = OpenApiParameter("project", int, "path")


def texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=Text(500), max_length=MAX_ENTRIES, **options)


class ClusterPoolOut(Output):
    class Meta:
        model = ClusterPool
        fields = ["pool", "node_selector", "open_taints", "pod_template"]


class WorkspaceOut(Output):
    class Meta:
        model = ProjectNamespace
        fields = ["project", "namespace", "volumes", "secrets"]


class ClusterOut(Output):
    site = serializers.CharField(source="site.name")
    health = serializers.CharField(help_text="reachable, unreachable or unchecked")
    pools = ClusterPoolOut(many=True)
    projects = WorkspaceOut(source="namespaces", many=True)

    class Meta:
        model = Cluster
        fields = ["id", *editable_fields(Cluster), "synced_at", "unreachable_since", "error", "notes"]


class ClusterNodeOut(Output):
    pool = serializers.CharField(source="node.pool_id")
    trouble = serializers.ChoiceField(NodeHealth.Problem.choices, allow_blank=True, required=False)
    trouble_since = Moment(allow_null=True, required=False)

    class Meta:
        model = ClusterNode
        fields = ["node", "name", "gpu_resource", "cordoned", "drift"]


class ForeignPodOut(Output):
    squats_on = serializers.PrimaryKeyRelatedField[Reservation](
        source="conflicts_with", many=True, read_only=True
    )

    class Meta:
        model = ExternalWorkload
        fields = [
            *("namespace", "name", "node", "gpus", "cpus", "memory_gib"),
            *("first_seen_at", "verdict", "reservation"),
        ]


class NewCluster(Input):
    name = Text()
    site = Text(help_text="A name. A new one creates the site.")
    context = Text(253, required=False)  # type: ignore[assignment]
    in_cluster = Flag(required=False)
    node_grace_s = Whole(required=False)


class ClusterChange(NewCluster):
    observe_only = Flag()
    confirm_evictions = Flag(required=False, help_text=evictions.HELP)


class PoolSettings(Input):
    node_selector = serializers.DictField(child=Text(63, allow_blank=True), required=False)
    open_taints = texts(required=False)
    pod_template = Text(20_000, required=False, trim_whitespace=False)
    confirm_evictions = Flag(required=False, help_text=evictions.HELP)


class WorkspaceSettings(Input):
    namespace = Text(63)
    volumes = texts(required=False)
    secrets = texts(required=False)


class Clusters(Collection):
    """Kubernetes clusters. For admins only."""

    queryset = Cluster.objects.select_related("site").prefetch_related("pools", "namespaces")
    serializer_class = ClusterOut
    admin_only = Phrase("manage clusters")

    @extend_schema(request=NewCluster, responses={201: ClusterOut})
    def create(self, request: Request) -> Response:
        """Connect a cluster. It starts in observe-only mode."""
        return self.show(cluster_setup.save_cluster(self.user, Cluster(), **self.body(NewCluster)), 201)

    @extend_schema(request=ClusterChange)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change a cluster. Set `observe_only` to false to start enforcing."""
        return self.show(
            cluster_setup.save_cluster(self.user, self.get_object(), **self.body(ClusterChange, partial=True))
        )

    def destroy(self, request: Request, pk: str) -> Response:
        """Remove a cluster that has no pools."""
        cluster_setup.delete_cluster(self.user, self.get_object())
        return Response(status=204)

    @extend_schema(request=PoolSettings, parameters=[POOL])
    @action(["put"], detail=True, url_path=POOL_PATH)
    def pool(self, request: Request, pk: str, pool: str) -> Response:
        """Connect a pool, or replace its selector, open taints and pod template."""
        return self.act(cluster_setup.connect_pool, pool, **self.body(PoolSettings))

    @extend_schema(parameters=[POOL])
    @pool.mapping.delete
    def disconnect_pool(self, request: Request, pk: str, pool: str) -> Response:
        """Make it a manual pool, with its nodes and bookings."""
        cluster_setup.disconnect_pool(
            self.user, get_object_or_404(self.get_object().pools, pool=Pool.find(pool))
        )
        return Response(status=204)

    @extend_schema(request=WorkspaceSettings, parameters=[PROJECT])
    @action(["put"], detail=True, url_path=PROJECT_PATH)
    def project(self, request: Request, pk: str, project: str) -> Response:
        """Give a project a namespace, volumes and Secrets, or replace those that it has."""
        found = get_object_or_404(Project, pk=project)
        return self.act(cluster_setup.save_namespace, found, **self.body(WorkspaceSettings))

    @extend_schema(parameters=[PROJECT])
    @project.mapping.delete
    def remove_project(self, request: Request, pk: str, project: str) -> Response:
        """The namespace itself stays."""
        cluster_setup.delete_namespace(
            self.user, get_object_or_404(self.get_object().namespaces, project=project)
        )
        return Response(status=204)

    @get_action(responses=ClusterNodeOut(many=True))
    def nodes(self, request: Request, pk: str) -> Response:
        """Each node's trouble, and in `drift` the changes to its labels and taints not yet written."""
        nodes = self.get_object().nodes.annotate(
            trouble=Coalesce("node__health__problem", Value("")), trouble_since=F("node__health__since")
        )
        return self.show_page(ClusterNodeOut, nodes.select_related("node"))

    @get_action(responses=ForeignPodOut(many=True))
    def pods(self, request: Request, pk: str) -> Response:
        """Pods that Compute Tide did not launch, and that hold GPUs or carry a reservation's label."""
        return self.show_page(ForeignPodOut, self.get_object().workloads.prefetch_related("conflicts_with"))
