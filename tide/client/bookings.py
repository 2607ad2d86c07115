"""Finding, booking, changing and deciding reservations."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, TypedDict
from zoneinfo import ZoneInfo

from tide.client.errors import Conflict, Invalid, Refused
from tide.client.hardware import HOUR, Hardware
from tide.client.records import Found, Node, Offer, Reservation, Terms

if TYPE_CHECKING:
    from typing import Unpack

LIVE = ("pending", "conflict", "approved", "running")
AS_GOOD_AS_ON_TIME = timedelta(minutes=1)


class Details(TypedDict, total=False):
    project: str | None  # by default `me.default_project`; a new name creates one
    purpose: str | None
    owner: str | None  # for admins: whom to book for
    node_count: int | None  # by default as few as can hold the GPUs
    cpus: int | None
    memory_gib: int | None
    gpu_memory_gib: int | None
    gpu_slice_gib: float | None  # in place of `gpus`: the part of one GPU with this much memory
    mig_profile: str | None  # in place of `gpus`: one MIG slice, such as 1g.10gb
    tolerations: Sequence[str] | None
    lends_idle: bool | None


def _id(reservation: Reservation | int) -> int:
    return reservation.id if isinstance(reservation, Reservation) else int(reservation)


class Bookings(Hardware):
    def find(
        self,
        gpus: float,
        duration: timedelta,
        *,
        after: datetime | None = None,
        gpu_model: str | None = None,
        gpu_memory_gib: int | None = None,
        project: str | None = None,
        gpu_slice_gib: float | None = None,
        mig_profile: str | None = None,
    ) -> Found:
        """The earliest start in each pool, for each model that has the words of `gpu_model`."""
        earliest = after and self.instant(after).isoformat()
        shape = {"gpus": gpus, "gpu_model": gpu_model, "gpu_memory_gib": gpu_memory_gib}
        shape |= {"gpu_slice_gib": gpu_slice_gib, "mig_profile": mig_profile}
        return Found.read(
            self._http.get("find", hours=duration / HOUR, after=earliest, project=project, **shape)
        )

    def book(
        self,
        gpus: float | None = None,
        duration: timedelta | None = None,
        *,
        start: datetime | None = None,
        end: datetime | None = None,
        pool: str | None = None,
        gpu_model: str | None = None,
        nodes: Sequence[Node | int | str] = (),
        must_fit: bool = True,
        idempotency_key: str | None = None,
        **details: Unpack[Details],
    ) -> Reservation:
        """Ask for GPUs from `start`, or now, for a `duration` or until an `end`. It is approved or pending.

        Without `gpus` it asks for one, or for the whole of the named `nodes`. Without a `pool` it takes one
        that has room. If others are in the way it raises Conflict, unless `must_fit` is false.
        """
        start = self.instant(start or self.now())
        end = self._end(start, duration, end)
        named = [node if isinstance(node, Node) else self.node(node) for node in nodes]
        gpus = (0 if named else 1) if gpus is None else gpus
        if named:
            pool = pool or named[0].pool
        elif pool is None or gpu_model:
            pool, gpu_model = self._where(gpus, start, end, pool, gpu_model, details)
        terms = {"pool": pool, "start": start, "end": end, "gpus": gpus, "gpu_model": gpu_model}
        body = {**terms, **details, "named_nodes": [node.id for node in named]}
        return self._request(body, must_fit, idempotency_key)

    def accept(
        self, offer: Offer, *, idempotency_key: str | None = None, **details: Unpack[Details]
    ) -> Reservation:
        """Book what `find` offered, or one of a refusal's `alternatives`."""
        return self._request({**offer.terms.raw, **details}, True, idempotency_key)

    def reservation(self, reservation: Reservation | int) -> Reservation:
        """As it is now, with its `machines`."""
        return Reservation.read(self._http.get(f"reservations/{_id(reservation)}"))

    def reservations(
        self,
        *,
        mine: bool = True,
        states: Sequence[str] = LIVE,
        pool: str | None = None,
        limit: int | None = None,
    ) -> list[Reservation]:
        """Your projects', or everyone's, newest first. No `states` means all."""
        found = self._http.each("reservations", limit, mine=mine or None, state=states, pool=pool)
        return [Reservation.read(each) for each in found]

    def extend(
        self,
        reservation: Reservation | int,
        by: timedelta | None = None,
        *,
        until: datetime | None = None,
        reason: str = "",
    ) -> Reservation:
        """If that needs an approver, `amendment` is set and the old end stands meanwhile."""
        present = self.reservation(reservation)
        # The new end is sent, and not the difference, so that a retry extends it once.
        body = {"end": self._end(present.end, by, until), "reason": reason}
        try:
            return Reservation.read(
                self._http.send("PATCH", f"reservations/{present.id}", body, repeatable=True)
            )
        except Refused as refusal:
            # The server may also offer to move or shrink it, and neither is an extension.
            offers = (each for each in refusal.alternatives if each.change == "shorter")
            refusal.alternatives = [each for each in offers if each.terms.end > present.end]
            raise

    def release(self, reservation: Reservation | int, reason: str = "") -> Reservation:
        """Give the GPUs back now, or withdraw the request."""
        has_held = self.reservation(reservation).state in ("approved", "running", "ended")
        return self._act(reservation, "end" if has_held else "cancel", reason)

    def cancel_series(
        self, reservation: Reservation | int, reason: str = "", *, from_this_date: bool = False
    ) -> list[Reservation]:
        """Cancel the dates of its series that have not started, and return them."""
        date = self.reservation(reservation)
        if not (series := date.raw["series"]):
            raise Invalid(f"Reservation {date.id} does not repeat.")
        body = {"reason": reason}
        if from_this_date:
            zone = ZoneInfo(self._http.get(f"series/{series}")["time_zone"])
            body["from_date"] = date.start.astimezone(zone).date().isoformat()
        answer = self._http.send("POST", f"series/{series}/cancel", body, repeatable=True)
        return [
            Reservation.read(each) for each in answer["reservations"] if each["id"] in answer["cancelled"]
        ]

    def approve(
        self, reservation: Reservation | int, reason: str = "", *, terms: Terms | dict[str, Any] | None = None
    ) -> Reservation:
        """For approvers. With `terms`, such as an alternative's, it is approved on those instead."""
        if not terms:
            return self._act(reservation, "approve", reason)
        changes = dict(terms.raw if isinstance(terms, Terms) else terms, reason=reason)
        path = f"reservations/{_id(reservation)}/adjust-and-approve"
        return Reservation.read(self._http.send("POST", path, changes, repeatable=True))

    def reject(self, reservation: Reservation | int, reason: str = "") -> Reservation:
        """For approvers."""
        return self._act(reservation, "reject", reason)

    def approve_change(self, reservation: Reservation | int, reason: str = "") -> Reservation:
        """For approvers: grant the extension, or other change, that waits on it."""
        return self._decide_change(reservation, "approve", reason)

    def reject_change(self, reservation: Reservation | int, reason: str = "") -> Reservation:
        """For approvers. The reservation stays as it is."""
        return self._decide_change(reservation, "reject", reason)

    def _end(self, start: datetime, length: timedelta | None, end: datetime | None) -> datetime:
        if length is not None and end is None:
            end = start + length
        elif length is not None or end is None:
            raise TypeError("Give either a length of time or an end.")
        if (end := self.instant(end)) <= start:
            raise Invalid(f"The end must be after {start.astimezone(self.now().tzinfo):%Y-%m-%d %H:%M %Z}.")
        return end

    def _where(
        self,
        gpus: float,
        start: datetime,
        end: datetime,
        pool: str | None,
        model: str | None,
        details: Details,
    ) -> tuple[str, str | None]:
        """The pool that can start soonest, and the full name there of the model, if one was asked for."""
        if not gpus:
            raise Invalid("A booking without GPUs must name its nodes, or a pool and no GPU model.")
        memory_gib, project = details.get("gpu_memory_gib"), details.get("project")
        found = self.find(
            gpus,
            end - start,
            after=start,
            gpu_model=model,
            gpu_memory_gib=memory_gib,
            project=project,
            gpu_slice_gib=details.get("gpu_slice_gib"),
            mig_profile=details.get("mig_profile"),
        )
        if pool:
            ids = {each.id for each in self.pools() if pool in (each.id, each.name)}
            there = (offer.terms.gpu_model for offer in found.offers if offer.terms.pool in ids)
            return pool, next(there, model)
        if not found.offers:
            why = " ".join(f"{name}: {detail}" for name, detail in found.left_out.items())
            raise Invalid(f"No pool can take this. {why or 'None is open to you.'}")
        on_time = max(start, self.now()) + AS_GOOD_AS_ON_TIME
        best = min(found.offers, key=lambda offer: (max(offer.terms.start, on_time), not offer.automatic))
        return best.terms.pool, model and best.terms.gpu_model

    def _request(self, body: dict[str, Any], must_fit: bool, key: str | None) -> Reservation:
        body["must_fit"] = must_fit
        return Reservation.read(
            self._http.send("POST", "reservations", body, key=key or secrets.token_hex(16))
        )

    def _act(self, reservation: Reservation | int, verb: str, reason: str) -> Reservation:
        path = f"reservations/{_id(reservation)}/{verb}"
        return Reservation.read(self._http.send("POST", path, {"reason": reason}, repeatable=True))

    def _decide_change(self, reservation: Reservation | int, verb: str, reason: str) -> Reservation:
        if not (amendment := self.reservation(reservation).amendment):
            raise Conflict(f"No change to reservation {_id(reservation)} awaits approval.")
        self._http.send("POST", f"amendments/{amendment.id}/{verb}", {"reason": reason})
        return self.reservation(reservation)
