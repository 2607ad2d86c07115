"""Writing thousands of rows at once, as tuples.

`bulk_create` and `bulk_update` spend most of their time on model instances and expressions, and the
queue does that work under the ledger lock.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import orjson
from django.db import connection, transaction
from django.db.models import (
    Aggregate,
    BigIntegerField,
    DateTimeField,
    Field,
    FloatField,
    Func,
    JSONField,
    Max,
    Model,
    TextField,
)
from django.db.models.expressions import RawSQL

from scheduling.engine.parts import to_parts
from scheduling.models.gpus import GpusField
from scheduling.models.message import MessageField, stored

Row = Sequence[Any]
M = TypeVar("M", bound=Model)

ROWS_PER_INSERT = 500
ADAPTERS: dict[type[Field], Callable[[Any], Any]] = {MessageField: stored, GpusField: to_parts}


class Seconds(Func):
    """A time as `datetime.timestamp` gives it, to the last bit. Making a datetime costs five times more."""

    template = "DATE_PART('epoch', %(expressions)s)"
    output_field = FloatField()

    def get_db_converters(self, connection: Any) -> list[Any]:
        """None, since both databases give a float already."""
        return []

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> tuple[str, list[Any]]:
        whole = "STRFTIME('%%%%s', SUBSTR(%(expressions)s, 1, 19))"
        template = f"(({whole} * 1000000 + CAST(SUBSTR(%(expressions)s, 21) AS INTEGER)) / 1000000.0)"
        sql, parameters = self.as_sql(compiler, connection, template=template, **context)
        return sql, [*parameters, *parameters]  # the expression is in the template twice


class InParts(Func):
    """A `GpusField` as it is stored. To convert one value, Django copies the whole row twice."""

    template = "%(expressions)s"
    output_field = BigIntegerField()

    def get_db_converters(self, connection: Any) -> list[Any]:
        return []


class Listed(Aggregate):
    """A group's values as one text, separated by commas, in no particular order. None if there are none."""

    function = "STRING_AGG"
    template = "%(function)s(CAST(%(expressions)s AS TEXT), ',')"
    output_field = TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, function="GROUP_CONCAT", **context)


class AsDevices(Aggregate):
    """A group's GPU indices as `Devices`. Each must come only once. None if there are none."""

    template = "CAST(SUM(CAST(1 AS BIGINT) << %(expressions)s) AS BIGINT)"
    output_field = BigIntegerField()

    def get_db_converters(self, connection: Any) -> list[Any]:
        return []


def among(ids: Iterable[int]) -> RawSQL:
    """For `__in`, as one parameter. A long list costs Django and the driver more than the database."""
    listed = ",".join(map(str, ids))
    if connection.vendor == "postgresql":
        return RawSQL("SELECT UNNEST(%s::bigint[])", [f"{{{listed}}}"])
    return RawSQL("SELECT value FROM JSON_EACH(%s)", [f"[{listed}]"])


def create(new: Sequence[M]) -> Sequence[M]:
    """`bulk_create`, for a caller that needs the new ids. Django leaves them out on SQLite before 3.35."""
    if not new:
        return new
    table = type(new[0])._default_manager
    with transaction.atomic(savepoint=False):
        table.bulk_create(new)
        if new[0].pk is None:  # SQLite has one writer at a time, so the last ids are these rows'
            last = table.aggregate(last=Max("pk"))["last"]
            for pk, row in enumerate(new, last - len(new) + 1):
                row.pk, row._state.adding, row._state.db = pk, False, table.db
    return new


def insert(model: type[Model], columns: Sequence[str], rows: Sequence[Row], **same: Any) -> list[int]:
    """Returns the new ids in order. Fields that are neither `columns` nor in `same` take their defaults."""
    ids: list[int] = []
    with connection.cursor() as cursor:
        for statement, parameters in _inserts(model, columns, rows, same):
            if connection.vendor == "postgresql":
                cursor.execute(f"{statement} RETURNING id", parameters)
                ids += sorted(pk for (pk,) in cursor.fetchall())
            else:  # SQLite numbers a statement's rows consecutively
                cursor.execute(statement, parameters)
                ids += range(cursor.lastrowid - cursor.rowcount + 1, cursor.lastrowid + 1)
    return ids


def upsert(model: type[Model], columns: Sequence[str], rows: Sequence[Row], unique: Sequence[str]) -> None:
    """Insert rows, but update any that is there already with the same `unique` columns."""
    names = {field.name: _quoted(field.column) for field in _fields(model, columns)}
    changes = ", ".join(f"{names[name]} = excluded.{names[name]}" for name in columns if name not in unique)
    otherwise = f"ON CONFLICT ({', '.join(names[name] for name in unique)}) DO UPDATE SET {changes}"
    with connection.cursor() as cursor:
        for statement, parameters in _inserts(model, columns, rows, {}):
            cursor.execute(f"{statement} {otherwise}", parameters)


def _inserts(
    model: type[Model], columns: Sequence[str], rows: Sequence[Row], same: Mapping[str, Any]
) -> Iterator[tuple[str, list[Any]]]:
    if not rows:
        return
    varying = _fields(model, columns)
    rest = [f for f in model._meta.fields if not f.primary_key and f not in varying]
    tail = [f.get_db_prep_save(same[f.name] if f.name in same else f.get_default(), connection) for f in rest]
    table, names = _quoted(model._meta.db_table), [_quoted(field.column) for field in varying + rest]
    head = f"INSERT INTO {table} ({', '.join(names)})"
    if connection.vendor == "postgresql":
        values = ", ".join(names[: len(varying)] + ["%s"] * len(rest))
        source = f"SELECT {values} FROM json_populate_recordset(NULL::{table}, %s)"
        yield f"{head} {source}", [*tail, _as_json(varying, rows)]
        return
    marks = f"({', '.join(['%s'] * len(names))})"
    for first in range(0, len(rows), ROWS_PER_INSERT):
        batch = _prepared(varying, rows[first : first + ROWS_PER_INSERT])
        yield f"{head} VALUES {', '.join([marks] * len(batch))}", [v for row in batch for v in (*row, *tail)]


def update(model: type[Model], columns: Sequence[str], rows: Sequence[Row]) -> None:
    """Each row is its new values, and then its id."""
    fields, table = [*_fields(model, columns), model._meta.pk], _quoted(model._meta.db_table)
    names = [_quoted(field.column) for field in fields[:-1]]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            changes = ", ".join(f"{name} = given.{name}" for name in names)
            source = f"json_populate_recordset(NULL::{table}, %s) given WHERE {table}.id = given.id"
            cursor.execute(f"UPDATE {table} SET {changes} FROM {source}", [_as_json(fields, rows)])
        else:
            changes = ", ".join(f"{name} = %s" for name in names)
            cursor.executemany(f"UPDATE {table} SET {changes} WHERE id = %s", _prepared(fields, rows))


def _as_json(fields: list[Field], rows: Sequence[Row]) -> str:
    """One parameter for all the rows, since the driver spends more on a value than PostgreSQL does."""
    names = [field.column for field in fields]
    objects = [dict(zip(names, row, strict=True)) for row in rows]
    for name, adapt in ((field.column, ADAPTERS[type(field)]) for field in fields if type(field) in ADAPTERS):
        for each in objects:
            each[name] = adapt(each[name])
    return orjson.dumps(objects, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _plain(value: datetime | float) -> str | float:
    """orjson takes no subclass of these, such as a `Fractional`."""
    return value.isoformat() if isinstance(value, datetime) else float(value)


def _fields(model: type[Model], names: Sequence[str]) -> list[Field]:
    by_name = {field.name: field for field in model._meta.fields}
    return [by_name[name] for name in names]


def _prepared(fields: list[Field], rows: Sequence[Row]) -> list[tuple[Any, ...]]:
    """Numbers and text pass as they are. Times are adapted, each distinct one once, and JSON is encoded."""
    adapters: dict[type[Field], Callable[[Any], Any]] = {
        DateTimeField: cache(connection.ops.adapt_datetimefield_value),
        JSONField: lambda value: None if value is None else json.dumps(value),
        **ADAPTERS,
    }
    columns = (
        map(adapters[type(field)], values) if type(field) in adapters else values
        for field, values in zip(fields, zip(*rows, strict=True), strict=bool(rows))
    )
    return list(zip(*columns, strict=True))


def _quoted(name: str | None) -> str:
    return connection.ops.quote_name(str(name))
