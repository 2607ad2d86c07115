"""Where phrases, which know nothing of Django, meet its templates, messages and lazy strings."""

from typing import Any

from django.contrib.messages.storage.fallback import FallbackStorage
from django.utils import translation
from django.utils.functional import Promise
from django.utils.html import escape

from hardware.phrases import Phrase, frozen
from tide.common import formats

API_HEADER = "Tide-Language"


def connect() -> None:
    Phrase.as_html = _as_html
    frozen.register(Promise, _frozen_in_english)


def _as_html(phrase: str) -> str:
    return escape(formats.worded(phrase))


def _frozen_in_english(label: Promise) -> Any:
    """A field's name, say, is stored in English whoever changed the field."""
    with translation.override(None):
        return Phrase.make("text", str(label), {}).data


class WordedMessages(FallbackStorage):
    """Django's messages travel in a cookie as plain text, so they are worded first."""

    def add(self, level: int, message: str, extra_tags: str | None = "") -> None:
        super().add(level, formats.worded(message), extra_tags)
