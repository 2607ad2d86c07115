"""Which price holds for a GPU at a moment, and what GPU time comes to. Estimates and statements share it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import pairwise
from math import inf
from typing import NamedTuple

from hardware import mig
from scheduling.core.gpu_models import has_words
from scheduling.engine.parts import WHOLE, to_parts
from scheduling.models import Price

# GPU time is counted in parts of a GPU times microseconds, as the ledger has it, so sums are exact.
GPU_HOUR = WHOLE * 3600 * 10**6
NOTHING = Decimal("0.00")


def currency() -> str:
    """Empty while there is no price, and then nothing about money is shown."""
    return Price.objects.values_list("currency", flat=True).first() or ""


def gpu_time(parts: int, start: float, end: float) -> int:
    return parts * (round(end * 10**6) - round(start * 10**6))


def rounded(amount: Fraction, places: int = 2) -> Decimal:
    """Halves go away from zero, so a credit mirrors its charge."""
    units = int(abs(amount) * 10**places + Fraction(1, 2))
    return Decimal(units if amount >= 0 else -units).scaleb(-places)


def cost_of(price: Price, time: int) -> Fraction:
    return Fraction(price.per_gpu_hour) * time / GPU_HOUR


class PriceList:
    """Every price, read once."""

    def __init__(self) -> None:
        self.prices = list(Price.objects.select_related("pool"))
        self.by_pool: dict[str, list[Price]] = defaultdict(list)
        for price in self.prices:
            self.by_pool[price.pool_id].append(price)
        self._steps = cache(self._find_steps)

    def at(self, pool: str, model: str, moment: float) -> Price | None:
        return next((price for price, start, end in self._steps(pool, model) if start <= moment < end), None)

    def periods(
        self, pool: str, model: str, start: float, end: float
    ) -> Iterator[tuple[Price, float, float]]:
        """The parts of a period that have a price, each with it."""
        for price, since, until in self._steps(pool, model):
            if since < end and start < until:
                yield price, max(start, since), min(end, until)

    def _find_steps(self, pool: str, model: str) -> list[tuple[Price, float, float]]:
        """Of the prices that have begun and suit the board, the longest name wins, and then the latest."""
        suiting = [each for each in self.by_pool[pool] if has_words(mig.board_model(model), each.gpu_model)]
        suiting.sort(key=lambda price: (len(price.gpu_model), price.start, price.pk), reverse=True)
        changes = sorted({price.since.timestamp() for price in suiting})
        return [
            (next(price for price in suiting if price.since.timestamp() <= since), since, until)
            for since, until in pairwise([*changes, inf])
        ]


class Estimate(NamedTuple):
    """The two figures differ while the GPU model or the pool is still open."""

    least: Decimal
    most: Decimal
    currency: str


def estimate(
    choices: Iterable[tuple[str, str]], gpus: float, periods: Iterable[tuple[float, float]]
) -> Estimate | None:
    """`choices` are the pools and models that the work might get. None if none of them has a price."""
    table, periods = PriceList(), list(periods)
    if not (table.prices and gpus):
        return None
    priced = [
        [
            cost_of(price, gpu_time(to_parts(gpus), start, end))
            for period in periods
            for price, start, end in table.periods(pool, model, *period)
        ]
        for pool, model in choices
    ]
    if not any(priced):
        return None
    totals = [rounded(sum(amounts, Fraction())) for amounts in priced]
    return Estimate(min(totals), max(totals), table.prices[0].currency)
