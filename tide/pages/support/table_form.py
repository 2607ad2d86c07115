"""The choices that settle how a table is read: its encoding, which column is which, and its bad rows."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from django import forms
from django.utils.translation import gettext_lazy as _

from hardware.errors import BadFile
from hardware.phrases import Phrase
from hardware.tables import IGNORED, Column, Spelling, read_headers
from hardware.tables.columns import key

PREFIX = "column-"
MAX_HEADERS = 60


class HeaderChoice(NamedTuple):
    title: str
    field: str
    matched: str  # the label of the column that it is read as, unless the user chooses
    chosen: str


class TableForm(forms.Form):
    """A base for forms that upload tables. `forms/columns.html` draws the choice of columns."""

    columns: Mapping[str, Column] = {}
    column_labels: Mapping[str, str] = {}  # of the columns to offer, by name
    headers: Iterable[HeaderChoice] = ()

    encoding = forms.CharField(
        label=_("Encoding"),
        required=False,
        max_length=30,
        help_text=_("Such as gb18030 or cp1252, if names look wrong."),
    )
    skip_bad_rows = forms.BooleanField(
        label=_("Leave out rows that cannot be read"), required=False, help_text=_("The preview lists them.")
    )

    def spelling(self, **others: Any) -> Spelling:
        """The options for reading the table. The form must be valid."""
        return Spelling(
            encoding=self.cleaned_data["encoding"] or None,
            columns={
                name.removeprefix(PREFIX): self.data[name]
                for name in sorted(self.data)
                if name.startswith(PREFIX) and self.data[name]
            },
            skip_bad_rows=self.cleaned_data["skip_bad_rows"],
            **others,
        )

    def offer_columns(self, tables: Iterable[tuple[str, bytes]]) -> None:
        """List the headers of these files, the unknown ones first."""
        spelling = self.spelling()
        found: dict[str, HeaderChoice] = {}
        for file, data in tables:
            with suppress(BadFile):  # the import itself says what is wrong with a file
                for title, name in read_headers(
                    data, file, self.columns, replace(spelling, columns={})
                ).items():
                    label = self.column_labels.get(name, name.replace("_", " "))
                    chosen = spelling.columns.get(key(title), "")
                    found.setdefault(key(title), HeaderChoice(title, PREFIX + key(title), label, chosen))
        self.headers = sorted(found.values(), key=lambda each: bool(each.matched))[:MAX_HEADERS]

    def column_choices(self) -> list[tuple[str, str]]:
        return [*self.column_labels.items(), (IGNORED, Phrase("Leave it out"))]

    def has_columns_to_settle(self) -> bool:
        return any(each.chosen or not each.matched for each in self.headers)
