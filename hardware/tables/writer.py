"""CSV that spreadsheets open safely, and that `read_table` reads back as it was."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import chain

# Text that already starts with apostrophes before such a character gains one too, so guarding can be undone.
FORMULA = re.compile(r"'*(\s*[-=+@#＝＋－＠]|[\t\r])")


def guarded(text: str) -> str:
    return "'" + text if FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def _cell(value: object) -> str:
    match value:
        case None | "":
            return ""
        case str():
            return guarded(value)
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return str(value).removesuffix(".0")
        case Decimal():
            return f"{value:f}"
        case date():
            return value.isoformat()
    return guarded(str(value))


def csv_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """For streaming. The byte-order mark is what makes Excel read UTF-8."""
    yield "\ufeff"
    for row in chain([header], rows):
        line = io.StringIO()
        cells = [_cell(value) for value in row]
        # Excel splits at semicolons in half the world, where a formula could follow one.
        quote_all = any(mark in "".join(cells) for mark in ";\t")
        csv.writer(line, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL).writerow(cells)
        yield line.getvalue()


def write_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(csv_lines(header, rows))
