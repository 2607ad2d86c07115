"""A log as a terminal would show it: its colours, and each progress bar in its last state.

Text written after a carriage return replaces its whole row. Cursor moves other than up and down are dropped.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

ESCAPE = (
    r"\x1b\[(?P<numbers>[0-?]{0,99})[ -/]{0,9}(?P<final>[@-~]|\Z)"
    r"|\x1b\][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)?"  # a title or a link
    r"|\x1b[ -/]{0,9}[0-~]?"
)
ESCAPES = re.compile(rf"{ESCAPE}|[\0-\x08\x0b\x0c\x0e-\x1f\x7f]")
TOKENS = re.compile(rf"(?P<text>[^\0-\x08\n-\x1f\x7f]+)|(?P<control>[\r\n]|\x08+)|{ESCAPE}")
SWITCHES: dict[int, dict[str, Any]] = {
    1: {"bold": True},
    2: {"dim": True},
    3: {"italic": True},
    4: {"underline": True},
    22: {"bold": False, "dim": False},
    23: {"italic": False},
    24: {"underline": False},
    39: {"colour": None},
    49: {"background": None},
    **{first + n: {"colour": n} for first in (30, 90) for n in range(8)},
    **{first + n: {"background": n} for first in (40, 100) for n in range(8)},
}
WHITE = 7
LEAST_SATURATION = 48  # of 255; any less is grey


@dataclass(frozen=True, slots=True)
class Style:
    """Colours are ANSI's eight, from black (0) to white (7). Any other is taken as the nearest."""

    colour: int | None = None
    background: int | None = None
    bold: bool = False
    dim: bool = False
    italic: bool = False
    underline: bool = False


PLAIN = Style()
Row = list[tuple[Style, str]]


def rows(output: str) -> list[Row]:
    screen: list[Row] = [[]]
    row, style, is_at_margin = 0, PLAIN, True
    for token in TOKENS.finditer(output):
        text, control, numbers, final = token.group("text", "control", "numbers", "final")
        if text:
            if is_at_margin:
                screen[row], is_at_margin = [], False
            screen[row].append((style, text))
        elif control in ("\r", "\n"):
            row, is_at_margin = row + (control == "\n"), True
            if row == len(screen):
                screen.append([])
        elif control:
            _erase(screen[row], len(control))
        elif final == "m":
            style = _restyled(style, numbers)
        elif final in ("A", "B", "E", "F"):
            steps = max(_number(numbers), 1) * (-1 if final in "AF" else 1)
            row, is_at_margin = min(max(row + steps, 0), len(screen) - 1), is_at_margin or final in "EF"
        elif final == "G":
            is_at_margin = _number(numbers) <= 1
        elif final == "K" and (is_at_margin or _number(numbers)):
            screen[row] = []
    while screen and not screen[-1]:
        screen.pop()
    return screen


def without_escapes(output: str) -> str:
    return ESCAPES.sub("", output)


def _erase(row: Row, count: int) -> None:
    while row and count:
        style, text = row.pop()
        if len(text) > count:
            row.append((style, text[:-count]))
        count -= min(count, len(text))


def _restyled(style: Style, numbers: str) -> Style:
    codes = map(_number, re.split("[;:]", re.sub("(?<=[34]8:2:):", "", numbers)))
    for code in codes:
        if code == 0:
            style = PLAIN
        elif code == 38:
            style = replace(style, colour=_nearest(codes))
        elif code == 48:
            style = replace(style, background=_nearest(codes))
        elif code in SWITCHES:
            style = replace(style, **SWITCHES[code])
    return style


def _nearest(codes: Iterator[int]) -> int:
    """Reads `5;N` from the palette of 256, or `2;R;G;B`."""
    if next(codes, 0) == 2:
        channels = [next(codes, 0) for _ in range(3)]
    elif (index := next(codes, 0)) < 16:
        return index % 8
    elif index < 232:
        channels = [51 * ((index - 16) // place % 6) for place in (36, 6, 1)]
    else:
        channels = [10 * (index - 232)] * 3
    least, most = min(channels), max(channels)
    if most - least < LEAST_SATURATION:
        return WHITE if most > 160 else 0
    return sum(2**bit for bit, channel in enumerate(channels) if 2 * channel > least + most)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() else 0
