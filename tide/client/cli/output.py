"""All that reaches the terminal. What other people wrote cannot move the cursor or start a line."""

from __future__ import annotations

import json
import re
import sys
import unicodedata
from argparse import Namespace
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal

from tide.client.records import Record

# Control characters, line separators, lone surrogates, and the marks that reorder the rest of a line.
UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
COLOUR_OR_CONTROL = re.compile(r"(\x1b\[(?:[0-9;]*m|[0-2]?K)|[\t\n\r])|[\0-\x1f\x7f-\x9f]")
WIDEST_CELL = 60


def plain(value: object) -> str:
    return UNSAFE.sub(lambda found: " " if found[0].isspace() else "\ufffd", str(value))


def show(line: str = "") -> None:
    print(plain(line))


def say(line: str) -> None:
    """Print a remark to stderr, so that it stays out of pipes."""
    sys.stdout.flush()
    print(plain(line), file=sys.stderr)


def warn(*warnings: str) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")


def as_json(value: object) -> None:
    """A record is printed as the server sent it."""
    print(json.dumps(value, indent=2, default=lambda record: record.raw))


def result(given: Namespace, answer: Record | Sequence[Record], *lines: str) -> None:
    """Print a command's outcome: the server's answer with --json, and otherwise the lines."""
    if given.json:
        as_json(answer)
    else:
        for line in lines:
            show(line)


def log(data: bytes, *, aside: bool = False) -> None:
    """A pipe gets a task's output unchanged. A terminal gets its colours and progress bars only."""
    stream = sys.stderr if aside else sys.stdout
    if stream.isatty():
        stream.write(COLOUR_OR_CONTROL.sub(lambda found: found[1] or "\ufffd", data.decode(errors="replace")))
    else:
        stream.flush()
        stream.buffer.write(data)
    stream.flush()


def width(text: str) -> int:
    """In a terminal's columns: Chinese characters take two, and combining marks none."""
    visible = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in visible)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers go to the right, and a column with nothing in it is left out."""
    columns = []
    for header, *values in zip(headers, *rows):
        texts = [header.upper(), *map(_cell, values)]
        if any(texts[1:]):
            most = max(map(width, texts))
            is_numeric = all(each is None or isinstance(each, (int, Decimal)) for each in values)
            gaps = [" " * (most - width(text)) for text in texts]
            columns.append([gap + text if is_numeric else text + gap for text, gap in zip(texts, gaps)])
    for cells in zip(*columns):
        print("  ".join(cells).rstrip())


def _cell(value: object) -> str:
    text = "" if value is None else plain(value)
    return text if len(text) <= WIDEST_CELL else text[: WIDEST_CELL - 1] + "…"


def when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else ""


def period(start: datetime, end: datetime) -> str:
    return f"{when(start)} to {when(end)}"


def counted(number: float, noun: str) -> str:
    return f"{round(number, 3):,} {noun}{'' if number == 1 else 's'}"
