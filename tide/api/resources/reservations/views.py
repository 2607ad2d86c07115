from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from scheduling.core.idempotency import idempotent
from scheduling.errors import Conflict, Invalid, Refusal
from scheduling.models import Allocation, Amendment, Reservation, ReservationState
from scheduling.services import reservations
from scheduling.services.reservations import Action, Preview, versions
from tide.api.base.views import IDEMPOTENCY_KEY, ApiView, Collection, Resource, post_action
from tide.api.resources.gpu_history import WithGpuHistory
from tide.api.resources.reservations import inputs, outputs
from tide.common.filters.reservations import AllocationFilter, AmendmentFilter, ReservationFilter

RESERVATIONS = Reservation.objects.select_related("owner", "project", "group").prefetch_related(
    "amendments__requested_by", "allocations", versions.PREFETCH
)


def alternatives(preview: Callable[[], Preview]) -> Any:
    with suppress(Refusal):  # a request that is wrong in itself has none
        return outputs.OfferOut(preview().alternatives, many=True).data
    return []


@contextmanager
def offering(preview: Callable[[], Preview]) -> Iterator[None]:
    """Add alternatives to a refusal. They are searched for after the change has released the lock."""
    try:
        yield
    except (Conflict, Invalid) as refusal:
        refusal.facts["alternatives"] = alternatives(preview)
        raise


def _transition(what: Action, description: str) -> Any:
    """The route of an action that takes only a reason."""

    def route(view: Resource, request: Request, pk: str) -> Response:
        return view.show(reservations.act(view.user, int(pk), what, view.body(inputs.Reason)["reason"]))

    route.__name__, route.__doc__ = what.name.lower(), description
    return post_action(inputs.Reason)(route)


class Reservations(WithGpuHistory, Collection):
    """Requests for GPUs, and promises of them. Their history is under events."""

    queryset = RESERVATIONS
    filterset_class = ReservationFilter

    def get_serializer_class(self) -> type[outputs.ReservationOut]:
        return outputs.ReservationOut if self.action == "list" else outputs.ReservationDetailOut

    @extend_schema(
        request=inputs.NewReservation, responses={201: outputs.RequestedOut}, parameters=[IDEMPOTENCY_KEY]
    )
    def create(self, request: Request) -> Response:
        """Request GPUs. It is approved or pending if it fits, and a conflict if others are in its way."""
        body = self.body(inputs.NewReservation)
        owner, spec = inputs.owner_and_spec(self.user, body)
        preview = partial(reservations.preview, owner, spec)
        make = partial(reservations.request, owner, spec, by=self.user, must_fit=body["must_fit"])
        with offering(preview):
            made = idempotent(self.user, self.idempotency_key, Reservation, body, make)
        offers = alternatives(preview) if made.state == ReservationState.CONFLICT else []
        return self.show(made, 201, alternatives=offers)

    @post_action(inputs.Wanted, outputs.PreviewOut, detail=False)
    def preview(self, request: Request) -> Response:
        """Would this request fit, and what would fit instead? Nothing is stored."""
        owner, spec = inputs.owner_and_spec(self.user, self.body(inputs.Wanted))
        return Response(outputs.PreviewOut(reservations.preview(owner, spec)).data)

    @extend_schema(request=inputs.Changes, responses=outputs.ChangedOut)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Edit, extend or shrink it. If more needs approval, `amendment` is set and the old terms stand."""
        return self._change(reservations.edit, int(pk))

    @post_action(inputs.Changes, outputs.ChangedOut)
    def adjust_and_approve(self, request: Request, pk: str) -> Response:
        """For approvers: approve it on other terms. If those do not fit, nothing changes."""
        return self._change(reservations.adjust_and_approve, int(pk))

    @post_action(inputs.Terms, outputs.PreviewOut)
    def preview_changes(self, request: Request, pk: str) -> Response:
        """Would it fit with these changes, or with none, as it stands? Nothing is stored."""
        seen = reservations.preview_edit(self.user, int(pk), self.body(inputs.Terms))
        return Response(outputs.PreviewOut(seen).data)

    @post_action(inputs.Versioned)
    def approve(self, request: Request, pk: str) -> Response:
        """For approvers: promise the GPUs. A 409 has `blockers` and `alternatives`."""
        body = self.body(inputs.Versioned)
        with offering(partial(reservations.preview_edit, self.user, int(pk), {})):
            made = reservations.act(self.user, int(pk), Action.APPROVE, body["reason"], seen=body["version"])
        return self.show(made)

    reject = _transition(Action.REJECT, "For approvers: refuse it, and free whatever it was promised.")
    start = _transition(Action.START, "For approvers: start it now, ahead of its time.")
    flag = _transition(
        Action.FLAG, "For approvers: free its GPUs and return it to the approvers, as a conflict."
    )
    end = _transition(
        Action.END, "For members and approvers: release it now. The hours left go back to the budget."
    )
    cancel = _transition(Action.CANCEL, "For members and approvers: withdraw it before it starts.")

    def _change(self, service: Callable[..., object], pk: int) -> Response:
        changes = self.body(inputs.Changes)
        reason, version = changes.pop("reason"), changes.pop("version")
        preview = partial(reservations.preview_edit, self.user, pk, changes)
        waiting = Amendment.objects.filter(reservation=pk, state=Amendment.State.PENDING)
        with offering(preview), versions.unchanged_since(self.user, pk, version):
            before = waiting.first()
            service(self.user, pk, changes, reason)
            withdrawn = before.pk if before and not waiting.contains(before) else None
        return self.show(RESERVATIONS.get(pk=pk), withdrawn=withdrawn)


class Amendments(Collection):
    """Changes that ask for more than was promised. Editing a reservation makes one."""

    queryset = Amendment.objects.select_related("reservation", "requested_by")
    serializer_class = outputs.AmendmentOut
    filterset_class = AmendmentFilter

    @post_action(inputs.Reason)
    def approve(self, request: Request, pk: str) -> Response:
        """For approvers. If it no longer fits, this is a 409 and it goes on waiting."""
        with offering(partial(reservations.preview_amendment, self.user, self.get_object())):
            return self.show(reservations.approve_amendment(self.user, int(pk), self._reason()))

    @post_action(inputs.Reason)
    def reject(self, request: Request, pk: str) -> Response:
        """For approvers. The reservation stays as it is."""
        return self.show(reservations.reject_amendment(self.user, int(pk), self._reason()))

    @post_action(inputs.Reason)
    def withdraw(self, request: Request, pk: str) -> Response:
        """For members and approvers."""
        return self.show(reservations.withdraw_amendment(self.user, int(pk), self._reason()))

    def _reason(self) -> str:
        return str(self.body(inputs.Reason)["reason"])


class Allocations(Collection):
    """The ledger: who holds which part of which node, and when. A row with a parent lies inside it."""

    queryset = Allocation.objects.prefetch_related("node").order_by("-id")
    serializer_class = outputs.AllocationOut
    filterset_class = AllocationFilter


class Find(ApiView):
    @extend_schema(parameters=[inputs.SearchQuery], responses=outputs.FoundOut, tags=["reservations"])
    def get(self, request: Request) -> Response:
        """Find so many GPUs for so many hours: the earliest start in each pool."""
        found = reservations.find(self.user, reservations.Search(**self.query(inputs.SearchQuery)))
        left_out = [{"pool": pool.pk, "detail": why} for pool, why in found.left_out]
        return Response(outputs.FoundOut({"offers": found.offers, "left_out": left_out}).data)
