"""A table's columns, as typed values."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from typing import TypeVar

from hardware.errors import BadFile, BadRows, quoted
from hardware.phrases import Phrase, sentences
from hardware.tables.columns import Column, Header
from hardware.tables.numbers import Ambiguous, decimal_mark, is_missing, parse_number
from hardware.tables.text import Spelling
from hardware.tables.times import day_comes_first, parse_time, readings
from hardware.tables.writer import unguarded

T = TypeVar("T")
U = TypeVar("U")

YES = {"true", "yes", "y", "1", "1.0", "on", "x", "✓", "是", "wahr", "ja", "vrai", "oui"}
NO = {"false", "no", "n", "0", "0.0", "off", "否", "falsch", "nein", "faux", "non"}
SHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!"}


@dataclass
class Table:
    """Each reader gives one value a row: None (or "") for an empty cell, and for a column that is absent."""

    file: str
    columns: Mapping[str, Column]
    headers: dict[str, str]  # as the file spells them, for the columns that it has
    units: dict[str, str]  # as named by a header or by a row of units
    cells: dict[str, list[str]]
    rows: list[int]  # as a spreadsheet or an editor numbers them
    unknown: list[str]  # headers that no column claimed
    notes: list[str]  # what was assumed or left out, for the user
    spelling: Spelling
    separator: str
    title: str = ""  # the text above the header
    left_out: list[BadFile] = field(default_factory=list)  # bad rows, if the user chose to skip them
    optional: frozenset[str] = frozenset()  # columns in which a bad value is noted, and counts as empty

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return name in self.cells

    def error(self, index: int, name: str, problem: str) -> BadFile:
        """The error to raise for the value at `index` of a column."""
        return BadFile(problem, self.file, self.rows[index], self.headers.get(name, name))

    def read(self, reader: Callable[["Table"], T]) -> T:
        """Apply `reader` to the table. If the user chose to skip bad rows, run it again without them."""
        while True:
            try:
                return reader(self)
            except BadRows as bad:
                numbers = {error.row for error in bad.errors}
                keep = [index for index, number in enumerate(self.rows) if number not in numbers]
                if not self.spelling.skip_bad_rows or len(keep) in (0, len(self)):
                    raise
                self.left_out += bad.errors
                self.keep(keep)

    def keep(self, indices: list[int]) -> None:
        """Keep these rows alone. An index that is given twice repeats its row."""
        self.rows = [self.rows[index] for index in indices]
        self.cells = {name: [cells[index] for index in indices] for name, cells in self.cells.items()}

    def each_row(self, read: Callable[[int, U], T], values: Iterable[U]) -> list[T]:
        """`read` gets each row's index and value. The BadFile errors that it raises are raised as one."""
        results, errors = [], []
        for index, value in enumerate(values):
            try:
                results.append(read(index, value))
            except BadFile as error:
                errors.append(error.with_traceback(None))
        if errors:
            raise BadRows(errors)
        return results

    def texts(self, name: str, *, required: bool = False) -> list[str]:
        return [text or "" for text in self._parsed(name, str, required)]

    def values(self, name: str, parse: Callable[[str], T], *, required: bool = False) -> list[T | None]:
        """Any other kind of value: `parse` raises ValueError, and the row and field are added here."""
        return self._parsed(
            name, lambda cell: None if not required and is_missing(cell) else parse(cell), required
        )

    def _parsed(self, name: str, parse: Callable[[str], T], required: bool) -> list[T | None]:
        def read(index: int, cell: str) -> T | None:
            try:
                if cell in SHEET_ERRORS:
                    raise ValueError(Phrase("It holds the spreadsheet error {value}.", value=cell))
                if required and not cell:
                    raise ValueError(Phrase("It is empty, and a value is needed."))
                return parse(unguarded(cell))
            except ValueError as fault:
                error = self.error(index, name, str(fault))
                if name not in self.optional or isinstance(fault, Ambiguous):
                    raise error from None
                self.notes.append(sentences(str(error), Phrase("The value was left out.")))
                return None

        if name not in self and not required:
            return [None] * len(self)
        return self.each_row(read, self.cells.get(name) or [""] * len(self))

    def numbers(
        self, name: str, *, least: float = -math.inf, most: float = math.inf, required: bool = False
    ) -> list[float | None]:
        return self.values(name, self._number_parser(name, least, most, whole=False), required=required)

    def integers(
        self, name: str, *, least: float = -(2**53), most: float = 2**53, required: bool = False
    ) -> list[int | None]:
        parse = self._number_parser(name, least, most, whole=True)
        return self.values(name, lambda cell: round(parse(cell)), required=required)

    def flags(self, name: str) -> list[bool | None]:
        def parse(cell: str) -> bool:
            if cell.lower() not in YES and cell.lower() not in NO:
                raise ValueError(Phrase("{value} must be yes or no.", value=quoted(cell)))
            return cell.lower() in YES

        return self.values(name, parse)

    def times(
        self, name: str, zone: tzinfo = UTC, *, required: bool = False, in_order: bool = False
    ) -> list[datetime | None]:
        """Instants in UTC. Those without an offset are in `zone`, unless the header says UTC.

        The hour that comes twice when clocks go back is refused, unless the rows are a series `in_order`.
        """
        if Header(self.headers.get(name, "")).last_word in ("utc", "gmt") or self.units.get(name) == "utc":
            zone = UTC
        day_first = self.spelling.day_first
        if day_first is None:
            day_first = day_comes_first(self.cells.get(name, ()))
        if day_first is None:
            day_first = self._day_first
        seen: set[datetime] = set()

        def parse(cell: str) -> datetime:
            instants = readings(parse_time(cell, day_first), zone)
            if not instants:
                raise ValueError(
                    Phrase(
                        "{value} does not exist in {zone}: the clocks go forward then.",
                        value=quoted(cell),
                        zone=zone,
                    )
                )
            if len(instants) > 1 and not in_order:
                raise ValueError(
                    Phrase(
                        "{value} comes twice in {zone}. Add its offset, such as +01:00.",
                        value=quoted(cell),
                        zone=zone,
                    )
                )
            instant = instants[-1] if instants[0] in seen else instants[0]
            seen.add(instant)
            return instant

        return self.values(name, parse, required=required)

    def _number_parser(self, name: str, least: float, most: float, whole: bool) -> Callable[[str], float]:
        units, unit = self.columns[name].units, self.units.get(name, "")
        if units and unit and unit not in units:
            problem = Phrase("The unit {unit} is not one of {units}.", unit=repr(unit), units=list(units))
            raise BadFile(problem, self.file, field=self.headers[name])
        decimal = self.spelling.decimal or decimal_mark(self.cells.get(name, ())) or self._decimal
        # Only files separated by semicolons are likely to use points between thousands.
        unmistakable = "" if self.separator in ";；" else "."

        def parse(cell: str) -> float:
            value = parse_number(cell, units, unit, decimal, unmistakable, whole)
            if value < least:
                raise ValueError(
                    Phrase("{value} is less than {least:,.15g}.", value=quoted(cell), least=least)
                )
            if value > most:
                raise ValueError(
                    Phrase("{value} is more than {limit:,.15g}.", value=quoted(cell), limit=most)
                )
            if whole and abs(value - round(value)) > 1e-9:
                raise ValueError(Phrase("{value} is not a whole number.", value=quoted(cell)))
            return value

        return parse

    @cached_property
    def _decimal(self) -> str | None:
        """The decimal mark that other columns use. In a comma-separated file, a comma is no evidence."""
        numeric = (cell for cells in self.cells.values() for cell in cells if cell[-1:].isdigit())
        mark = decimal_mark(numeric)
        return None if mark == self.separator else mark

    @cached_property
    def _day_first(self) -> bool | None:
        dates = (cell for cells in self.cells.values() for cell in cells if "/" in cell or "-" in cell)
        return day_comes_first(dates)
