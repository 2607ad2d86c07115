"""A quota of GPUs at once and a budget of GPU-hours: a group's, and each person's in a pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise
from math import inf

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.engine import timeline
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Invalid, Refusal
from scheduling.models import Group, Reservation, User
from scheduling.services.reservations.spending import (
    HOUR,
    Charge,
    PersonalSpending,
    Spending,
    gpu_hours_between,
)

ROUNDING_HOURS = 1e-6


@dataclass(frozen=True, slots=True)
class Balance:
    """The GPU-hours of a group's month or a person's week, in the installation's time zone."""

    first_day: date
    budget: int
    spent: float  # used or booked
    asked: float = 0  # on top of that; negative for a change that gives hours back

    @property
    def left(self) -> float:
        return self.budget - self.spent - self.asked

    @property
    def is_exceeded(self) -> bool:
        return self.asked > ROUNDING_HOURS and self.left < -ROUNDING_HOURS


class Limits:
    """What one payer has taken, read once for several questions. Without limits, nothing is read."""

    quota_code: str  # these two are a refusal's `limit`, and begin the codes of its messages
    budget_code: str
    counts_preemptible: bool  # against the quota, when a reservation asks
    longest_charge_s: float = inf  # the most of a task's time that is held against one budget

    def __init__(
        self, payer: int, quota: int | None, budget: int | None, spending: Spending, **names: object
    ) -> None:
        self._payer, self._quota, self._budget, self._spending = payer, quota, budget, spending
        self.now, self._names = spending.now, names

    @property
    def budget_name(self) -> str:
        return Message(f"{self.budget_code}_name", **self._names)

    def _at_most(self) -> str:
        return Message(f"{self.quota_code}_at_most", quota=self._quota, **self._names)

    def _budget_conflict(self, why: str, balance: Balance) -> Conflict:
        left = max(0, balance.budget - balance.spent)
        facts = {"day": balance.first_day, "budget": balance.budget, "asked": balance.asked, "left": left}
        return Conflict(Message(f"{self.budget_code}_{why}", **facts, **self._names), limit=self.budget_code)

    def refusal(self, wanted: Reservation) -> Refusal | None:
        return self._over_quota(wanted) or self._over_budget(wanted)

    def task_refusal(self, gpus: float, limit_s: int, may_borrow: bool = False) -> Refusal | None:
        """For a new queued task. One that needs more than is left, but not more than there is, waits."""
        if self._quota is not None and gpus > self._quota and not may_borrow:
            return Invalid.at(
                "roles", Phrase("It needs {gpus} GPUs, and {quota}.", gpus=gpus, quota=self._at_most())
            )
        if not (balance := self.balance()):
            return None
        if balance.left <= ROUNDING_HOURS:
            return self._budget_conflict("used_up", balance)
        if (needed := gpus * min(limit_s, self.longest_charge_s) / HOUR.total_seconds()) > balance.budget:
            return Invalid.at(
                "limit_s",
                Phrase(
                    "To its time limit it needs {needed:,.1f} GPU-hours, and {name} is {budget:,}. "
                    "Give it a shorter limit, or fewer GPUs.",
                    needed=needed,
                    name=self.budget_name,
                    budget=balance.budget,
                ),
            )
        return None

    def balance(self) -> Balance | None:
        """Of the present period."""
        return next(iter(self._balances(self.now, self.now + timedelta.resolution, [], [])), None)

    def hours_left(self, until: datetime) -> list[tuple[datetime, datetime, float]]:
        """The start and end of each period from now until then, and its GPU-hours that are not taken."""
        periods, balances = self._spending.periods(self.now, until), self._balances(self.now, until, [], [])
        return [(start, end, each.left) for (start, end), each in zip(periods, balances, strict=False)]

    def balances(self, wanted: Reservation) -> list[Balance]:
        """Each period that the reservation touches, as it would be with these terms."""
        if self._budget is None:
            return []
        return self._balances(
            max(wanted.start, self.now), wanted.end, self._asked(wanted), self._held(wanted)
        )

    def balances_of_all(self, wanted: Sequence[Reservation]) -> list[Balance]:
        """Each period that these new reservations touch, as it would be with all of them."""
        if not wanted:
            return []
        asked = [Charge(each.gpus, each.start, each.end) for each in wanted]
        return self._balances(min(each.start for each in asked), max(each.end for each in asked), asked, [])

    def suppose(self, wanted: Reservation) -> None:
        """Count a reservation that is not approved yet."""
        if self._quota is not None or self._budget is not None:
            self._current.append(Charge(wanted.gpus, wanted.start, wanted.end))

    @property
    def _current(self) -> list[Charge]:
        return self._spending.current[self._payer]

    def _held(self, wanted: Reservation) -> list[Charge]:
        return [each for each in self._current if wanted.pk and each.reservation == wanted.pk]

    def _asked(self, wanted: Reservation) -> list[Charge]:
        """A running reservation gets back nothing that it has lost: only what it holds last is extended."""
        if not wanted.started_at or not (held := self._held(wanted)):
            return [Charge(wanted.gpus, wanted.start, wanted.end)]
        last = max(each.end for each in held)
        held = [each._replace(end=wanted.end) if each.end == last else each for each in held]
        moments = sorted({min(moment, wanted.end) for each in held for moment in (each.start, each.end)})
        return [
            Charge(min(wanted.gpus, sum(h.gpus for h in held if h.start <= since < h.end)), since, until)
            for since, until in pairwise(moments)
        ]

    def _balances(
        self, start: datetime, end: datetime, asked: list[Charge], held: list[Charge]
    ) -> list[Balance]:
        if self._budget is None:
            return []
        balances = []
        for since, until in self._spending.periods(start, end):
            spent = gpu_hours_between(self._current, since, until)
            spent += self._spending.past_gpu_hours[self._payer] if since <= self.now else 0
            coming = max(since, self.now), until
            more = gpu_hours_between(asked, *coming) - gpu_hours_between(held, *coming)
            balances.append(Balance(since.date(), self._budget, spent, more))
        return balances

    def _over_budget(self, wanted: Reservation) -> Refusal | None:
        exceeded = next((each for each in self.balances(wanted) if each.is_exceeded), None)
        return self._budget_conflict("too_small", exceeded) if exceeded else None

    def _over_quota(self, wanted: Reservation) -> Refusal | None:
        if self._quota is None or not wanted.gpus:
            return None
        asked = max((each.gpus for each in self._asked(wanted)), default=0)
        if asked > self._quota:
            said = Phrase("{statement}.", statement=self._at_most())
            return Invalid(said, fields={"gpus": [said]}, limit=self.quota_code)
        peak = timeline.peak(
            (each.start.timestamp(), each.end.timestamp(), each.gpus)
            for each in self._current
            if each.start < wanted.end and each.end > wanted.start
            if self.counts_preemptible or not each.preemptible
            if not wanted.pk or each.reservation != wanted.pk
        )
        if peak + asked <= self._quota:
            return None
        return Conflict(
            Phrase(
                "{quota}, and already holds {held:,} in this period. "
                "Ask for fewer GPUs, or for another time.",
                quota=self._at_most(),
                held=peak,
            ),
            limit=self.quota_code,
        )


class PersonalAllowance(Limits):
    quota_code, budget_code, counts_preemptible = "personal_quota", "personal_budget", True
    longest_charge_s = timedelta(weeks=1).total_seconds()

    def __init__(self, person: User, pool: Pool, now: datetime, spending: Spending | None = None) -> None:
        quota, budget = pool.gpus_per_person, pool.weekly_gpu_hours_per_person
        spending = spending or PersonalSpending([person.pk], pool.pk, now)
        super().__init__(person.pk, quota, budget, spending, person=person, pool=pool)


class Allowance(Limits):
    """A group's. A reservation must also be within its owner's, so `refusal` and `suppose` cover both."""

    quota_code, budget_code, counts_preemptible = "quota", "budget", False

    def __init__(self, group: Group, now: datetime, spending: Spending | None = None) -> None:
        spending = spending or Spending([group.pk], now)
        super().__init__(group.pk, group.gpu_quota, group.monthly_gpu_hours, spending, group=group)
        self._of_owners: dict[tuple[int, str], PersonalAllowance] = {}

    def refusal(self, wanted: Reservation) -> Refusal | None:
        own = self._of_owner(wanted)
        return super().refusal(wanted) or (own.refusal(wanted) if own else None)

    def suppose(self, wanted: Reservation) -> None:
        super().suppose(wanted)
        if own := self._of_owner(wanted):
            own.suppose(wanted)

    def tightest_week(self, *wanted: Reservation) -> Balance | None:
        """Of their owner's, for one reservation or for several new ones."""
        if not wanted or not (own := self._of_owner(wanted[0])):
            return None
        weeks = own.balances_of_all(wanted) if wanted[1:] else own.balances(wanted[0])
        return min(weeks, key=lambda week: (not week.asked, week.left), default=None)

    def gpu_hours(self, wanted: Reservation) -> float:
        """What a reservation would cost in all with these terms. Its past hours stay as they were."""
        if not wanted.started_at:
            return wanted.gpu_hours
        past = [Charge(*row) for row in wanted.allocations.values_list("gpus", "start", "end")]
        coming = gpu_hours_between(self._asked(wanted), self.now, max(self.now, wanted.end))
        return gpu_hours_between(past, wanted.start, self.now) + coming

    def _of_owner(self, wanted: Reservation) -> PersonalAllowance | None:
        if wanted.for_class or not wanted.pool.limits_each_person:
            return None
        if (key := (wanted.owner_id, wanted.pool_id)) not in self._of_owners:
            self._of_owners[key] = PersonalAllowance(wanted.owner, wanted.pool, self.now)
        return self._of_owners[key]
