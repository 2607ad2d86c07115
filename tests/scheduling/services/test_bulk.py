from datetime import UTC, datetime

import pytest

from scheduling.models import Scheduler
from scheduling.services import bulk


@pytest.mark.parametrize("microsecond", [0, 1, 500_000, 123_457, 999_999])
def test_the_databases_seconds_are_pythons_to_the_last_bit(db, microsecond):
    moment = datetime(2031, 12, 31, 23, 59, 59, microsecond, UTC)
    Scheduler.set(last_tick_at=moment)
    times = Scheduler.objects.values_list(bulk.Seconds("last_tick_at"), bulk.Seconds("lease_until"))
    assert bulk.read(times) == [(moment.timestamp(), None)]


def test_reading_rows_that_cannot_exist_gives_none(db):
    assert bulk.read(Scheduler.objects.filter(pk__in=[]).values_list("id")) == []
