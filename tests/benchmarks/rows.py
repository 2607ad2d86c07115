"""Loading a million rows in seconds."""

from django.core.management.color import no_style
from django.db import connection
from django.db.models import DateTimeField

from scheduling.engine.parts import to_parts
from scheduling.models.gpus import GpusField


def next_id(model):
    return (model.objects.order_by("-pk").values_list("pk", flat=True).first() or 0) + 1


def load(model, rows, /, **same):
    """`rows` are dicts with the same keys, which are fields' names. Other fields take their defaults."""
    if not (rows := list(rows)):
        return
    varying = [model._meta.get_field(name) for name in rows[0]]
    if "gpus" in rows[0] and isinstance(model._meta.get_field("gpus"), GpusField):
        rows = [row | {"gpus": to_parts(row["gpus"])} for row in rows]
    rest = [field for field in model._meta.fields if field not in varying and not field.primary_key]
    tail = [field.get_db_prep_save(same.get(field.name, field.get_default()), connection) for field in rest]
    names = ", ".join(connection.ops.quote_name(field.column) for field in varying + rest)
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {model._meta.db_table} ({names}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row([*row.values(), *tail])
        else:
            adapt = connection.ops.adapt_datetimefield_value
            is_time = [isinstance(field, DateTimeField) for field in varying]
            marks = ", ".join(["%s"] * len(varying + rest))
            cursor.executemany(
                f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({marks})",
                [
                    [*(adapt(v) if t else v for v, t in zip(row.values(), is_time, strict=True)), *tail]
                    for row in rows
                ],
            )
        for statement in connection.ops.sequence_reset_sql(no_style(), [model]):
            cursor.execute(statement)


def on_postgres(*statements):
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
