from datetime import UTC, date, datetime
from functools import partial
from unittest.mock import patch
from zoneinfo import ZoneInfo

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from hardware.models import Pool
from scheduling.core import events
from scheduling.core.idempotency import idempotent
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import Allocation, Event, Reservation, Series
from scheduling.services import tick
from scheduling.services.reservations import Repeat, cancel_series, preview_series, request_series, review
from scheduling.services.reservations.timekeeping import start_reservations
from tests.support.booking import asking, book, states
from tests.support.build import at

THREE_DAYS = Repeat("day", at(0, day=2).date())


@pytest.fixture
def in_berlin(owner, pool, clock):
    """A time on 26 March 2027, two days before the clocks go forward."""
    clock.move_to(datetime(2027, 3, 1, tzinfo=UTC))
    owner.time_zone, pool.auto_approve_gpus = "Europe/Berlin", 8
    pool.save()
    return lambda *time: datetime(2027, 3, 26, *time, tzinfo=ZoneInfo("Europe/Berlin")).astimezone(UTC)


def test_daily_repeats_keep_local_time_across_a_clock_change(owner, in_berlin):
    repeats = request_series(owner, asking(1, in_berlin(9), in_berlin(10)), Repeat("day", date(2027, 3, 29)))
    held = [each.reservation.allocations.get() for each in repeats.dates]
    assert [(a.start.day, a.start.hour, a.end.hour) for a in held] == [
        (26, 8, 9),
        (27, 8, 9),
        (28, 7, 8),
        (29, 7, 8),
    ]


def test_a_date_whose_start_the_clocks_skip_is_left_out_and_says_so(owner, in_berlin):
    repeats = request_series(
        owner, asking(1, in_berlin(2, 30), in_berlin(5)), Repeat("day", date(2027, 3, 29))
    )
    assert [each.day.day for each in repeats.dates if each.refusal] == [28]
    assert repeats.series.reservations.count() == 3


def test_weekly_repeats_stop_at_the_last_day(owner, pool):
    repeats = preview_series(owner, asking(1, at(9), at(10)), Repeat("week", at(0, day=20).date()))
    assert [each.reservation.start for each in repeats.dates] == [at(9), at(9, day=7), at(9, day=14)]
    assert not Reservation.objects.exists()


def test_a_first_start_in_the_past_does_not_shift_the_rest(owner, pool):
    repeats = request_series(owner, asking(1, at(7), at(10)), THREE_DAYS)
    assert [each.reservation.start for each in repeats.dates] == [at(8), at(7, day=1), at(7, day=2)]


@pytest.mark.parametrize(
    ("skip", "stored"), [(False, ["pending", "conflict", "pending"]), (True, ["pending"] * 2)]
)
def test_colliding_dates_are_shown_and_are_kept_or_skipped(owner, approver, skip, stored):
    rival, wanted = book(owner, approver, 8, at(9, day=1), at(10, day=1)), asking(1, at(9), at(10))
    repeat = Repeat("day", THREE_DAYS.until, skip_collisions=skip)
    for repeats in (preview_series(owner, wanted, repeat), request_series(owner, wanted, repeat)):
        assert [str(rival) in str(each.conflict) for each in repeats.dates] == [False, True, False]
    assert [each.state for each in repeats.series.reservations.order_by("start")] == stored


def test_the_budget_runs_out_part_of_the_way(owner, pool, project):
    project.group.monthly_gpu_hours = 2
    project.group.save()
    repeats = request_series(owner, asking(1, at(9), at(10)), THREE_DAYS)
    assert ["budget" in str(each.refusal) for each in repeats.dates] == [False, False, True]
    with pytest.raises(Conflict, match="budget"):
        request_series(owner, asking(3, at(9), at(10)), THREE_DAYS)
    assert (Series.objects.count(), Reservation.objects.count()) == (1, 2)


@pytest.mark.parametrize(
    ("end", "repeat", "field"),
    [
        (at(10), Repeat("month", THREE_DAYS.until), "every"),
        (at(10, day=1), THREE_DAYS, "every"),
        (at(10), Repeat("week", at(0, day=-1).date()), "until"),
        (at(10), Repeat("day", at(0, day=100).date()), "until"),
        (at(10), Repeat("day", date.max), "until"),
    ],
)
def test_a_bad_repeat_names_its_field(owner, pool, end, repeat, field):
    with pytest.raises(Invalid) as refusal:
        request_series(owner, asking(1, at(9), end), repeat)
    assert list(refusal.value.fields) == [field]


def test_cancelling_a_series_leaves_the_one_that_is_running(owner, stranger, pool):
    pool.auto_approve_gpus = 1
    pool.save()
    series = request_series(owner, asking(1, at(8), at(10), project="new"), THREE_DAYS).series
    start_reservations()
    with pytest.raises(Forbidden):
        cancel_series(stranger, series.pk)
    cancel_series(owner, series.pk)
    assert [each.state for each in series.reservations.order_by("start")] == [
        "running",
        "cancelled",
        "cancelled",
    ]


def test_a_longer_series_takes_no_more_queries_to_cancel(owner, teammate, pool):
    pool.auto_approve_gpus = 1
    pool.save()
    counts = []
    for last_day in (1, 5):
        series = request_series(
            owner, asking(1, at(9), at(10)), Repeat("day", at(0, day=last_day).date())
        ).series
        with CaptureQueriesContext(connection) as queries:
            assert len(cancel_series(teammate, series.pk)) == last_day + 1
        counts.append(len(queries))
    assert counts[0] == counts[1]
    assert not Allocation.objects.exists()
    assert owner.notices.filter(event__kind="reservation.cancelled").count() == 2


def test_a_longer_series_takes_no_more_queries_to_store(owner, pool):
    counts = []

    def counting(store):
        with CaptureQueriesContext(connection) as queries:
            series = store()
        counts.append(len(queries))
        return series

    for last_day in (1, 5):
        repeat = Repeat("day", at(0, day=last_day).date())
        request_series(owner, asking(1, at(9), at(10)), repeat, idempotently=counting)
    assert counts[0] == counts[1]


def test_a_failure_part_of_the_way_leaves_no_date_behind(owner, pool, monkeypatch):
    def fail(drafts):
        assert Reservation.objects.count() == 3
        raise OperationalError("The disk is full.")

    monkeypatch.setattr(events, "record_all", fail)
    with pytest.raises(OperationalError):
        request_series(owner, asking(1, at(9), at(10)), THREE_DAYS)
    assert [model.objects.count() for model in (Series, Reservation, Event)] == [0, 0, 0]


def test_the_tick_settles_the_dates_that_a_crash_left_pending(owner, approver, pool):
    book(owner, approver, 8, at(33), at(34))
    Pool.objects.update(auto_approve_gpus=1)
    with patch.object(review, "settle_afresh", side_effect=OperationalError), pytest.raises(OperationalError):
        request_series(owner, asking(1, at(9), at(10)), THREE_DAYS)
    dates = Series.objects.get().reservations.order_by("start")
    assert states(*dates) == ["pending"] * 3
    tick.tick()
    assert states(*dates) == ["approved", "conflict", "approved"]


def test_a_retry_gets_its_series_even_when_the_first_date_is_over(owner, pool, clock):
    send = partial(request_series, idempotently=partial(idempotent, owner, "key", Series, "the same"))
    first = send(owner, asking(1, at(9), at(10)), THREE_DAYS)
    assert send(owner, asking(1, at(9), at(10)), THREE_DAYS).series == first.series
    clock.move_to(at(11))
    assert send(owner, asking(1, at(9), at(10)), THREE_DAYS).series == first.series
    assert Reservation.objects.count() == 3
