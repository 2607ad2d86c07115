"""Which runs a sweep has: from an array such as `1-50%8`, written as for Slurm, or from a list of lines."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from hardware.phrases import Phrase
from scheduling.models.sweep import MAX_RUNS

MAX_ARRAY_LENGTH = 110_000  # enough to list the most runs one by one
MAX_ITEM_LENGTH = 4000
RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([0-9]{1,9}))?)?")
TOO_MANY = Phrase("A sweep has at most {most:,} runs. Split it, or do more in each run.", most=MAX_RUNS)


class Runs(NamedTuple):
    items: dict[int, str]  # by index, in order; empty texts for an array
    max_running: int | None = None


def from_array(text: str) -> Runs:
    """Raises ValueError. An index that is named twice runs once."""
    if len(text) > MAX_ARRAY_LENGTH:
        raise ValueError(Phrase("An array has at most {most:,} characters.", most=MAX_ARRAY_LENGTH))
    ranges, percent, limit = (part.strip() for part in text.partition("%"))
    if percent and not (re.fullmatch(r"[0-9]{1,9}", limit) and int(limit)):
        raise ValueError(Phrase("After % comes the most that may run at once, from 1 up, as in 1-50%8."))
    indices: list[int] = []
    for part in ranges.split(","):
        more = _range(part.strip())
        if len(indices) + len(more) > MAX_RUNS:
            raise ValueError(TOO_MANY)
        indices += more
    return Runs(dict.fromkeys(sorted(indices), ""), int(limit) if percent else None)


def _range(text: str) -> range:
    if not (found := RANGE.fullmatch(text)):
        raise ValueError(
            Phrase("{text} is not an index or a range. Write 1-50, 0-90:10 or 1,4,9.", text=ascii(text[:20]))
        )
    first, last, step = int(found[1]), int(found[2] or found[1]), int(found[3] or 1)
    if last < first or not step:
        raise ValueError(
            Phrase("{text} names no index: a range goes upwards, in steps of 1 or more.", text=text)
        )
    return range(first, last + 1, step)


def from_lines(lines: Sequence[str]) -> Runs:
    """Raises ValueError. Blank lines are skipped, and the others are numbered from 1."""
    items = [line.strip() for line in lines if line.strip()]
    if not items:
        raise ValueError(Phrase("Every line is blank, so there is nothing to run."))
    if len(items) > MAX_RUNS:
        raise ValueError(TOO_MANY)
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_ITEM_LENGTH:
            raise ValueError(
                Phrase(
                    "Line {number:,} has more than {most:,} characters.", number=number, most=MAX_ITEM_LENGTH
                )
            )
    return Runs(dict(enumerate(items, start=1)))


def as_array(indices: Sequence[int]) -> str:
    """Ascending indices, in a form that `from_array` reads."""
    stretches = groupby(enumerate(indices), lambda pair: pair[1] - pair[0])
    ranges = ([index for _, index in stretch] for _, stretch in stretches)
    return ",".join(f"{each[0]}-{each[-1]}" if len(each) > 1 else str(each[0]) for each in ranges)
