"""Writing a row of a model that has no `save` of its own, and no signals."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Field, Model

from scheduling.prepared.statement import VALUE, Statement


def insert(new: Sequence[Model]) -> None:
    """As `bulk_create`, which it is for more than one row."""
    if len(new) > 1:
        type(new[0])._default_manager.bulk_create(new)
    elif new:
        row = new[0]
        ((row.pk,),) = _insertion(type(row)).run(_values(row))
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def save(row: Model) -> None:
    """As `Model.save`, for a row that exists."""
    if not _update(type(row)).run([*_values(row), row.pk]):
        raise ObjectDoesNotExist(f"Cannot save {row}: it is not in the database.")


def _values(row: Model) -> list[Any]:
    row._prepare_related_fields_for_save("save")  # type: ignore[attr-defined]
    database = connections[DEFAULT_DB_ALIAS]
    return [field.get_db_prep_save(getattr(row, field.attname), database) for field in _fields(type(row))]


@lru_cache
def _insertion(model: type[Model]) -> Statement:
    table, columns = _names(model)
    sql = (
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('%s' for _ in columns)}) RETURNING id"
    )
    return Statement(f"insert_{model._meta.model_name}", sql, [VALUE] * len(columns))


@lru_cache
def _update(model: type[Model]) -> Statement:
    table, columns = _names(model)
    sql = f"UPDATE {table} SET {', '.join(f'{column} = %s' for column in columns)} WHERE id = %s RETURNING id"
    return Statement(f"save_{model._meta.model_name}", sql, [VALUE] * (len(columns) + 1))


def _names(model: type[Model]) -> tuple[str, list[str]]:
    quoted = connection.ops.quote_name
    return quoted(model._meta.db_table), [quoted(str(field.column)) for field in _fields(model)]


@lru_cache
def _fields(model: type[Model]) -> list[Field]:
    return [field for field in model._meta.fields if not field.primary_key]
