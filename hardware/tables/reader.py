"""Finding the table in a file: its sheet or separator, its header, and which rows are data."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest

from hardware.errors import BadFile, BadRows, quoted
from hardware.phrases import Phrase, joined
from hardware.tables.columns import IGNORED, Column, key, match_headers
from hardware.tables.numbers import GIB, SECONDS
from hardware.tables.sheets import (
    HEADER_WITHIN_ROWS,
    MAX_ROWS,
    SEPARATORS,
    Banner,
    Row,
    check_length,
    csv_rows,
    filled,
)
from hardware.tables.table import Table
from hardware.tables.text import Spelling, check_size, decode

TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt|合计|总计|小计", re.IGNORECASE)
NUMBER_OR_DATE = re.compile(r"\d[\w .,:/+-]*")
UNIT_WORDS = {*GIB, *SECONDS, "", "%", "utc", "count", "cores", "milli", "w", "kw", "kwh", "gkwh", "pct"}


@dataclass
class Candidate:
    """A row that might be the header."""

    row: Row
    found: dict[str, list[tuple[int, str]]]
    missing: list[str]

    @property
    def score(self) -> tuple[int, int]:
        return -len(self.missing), len(self.found)


def read_table(
    data: bytes,
    file: str,
    columns: Mapping[str, Column],
    spelling: Spelling | None = None,
    max_rows: int = MAX_ROWS,
    headerless: Sequence[str] = (),
) -> Table:
    """Read a CSV file or a workbook, whatever its name says. Raises BadFile.

    `headerless` are the titles to assume for a CSV file that begins with just that many numbers or dates.
    """
    spelling = spelling or Spelling()
    header, rows, notes, separator = _locate(data, file, columns, spelling, max_rows, headerless)
    _check_header(header, file, columns)
    check_length(sum(number > header.row[0] for number, _ in rows), max_rows, file)
    titles = header.row[1]
    body = list(_data_rows(header, rows, file, notes))
    too_long = [
        BadFile(
            Phrase(
                "It has {count} values but the header has {width}. Does a value need quotes?",
                count=len(cells),
                width=len(titles),
            ),
            file,
            number,
        )
        for number, cells in body
        if len(cells) > len(titles)
    ]
    if too_long and (not spelling.skip_bad_rows or len(too_long) == len(body)):
        raise BadRows(too_long)
    body = [row for row in body if len(row[1]) == len(titles)]
    units = {name: matches[0][1] for name, matches in header.found.items()}
    if body and _is_units_row(body[0][1], header, columns):
        number, below = body.pop(0)
        notes.append(
            Phrase("Row {number} of {file} was read as the columns' units.", number=number, file=file)
        )
        units = {name: key(below[found[0][0]]) or units[name] for name, found in header.found.items()}
    if not body:
        raise BadFile(Phrase("It has a header but no rows."), file)
    cells = {name: _column(found, body, titles, file) for name, found in header.found.items()}
    used = {position for found in header.found.values() for position, _ in found}
    return Table(
        file=file,
        columns=columns,
        headers={name: titles[found[0][0]] for name, found in header.found.items()},
        units=units,
        cells=cells,
        rows=[number for number, _ in body],
        unknown=[title for position, title in enumerate(titles) if title and position not in used],
        notes=notes,
        spelling=spelling,
        separator=separator,
        title=" ".join(cell for number, above in rows if number < header.row[0] for cell in above),
        left_out=too_long,
    )


def read_headers(data: bytes, file: str, columns: Mapping[str, Column], spelling: Spelling) -> dict[str, str]:
    """Each header and the column that it matches, or "". A required column may be missing. Raises BadFile."""
    header = _locate(data, file, columns, spelling, MAX_ROWS, ())[0]
    names = {position: name for name, found in header.found.items() for position, _ in found}
    return {title: names.get(position, "") for position, title in enumerate(header.row[1]) if key(title)}


def _locate(
    data: bytes,
    file: str,
    columns: Mapping[str, Column],
    spelling: Spelling,
    max_rows: int,
    headerless: Sequence[str],
) -> tuple[Candidate, list[Row], list[str], str]:
    """The likeliest header, the filled rows, notes and the separator."""
    check_size(data, file)
    mapped = {key(title): name for title, name in spelling.columns.items()}
    for name in set(mapped.values()) - {*columns, IGNORED}:
        raise BadFile(
            Phrase(
                "There is no column {name} to map to. Choose from {columns}.",
                name=quoted(name),
                columns=list(columns),
            ),
            file,
        )
    if data.startswith(b"PK\x03\x04"):
        from hardware.tables.workbooks import workbook_sheets  # openpyxl is slow to import

        return *_best_sheet(workbook_sheets(data, file, max_rows), file, columns, mapped), "\t"
    text, notes = decode(data, file, spelling.encoding)
    check_length(text.count("\n") - 2**20, max_rows, file)  # a spreadsheet can save a million empty rows
    headers = {each: _best_header(_first_rows(text, each, file), columns, mapped) for each in SEPARATORS}
    separator = max(headers, key=lambda each: (headers[each].score, len(headers[each].row[1])))
    header = headers[separator]
    if header.missing and (bare := _bare_separator(text, len(headerless), file)):
        separator, header = bare, _best_header([(0, list(headerless))], columns, {})
        notes.append(
            Phrase(
                "{file} has no header, so its columns were read as {columns:and}.",
                file=file,
                columns=list(headerless),
            )
        )
    rows = filled(csv_rows(text, separator, file), file) if header.found else ()
    return header, list(islice(rows, max_rows + HEADER_WITHIN_ROWS + 1)), notes, separator


def _first_rows(text: str, separator: str, file: str) -> list[Row]:
    rows = []
    with suppress(BadFile):  # under the wrong separator anything can happen; the right one is read again
        for row in islice(filled(csv_rows(text[:200_000], separator, file), file), HEADER_WITHIN_ROWS):
            rows.append(row)
    return rows


def _bare_separator(text: str, width: int, file: str) -> str | None:
    """The one that splits the first row into `width` numbers or dates."""
    for separator in SEPARATORS:
        for _, cells in _first_rows(text, separator, file)[:1]:
            if len(cells) == width and all(NUMBER_OR_DATE.fullmatch(cell) for cell in cells):
                return separator
    return None


def _best_header(rows: Iterable[Row], columns: Mapping[str, Column], mapped: Mapping[str, str]) -> Candidate:
    required = [name for name, column in columns.items() if column.required]
    candidates = []
    for row in _possible_headers(islice(rows, HEADER_WITHIN_ROWS)):
        found = match_headers(row[1], columns, mapped)
        candidates.append(Candidate(row, found, [name for name in required if name not in found]))
        if len(found) == len(columns):
            break
    if not any(each.found for each in candidates):  # then the first of the widest rows is the likeliest
        return max(candidates, key=lambda each: len(each.row[1]), default=Candidate((1, []), {}, required))
    return max(candidates, key=lambda each: each.score)


def _possible_headers(rows: Iterable[Row]) -> Iterator[Row]:
    """Each row, and each as the lower tier of a header: "GPU" over "Model" and "Count"."""
    above: list[str] = []
    for number, cells in rows:
        yield number, cells
        tiers = list(zip_longest(above, cells, fillvalue=""))
        if sum(map(bool, above)) > 1 and any(lower and not upper for upper, lower in tiers):
            titles, group = [], ""
            for upper, lower in tiers:
                group = upper or group
                titles.append(upper if lower in ("", upper) else f"{group} {lower}".strip())
            yield number, titles
        above = cells


def _best_sheet(
    book: list[tuple[str, list[Row]]], file: str, columns: Mapping[str, Column], mapped: Mapping[str, str]
) -> tuple[Candidate, list[Row], list[str]]:
    sheets = [(_best_header(rows, columns, mapped), title, rows) for title, rows in book if rows]
    if not sheets:
        raise BadFile(Phrase("It is empty."), file)
    header, title, rows = max(sheets, key=lambda sheet: sheet[0].score)
    rivals = [repr(name) for each, name, _ in sheets if each.score == header.score]
    if len(rivals) > 1 and header.found and not header.missing:
        problem = Phrase(
            "The sheets {sheets:and} each hold such a table. Save one sheet to a file.", sheets=rivals
        )
        raise BadFile(problem, file)
    note = Phrase("Of {file}, only the sheet {title} was read.", file=file, title=repr(title))
    return header, rows, [note] if len(sheets) > 1 else []


def _check_header(header: Candidate, file: str, columns: Mapping[str, Column]) -> None:
    if header.missing or not header.found:
        wanted = joined(map(repr, header.missing), "and") or Phrase("any of {columns}", columns=list(columns))
        seen = joined(map(quoted, header.row[1][:12])) or Phrase("nothing readable")
        raise BadFile(
            Phrase(
                "No column for {wanted} was found. The header has {headers}.", wanted=wanted, headers=seen
            ),
            file,
            header.row[0],
        )


def _data_rows(header: Candidate, rows: list[Row], file: str, notes: list[str]) -> Iterator[Row]:
    header_number, titles = header.row
    width = len(titles)
    for number, cells in rows:
        if number <= header_number or cells == titles:  # joined files repeat their header
            continue
        first = cells[0] or next(cell for cell in cells if cell)
        is_comment = type(first) is Banner or (first.startswith("# ") and (len(cells) < width or width == 1))
        if is_comment or (TOTAL.fullmatch(first) and _is_total(first, number, cells, rows[-1][0], width)):
            notes.append(
                Phrase(
                    "Row {number} of {file}, {text}, is not data and was left out.",
                    number=number,
                    file=file,
                    text=quoted(first),
                )
            )
        else:
            yield number, cells + [""] * (width - len(cells))


def _is_total(label: str, number: int, cells: list[str], last_row: int, width: int) -> bool:
    """Whether this is a row of totals. A data row named "sum" has other text, or is full and not last."""
    words = [cell for cell in cells if cell[:1].isalpha()]
    return words == [label] and (number == last_row or sum(map(bool, cells)) < width)


def _is_units_row(cells: list[str], header: Candidate, columns: Mapping[str, Column]) -> bool:
    known = UNIT_WORDS.union(*(column.units for column in columns.values()))
    ours = {name: key(cells[found[0][0]]) for name, found in header.found.items()}
    # Something called "b" or "m" in a required column is data.
    named = any(
        len(unit) == 1 and unit != "%" and columns[name].required and not columns[name].units
        for name, unit in ours.items()
    )
    marked = any(ours.values()) or set(cells) <= {"", "-"}
    return marked and not named and all(unit in known for unit in ours.values())


def _column(found: list[tuple[int, str]], body: list[Row], titles: list[str], file: str) -> list[str]:
    first, *others = ([cells[position] for _, cells in body] for position, _ in found)
    if any(other != first for other in others):
        both = joined((quoted(titles[position]) for position, _ in found), "and")
        raise BadFile(
            Phrase("The columns {columns} mean the same but differ. Remove or rename one.", columns=both),
            file,
        )
    return first
