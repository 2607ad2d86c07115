"""Prices and monthly statements."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Optional

from tide.client.errors import NotFound
from tide.client.records import Record
from tide.client.session import Session


@dataclass(frozen=True)
class Price(Record):
    pool: str
    gpu_model: str  # words of its name; empty is any
    since: datetime
    per_gpu_hour: Decimal
    currency: str


@dataclass(frozen=True)
class StatementLine(Record):
    project: str
    pool: str
    gpu_model: str
    use: str  # reserved, tasks, or lent, which is a credit
    gpu_hours: Decimal
    per_gpu_hour: Decimal
    cost: Decimal


@dataclass(frozen=True)
class Statement(Record):
    group: str
    month: str
    is_final: bool  # the month is over
    currency: str
    lines: list[StatementLine]
    total: Decimal


class Money(Session):
    def prices(self) -> list[Price]:
        """Past, present and coming."""
        return [Price.read(each) for each in self._http.each("prices")]

    def statement(self, month: Optional[str] = None, group: Optional[str] = None) -> Statement:
        """What a month such as "2030-01" cost a group: by default this month, and yours."""
        name = group or self.me.raw["group"]
        for each in self._http.each("groups", name=name):
            return Statement.read(self._http.get(f"groups/{each['id']}/statement", month=month))
        raise NotFound(f"There is no group {name!r}.")
