"""Several machines in one cell: `gpu[01-04,07]`, `gpu{1..4}`, `gpu01 ~ gpu04` or `gpu1, gpu2`."""

import math
import re
import unicodedata
from itertools import product

from hardware.errors import quoted
from hardware.phrases import Phrase

MAX_HOSTS = 50_000
SPAN = re.compile(r"(\d{1,9})(?: ?(?:-|–|~|:|\.\.) ?(\d{1,9}))?", re.ASCII)
GROUP = re.compile(r"[\[{](\d[\d ,.:~–-]*)[\]}]", re.ASCII)
SEPARATOR = re.compile(r" ?[,;、] ?(?![^\[\]{}]*[\]}])")
WORD = re.compile(r"[\w.-]+")
HOST = re.compile(r"[\w.-]*\d[\w.-]*")
# `gpu01-04` is not among these: it may be machine 4 of rack 1.
FROM_TO = re.compile(r"(\S*[^\d\s])(\d{1,9})(?: ?(?:~|–|\.\.|至|到| to | - ) ?\1?|-\1)(\d{1,9})")
LIKE_A_RANGE = re.compile(r".*\D(0\d+)-(\d+)")


def expand(text: str, most: int = MAX_HOSTS) -> list[str]:
    """Every name that the text stands for, which may be just itself. Raises ValueError."""
    parts = [_bracketed(part) for part in SEPARATOR.split(unicodedata.normalize("NFKC", text))]
    host = WORD if any(map(GROUP.search, parts)) else HOST  # beside a range, `login` is a host too
    is_list = len(parts) > 1 and all(host.fullmatch(GROUP.sub("0", part)) for part in parts)
    if not is_list and not (len(parts) == 1 and GROUP.search(parts[0])):
        return [text]
    names: list[str] = []
    for part in parts:
        pieces = GROUP.split(part)
        groups = [[_span(each, text) for each in group.split(",")] for group in pieces[1::2]]
        if len(names) + math.prod(sum(len(span) for span, _ in group) for group in groups) > most:
            raise ValueError(
                Phrase(
                    "With {value} there are more than the limit of {limit:,} nodes.",
                    value=quoted(text),
                    limit=MAX_HOSTS,
                )
            )
        numbers = [[f"{n:0{width}}" for span, width in group for n in span] for group in groups]
        for chosen in product(*numbers):
            names.append("".join(a + b for a, b in zip(pieces[::2], (*chosen, ""), strict=True)))
    return list(dict.fromkeys(names))


def may_be_a_range(name: str) -> bool:
    found = LIKE_A_RANGE.fullmatch(name)
    return bool(found and len(found[1]) == len(found[2]) and found[1] < found[2])


def _bracketed(part: str) -> str:
    return f"{found[1]}[{found[2]}-{found[3]}]" if (found := FROM_TO.fullmatch(part)) else part


def _span(text: str, whole: str) -> tuple[range, int]:
    """The numbers, and the width that they are padded to."""
    found = SPAN.fullmatch(text.strip())
    if not found or int(found[1]) > int(found[2] or found[1]):
        raise ValueError(
            Phrase("{value} is not a range of hosts, such as gpu[01-04,07].", value=quoted(whole))
        )
    return range(int(found[1]), int(found[2] or found[1]) + 1), len(found[1])
