"""Which header is which column."""

import re
import unicodedata
from collections.abc import Mapping

from hardware.phrases import Phrase

IGNORED = "-"  # what a user maps a header to, so that it is not read
BRACKETS = re.compile(r"(.*?)[(\[【]([^()\[\]【】]*)[)\]】]\W*")


def key(text: str) -> str:
    """`GPU Model`, `gpu_model` and `ＧＰＵ-model` are one spelling."""
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", text).casefold())


def parse_mapping(text: str) -> tuple[str, str]:
    """Read `HEADER=NAME`. Raises ValueError."""
    header, _, name = text.rpartition("=")
    if not key(header) or not name.strip():
        raise ValueError(Phrase("Write a header, = and a column's name, as in Rechner=name."))
    return header, name.strip()


class Column:
    """The headers that a column may have besides its own name, best first.

    A pattern is matched against the header's `key`. `units` gives what one of each unit is worth in the
    caller's unit; a header, a row under it or a cell may name any of them.
    """

    def __init__(
        self,
        *aliases: str | re.Pattern[str],
        required: bool = False,
        units: Mapping[str, float] | None = None,
    ) -> None:
        self.aliases = [key(alias) if isinstance(alias, str) else alias for alias in aliases]
        self.required = required
        self.units = {key(unit): worth for unit, worth in (units or {}).items()}

    def match(self, name: str, header: "Header") -> tuple[int, str] | None:
        """How good a match the header is (less is better), and the unit that it names."""
        for rank, alias in enumerate((key(name), *self.aliases)):
            if not isinstance(alias, str):
                if alias.fullmatch(header.whole):
                    return 2 * rank, header.bracket if header.bracket in self.units else ""
            elif header.whole.startswith(alias) and header.whole.removeprefix(alias) in self.units:
                return 2 * rank, header.whole.removeprefix(alias)
            elif header.whole == alias:
                return 2 * rank, header.last_word if header.last_word in self.units else ""
            elif header.stem == alias:
                return 2 * rank + 1, header.bracket
        return None


class Header:
    """`Memory (GB)` is the whole `memorygb`, or the stem `memory` and the bracket `gb`."""

    def __init__(self, text: str) -> None:
        plain = unicodedata.normalize("NFKC", text[:200])
        parts = BRACKETS.fullmatch(plain)
        words = re.findall(r"[^\W_]+", plain)
        self.whole = key(plain)
        self.stem, self.bracket = (key(parts[1]), key(parts[2])) if parts else (self.whole, "")
        self.last_word = key(words[-1]) if len(words) > 1 else ""


def match_headers(
    cells: list[str], columns: Mapping[str, Column], mapped: Mapping[str, str]
) -> dict[str, list[tuple[int, str]]]:
    """For each column that the row names, the positions and units of its equally good headers.

    `mapped` gives the user's own choice of column for some headers, by their `key`.
    """
    headers = [Header(cell) for cell in cells]
    found: dict[str, list[tuple[int, str]]] = {}
    taken = {position for position, header in enumerate(headers) if header.whole in mapped}
    for position in sorted(taken):
        header = headers[position]
        if (name := mapped[header.whole]) != IGNORED:
            unit = header.bracket or (header.last_word if header.last_word in columns[name].units else "")
            found.setdefault(name, []).append((position, unit))
    for name, column in columns.items():
        matches = [
            (*match, position)
            for position, header in enumerate(headers)
            if position not in taken and (match := column.match(name, header))
        ]
        if matches and name not in found:
            best = min(matches)[0]
            found[name] = [(position, unit) for rank, unit, position in matches if rank == best]
            taken.update(position for position, _ in found[name])
    return found
