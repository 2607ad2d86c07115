"""Writing many rows from plain values. Building model instances would hold the ledger lock for seconds."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from django.db import connection
from django.db.models import JSONField, Model


def insert(model: type[Model], rows: Iterable[Mapping[str, Any]]) -> None:
    """Each row gives values by column; the rest take their defaults."""
    defaults = {
        each.attname: each.get_default() for each in model._meta.concrete_fields if not each.primary_key
    }
    columns = ", ".join(map(connection.ops.quote_name, defaults))
    marks = ", ".join(["%s"] * len(defaults))
    _run(
        model,
        f"INSERT INTO {_table(model)} ({columns}) VALUES ({marks})",
        ({**defaults, **row} for row in rows),
    )


def update(model: type[Model], by_id: Mapping[int, Mapping[str, Any]]) -> None:
    alike = defaultdict(list)
    for pk, values in by_id.items():
        if values:
            alike[tuple(values)].append({**values, "id": pk})
    for columns, rows in alike.items():
        settings = ", ".join(f"{connection.ops.quote_name(column)} = %s" for column in columns)
        _run(model, f"UPDATE {_table(model)} SET {settings} WHERE id = %s", rows)


def _table(model: type[Model]) -> str:
    return connection.ops.quote_name(model._meta.db_table)


def _run(model: type[Model], statement: str, rows: Iterable[dict[str, Any]]) -> None:
    as_json = {each.attname for each in model._meta.concrete_fields if isinstance(each, JSONField)}
    values = []
    for row in rows:
        for column in as_json.intersection(row):
            row[column] = json.dumps(row[column])
        values.append(tuple(row.values()))
    if values:
        with connection.cursor() as cursor:
            cursor.executemany(statement, values)
