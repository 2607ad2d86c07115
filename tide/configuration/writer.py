"""The settings as they are, and as a file. The same settings always give the same file."""

import hashlib
import re
from decimal import Decimal
from typing import Any

import yaml

from scheduling.core import ledger
from tide.configuration.section import Names, Secret, Values
from tide.configuration.sections import SECTIONS

Snapshot = dict[Names, Values]  # by an entry's section and names


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_decimal(self, number: Decimal) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:float", f"{number:f}")

    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)

    def represent_names(self, names: list[str]) -> yaml.Node:
        return self.represent_sequence("tag:yaml.org,2002:seq", names, flow_style=True)


_Dumper.add_representer(Decimal, _Dumper.represent_decimal)
_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_names)


def snapshot() -> Snapshot:
    found: Snapshot = {}
    with ledger.locked():
        for key, section in SECTIONS.items():
            entries = {(key, *section.names(row)): section.read(row) for row in section.rows()}
            found |= sorted(entries.items())  # not by the database, whose order depends on its locale
    return found


def export(*, ascii_only: bool = False) -> str:
    document: dict[str, Any] = {}
    for path, values in snapshot().items():
        entry = document
        for name in path:
            entry = entry.setdefault(name, {})
        entry.update({key: _written((*path, key), value) for key, value in values.items()})
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=not ascii_only, width=2**20)


def _written(path: Names, value: Any) -> Any:
    if isinstance(value, Secret):
        return f"${{{_variable(path)}}}"
    return dict(sorted(value.items())) if isinstance(value, dict) else value


def _variable(path: Names) -> str:
    """A secret's variable. If that cannot spell the entry's name exactly, a digest keeps it unique."""
    section, name, key = path
    stem = "_".join(re.findall("[A-Za-z0-9]+", name))
    if not re.fullmatch("[a-z0-9]+( [a-z0-9]+)*", name):
        stem = f"{stem}_{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("_")
    return f"{section}_{stem}_{key}".upper()
