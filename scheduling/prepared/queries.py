"""From a function that builds a query set to one that runs its compiled SQL."""

import inspect
import json
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, cached_property
from typing import Any, ParamSpec, TypeVar, cast

from django.db import connection, models
from django.db.models import Expression, Model, QuerySet
from django.db.models.query import get_related_populators  # type: ignore[attr-defined]

from scheduling.prepared.statement import VALUE, Statement

P = ParamSpec("P")
M = TypeVar("M", bound=Model)
Build = Callable[..., QuerySet[Any, Any]]

LARGEST_NUMBER = 2**63 - 1
FIELDS: dict[object, Callable[[], models.Field]] = {
    int: models.BigIntegerField,
    Sequence[int]: models.BigIntegerField,
    str: models.TextField,
    Sequence[str]: models.TextField,
    datetime: models.DateTimeField,
}
ARRAYS: dict[object, str] = {Sequence[int]: "bigint[]", Sequence[str]: "text[]"}


def rows(build: Callable[P, QuerySet[Any, Any]]) -> Callable[P, list[Any]]:
    """For a `values_list` of numbers and text. As with `bulk.read`, flags may come as 0 and 1."""
    return _running(build, "{query}", _Query.rows)


def objects(build: Callable[P, QuerySet[M]]) -> Callable[P, list[M]]:
    """For instances, with whatever `select_related` names."""
    return _running(build, "{query}", _Query.objects)


def deletion(build: Callable[P, QuerySet[Any, Any]]) -> Callable[P, list[Any]]:
    """For the ids of rows to delete. Nothing cascades, so nothing may point at them."""
    return _running(build, "DELETE FROM {table} WHERE id IN ({query}) RETURNING id", _Query.rows)


def _running(build: Callable[P, Any], form: str, run: Callable[..., list[Any]]) -> Callable[P, list[Any]]:
    compiled = cache(lambda vendor: _Query(build, form))
    return cast(Callable[P, list[Any]], lambda *arguments: run(compiled(connection.vendor), arguments))


class _Placeholder(Expression):
    def __init__(self, position: int, kind: object) -> None:
        super().__init__(FIELDS[kind]())
        self.position, self.kind = position, kind

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        if self.kind not in ARRAYS:
            return "%s", [self]
        if connection.vendor == "postgresql":
            return f"(SELECT UNNEST(%s::{ARRAYS[self.kind]}))", [self]
        return "(SELECT value FROM JSON_EACH(%s))", [self]

    def value(self, given: Any, database: Any) -> Any:
        if self.kind == Sequence[int]:
            listed = ",".join(str(int(each)) for each in given if abs(each) <= LARGEST_NUMBER)
            return f"{{{listed}}}" if database.vendor == "postgresql" else f"[{listed}]"
        if self.kind == Sequence[str]:
            return list(given) if database.vendor == "postgresql" else json.dumps(list(given))
        return database.ops.adapt_datetimefield_value(given) if self.kind is datetime else given


class _Query:
    def __init__(self, build: Build, form: str) -> None:
        parameters = inspect.signature(build, eval_str=True).parameters.values()
        found = build(*(_Placeholder(position, each.annotation) for position, each in enumerate(parameters)))
        self.model, self.compiler = found.model, cast(Any, found.query.get_compiler(using=found.db))
        query, slots = self.compiler.as_sql()
        self.placeholders = [slot for slot in slots if isinstance(slot, _Placeholder)]
        self.statement = Statement(
            build.__name__,
            form.format(query=query, table=connection.ops.quote_name(self.model._meta.db_table)),
            [VALUE if isinstance(slot, _Placeholder) else slot for slot in slots],
        )

    def rows(self, arguments: Sequence[Any]) -> list[Any]:
        if any(isinstance(each, int) and abs(each) > LARGEST_NUMBER for each in arguments):
            return []  # no row has such an id, and the database would refuse the number
        database = self.compiler.connection
        return self.statement.run(
            [each.value(arguments[each.position], database) for each in self.placeholders]
        )

    def objects(self, arguments: Sequence[Any]) -> list[Any]:
        names, converters, related = self._layout
        made = []
        for row in self.compiler.apply_converters(self.rows(arguments), converters):
            made.append(self.model.from_db(self.compiler.using, names, row[: len(names)]))
            for populator in related:
                populator.populate(row, made[-1])
        return made

    @cached_property
    def _layout(self) -> tuple[list[str], Any, Any]:
        compiler = self.compiler
        columns = [column for column, *_ in compiler.select]
        return (
            [columns[position].target.attname for position in compiler.klass_info["select_fields"]],
            compiler.get_converters(columns),
            get_related_populators(compiler.klass_info, compiler.select, compiler.using),
        )
