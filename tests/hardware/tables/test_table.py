from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardware.errors import BadFile
from hardware.tables import SECONDS, Column, Spelling, read_table

BERLIN = ZoneInfo("Europe/Berlin")


def column(*cells, header="x", **spelling):
    text = "\n".join(f"{cell};y" for cell in (header, *cells))
    return read_table(text.encode(), "t.csv", {"x": Column(units=SECONDS)}, Spelling(**spelling))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "1.000.000"], [1234, 1e6]),
        (["1\u00a0234,5", "−3", "n/a"], [1234.5, -3, None]),
        (["2 h", "1,5min"], [7200, 90]),
    ],
)
def test_the_whole_column_decides_what_a_number_means(cells, numbers):
    assert column(*cells).numbers("x") == numbers


def test_an_ambiguous_number_is_refused_until_the_decimal_mark_is_given():
    with pytest.raises(BadFile, match=r"'1,234' could be 1\.234 or 1234"):
        column("1,234").numbers("x")
    assert column("1,234", decimal=",").numbers("x") == [1.234]


@pytest.mark.parametrize("cell", ["inf", "1e999", "1.2.3", "1 2", "12 parsecs", "."])
def test_what_is_not_a_number_is_refused(cell):
    with pytest.raises(BadFile, match="row 2"):
        column(cell).numbers("x")


@settings(max_examples=50)
@given(st.integers(0, 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_grouping_of_digits_reads_as_the_same_number(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert column(text).numbers("x") == [cents / 100]


@pytest.mark.parametrize(
    "cell",
    [
        "2027-01-31T13:30Z",
        "2027-01-31 14:30",
        "2027-01-31 21:30:00+0800",
        "2027/1/31 14:30",
        "2027年1月31日 14:30",
        "31.01.2027 14:30",
        "1/31/27 2:30 PM",
        "Sun, 31 Jan 2027 13:30:00 GMT",
        "January 31, 2027 2:30pm",
        "46418.60416667",
        "1801402200",
        "1801402200000",
    ],
)
def test_each_spelling_of_a_time_is_the_same_instant(cell):
    assert column(cell).times("x", BERLIN) == [datetime(2027, 1, 31, 13, 30, tzinfo=UTC)]


def test_day_and_month_are_never_guessed():
    with pytest.raises(BadFile, match="day or the month first"):
        column("01/02/2027").times("x")
    assert column("01/02/2027", day_first=False).times("x")[0].month == 1
    assert column("01/02/2027", "13/02/2027").times("x")[0].month == 2
    with pytest.raises(BadFile, match=r"row 3.*with the day first"):
        column("13/02/2027", "02/13/2027").times("x")


def test_a_header_that_says_utc_outranks_the_zone():
    assert column("2027-01-31 14:00", header="x (UTC)").times("x", BERLIN)[0].hour == 14


def test_times_that_a_clock_change_skips_or_repeats_are_refused():
    with pytest.raises(BadFile, match="does not exist"):
        column("2027-03-28 02:30").times("x", BERLIN)
    with pytest.raises(BadFile, match="comes twice"):
        column("2027-10-31 02:30").times("x", BERLIN)


def test_a_series_passes_through_the_repeated_hour():
    times = column("2027-10-31 02:00", "2027-10-31 02:00").times("x", BERLIN, in_order=True)
    assert [time.hour for time in times] == [0, 1]
