"""Numbers and pairs as they are typed, and the options that describe a GPU."""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from fractions import Fraction
from typing import Any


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


def gpus(text: str) -> float:
    """A whole number, or part of one GPU as 0.25 or 1/4."""
    if text.isdecimal():
        return whole(text)
    if re.fullmatch(r"\d{0,9}\.\d{1,20}|\d{1,9}/[1-9]\d{0,8}", text, re.ASCII):
        number = Fraction(text)
        if number.denominator == 1 or number < 1:
            return int(number) if number.denominator == 1 else float(number)
    raise ArgumentTypeError(f"{text!r} is not a whole number from 0 up, or part of one GPU such as 0.25")


def gpus_as_typed(number: float) -> str:
    """Cut to five decimals, which the site rounds up to the same part of a GPU."""
    return f"{number:.10f}"[:-5].rstrip("0").rstrip(".")


def some_gpus(text: str) -> float:
    return gpus(text) or positive(text)


def gibibytes(text: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(?:([GM])(?:i?B|i)?)?", text, re.ASCII | re.IGNORECASE)
    if not found or not float(found[1]):
        raise ArgumentTypeError(f"{text!r} is not an amount of memory, such as 10G or 512M")
    return float(found[1]) / (1024 if found[2] in ("M", "m") else 1)


def add_slice(command: ArgumentParser) -> None:
    command.add_argument(
        "--gpu-slice",
        dest="gpu_slice_gib",
        type=gibibytes,
        metavar="SIZE",
        help="part of one GPU, such as 10G",
    )
    command.add_argument("--mig", dest="mig_profile", metavar="PROFILE", help="a MIG slice, such as 1g.10gb")


def add_gpu_kind(add: Callable[..., object]) -> None:
    """`add` is the `add_argument` of a command, or of a group of its options."""
    add("--model", dest="gpu_model", metavar="MODEL", help="of GPU, such as a100")
    add("--gpu-memory", dest="gpu_memory_gib", type=whole, metavar="GIB", help="the least for each GPU")


def options_of(kind: type, given: Namespace) -> dict[str, Any]:
    """The options whose `dest` is a key of this TypedDict, and so go to the client as they are."""
    return {name: value for name, value in vars(given).items() if name in kind.__annotations__}


def variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError("write it as NAME=VALUE")
    return name, value
