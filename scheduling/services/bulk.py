"""Reading and writing thousands of rows at once, as tuples.

`bulk_create` and `bulk_update` spend most of their time on model instances and expressions, and the
queue does that work under the ledger lock.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import DateTimeField, Field, FloatField, Func, Model, QuerySet

Row = Sequence[Any]

ROWS_PER_INSERT = 500


class Seconds(Func):
    """A time as `datetime.timestamp` gives it, to the last bit. Making a datetime costs five times more."""

    template = "DATE_PART('epoch', %(expressions)s)"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> tuple[str, list[Any]]:
        whole = "STRFTIME('%%%%s', SUBSTR(%(expressions)s, 1, 19))"
        template = f"(({whole} * 1000000 + CAST(SUBSTR(%(expressions)s, 21) AS INTEGER)) / 1000000.0)"
        return self.as_sql(compiler, connection, template=template, **context)  # type: ignore[return-value]


def read(rows: QuerySet[Any, Any]) -> list[Any]:
    """A `values_list` of numbers and text, without Django's conversions. Flags may come as 0 and 1."""
    try:
        query, parameters = rows.query.get_compiler(connection=connection).as_sql()
    except EmptyResultSet:
        return []
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        return cursor.fetchall()


def insert(model: type[Model], columns: Sequence[str], rows: Sequence[Row], **same: Any) -> list[int]:
    """Returns the new ids in order. Fields that are neither `columns` nor in `same` take their defaults."""
    varying = _fields(model, columns)
    rest = [f for f in model._meta.fields if not f.primary_key and f not in varying]
    tail = [f.get_db_prep_save(same[f.name] if f.name in same else f.get_default(), connection) for f in rest]
    names = ", ".join(_quoted(field.column) for field in varying + rest)
    marks = f"({', '.join(['%s'] * (len(varying) + len(rest)))})"
    prepared, ids = _prepared(varying, rows), []
    with connection.cursor() as cursor:
        for first in range(0, len(prepared), ROWS_PER_INSERT):
            batch = prepared[first : first + ROWS_PER_INSERT]
            cursor.execute(
                f"INSERT INTO {_quoted(model._meta.db_table)} ({names}) "
                f"VALUES {', '.join([marks] * len(batch))} RETURNING id",
                [value for row in batch for value in (*row, *tail)],
            )
            ids += sorted(pk for (pk,) in cursor.fetchall())
    return ids


def update(model: type[Model], columns: Sequence[str], rows: Sequence[Row]) -> None:
    """Each row is its new values, and then its id."""
    fields = _fields(model, columns)
    changes = ", ".join(f"{_quoted(field.column)} = %s" for field in fields)
    with connection.cursor() as cursor:
        cursor.executemany(
            f"UPDATE {_quoted(model._meta.db_table)} SET {changes} WHERE id = %s",
            _prepared([*fields, model._meta.pk], rows),
        )


def _fields(model: type[Model], names: Sequence[str]) -> list[Field]:
    by_name = {field.name: field for field in model._meta.fields}
    return [by_name[name] for name in names]


def _prepared(fields: list[Field], rows: Sequence[Row]) -> list[tuple[Any, ...]]:
    """Numbers and text pass as they are. Times are adapted, each distinct one once."""
    adapt: Callable[[Any], Any] = cache(connection.ops.adapt_datetimefield_value)
    columns = (
        map(adapt, values) if isinstance(field, DateTimeField) else values
        for field, values in zip(fields, zip(*rows, strict=True), strict=bool(rows))
    )
    return list(zip(*columns, strict=True))


def _quoted(name: str | None) -> str:
    return connection.ops.quote_name(str(name))
