"""A part of the file, whose settings are the fields of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.db.models import Field, Model

from hardware.models.encrypted import EncryptedField

Names = tuple[str, ...]
Values = dict[str, Any]


@dataclass(frozen=True)
class Secret:
    """The file holds only the name of a variable. The value is empty if that is not set."""

    value: str = field(repr=False)
    variable: str = field(default="", compare=False)


class Section(ABC):
    key: str
    model: Any
    levels: Names = ("name",)  # the fields that name an entry, each a level of the file
    only: Iterable[str] | None = None  # the fields that its service takes, if those are not all
    left_out: Mapping[str, str] = {}  # fields, each with the reason
    lists: Names = ()  # settings that are lists of other rows' names, which `read` must add
    defaults: Mapping[str, Any] = {}  # for a new entry, where the model has none

    @cached_property
    def fields(self) -> dict[str, Field]:
        """By their keys in the file."""
        editable = (each.name for each in self.model._meta.fields if each.editable and not each.primary_key)
        return {
            name.removeprefix(f"{self.key}_"): self.model._meta.get_field(name)
            for name in (editable if self.only is None else self.only)
            if name not in self.levels and name not in self.left_out
        }

    def rows(self) -> Iterable[Any]:
        return self.model.objects.order_by("pk")

    def names(self, row: Any) -> Names:
        return tuple(str(getattr(row, level)) for level in self.levels)

    def find(self, *names: str) -> Any:
        """The row, or None if the entry is new."""
        return self.model.named(*names)

    def read(self, row: Any) -> Values:
        """Another row is given by its name. A secret that is not set is left out."""
        values = {}
        for key, each in self.fields.items():
            value = getattr(row, each.name)
            if not isinstance(each, EncryptedField):
                values[key] = str(value) if isinstance(value, Model) else each.to_python(value)
            elif value:
                values[key] = Secret(value)
        return values

    @abstractmethod
    def save(self, names: Names, row: Any, values: Values) -> str | None:
        """Call the service, with all the entry's values but for unchanged secrets. May return a remark."""
