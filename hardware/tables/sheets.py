"""Numbered rows of text, their limits, and how to get them from CSV."""

import csv
import io
from collections.abc import Iterable, Iterator

from hardware.errors import BadFile
from hardware.phrases import Phrase

MAX_ROWS = 500_000
MAX_COLUMNS = 1_000
MAX_CELLS = 5_000_000
HEADER_WITHIN_ROWS = 30
SEPARATORS = ",;\t|，；"


Row = tuple[int, list[str]]


class Exact(str):
    """A number that a workbook stored as one, so its point is surely a decimal point."""


class Banner(str):
    """A cell merged across an otherwise empty row: a section's title, or a remark."""


def csv_rows(text: str, separator: str, file: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and _runs_to_the_end(cells[-1], text):
                raise BadFile(Phrase("A quotation mark is opened here and never closed."), file, line)
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadFile(
            Phrase("It is not valid CSV: {error}. Is a quotation mark left open?", error=error), file, line
        ) from None


def _runs_to_the_end(cell: str, text: str) -> bool:
    return "\n" in cell and text.endswith('"' + cell.replace('"', '""'))


def check_length(rows: int, max_rows: int, file: str) -> None:
    if rows > max_rows:
        raise BadFile(Phrase("It has more than the limit of {limit:,} rows. Split it.", limit=max_rows), file)


def filled(rows: Iterable[Row], file: str) -> Iterator[Row]:
    """Rows that hold something, trimmed, for as long as the limits allow."""
    cell_count = 0
    for number, cells in rows:
        cell_count += len(cells)
        if cell_count > MAX_CELLS:
            raise BadFile(
                Phrase("It has more than the limit of {limit:,} cells. Split it.", limit=MAX_CELLS), file
            )
        cells = [cell if type(cell) is Exact else cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) > MAX_COLUMNS:
            raise BadFile(
                Phrase("It has more than the limit of {limit:,} columns.", limit=MAX_COLUMNS), file, number
            )
        if cells:
            yield number, cells
