"""Nodes, their GPUs and their maintenance windows."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from django_filters.rest_framework import CharFilter, FilterSet, IsoDateTimeFilter
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.importers.formats import read_files
from hardware.models import Gpu, Node
from hardware.phrases import Phrase
from hardware.tables import Spelling
from scheduling.core.access import find_pool, require_admin
from scheduling.errors import Invalid
from scheduling.models import Maintenance, Project
from scheduling.services import nodes
from scheduling.services.imports.nodes import Destination, import_nodes
from tide.api.base.fields import named
from tide.api.base.views import Collection, get_action, post_action
from tide.api.resources.gpu_history import WithGpuHistory
from tide.api.resources.hardware import inputs, outputs
from tide.common import uploads
from tide.common.downloads import nodes_csv
from tide.common.filters.nodes import NodeFilter


@extend_schema_view(list=extend_schema(responses=outputs.NodeOut))
class Nodes(WithGpuHistory, Collection):
    """Machines and edge devices. Only admins change them."""

    queryset = Node.objects.all()
    filterset_class = NodeFilter

    def get_queryset(self) -> QuerySet[Node]:
        return nodes.every_node().prefetch_related("pool__policies") if self.detail else nodes.every_node()

    def filter_queryset(self, rows: QuerySet) -> QuerySet:
        return rows if self.detail else super().filter_queryset(rows)  # a retired node still has its route

    def get_serializer_class(self) -> type[outputs.NodeOut]:
        return outputs.NodeOut if self.action == "list" else outputs.NodeDetailOut

    @extend_schema(request=inputs.NewNode, responses={201: outputs.NodeDetailOut})
    def create(self, request: Request) -> Response:
        """Add one node."""
        fields = self.body(inputs.NewNode)
        pool, gpus = find_pool(fields.pop("pool")), fields.pop("gpus", ())
        node = nodes.add_node(self.user, pool, fields, gpus)
        return self.show(nodes.every_node().get(pk=node.pk), 201)

    @extend_schema(request=inputs.NodeEdit, responses=outputs.NodeChangeOut)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change the fields that are given."""
        fields = self.body(inputs.NodeEdit)
        how = {name: fields.pop(name) for name in ("handling", "preview")}
        return self._change(nodes.edit_node, gpus=fields.pop("gpus", None), fields=fields, **how)

    @get_action(inputs.TypeQuery, outputs.KnownHardwareOut, detail=False)
    def types(self, request: Request) -> Response:
        """The known node and device types, and GPU models."""
        types = nodes.known_types(**self.query(inputs.TypeQuery))
        return Response({"types": types, "gpu_models": nodes.known_gpu_models()})

    @get_action(inputs.SlotQuery, outputs.FreeSlotOut)
    def next_free_slot(self, request: Request, pk: str) -> Response:
        """When the whole node is next free for at least this long."""
        start, end = nodes.next_free_slot(self.get_object(), **self.query(inputs.SlotQuery)) or (None, None)
        return Response({"start": start, "end": end})

    @post_action(inputs.Migration, outputs.NodeChangeOut)
    def migrate(self, request: Request, pk: str) -> Response:
        """Move it to another pool of its site."""
        asked = self.body(inputs.Migration)
        return self._change(nodes.migrate, target=find_pool(asked.pop("pool")), **asked)

    @post_action(inputs.Outage, outputs.NodeChangeOut)
    def take_out_of_service(self, request: Request, pk: str) -> Response:
        """Take it out of service until further notice."""
        return self._change(nodes.take_out_of_service, **self.body(inputs.Outage))

    @post_action()
    def return_to_service(self, request: Request, pk: str) -> Response:
        """Bring it back. This also calls off a drain, and undoes retiring."""
        return self.act(nodes.return_to_service)

    @post_action(inputs.GpuOutage, outputs.NodeChangeOut)
    def take_gpu_out_of_service(self, request: Request, pk: str) -> Response:
        """Take one GPU out of service."""
        return self._change(nodes.take_gpu_out_of_service, **self.body(inputs.GpuOutage))

    @post_action(inputs.GpuIndex)
    def return_gpu_to_service(self, request: Request, pk: str) -> Response:
        """Bring one GPU back."""
        return self.act(nodes.return_gpu_to_service, **self.body(inputs.GpuIndex))

    @post_action(inputs.Loss, outputs.NodeChangeOut)
    def retire(self, request: Request, pk: str) -> Response:
        """Take it out of the catalogue. Its history stays."""
        return self._change(nodes.retire, **self.body(inputs.Loss))

    @extend_schema(request=inputs.DeviceProjects, responses=outputs.NodeChangeOut)
    @action(["put"], detail=True)
    def access(self, request: Request, pk: str) -> Response:
        """Say which projects may book a device."""
        asked = self.body(inputs.DeviceProjects)
        asked["owner"] = named(Project, asked["owner"], "owner") if asked["owner"] else None
        asked["authorised"] = [named(Project, name, "authorised") for name in asked["authorised"]]
        return self._change(nodes.set_device_access, **asked)

    @extend_schema(request=inputs.Upload, responses=outputs.ImportOut)
    @action(["post"], detail=False, url_path="import", parser_classes=[MultiPartParser])
    def import_files(self, request: Request) -> Response:
        """Add and update nodes from inventory files, all or nothing. The content tells the format."""
        require_admin(self.user, Phrase("import nodes"))
        asked = self.body(inputs.Upload)
        spelling = Spelling(
            asked.pop("encoding") or None,
            asked.pop("decimal") or None,
            columns=asked.pop("columns"),
            skip_bad_rows=asked.pop("skip_bad_rows"),
        )
        inventory = read_files(uploads.contents(asked.pop("files")), asked.pop("name"), spelling)
        to = Destination(asked.pop("pool"), asked.pop("site"), asked.pop("backend"))
        report = import_nodes(self.user, inventory.nodes, to, **asked)
        answer = {"preview": asked["preview"], "report": report, "inventory": inventory}
        return Response(outputs.ImportOut(answer).data)

    @get_action(responses={(200, "text/csv"): str}, detail=False, filters=True)
    def export(self, request: Request) -> HttpResponseBase:
        """The nodes that match, as a CSV file that imports back."""
        return nodes_csv(self.filter_queryset(self.get_queryset()))

    def _change(self, service: Callable[..., nodes.Impact], **asked: Any) -> Response:
        """Make or preview a change that may take capacity away, and show whom it affects."""
        impact = service(self.user, self.get_object(), **asked)
        answer = {"preview": asked["preview"], "impact": impact, "node": self.get_object()}
        return Response(outputs.NodeChangeOut(answer).data)


class GpuFilter(FilterSet):
    pool = CharFilter("node__pool", help_text="Its id.")
    model = CharFilter(lookup_expr="icontains")
    vendor = CharFilter(lookup_expr="iexact")

    class Meta:
        model = Gpu
        fields = ["node", "in_service"]


class Gpus(Collection):
    """Boards. They are changed through their node."""

    queryset = Gpu.objects.select_related("node")
    serializer_class = outputs.GpuOut
    filterset_class = GpuFilter

    def get_queryset(self) -> QuerySet[Gpu]:
        gpus = super().get_queryset()
        listed = NodeFilter({}, Node.objects.all(), request=self.request)
        return gpus if self.detail else gpus.filter(node__in=listed.qs)


class MaintenanceFilter(FilterSet):
    pool = CharFilter("node__pool", help_text="Its id.")
    ends_after = IsoDateTimeFilter("end", "gt")
    starts_before = IsoDateTimeFilter("start", "lt")

    class Meta:
        model = Maintenance
        fields = ["node"]


class MaintenanceWindows(Collection):
    """Dated windows in which a node takes no work."""

    queryset = Maintenance.objects.select_related("node").order_by("start", "id")
    serializer_class: type[serializers.Serializer] = outputs.MaintenanceOut
    filterset_class = MaintenanceFilter

    @extend_schema(
        request=inputs.NewMaintenance, responses={200: outputs.ScheduledOut, 201: outputs.ScheduledOut}
    )
    def create(self, request: Request) -> Response:
        """Schedule a window. A `handling` of wait puts it off to the first gap that is long enough."""
        asked = self.body(inputs.NewMaintenance)
        if (node := Node.objects.filter(pk=(pk := asked.pop("node"))).first()) is None:
            raise Invalid.at("node", Phrase("There is no node {id}.", id=pk))
        window, impact = nodes.schedule_maintenance(self.user, node, **asked)
        answer = {"preview": asked["preview"], "impact": impact, "maintenance": window}
        return Response(outputs.ScheduledOut(answer).data, 200 if asked["preview"] else 201)

    @post_action(responses={204: None})
    def end(self, request: Request, pk: str) -> Response:
        """Call off a window that has not begun, or end one early."""
        nodes.end_maintenance(self.user, self.get_object())
        return Response(status=204)
