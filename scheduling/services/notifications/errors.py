import re
from datetime import timedelta

from hardware.phrases import Phrase


class Undelivered(Exception):
    """Its message never repeats a library's or a server's, which could quote a password or an address."""


class Refused(Undelivered):
    """The receiver does not want this one, and asking again would not help."""


class Unavailable(Undelivered):
    """The receiver takes nothing for now."""

    def __init__(self, message: str, wait: timedelta | None = None) -> None:
        super().__init__(message)
        self.wait = wait


def as_phrase(stored: str) -> str:
    """A delivery keeps only the English of its error, whose one parameter, if any, is called `number`."""
    if found := re.search(r"-?\d+", stored):
        return Phrase.make("text", stored.replace(found[0], "{number}", 1), {"number": found[0]})
    return Phrase.make("text", stored, {})
