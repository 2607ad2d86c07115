"""When a row's booking is, whichever columns the sheet spreads that over."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import product

from hardware.errors import quoted
from hardware.phrases import Phrase
from hardware.tables import Table
from hardware.tables.columns import Header
from hardware.tables.numbers import decimal_mark, is_missing
from hardware.tables.times import parse_time, readings
from scheduling.services.imports.bookings.clocks import (
    DAY,
    EARLIEST_PLAIN_START,
    Clock,
    is_all_day,
    is_time_of_day,
    parse_clock,
    parse_length,
    span_readings,
)
from scheduling.services.imports.bookings.questions import Answers, Question, Topic

Cells = Mapping[str, str]

TIME_COLUMNS = ("date", "time", "start", "start_time", "end", "end_time")
RANGE = re.compile(r" - | to | till | until |[~–—−至到]", re.I)
NUMERIC_DATE = re.compile(r"(?<![\d/.-])(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
HAS_TIME = re.compile(r":|\d ?[ap]m\b|\dT\d|^\d{5}[.,]\d*[1-9]|^\d{9,}", re.I)
TIME = r"\d\d?(?::\d\d){0,2}(?: ?[ap]\.?m\.?)?"
DATE_AND_TIME = re.compile(rf"(.{{5,}}?[\d日])(?:T|,? (?:at )?)({TIME})", re.I)
DATE_AND_TIMES = re.compile(rf"(.{{5,}}?[\d日]),? (?:at )?({TIME} ?(?:[-~–—至到]|to) ?{TIME})", re.I)
SERIAL = re.compile(r"\d{5}([.,]\d+)?")


class Ambiguous(ValueError):
    """A date that can be read in two ways."""


class Periods:
    """Reads each row's start and end, in the light of all the sheet's dates."""

    def __init__(
        self, table: Table, rows: Iterable[Cells], zone: tzinfo, this_year: int, answers: Answers
    ) -> None:
        self.answers = answers
        names = [name for name in TIME_COLUMNS if name in table]
        in_utc = any(Header(table.headers[name]).last_word in ("utc", "gmt") for name in names)
        self.zone = UTC if in_utc else zone
        # An ordered set.
        self.notes: dict[str, None] = {Phrase("Times without an offset are in {zone}.", zone=self.zone): None}
        self.units = {"duration": table.units.get("duration", ""), "hours": "h", "days": "d"}
        lengths = (cell for name in self.units for cell in table.cells.get(name, ()))
        self.decimal = table.spelling.decimal or decimal_mark(lengths)
        texts = [unicodedata.normalize("NFKC", cells[name][:100]) for cells in rows for name in names]
        # Among serial numbers that have times, a whole one is midnight and not a whole day.
        self.serials_have_times = any(SERIAL.fullmatch(text) and HAS_TIME.search(text) for text in texts)
        self.day_first, self.year_in_doubt = table.spelling.day_first, False
        if self.day_first is None:
            self._settle_order([date for text in texts for date in NUMERIC_DATE.finditer(text)], this_year)

    def _settle_order(self, dates: list[re.Match[str]], this_year: int) -> None:
        """Only a date that cannot be read the other way settles it, and only if no other contradicts it."""
        self.year_in_doubt = all(len(d[4]) == 2 and abs(2000 + int(d[1]) - this_year) <= 1 for d in dates)
        proofs = {int(d[1]) > 12: d[0] for d in reversed(dates) if (int(d[1]) > 12) != (int(d[3]) > 12)}
        if not proofs and dates and all(date[2] == "." for date in dates):
            proofs = {True: dates[0][0]}  # no country puts the month first and dots between
        if len(proofs) == 1 and not self.year_in_doubt:
            [(self.day_first, proof)] = proofs.items()
            note = (
                Phrase("The day comes first, as {date} shows.", date=proof)
                if self.day_first
                else Phrase("The month comes first, as {date} shows.", date=proof)
            )
            self.notes[note] = None

    def read(self, cells: Cells) -> tuple[datetime, datetime]:
        """In UTC. Raises ValueError, Ambiguous or Question."""
        cells = self._plain(cells)
        days, times = _ends(cells["date"], hyphen=False), _ends(cells["time"], hyphen=True)
        first, opens = _date_and_clock(cells["start"], cells["start_time"], times[0])
        last, closes = _date_and_clock(cells["end"], cells["end_time"], times[1], days[1])
        if not (first := first or days[0]):
            raise ValueError(Phrase("It has no date."))
        is_one_day = last in ("", first)
        if closes and not (opens or last) and (both := DATE_AND_TIME.fullmatch(first[:100])):
            first, opens = both[1], parse_clock(both[2])
        opens, closes = self._settle_halves(opens, closes, is_one_day)
        if is_one_day and opens and closes and closes.since_midnight == timedelta():
            last = ""  # the midnight that ends the day
        start = self._moment(first, opens)
        has_time = bool(opens or HAS_TIME.search(first))
        if not has_time and (closes or cells["hours"] or cells["duration"]):
            self.notes[Phrase("A booking without a start time begins at midnight.")] = None
        if last:
            end = self._moment(last, closes)
            if not (closes or HAS_TIME.search(last) or (self.serials_have_times and SERIAL.fullmatch(last))):
                self.notes[Phrase("An end date without a time includes that whole day.")] = None
                end += DAY
        elif closes:
            end = self._same_or_next_day(start, closes)
        elif length := self._length(cells):
            # Whole days keep to the calendar when the clocks change, and hours to elapsed time.
            end = (self._instant(start) if has_time or length % DAY else start) + length
        elif has_time:
            raise ValueError(Phrase("It has neither an end nor a duration."))
        else:
            self.notes[Phrase("A date without a time or an end is that whole day.")] = None
            end = start + DAY
        if (period := (self._instant(start), self._instant(end)))[1] <= period[0]:
            raise ValueError(Phrase("Its end is not after its start."))
        return period

    def _plain(self, written: Cells) -> Cells:
        """The cells without words in place of times, and with no times in the date's cell."""
        cells = {name: written[name] for name in (*TIME_COLUMNS, *self.units)}
        blanks = {name: cell for name, cell in cells.items() if cell and is_missing(cell)}
        cells |= {name: "" for name in TIME_COLUMNS if is_all_day(cells[name])} | dict.fromkeys(blanks, "")
        cells |= {name: "1 day" for name in self.units if is_all_day(cells[name]) and "24" not in cells[name]}
        has_end = any(cells[name] for name in ("end", "end_time", *self.units))
        for name in () if has_end else ("date", "time", "start"):  # with an end, `09:00-05:00` has an offset
            if both := DATE_AND_TIMES.fullmatch(unicodedata.normalize("NFKC", cells[name][:100])):
                cells |= {name: ""} | {"date": both[1], "time": both[2]}
        if has_end and blanks.keys() & {"start", "start_time"} and not cells["time"]:
            raise ValueError(Phrase("It does not say when it starts."))
        if cells["time"] and is_time_of_day(cells["time"]) and not _holds_clocks(cells["time"]):
            cells["time"] = self._times_meant_by(cells["time"])
        elif blanks and "date" not in blanks and not (has_end or cells["time"] or cells["start_time"]):
            cells["time"] = self._times_meant_by(next(iter(blanks.values())))
        return cells

    def _times_meant_by(self, word: str) -> str:
        problem = Phrase(
            "{text} does not say when. Give times such as 09:00-17:00, or all day.", text=quoted(word)
        )
        question = Question(Topic.TIME, word, problem, ("09:00-17:00", "all day"))
        if is_all_day(answer := self.answers.to(question)):
            return ""
        if not all(_clocks(answer)):
            raise question
        return answer

    def _settle_halves(
        self, opens: Clock | None, closes: Clock | None, is_one_day: bool
    ) -> tuple[Clock | None, Clock | None]:
        """Which half of the day each time is in."""
        written = [clock for clock in (opens, closes) if clock]
        choices: Sequence[Sequence[Clock]]
        if opens and closes and is_one_day:
            choices = span_readings(opens, closes)
        elif any(clock.is_bare and clock.since_midnight < EARLIEST_PLAIN_START for clock in written) and all(
            clock.is_bare or clock.is_twelve_hour for clock in written
        ):
            choices = list(product(*(clock.readings() for clock in written)))
        else:
            choices = [written]
        chosen = list(choices[0])
        if len(choices) > 1:
            text, *offered = ("-".join(map(str, each)) for each in (written, *choices[:2]))
            problem = Phrase(
                "{text} could be morning or afternoon: {choices:or}?", text=text, choices=offered
            )
            question = Question(Topic.TIME, text, problem, tuple(offered))
            chosen = [clock for clock in _clocks(self.answers.to(question)) if clock]
            if len(chosen) != len(written):
                raise question
            if len(chosen) == 2 and chosen[1].is_twelve_hour:
                chosen = list(span_readings(*chosen)[0])
        return chosen[0] if opens else None, chosen[-1] if closes else None

    def _moment(self, text: str, clock: Clock | None) -> datetime:
        date = NUMERIC_DATE.search(unicodedata.normalize("NFKC", text))
        if date and self.day_first is None:
            one, other = int(date[1]), int(date[3])
            if self.year_in_doubt:
                raise Ambiguous(Phrase("{text} could begin or end with the year.", text=quoted(text)))
            if one != other and max(one, other) <= 12:
                raise Ambiguous(Phrase("{text} could have the day or the month first.", text=quoted(text)))
        moment = parse_time(text, self.day_first)
        return _midnight(moment) + clock.since_midnight if clock else moment

    def _same_or_next_day(self, start: datetime, closes: Clock) -> datetime:
        end = _midnight(start) + closes.since_midnight
        if end <= start:
            self.notes[Phrase("An end time that is not after the start is on the next day.")] = None
            return end + DAY
        return end

    def _length(self, cells: Cells) -> timedelta:
        name = next((name for name in self.units if cells[name]), None)
        return parse_length(cells[name], self.units[name], self.decimal) if name else timedelta()

    def _instant(self, moment: datetime) -> datetime:
        instants, shown = readings(moment, self.zone), f"{moment:%Y-%m-%d %H:%M}"
        if not instants:
            raise ValueError(
                Phrase(
                    "{time} does not exist in {zone}: the clocks go forward then.", time=shown, zone=self.zone
                )
            )
        if len(instants) > 1:
            raise ValueError(
                Phrase(
                    "{time} comes twice in {zone}. Add its offset, such as +01:00.",
                    time=shown,
                    zone=self.zone,
                )
            )
        return instants[0]


def _midnight(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0)


def _ends(text: str, *, hyphen: bool) -> tuple[str, str]:
    """The two ends of `9:00-17:00` or `2027-01-07 ~ 2027-01-09`; the second is empty if it is no range."""
    plain = unicodedata.normalize("NFKC", text[:100])
    parts = RANGE.split(plain, maxsplit=1)
    if len(parts) == 1 and hyphen and plain.count("-") == 1:
        parts = plain.split("-")
    return parts[0].strip(), parts[1].strip() if len(parts) > 1 else ""


def _clocks(text: str) -> list[Clock | None]:
    return [parse_clock(end) for end in _ends(text, hyphen=True)]


def _holds_clocks(text: str) -> bool:
    return all(parse_clock(end) for end in _ends(text, hyphen=True) if end)


def _date_and_clock(*texts: str) -> tuple[str, Clock | None]:
    """Which is the date and which the time of day, since 'From' may hold either."""
    read = [(text, parse_clock(text)) for text in texts if text]
    dates = [text for text, clock in read if clock is None]
    if len(set(dates)) > 1:
        raise ValueError(Phrase("{text} is not a time of day. Write it like 14:00.", text=quoted(dates[1])))
    return dates[0] if dates else "", next((clock for _, clock in read if clock), None)
