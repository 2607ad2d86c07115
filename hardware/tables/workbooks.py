"""From an XLSX workbook to numbered rows of text."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from typing import Any

import openpyxl
from openpyxl.styles.numbers import is_datetime
from openpyxl.utils import range_boundaries

from hardware.errors import BadFile
from hardware.phrases import Phrase
from hardware.tables.sheets import HEADER_WITHIN_ROWS, MAX_CELLS, Banner, Exact, Row, check_length, filled

MAX_UNPACKED_BYTES = 40 * 2**20
MAX_SHEETS = 50

FILLED_ROW = re.compile(rb"</c>(?:<c [^<>]*/>)*+</row>")
MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')
UNCALCULATED = re.compile(rb'<c r="([A-Z]+\d+)"[^<>]*(?<!t="str")><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def workbook_sheets(data: bytes, file: str, max_rows: int) -> list[tuple[str, list[Row]]]:
    """Every visible sheet's name and rows."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which we do not read
            # zipfile never reads past a member's declared size, so the declared sizes bound the work.
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                limit = MAX_UNPACKED_BYTES >> 20
                raise BadFile(
                    Phrase("It unpacks to more than the limit of {limit} MiB. Save it as CSV.", limit=limit),
                    file,
                )
            if not any(name.startswith("xl/") for name in archive.namelist()):
                raise BadFile(Phrase("This archive is not an XLSX workbook. Save it as .xlsx or .csv."), file)
            sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
            rows = sum(len(FILLED_ROW.findall(archive.read(name))) for name in sheets)
            check_length(rows - HEADER_WITHIN_ROWS, max_rows, file)  # before the slow parser sees them
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            if len(book.worksheets) > MAX_SHEETS:
                raise BadFile(Phrase("It has more than the limit of {limit} sheets.", limit=MAX_SHEETS), file)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [(sheet.title, _sheet_rows(sheet, archive, file)) for sheet in visible]
    except BadFile:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise BadFile(
            Phrase("The workbook is damaged or unsafe. Save it again as .xlsx or .csv."), file
        ) from error


def _sheet_rows(sheet: Any, archive: zipfile.ZipFile, file: str) -> list[Row]:
    # The streaming reader shows neither merged cells nor formulas that lack a result.
    source = archive.read(sheet._worksheet_path)
    if formula := UNCALCULATED.search(source):
        cell = formula[1].decode()
        raise BadFile(
            Phrase("The formula in {cell} has no result. Open the workbook and save it again.", cell=cell),
            file,
        )
    sheet.reset_dimensions()
    numbered = enumerate(([_cell_text(cell) for cell in row] for row in sheet.iter_rows()), 1)
    rows = dict(filled(_up_to_the_last_row(numbered, file), file))
    _fill_merged(rows, MERGED.findall(source), file)
    return list(rows.items())


def _up_to_the_last_row(rows: Iterable[Row], file: str) -> Iterator[Row]:
    """openpyxl invents an empty row for each number that a sheet skips, however many."""
    for row in rows:
        if row[0] > 2**20:
            raise BadFile(Phrase("It has more rows than a workbook can hold."), file)
        yield row


def _fill_merged(rows: dict[int, list[str]], ranges: list[bytes], file: str) -> None:
    """Copy a vertically merged cell's value into each row that it covers."""
    covered = 0
    for cells_range in ranges:
        left, top, right, bottom = (edge or 1 for edge in range_boundaries(cells_range.decode()))
        covered += max(bottom - top, 0) * left
        if covered > MAX_CELLS:
            raise BadFile(
                Phrase("Its merged cells cover more than the limit of {limit:,} cells.", limit=MAX_CELLS),
                file,
            )
        value = rows.get(top, [])[left - 1 : left]
        if right > left and top == bottom and value and [cell for cell in rows[top] if cell] == value:
            rows[top][left - 1] = Banner(value[0])
        for cells in (rows[n] for n in range(top + 1, bottom + 1) if n in rows and value):
            cells.extend([""] * (left - len(cells)))
            cells[left - 1] = value[0]


def _cell_text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            percent = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
            return Exact(f"{value * 100:.15g}%" if percent else str(value).removesuffix(".0"))
        case datetime() if value.time() == time() and is_datetime(cell.number_format.lower()) == "date":
            return value.date().isoformat()  # "until the 9th" is not "until 00:00 on the 9th"
        case datetime() | date() | time():
            return value.isoformat()
        case timedelta():
            return Exact(f"{value.total_seconds()} s")
    return str(value)
