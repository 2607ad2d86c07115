"""JSON and YAML within limits, and typed access to their fields with errors that say where."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import yaml

from hardware.errors import BadFile, quoted
from hardware.importers.description import clean
from hardware.phrases import Phrase, sentences
from hardware.tables.columns import key
from hardware.tables.numbers import GIB, at_most, is_missing, parse_number
from hardware.tables.table import NO, YES
from hardware.taints import check_label

T = TypeVar("T")

MAX_DEPTH = 64
MAX_JSON_VALUES = 2_000_000
MAX_DOCUMENTS = 50_000
MAX_YAML_VALUES = 300_000  # its parser is much slower
TOO_DEEP = Phrase("It is nested deeper than the limit of {limit} levels.", limit=MAX_DEPTH)
SPACE = re.compile(r"\s*")
BYTES = {unit: gib * 2**30 for unit, gib in GIB.items()}


class TextLoader(yaml.CBaseLoader):
    """Leaves scalars as text: a node called `no` or `1e3` keeps its name."""


TextLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"(~|null|)\Z"), ["~", "n", ""])
TextLoader.add_constructor("tag:yaml.org,2002:null", lambda loader, node: None)


def load_json(text: str, file: str) -> list[Any]:
    """Every document in the text: one, or one after another as `cat` and JSON Lines give them."""
    if sum(map(text.count, ",[{")) > MAX_JSON_VALUES:
        raise BadFile(
            Phrase("It has more than the limit of {limit:,} values. Split it.", limit=MAX_JSON_VALUES), file
        )
    text = text.strip()
    documents: list[Any] = []
    position, decoder = 0, json.JSONDecoder()
    try:
        while position < len(text) and len(documents) < MAX_DOCUMENTS:
            document, position = decoder.raw_decode(text, position)
            documents.append(document)
            position = space.end() if (space := SPACE.match(text, position)) else position
    except json.JSONDecodeError as error:
        raise BadFile(
            Phrase("It is not valid JSON: {cause}.", cause=error.msg),
            file,
            Phrase("line {number}", number=error.lineno),
        ) from None
    except RecursionError:
        raise BadFile(TOO_DEEP, file) from None
    except ValueError:
        raise BadFile(Phrase("It holds a number with too many digits."), file) from None
    if position < len(text):
        raise BadFile(
            Phrase("It has more than the limit of {limit:,} documents. Split it.", limit=MAX_DOCUMENTS), file
        )
    level = documents
    for _ in range(MAX_DEPTH + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return documents
        level = [child for each in containers for child in (each.values() if type(each) is dict else each)]
    raise BadFile(TOO_DEEP, file)


def load_yaml(text: str, file: str) -> list[Any]:
    return [document for document in _read_yaml(text, file, yaml.load_all) if document is not None]


def compose_yaml(text: str, file: str) -> list[yaml.Node]:
    """As nodes, which know their lines."""
    return _read_yaml(text, file, yaml.compose_all)


def _read_yaml(text: str, file: str, read_all: Callable[[str, Any], Iterable[T]]) -> list[T]:
    if sum(map(text.count, "\n,")) > MAX_YAML_VALUES:
        raise BadFile(
            Phrase("YAML is limited to {limit:,} values. Save it as JSON.", limit=MAX_YAML_VALUES), file
        )
    try:
        depth = 0
        for event in yaml.parse(text, TextLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise BadFile(TOO_DEEP, file, line_of(event.start_mark))
            if isinstance(event, yaml.AliasEvent):
                problem = Phrase("YAML aliases are not read. Write the value out, or save it as JSON.")
                raise BadFile(problem, file, line_of(event.start_mark))
        return list(read_all(text, TextLoader))
    except yaml.YAMLError as error:
        cause = getattr(error, "problem", Phrase("it holds a forbidden character"))
        mark = getattr(error, "problem_mark", None)
        problem = Phrase("It is not valid YAML: {cause}.", cause=cause)
        raise BadFile(sentences(problem, _unseen_cause(text, mark)), file, line_of(mark)) from None


def _unseen_cause(text: str, mark: Any) -> str:
    """A tab or a no-break space, on the faulty line or the one before, looks like a plain space."""
    near = text.split("\n")[max(mark.line - 1, 0) : mark.line + 1] if mark else []
    if any(line.lstrip(" ").startswith("\t") for line in near):
        return Phrase("Indent with spaces, not tabs.")
    return Phrase("There is a no-break space near here.") if any("\xa0" in line for line in near) else ""


def line_of(mark: Any) -> str | None:
    return mark and Phrase("line {number}", number=mark.line + 1)


def optional(read: Callable[[], T], notes: list[str]) -> T | None:
    """Read an optional value. A bad one adds a note and does not fail the import."""
    try:
        return read()
    except BadFile as error:
        notes.append(Phrase("{field} was left out. {problem}", field=error.field, problem=error.problem))
        return None


@dataclass(frozen=True, slots=True)
class Record:
    """An object in a document. Paths are dotted (`status.cpu.total`); absent and null are the same."""

    data: Mapping[str, Any]
    file: str = ""
    row: str | None = None
    path: str = ""

    def error(self, path: str, problem: str) -> BadFile:
        return BadFile(problem, self.file, self.row, self.path + path)

    def get(self, path: str) -> Any:
        if path in self.data:  # keys can hold dots themselves: `nvidia.com/gpu`
            return self.data[path]
        first, _, rest = path.partition(".")
        if rest:
            return self.record(first).get(rest)
        wanted = key(first)
        return next((value for name, value in self.data.items() if key(name) == wanted), None)

    def record(self, path: str) -> "Record":
        return self._child(self.get(path), path)

    def records(self, path: str) -> list["Record"]:
        value = self.get(path)
        if isinstance(value, list):
            return [self._child(each, f"{path}[{index}]") for index, each in enumerate(value)]
        return [self._child(value, path)] if value else []

    def text(self, path: str) -> str:
        return self._text(self.get(path), path)

    def texts(self, path: str) -> tuple[str, ...]:
        value = self.get(path)
        items = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
        return tuple(dict.fromkeys(text for item in items if (text := self._text(item, path))))

    def labels(self, path: str, notes: list[str]) -> dict[str, str] | None:
        """None if the record has no such field. A bad label is noted and left out."""
        if self.get(path) is None:
            return None
        record, labels = self.record(path), {}
        for name in record.data:
            try:
                value = record.text(name)
                check_label(name.strip(), value)
                labels[name.strip()] = value
            except ValueError as error:
                notes.append(Phrase("A label was left out. {error}", error=error))
        return labels

    def number(
        self, path: str, most: float = 2**63, units: Mapping[str, float] | None = None
    ) -> float | None:
        value = self.get(path)
        text = str(value) if isinstance(value, float) and math.isfinite(value) else self._text(value, path)
        if is_missing(text):
            return None
        try:
            return at_most(most, parse_number(text, units or {}, unmistakable="."), text)
        except ValueError as error:
            raise self.error(path, str(error)) from None

    def count(self, path: str, most: int = 2**53) -> int | None:
        number = self.number(path, most)
        if number is not None and not number.is_integer():
            raise self.error(path, Phrase("{value} is not a whole number.", value=number))
        return None if number is None else int(number)

    def gib(self, path: str, most: int) -> float | None:
        """From a number of bytes."""
        size = self.number(path, most * 2**30, BYTES)
        return None if size is None else size / 2**30

    def flag(self, path: str) -> bool | None:
        text = self.text(path).lower()
        if text and text not in YES and text not in NO:
            raise self.error(path, Phrase("{value} must be true or false.", value=quoted(text)))
        return text in YES if text else None

    def _child(self, value: Any, path: str) -> "Record":
        if value and not isinstance(value, dict):
            raise self.error(path, Phrase("An object was expected here."))
        return Record(value or {}, self.file, self.row, f"{self.path}{path}.")

    def _text(self, value: Any, path: str) -> str:
        if isinstance(value, dict | list):
            raise self.error(path, Phrase("A single value was expected here."))
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        try:
            return "" if value is None else clean(str(value))
        except ValueError as error:
            raise self.error(path, str(error)) from None
