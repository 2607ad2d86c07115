"""Parts of a GPU, and exact arithmetic on numbers of GPUs that are not whole.

`gpus` is always a number of GPUs, and `parts` and `share` are always integers, of which `WHOLE` make one GPU.
"""

from collections.abc import Callable
from math import ceil
from typing import Any

from hardware import mig

# Thousandths and thirds are exact, and so are a MIG board's sevenths, quarters and eighths.
WHOLE = 42_000
LEAST_GPUS = 0.01  # the smallest part that may be asked for
DECIMALS = 3  # that people are shown


def to_parts(gpus: float) -> int:
    """Rounded up, though not for the error in a float such as 1/7."""
    return gpus * WHOLE if isinstance(gpus, int) else ceil(round(float(gpus) * WHOLE, 4))


def from_parts(parts: int) -> float:
    """An int if it is whole, and otherwise a `Fractional`."""
    return Fractional(parts / WHOLE) if parts % WHOLE else parts // WHOLE


def exact(gpus: float) -> float:
    return from_parts(to_parts(gpus))


def is_part(gpus: float) -> bool:
    return 0 < gpus < 1


def share_of(gpus: float, devices: int) -> int:
    """The parts of each of so many devices that add up to `gpus`."""
    return WHOLE if gpus == devices or not devices else to_parts(gpus) // devices


def share_for(slice_gib: float, memory_gib: float) -> int:
    """The parts of a GPU with `memory_gib` that come with `slice_gib` of it."""
    return max(to_parts(slice_gib / memory_gib), to_parts(LEAST_GPUS))


def slice_parts(model: str) -> int:
    """The parts of its board that a MIG slice counts as. Any other model is whole."""
    return int(mig.part_of(model) * WHOLE)


def _in_parts(operation: Callable[[float, Any], float]) -> Callable[[float, Any], float]:
    def method(self: float, other: Any) -> float:
        result = operation(self, other)
        return from_parts(round(result * WHOLE)) if isinstance(other, int | Fractional) else result

    return method


class Fractional(float):
    """A fixed-point number of GPUs. Sums, differences and whole multiples are exact: ten tenths are 1.

    With any other float it acts as a float, so GPU-hours and watts need no conversion.
    """

    __slots__ = ()

    __add__ = __radd__ = _in_parts(float.__add__)
    __mul__ = __rmul__ = _in_parts(float.__mul__)
    __sub__ = _in_parts(float.__sub__)
    __rsub__ = _in_parts(float.__rsub__)

    def __neg__(self) -> float:
        return Fractional(-float(self))

    def __format__(self, spec: str) -> str:
        return format(round(float(self), DECIMALS) if spec in ("", ",") else float(self), spec)
