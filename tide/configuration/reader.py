"""From YAML to entries. A value is read as its field's type, so a pool called `no` keeps its name."""

import difflib
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.db import models
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from hardware.errors import BadFile, quoted
from hardware.importers.documents import compose_yaml, line_of
from hardware.models.encrypted import EncryptedField
from hardware.tables.text import decode
from tide.configuration.section import Names, Secret, Section, Values
from tide.configuration.sections import SECTIONS

MAX_BYTES = 2**20
MAX_ENTRIES = 2000  # they are applied under the ledger lock
STANDARD_TAG = "tag:yaml.org,2002:"
FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
WHOLE = re.compile(r"[-+]?[0-9]{1,18}")
NUMBER = re.compile(r"[-+]?([0-9]{1,18}(\.[0-9]{0,30})?|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?")


@dataclass(frozen=True)
class Place:
    """A value in the file, with the keys that lead to it. Its line is that of the last key."""

    node: Node
    file: str
    line: str | None
    path: Names = ()

    def error(self, problem: str) -> BadFile:
        return BadFile(problem, self.file, self.line, ".".join(key[:100] for key in self.path))

    @property
    def is_null(self) -> bool:
        return self.node.tag == f"{STANDARD_TAG}null"

    def children(self) -> dict[str, "Place"]:
        if self.is_null:
            return {}
        if not isinstance(self.node, MappingNode):
            raise self.error("Lines of `name: value` were expected here.")
        found: dict[str, Place] = {}
        for key, value in self.node.value:
            line = line_of(key.start_mark)
            name = Place(key, self.file, line, self.path).text().strip()
            child = Place(value, self.file, line, (*self.path, name))
            if name in found:
                raise child.error(f"This is given twice, first on {found[name].line}.")
            found[name] = child
        return found

    def text(self) -> str:
        if not isinstance(self.node, ScalarNode):
            raise self.error("A single value was expected here.")
        if not self.node.tag.startswith(STANDARD_TAG):
            raise self.error("YAML tags are not read. Put text that begins with ! in quotes.")
        if "\0" in self.node.value:
            raise self.error("Text cannot hold a NUL character.")
        return str(self.node.value)

    def texts(self) -> list[str]:
        if self.is_null:
            return []
        if not isinstance(self.node, SequenceNode):
            raise self.error("A list was expected here, such as [one, two].")
        return [
            Place(each, self.file, line_of(each.start_mark), self.path).text() for each in self.node.value
        ]

    def matching(self, pattern: re.Pattern[str], what: str) -> str:
        if not pattern.fullmatch(text := self.text().strip()):
            raise self.error(f"{quoted(text)} is not {what}.")
        return text


@dataclass(frozen=True)
class Entry:
    section: Section
    place: Place
    values: Values

    @property
    def names(self) -> Names:
        return self.place.path[1:]

    def error_at(self, key: str, problem: str) -> BadFile:
        return self.place.children()[key].error(problem)


def read(data: bytes, file: str) -> list[Entry]:
    """In the order in which they must be applied."""
    if len(data) > MAX_BYTES:
        raise BadFile(f"It is larger than the limit of {MAX_BYTES >> 20} MiB. Apply it in parts.", file)
    roots = [
        Place(each, file, line_of(each.start_mark)) for each in compose_yaml(decode(data, file)[0], file)
    ]
    roots = [root for root in roots if not root.is_null]
    if not roots:
        raise BadFile("It holds no settings.", file)
    if len(roots) > 1:
        raise roots[1].error("A second document begins here. Join the two, or apply each by itself.")
    given = _known(roots[0], SECTIONS)
    entries: list[Entry] = []
    for key, section in SECTIONS.items():
        for place in _descend(given[key], len(section.levels)) if key in given else ():
            if len(entries) == MAX_ENTRIES:
                raise place.error(f"A file has at most {MAX_ENTRIES:,} entries. Apply it in parts.")
            entries.append(Entry(section, place, _values(section, place)))
    return entries


def _descend(place: Place, levels: int) -> Iterator[Place]:
    if not levels:
        yield place
        return
    for name, child in place.children().items():
        if not name:
            raise child.error("A name cannot be empty.")
        yield from _descend(child, levels - 1)


def _known(place: Place, keys: Collection[str]) -> dict[str, Place]:
    children = place.children()
    for key, child in children.items():
        if key not in keys:
            close = difflib.get_close_matches(key[:100], keys, n=1)
            advice = f"Did you mean {close[0]}?" if close else f"Here there may be: {', '.join(keys)}."
            raise child.error(f"There is no such setting. {advice}")
    return children


def _values(section: Section, place: Place) -> Values:
    values = {}
    for key, child in _known(place, [*section.fields, *section.lists, *section.left_out]).items():
        if key in section.left_out:
            raise child.error(f"A file does not set this. {section.left_out[key]}")
        values[key] = child.texts() if key in section.lists else _value(section.fields[key], child)
    return values


def _value(field: models.Field, place: Place) -> Any:
    match field:
        case EncryptedField():
            if not (variable := VARIABLE.fullmatch(place.text().strip())):
                raise place.error("A secret does not belong in the file. Name its variable: ${NAME}.")
            return Secret(os.environ.get(variable[1], "").strip(), variable[1])
        case models.JSONField() if isinstance(field.get_default(), list):
            return place.texts()
        case models.JSONField():
            return {key: "" if child.is_null else child.text() for key, child in place.children().items()}
        case _ if place.is_null:
            if not (field.null or field.blank):
                raise place.error("This needs a value. To leave it as it is, remove the line.")
            return None if field.null else ""
        case models.BooleanField():
            if (flag := FLAGS.get(place.text().strip().lower())) is None:
                raise place.error(f"{quoted(place.text())} is neither true nor false.")
            return flag
        case models.IntegerField():
            return int(place.matching(WHOLE, "a whole number"))
        case models.FloatField() | models.DecimalField():
            return field.to_python(Decimal(place.matching(NUMBER, "a number such as 1.25")))
    return place.text()
