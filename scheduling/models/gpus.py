from typing import Any

from django.db import models
from django.db.models.functions import Coalesce

from scheduling.engine.parts import WHOLE, exact, from_parts, to_parts


class GpusField(models.FloatField):
    """A number of GPUs, stored as an integer number of parts, so that the database adds them up exactly.

    Values, filters and sums are in GPUs. Only arithmetic in SQL with another kind of column sees the parts.
    """

    def get_internal_type(self) -> str:
        return "PositiveBigIntegerField"

    def from_db_value(self, value: int | None, *_: Any) -> float | None:
        return None if value is None else from_parts(int(value))

    def to_python(self, value: Any) -> float | None:
        return None if value is None else exact(super().to_python(value))

    def get_prep_value(self, value: Any) -> int | None:
        return None if value is None else to_parts(super().get_prep_value(value))


# For the rows of `Gpu`, where MIG slices stand in place of their board.
ITS_PART = Coalesce("parts", WHOLE, output_field=GpusField())
ONE_PER_BOARD = models.Q(board=None) | models.Q(board=models.F("index"))
