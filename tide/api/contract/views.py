import re

from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.cache import get_conditional_response
from django.utils.translation import get_language
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.models import Node
from hardware.phrases import Phrase
from scheduling.core import access, events
from scheduling.core.idempotency import idempotent
from scheduling.errors import NotFound
from scheduling.models import Reservation
from scheduling.services import nodes, reservations
from scheduling.services.reservations import review
from tide.api.base.views import IDEMPOTENCY_KEY, ApiView
from tide.api.contract import shapes
from tide.api.contract.snapshot import snapshot

PREFER = OpenApiParameter(
    "Prefer", location=OpenApiParameter.HEADER, description="`return=minimal` leaves the snapshot out."
)
MINIMAL = re.compile(r'(^|,)\s*return\s*=\s*"?minimal\b', re.IGNORECASE)
ETAG_SECONDS = 900  # every zone's midnight falls on a quarter hour


@extend_schema(tags=["contract"])
class ContractView(ApiView):
    def changed(self, **body: str) -> Response:
        if MINIMAL.search(self.request.headers.get("Prefer", "")):
            return Response(body, headers={"Preference-Applied": "return=minimal"})
        return Response({**body, "snapshot": snapshot()})


class Bootstrap(ContractView):
    @extend_schema(operation_id="getBootstrap", responses={200: shapes.SnapshotReply, 304: None})
    def get(self, request: Request) -> HttpResponseBase:
        """The whole snapshot. Send its ETag back in `If-None-Match` for a 304 while nothing has changed."""
        # Read before the snapshot: a change in between then costs one more download, never a stale 304.
        period = int(timezone.now().timestamp()) // ETAG_SECONDS
        reader = f"{self.user.time_zone}-{get_language()}"
        etag = f'W/"{events.latest()}-{review.progress()}-{period}-{reader}"'
        response = get_conditional_response(request, etag) or Response({"snapshot": snapshot()})
        response["ETag"], response["Cache-Control"] = etag, "private, no-cache"
        return response


class CreateReservation(ContractView):
    field_names = shapes.SPEC_FIELDS

    @extend_schema(
        operation_id="createReservation",
        parameters=[PREFER, IDEMPOTENCY_KEY],
        request=shapes.CreateReservation,
        responses=shapes.ReservationReply,
    )
    def post(self, request: Request) -> Response:
        """Request a reservation. One that collides with others is stored as a conflict."""
        spec = reservations.ReservationSpec(**self.body(shapes.CreateReservation))
        made = idempotent(
            self.user, self.idempotency_key, Reservation, spec, lambda: reservations.request(self.user, spec)
        )
        return self.changed(reservationId=str(made.pk))


class ReservationLifecycle(ContractView):
    @extend_schema(
        operation_id="updateReservationLifecycle",
        parameters=[PREFER],
        request=shapes.ReservationLifecycle,
        responses=shapes.ReservationReply,
    )
    def post(self, request: Request, reservationId: str) -> Response:
        """Approve, reject, start, end or flag a reservation."""
        action = reservations.Action(self.body(shapes.ReservationLifecycle)["action"])
        changed = reservations.act(self.user, _number(reservationId, Phrase("reservation")), action)
        return self.changed(reservationId=str(changed.pk))


class MigrateNode(ContractView):
    field_names = {"pool": "targetPool"}

    @extend_schema(
        operation_id="migrateNode",
        parameters=[PREFER],
        request=shapes.NodeMigration,
        responses=shapes.SnapshotReply,
    )
    def post(self, request: Request, nodeId: str) -> Response:
        """Move a node to another pool of its site. A 409 names the work that is in the way."""
        access.require_admin(self.user, Phrase("migrate a node"))
        target = self.body(shapes.NodeMigration)["targetPool"]
        node = get_object_or_404(Node, pk=_number(nodeId, Phrase("node")))
        nodes.migrate(self.user, node, access.find_pool(target))
        return self.changed()


def _number(text: str, noun: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise NotFound(Phrase("There is no {noun} {id!r}.", noun=noun, id=text[:40]))
    return int(text)
