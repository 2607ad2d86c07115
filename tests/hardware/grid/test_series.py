import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hardware.grid.series import HOUR, Hourly, by_hour


def test_slots_are_averaged_into_hours_by_how_much_of_them_they_cover():
    assert by_hour([(0, 1800, 100), (1800, 5400, 300), (5400, 7200, None)]) == {0: 200, HOUR: 300}


def test_a_mean_is_weighted_by_time():
    assert Hourly.of({0: 300, HOUR: 100}).mean(HOUR / 4, HOUR * 1.25) == 250


def test_a_mean_over_a_missing_hour_is_unknown_and_not_zero():
    hours = Hourly.of({0: 300, 2 * HOUR: 100})
    assert hours.mean(0, HOUR) == 300
    assert hours.mean(0, HOUR + 1) is None
    assert hours.mean(3 * HOUR, 4 * HOUR) is None


def test_an_hour_has_ended_only_at_its_end():
    hours = Hourly.of({0: 1, HOUR: 2})
    assert hours.ended_by(2 * HOUR - 1).known() == {0: 1}
    assert hours.ended_by(2 * HOUR).known() == {0: 1, HOUR: 2}
    assert hours.ended_by(-HOUR).known() == {}


@given(st.dictionaries(st.integers(-9, 9), st.integers(0, 900)), st.integers(-12, 12), st.integers(0, 30))
def test_any_window_has_each_hour_in_its_place(figures, first, length):
    window = Hourly.of({n * HOUR: v for n, v in figures.items()}).between(
        first * HOUR, (first + length) * HOUR
    )
    np.testing.assert_array_equal(window.values, [figures.get(first + n, math.nan) for n in range(length)])
