"""The column that holds a message."""

from functools import lru_cache
from typing import Any

import orjson
from django.db import models

from hardware.phrases import Phrase
from scheduling.engine.messages import Message, worded

SEPARATOR = "\x1e"  # a control character, which no text that we store contains


class MessageField(models.TextField):
    """A message's English, then `SEPARATOR`, then its code and parameters as JSON. Plain text has no JSON.

    The English is there for searching (`message__english__icontains`), and for a code that has been dropped.
    """

    def get_prep_value(self, value: Any) -> Any:
        return stored(value)

    def from_db_value(self, value: str | None, *_: Any) -> str | None:
        return value and loaded(value)


def stored(value: Any) -> Any:
    return f"{value}{SEPARATOR}{orjson.dumps(value.data).decode()}" if isinstance(value, Phrase) else value


@lru_cache(maxsize=1024)  # thousands of waiting tasks share a few reasons
def loaded(value: str) -> str:
    english, _, json = value.partition(SEPARATOR)
    if not json:
        return english
    data = orjson.loads(json)
    return Message.of(data, worded(Message.of(data, english)))


@MessageField.register_lookup
class English(models.Transform):
    lookup_name = "english"
    template = "SPLIT_PART(%(expressions)s, CHR(30), 1)"
    output_field = models.TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "SUBSTR(%(expressions)s, 1, INSTR(%(expressions)s || CHAR(30), CHAR(30)) - 1)"
        return self.as_sql(compiler, connection, template=template, **context)
