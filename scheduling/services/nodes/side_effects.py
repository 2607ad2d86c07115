"""What a change to nodes does to things that hold no GPUs: pending requests, and reporter tokens."""

from collections.abc import Collection

from hardware.models import Node
from hardware.phrases import Phrase
from scheduling.core import ledger
from scheduling.engine import booking
from scheduling.models import Reservation, ReservationState
from scheduling.services.nodes import reporters
from scheduling.services.nodes.impact import Affected, Impact, Outcome
from scheduling.services.reservations import approval


class SideEffects:
    """Make one under the lock before changing these nodes, and ask it for the `impact` afterwards."""

    def __init__(self, node_ids: Collection[int]) -> None:
        self.nodes = Node.objects.filter(pk__in=list(node_ids))
        self.pools = set(self.nodes.order_by().values_list("pool", flat=True).distinct())
        self.coverage = reporters.coverage(self.nodes)

    def impact(self) -> Impact:
        lost = sorted(self.coverage - reporters.coverage(self.nodes))
        cut_off: list[str] = [
            Phrase("The reporter token {token} can no longer report for {node}.", token=token, node=node)
            for token, node in lost
        ]
        return Impact(without_room=self._without_room(), cut_off=cut_off)

    def _without_room(self) -> list[Affected]:
        """The next tick puts these in conflict."""
        now = ledger.now()
        rows = Reservation.objects.filter(pool__in=self.pools, state=ReservationState.PENDING, end__gt=now)
        pending = list(rows.select_related("project", "owner").order_by("pk"))
        return [
            Affected(
                each,
                Outcome.NO_ROOM,
                frozenset(node for node, _ in each.tentative_placement),
                each.start,
                each.end,
            )
            for each, placement in zip(pending, approval.placements(pending, now), strict=True)
            if isinstance(placement, booking.NoFit)
        ]
