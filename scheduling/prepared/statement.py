"""SQL that PostgreSQL plans once for each connection. SQLite's driver keeps its plans by itself."""

import hashlib
from collections.abc import Sequence
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from django.db import connection
from django.db.backends.utils import CursorWrapper

VALUE = object()

# The names prepared on each connection, or None for one that cannot keep any.
_prepared: WeakKeyDictionary[object, set[str] | None] = WeakKeyDictionary()


class Statement:
    def __init__(self, label: str, sql: str, slots: Sequence[Any]) -> None:
        """`slots` has an item for each %s: a constant, or VALUE for one that `run` is given."""
        self.sql, self.slots = sql, slots
        self.name = f"{label.strip('_')[:40]}_{hashlib.sha256(f'{sql}{slots}'.encode()).hexdigest()[:12]}"
        marks = ", ".join("%s" for slot in slots if slot is VALUE)
        self._execute = f"EXECUTE {self.name}({marks})" if marks else f"EXECUTE {self.name}"

    def run(self, values: Sequence[Any] = ()) -> list[Any]:
        """The rows that it returns. One that changes rows must have a RETURNING clause."""
        with connection.cursor() as cursor:
            if cursor.db.vendor == "postgresql" and self._prepare(cursor):
                cursor.execute(self._execute, values)
            else:
                given = iter(values)
                cursor.execute(self.sql, [next(given) if slot is VALUE else slot for slot in self.slots])
            return cursor.fetchall()

    def _prepare(self, cursor: CursorWrapper) -> bool:
        """A prepared statement lasts as long as its connection, whatever is rolled back."""
        session = cursor.db.connection
        cursor.db.validate_no_broken_transaction()
        with cursor.db.wrap_database_errors:
            if session not in _prepared:
                _prepared[session] = set() if _is_direct(session) else None
            if (names := _prepared[session]) is None:
                return False
            if self.name not in names:
                numbers = count(1)
                marks = tuple(f"${next(numbers)}" if slot is VALUE else "%s" for slot in self.slots)
                constants = [slot for slot in self.slots if slot is not VALUE]
                session.execute(f"PREPARE {self.name} AS {self.sql.replace('%%', '%%%%') % marks}", constants)
                names.add(self.name)
        return True


def _is_direct(session: Any) -> bool:
    """A pooler gives a made-up process id, and may serve each transaction from another session."""
    return bool(session.execute("SELECT pg_backend_pid()").fetchone()[0] == session.info.backend_pid)
