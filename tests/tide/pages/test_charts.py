import re
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from tests.support.build import at
from tide.pages.charts import BarChart, Series, Span, TimeChart
from tide.pages.charts.axes import TimeAxis, ValueAxis


def over_hours(*series, **options):
    times = [at(hour) for hour in range(len(series[0].values))]
    return str(TimeChart(title="Use", unit="GPUs", times=times, series=series, **options))


def lines(drawing):
    return re.findall(r'class="chart-line[^"]*" d="M([^"]*)h0"', drawing)


def test_a_missing_value_is_a_gap_and_never_zero():
    drawing = over_hours(Series("Used", [4, 2, None, float("nan"), 1]))
    assert lines(drawing) == ["0,0 25,0 25,50 50,50", "100,75"]
    assert drawing.count("No data") == 2


def test_each_value_holds_until_the_next():
    assert lines(over_hours(Series("Used", [4, 2, 2]))) == ["0,0 50,0 50,50 100,50 100,50"]


def test_series_stack_but_a_limit_does_not():
    series = Series("A", [1, 1]), Series("Quota", [2, 2], dashed=True), Series("B", [3, 3])
    assert [line.split()[0] for line in lines(over_hours(*series, stacked=True))] == ["0,75", "0,50", "0,0"]


def test_spans_are_cut_to_the_plot():
    spans = [Span("Planned", at(1), at(9)), Span("Planned", at(20), at(21))]
    drawing = over_hours(Series("Used", [1, 1, 1]), spans=spans)
    assert re.findall(r'chart-span[^>]* x="(.*?)%".* width="(.*?)%"', drawing) == [("50.0", "50.0")]


def test_a_loss_is_stacked_below_zero():
    series = [Series("Saved", [3]), Series("Lost", [-1])]
    drawing = str(BarChart(title="Savings", unit="kg", labels=["Jan"], series=series, stacked=True))
    assert re.findall(r'chart-bar[^>]* y="(.*?)%".* height="(.*?)%"', drawing) == [
        ("0.0", "75.0"),
        ("75.0", "25.0"),
    ]
    assert "Jan\nSaved: 3 kg\nLost: -1 kg" in drawing


def test_names_stay_text():
    drawing = str(BarChart(title="<b>", unit="<b>", labels=["<b>"], series=[Series("<b>", [1])]))
    assert "<b>" not in drawing


def test_a_chart_without_values_says_so():
    assert "Nothing to draw" in over_hours(Series("Used", []))


def test_a_series_of_the_wrong_length_is_a_mistake():
    with pytest.raises(ValueError, match="'Used' has 2 values, not 1"):
        BarChart(title="Use", unit="GPUs", labels=["Jan"], series=[Series("Used", [1, 2])])


@given(st.lists(st.floats(-1e12, 1e12).map(lambda value: round(value, 6)), max_size=5))
def test_the_value_axis_holds_every_value_and_zero(values):
    axis = ValueAxis(values)
    assert all(0 <= axis.at(value) <= 100 for value in [0, *values])
    assert 2 <= len({tick.label for tick in axis.ticks()}) == len(axis.ticks()) <= 7


@given(st.integers(10, 5_000_000), st.integers(0, 365))
def test_any_period_gets_a_few_ticks_in_order(minutes, day):
    start = at(3, 17, day)
    with timezone.override("Europe/Berlin"):
        places = [tick.at for tick in TimeAxis(start, start + timedelta(minutes=minutes)).ticks()]
    assert 1 <= len(places) <= 10
    assert places == sorted(set(places))


def test_ticks_fall_on_the_viewers_round_hours():
    with timezone.override("Asia/Kolkata"):
        ticks = TimeAxis(at(17), at(21, 30)).ticks()
    assert [tick.label for tick in ticks] == ["23:00", "8 Jan", "01:00", "02:00", "03:00"]
