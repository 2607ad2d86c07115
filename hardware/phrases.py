"""Words for a person. As a string they are English, and they can be worded again for any reader.

So nothing that is stored, compared, logged or cached depends on whose request made it.

After a parameter's colon may stand a format of Python's, the code of a count (`{count:gpus}`), or for a
list the code of a separator (`{pools:or}`).
"""

import html
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, tzinfo
from functools import singledispatch
from gettext import NullTranslations
from string import Formatter
from typing import Any, ClassVar, Protocol, Self

from hardware.characters import plain_line


class Language(Protocol):
    """Such as `django.utils.translation`, which the engine may not import."""

    def gettext(self, message: str, /) -> str: ...
    def ngettext(self, one: str, many: str, n: int, /) -> str: ...


def marked(english: str) -> str:
    """Put it in the catalogue, to be translated later."""
    return english


def marked_plural(one: str, many: str) -> tuple[str, str]:
    """The parameter `n` chooses between them."""
    return one, many


ENGLISH = NullTranslations()
WEEKDAYS = [
    marked("Mon"),
    marked("Tue"),
    marked("Wed"),
    marked("Thu"),
    marked("Fri"),
    marked("Sat"),
    marked("Sun"),
]
# Wordings that have a code. `scheduling.engine.messages` adds its own.
CODES: dict[str, str | tuple[str, str]] = {
    "comma": marked(", "),
    "semicolon": marked("; "),
    "and": marked(" and "),
    "or": marked(" or "),
    "line": "\n",
    "space": " ",
    "no_space": "",  # between Chinese sentences
    "sentences": marked("{parts:space}"),
    "gpus": marked_plural("{n:,} GPU", "{n:,} GPUs"),
    "nodes": marked_plural("{n:,} node", "{n:,} nodes"),
}


class Phrase(str):
    """`Phrase("There is no pool {name}.", name=name)`. As a string it is English, with times in UTC.

    A parameter is a number, text, a time, another phrase or a list of these. Anything else, such as a
    row, is frozen as its name. To extend a phrase, nest it: an f-string keeps only the English.
    """

    data: dict[str, Any]  # as it is stored
    as_html: ClassVar[Callable[[str], str]] = html.escape  # the site puts in one that knows the reader

    def __new__(cls, english: str, /, **params: Any) -> Self:
        return cls.make("text", english, params)

    @classmethod
    def plural(cls, one: str, many: str, /, *, n: float, **params: Any) -> Self:
        return cls.make("text", [one, many], {"n": n, **params})

    @classmethod
    def make(cls, kind: str, wording: str | list[str], params: dict[str, Any]) -> Self:
        """`kind` is "text" where `wording` is the English itself, and "code" for a key of `CODES`."""
        data = {kind: wording, "params": {name: frozen(value) for name, value in params.items()}}
        return cls.of(data, _Wording(UTC, ENGLISH).of(data))

    @classmethod
    def of(cls, data: dict[str, Any], english: str) -> Self:
        phrase = str.__new__(cls, english)
        phrase.data = data
        return phrase

    def __str__(self) -> str:
        """Still a phrase, so that `str(error)` can be translated too."""
        return self

    def __html__(self) -> str:
        """What a template shows."""
        return Phrase.as_html(self)

    def __eq__(self, other: object) -> bool:
        return self.data == other.data if isinstance(other, Phrase) else str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return str.__hash__(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (self.data, str.__str__(self))


def sentences(*parts: str) -> str:
    """One after another, without those that are empty."""
    said = [part for part in parts if part]
    return Phrase.make("code", "sentences", {"parts": said}) if len(said) > 1 else next(iter(said), "")


def joined(parts: Iterable[object], separator: str = "comma") -> Phrase:
    """`str.join` for phrases. `separator` is a key of `CODES`."""
    return Phrase.make("text", f"{{items:{separator}}}", {"items": list(parts)})


def lines_of(text: str) -> list[str]:
    """The parts that were `joined` by "line", each still a phrase."""
    if not isinstance(text, Phrase):
        return text.splitlines()
    english = _Wording(UTC, ENGLISH)
    parts = text.data["params"]["items"]
    return [Phrase.of(part, english.of(part)) if isinstance(part, dict) else part for part in parts]


def worded(text: str, zone: tzinfo = UTC, language: Language = ENGLISH) -> str:
    """A phrase for one reader. Plain text stays as it is, and so does a phrase that another version
    wrote with a code or parameters that this version cannot word."""
    try:
        return _Wording(zone, language).of(text.data) if isinstance(text, Phrase) else text
    except (LookupError, TypeError, ValueError):
        return str.__str__(text)


@singledispatch
def frozen(value: Any) -> Any:
    """A parameter as JSON. Higher layers register their own types."""
    match value:
        case Phrase():
            return value.data
        case int():
            return value
        case float():
            return float(value)  # not numpy's
        case datetime():
            return {"time": value.timestamp()}
        case date():
            return {"date": value.isoformat()}
        case list() | tuple():
            return [frozen(each) for each in value]
    text = str(value)  # an error's may be a phrase
    return text.data if isinstance(text, Phrase) else plain_line(text)


class _Wording(Formatter):
    """`str.format`, with this module's further format specifications."""

    def __init__(self, zone: tzinfo, language: Language) -> None:
        self.zone, self.language = zone, language

    def of(self, data: dict[str, Any]) -> str:
        english, params = CODES[data["code"]] if "code" in data else data["text"], data["params"]
        if isinstance(english, str):
            wording = english and self.language.gettext(english)
        else:
            n = params["n"] if isinstance(params["n"], int) else 2  # gettext counts only in whole numbers
            wording = self.language.ngettext(english[0], english[1], n)
        return self.vformat(wording, (), params) if params or "code" in data else wording

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return super().convert_field(
            self.format_field(value, "") if conversion and isinstance(value, dict) else value, conversion
        )

    def format_field(self, value: Any, spec: str) -> str:
        match value:
            case {"params": _}:
                return self.of(value)
            case {"time": seconds}:
                return self._dated(datetime.fromtimestamp(seconds, self.zone), spec or "%Y-%m-%d %H:%M %Z")
            case {"date": day}:
                return self._dated(date.fromisoformat(day), spec or "%a %Y-%m-%d")
            case list():
                separator = self.of({"code": spec or "comma", "params": {}})
                return separator.join(self.format_field(each, "") for each in value)
        return self.of({"code": spec, "params": {"n": value}}) if spec in CODES else format(value, spec)

    def _dated(self, moment: date, pattern: str) -> str:
        """`strftime` names days only in the process's language."""
        return format(moment, pattern.replace("%a", self.language.gettext(WEEKDAYS[moment.weekday()])))
