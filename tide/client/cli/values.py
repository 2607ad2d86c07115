"""Numbers and pairs, as they are typed."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError


def whole(text: str, least: int = 0) -> int:
    if not text.isdecimal() or len(text) > 9 or int(text) < least:
        raise ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
    return int(text)


def positive(text: str) -> int:
    return whole(text, 1)


def amount(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}(\.\d*)?|\.\d+", text, re.ASCII):
        raise ArgumentTypeError(f"{text!r} is not a number, such as 2.5")
    return float(text)


def variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError("write it as NAME=VALUE")
    return name, value
