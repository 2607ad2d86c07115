"""Something said to a person: a code and parameters, frozen when it happens and worded when it is read."""

from typing import Any, Self

from hardware.phrases import CODES, Phrase, frozen, sentences, worded
from scheduling.engine.messages.wordings import WORDINGS
from scheduling.engine.parts import DECIMALS, Fractional

__all__ = ["Message", "sentences", "worded"]

CODES.update(WORDINGS)


class Message(Phrase):
    """A phrase that is named by a code of `WORDINGS`, so that it can be reworded after it is stored."""

    def __new__(cls, code: str, /, **params: Any) -> Self:
        return cls.make("code", code, params)


@frozen.register
def _as_shown(value: Fractional) -> float:
    return round(float(value), DECIMALS)
