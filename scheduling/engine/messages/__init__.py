"""Something said to a person: a code and parameters, frozen when it happens and worded when it is read."""

from datetime import UTC, date, datetime, tzinfo
from gettext import NullTranslations
from string import Formatter
from typing import Any

from hardware.characters import plain_line
from scheduling.engine.messages.wordings import WORDINGS
from scheduling.engine.parts import DECIMALS, Fractional

ENGLISH = NullTranslations()


class Message(str):
    """A code of `WORDINGS` with its parameters. As a string it is the English wording, with times in UTC.

    A parameter is a number, text, a time, another message or a list of these. Anything else, such as a
    row, is frozen as its name. To extend a message, nest it: an f-string keeps only the English.
    """

    data: dict[str, Any]  # as it is stored

    def __new__(cls, code: str, /, **params: Any) -> "Message":
        data = {"code": code, "params": {name: _frozen(value) for name, value in params.items()}}
        return cls.of(data, _Wording(UTC, ENGLISH).of(data))

    @classmethod
    def of(cls, data: dict[str, Any], english: str) -> "Message":
        message = str.__new__(cls, english)
        message.data = data
        return message

    def __eq__(self, other: object) -> bool:
        return self.data == other.data if isinstance(other, Message) else str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return str.__hash__(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Message.of, (self.data, str(self))


def sentences(*parts: str) -> str:
    """One after another, without those that are empty."""
    said = [part for part in parts if part]
    return Message("sentences", parts=said) if len(said) > 1 else next(iter(said), "")


def worded(message: str, zone: tzinfo = UTC, language: NullTranslations = ENGLISH) -> str:
    """A message for one reader. Plain text stays as it is, and so does one that another version wrote
    with a code or parameters that this version cannot word."""
    try:
        return _Wording(zone, language).of(message.data) if isinstance(message, Message) else message
    except (LookupError, TypeError, ValueError):
        return str(message)


def _frozen(value: Any) -> Any:
    match value:
        case Message():
            return value.data
        case int():
            return value
        case Fractional():
            return round(float(value), DECIMALS)
        case float():
            return float(value)  # not numpy's
        case datetime():
            return {"time": value.timestamp()}
        case date():
            return {"date": value.isoformat()}
        case list() | tuple():
            return [_frozen(each) for each in value]
    return plain_line(str(value))


class _Wording(Formatter):
    """`str.format`, with the further format specifications that `wordings` describes."""

    def __init__(self, zone: tzinfo, language: NullTranslations) -> None:
        self.zone, self.language = zone, language

    def of(self, data: dict[str, Any]) -> str:
        wording, params = WORDINGS[data["code"]], data["params"]
        if isinstance(wording, str):
            return self.vformat(self.language.gettext(wording), (), params)
        n = params["n"] if isinstance(params["n"], int) else 2  # gettext counts only in whole numbers
        return self.vformat(self.language.ngettext(*wording, n), (), params)

    def format_field(self, value: Any, spec: str) -> str:
        match value:
            case {"code": _}:
                return self.of(value)
            case {"time": seconds}:
                return format(datetime.fromtimestamp(seconds, self.zone), spec or "%Y-%m-%d %H:%M %Z")
            case {"date": day}:
                return format(date.fromisoformat(day), spec or "%a %Y-%m-%d")
            case list():
                separator = self.of({"code": spec or "comma", "params": {}})
                return separator.join(self.format_field(each, "") for each in value)
        return self.of({"code": spec, "params": {"n": value}}) if spec in WORDINGS else format(value, spec)
