"""Numbers as people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping

from hardware.errors import quoted
from hardware.phrases import Phrase
from hardware.tables.columns import key
from hardware.tables.sheets import Exact

# Memory is sold in powers of two, so a person's "GB" is a GiB.
GIB = {
    f"{prefix}{suffix}": 1024.0**power
    for power, prefix in enumerate("kmgt", -2)
    for suffix in ("", "b", "i", "ib", "o")
} | {"b": 2.0**-30, "bytes": 2.0**-30}
MIB = {unit: gib * 1024 for unit, gib in GIB.items()}
SECONDS = {
    name: worth
    for names, worth in (
        ("ms", 0.001),
        ("s sec secs second seconds 秒", 1),
        ("m min mins minute minutes 分钟", 60),
        ("h hr hrs hour hours 小时", 3600),
        ("d day days 天", 86400),
    )
    for name in names.split()
}

MISSING = {"", "-", "--", "–", "—", "/", "?", "n/a", "na", "nan", "null", "none", "unknown", "无", "未知"}
PLAIN = re.compile(r"-?\d{1,15}(\.(\d{1,2}|\d{4,20}))?", re.ASCII)
NUMBER = re.compile(r"([-+]?)([\d.,](?:[\d.,' ]*\d)?\.?)([eE][-+]?\d{1,3})?\s*([^\W\d].*|%)?")
AMBIGUOUS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
GROUPED = {
    ".": re.compile(r"(\d*|\d{1,3}([, ']\d{3})+|\d{1,2}(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|\d{1,3}([. ']\d{3})+)(,\d*)?"),
}


class Ambiguous(ValueError):
    """A value with two readings. The user can settle it, so it is asked about even in an optional column."""


def is_missing(text: str) -> bool:
    return text.lower().strip("[]") in MISSING


def at_most(most: float, value: float, text: str) -> float:
    """The value that was read from `text`. Raises ValueError if it is negative or too large."""
    if not 0 <= value <= most:
        raise ValueError(Phrase("{value} is not between 0 and {limit:,}.", value=quoted(text), limit=most))
    return value


def _parts(text: str) -> re.Match[str] | None:
    plain = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    return NUMBER.fullmatch(plain) if len(plain) < 100 else None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells prove, if they prove just one."""
    marks: set[str] = set()
    for cell in set(cells):
        if type(cell) is not Exact and ("," in cell or "." in cell) and (parts := _parts(cell)):
            possible = [mark for mark, pattern in GROUPED.items() if pattern.fullmatch(parts[2])]
            if len(possible) == 1 or (possible and not AMBIGUOUS.fullmatch(parts[2])):
                marks.update(mark for mark in possible if len(possible) == 1 or mark in parts[2])
    return marks.pop() if len(marks) == 1 else None


def parse_number(
    text: str,
    units: Mapping[str, float],
    unit: str = "",
    decimal: str | None = None,
    unmistakable: str = "",
    whole: bool = False,
) -> float:
    """Read `1 234,5 MB`. `unit` applies if the text names none.

    `1,234` is read by the `decimal` mark. With none it is refused, unless the number must be `whole`
    or its mark is the `unmistakable` decimal mark.
    """
    if PLAIN.fullmatch(text):
        return float(text) * units.get(unit, 1)
    parts = _parts(text)
    sign, digits, exponent, own_unit = parts.groups("") if parts else ("", "", "", "")
    marks = [mark for mark, pattern in GROUPED.items() if pattern.fullmatch(digits)]
    has_stray_text = not units and own_unit not in ("", "%")
    if not marks or has_stray_text or not any(map(str.isdigit, digits)):
        raise ValueError(Phrase("{value} is not a number.", value=quoted(text)))
    if units and own_unit and key(own_unit) not in units:
        raise ValueError(Phrase("{value} is not a number in a known unit.", value=quoted(text)))
    mark = marks[0]
    if doubt := AMBIGUOUS.fullmatch(digits):
        if type(text) is Exact or exponent:
            mark = doubt[1]
        elif decimal or doubt[1] == unmistakable:
            mark = decimal or doubt[1]
        elif whole and not own_unit and (unmistakable or not digits.endswith("000")):
            mark = "." if doubt[1] == "," else ","
        else:
            raise Ambiguous(
                Phrase(
                    "{value} could be {fraction} or {whole}. "
                    "Write it without a thousands mark, or say which decimal mark the file uses.",
                    value=quoted(text),
                    fraction=digits.replace(",", "."),
                    whole=re.sub("[.,]", "", digits),
                )
            )
    plain = re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".")
    value = float(sign + plain + exponent) * units.get(key(own_unit) or unit, 1)
    if not math.isfinite(value):
        raise ValueError(Phrase("{value} is too large.", value=quoted(text)))
    return value
