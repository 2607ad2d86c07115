"""The changes that would bring Slurm's reservations in line with ours, and how each booking stands."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from scheduling.backends.delegation import DesiredReservation, ReservationStatus
from scheduling.backends.slurm import names, outside
from scheduling.backends.slurm.look import ENDED, YEAR_S, Look, SlurmReservation
from scheduling.engine.fleet import Kind
from scheduling.engine.messages import Message

NOBODY = frozenset({"root"})  # Slurm wants a user, and root may use any reservation anyway
ASIDE_S = 12 * YEAR_S  # beyond the latest end that a booking may have


class Change(NamedTuple):
    verb: str
    name: str
    fields: Mapping[str, str] = {}

    def __str__(self) -> str:
        verb = "create reservation" if self.verb == "create" else self.verb
        fields = (f"{key}={value}" for key, value in self.fields.items())
        return " ".join(["scontrol", verb, f"ReservationName={self.name}", *fields])

    @property
    def id(self) -> str:
        """A refusal counts only while the very same change is still wanted."""
        return hashlib.sha256(str(self).encode()).hexdigest()[:16]


class Plan:
    def __init__(self, look: Look, desired: Sequence[DesiredReservation], hosts: Mapping[int, str]) -> None:
        """`hosts` are Slurm's names of the nodes, by id."""
        self.look, self.now = look, look.now
        self.desired = {names.of(look.cluster, each.kind, each.id): each for each in desired}
        wanted = (self._as_in_slurm(name, each, hosts) for name, each in self.desired.items())
        self.wanted = {
            each.name: each for each in wanted if each.nodes and each.end > max(each.start, self.now)
        }
        ours = (each for each in look.reservations.values() if each.name.startswith(look.cluster.prefix))
        self.held = {each.name: each for each in ours if each.end > self.now}
        differing = [name for name in self.wanted if self._change(name, is_aside=False)]
        self.aside = [name for name in differing if self._is_in_the_way(name, differing)]
        self.needed = {name: each for name in differing if (each := self._change(name, name in self.aside))}

    def changes(self) -> list[Change]:
        """What frees nodes comes before what takes them, and what starts soonest comes first."""
        unwanted = [Change("delete", name) for name in self.held if name not in self.wanted]
        in_order = sorted(self.needed, key=lambda name: self.wanted[name].start)
        untried_first = sorted((self.needed[name] for name in in_order), key=self._was_refused)
        return [*unwanted, *(_step_aside(self.held[name]) for name in self.aside), *untried_first]

    def statuses(self) -> dict[int, ReservationStatus]:
        bookings = (name for name in self.wanted if self.desired[name].kind is Kind.RESERVATION)
        return {self.desired[name].id: self._status(name) for name in bookings}

    def notes(self) -> list[str]:
        refused = filter(self._was_refused, self.changes())
        return [f"Slurm refused `{change}`: {self.look.refusals[change.id]}" for change in refused]

    def _was_refused(self, change: Change) -> bool:
        return change.id in self.look.refusals

    def _as_in_slurm(self, name: str, each: DesiredReservation, hosts: Mapping[int, str]) -> SlurmReservation:
        nodes = frozenset(hosts[node] for node in each.nodes if hosts.get(node) in self.look.nodes)
        users = frozenset(each.accounts).difference(self.look.unknown_accounts) or NOBODY
        start, end = int(each.start.timestamp()), int(each.end.timestamp())
        return SlurmReservation(name, start, end, nodes, users, frozenset())

    def _change(self, name: str, is_aside: bool) -> Change | None:
        wanted, held = self.wanted[name], self.held.get(name)
        if held is None and name in self.look.reservations:  # it has ended, and its name is not free yet
            return None
        if held and held.start <= self.now < wanted.start:  # one that has begun cannot be put off
            return Change("delete", name)
        fields = {}
        if held is None or is_aside or (held.start > self.now and held.start != wanted.start):
            fields["StartTime"] = _time(wanted.start) if wanted.start > self.now else "now"
        if held is None or fields or held.end != wanted.end:
            fields["EndTime"] = _time(wanted.end)
        if held is None or held.nodes != wanted.nodes:
            fields["Nodes"] = ",".join(sorted(wanted.nodes))
        if fields and (flags := self._flags(name)) and not (held and "IGNORE_JOBS" in held.flags):
            fields["Flags+" if held else "Flags"] = flags
        if held is None or held.users != wanted.users:
            fields["Users"] = ",".join(sorted(wanted.users))
        return Change("update" if held else "create", name, fields) if fields else None

    def _flags(self, name: str) -> str:
        """Running jobs are ignored once the booking cannot move, or if all are ours, which we will stop."""
        if self.desired[name].kind is Kind.MAINTENANCE:
            return "MAINT,IGNORE_JOBS"
        wanted = self.wanted[name]
        keys = {key for node in wanted.nodes for key, end in self._jobs.get(node, ()) if end > wanted.start}
        return "IGNORE_JOBS" if self.desired[name].has_started or (keys and "" not in keys) else ""

    @cached_property
    def _jobs(self) -> dict[str, list[tuple[str, int]]]:
        """By node, the key and the end of each job there."""
        found: dict[str, list[tuple[str, int]]] = {}
        for job in self.look.jobs:
            for node in () if job.state in ENDED else job.nodes:
                found.setdefault(node, []).append((job.key, job.period[1]))
        return found

    def _is_in_the_way(self, name: str, differing: Sequence[str]) -> bool:
        """Whether it blocks another change. Two bookings that swap places would each be refused."""
        if not (held := self.held.get(name)) or held.start <= self.now:
            return False
        return any(_collide(held, self.wanted[other]) for other in differing if other != name)

    def _status(self, name: str) -> ReservationStatus:
        wanted, held, change = self.wanted[name], self.held.get(name), self.needed.get(name)
        until = datetime.fromtimestamp(held.end, UTC) if held else None
        if self.look.cluster.observe_only and (change or not held):
            return ReservationStatus(Message("cluster_only_watched"))
        if change and self._was_refused(change):
            problem = Message("cluster_refused", why=self.look.refusals[change.id][-300:])
            return ReservationStatus(problem, change.fields.keys() != {"Users"}, until)
        if rival := self._maintenance_over(wanted):
            return ReservationStatus(Message("cluster_maintenance", name=rival), True, until)
        if not held and self.desired[name].was_held:
            return ReservationStatus(Message("cluster_lost_it"))
        if change or not held:
            return ReservationStatus(is_changing=True)
        return ReservationStatus(Message("no_member_linked") if held.users == NOBODY else "")

    def _maintenance_over(self, wanted: SlurmReservation) -> str:
        """The name of another's maintenance that overlaps it. Slurm allows that, but runs no job then."""
        for other in self.look.others_reservations:
            periods = outside.periods(other, self.now) if "MAINT" in other.flags else ()
            if any(_collide(wanted, other._replace(start=start, end=end)) for start, end in periods):
                return other.name
        return ""


def _step_aside(held: SlurmReservation) -> Change:
    """Into the far future, for a moment. Deleting it instead would hold the jobs that wait for it."""
    times = {"StartTime": _time(held.start + ASIDE_S), "EndTime": _time(held.end + ASIDE_S)}
    return Change("update", held.name, times)


def _collide(one: SlurmReservation, other: SlurmReservation) -> bool:
    return one.start < other.end and other.start < one.end and not one.nodes.isdisjoint(other.nodes)


def _time(seconds: int) -> str:
    """The agent runs scontrol in UTC."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}"
