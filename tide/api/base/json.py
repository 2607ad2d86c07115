"""JSON in and out."""

from collections.abc import Mapping
from datetime import datetime
from typing import IO, Any

import orjson
from django.conf import settings
from django.utils import timezone, translation
from django.utils.translation import gettext
from rest_framework.exceptions import APIException, ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.utils.encoders import JSONEncoder

from hardware.phrases import Phrase, worded
from scheduling.engine.parts import Fractional
from tide.common import formats

MAX_NESTING = 20


class TooLarge(APIException):
    status_code = 413


class JsonParser(BaseParser):
    media_type = "application/json"
    max_bytes: int | None = None  # by default, Django's limit

    def parse(self, stream: IO[bytes], media_type: str | None = None, parser_context: Any = None) -> Any:
        limit = self.max_bytes or settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if len(body := stream.read(limit + 1)) > limit:
            raise TooLarge(formats.worded(Phrase("The body is larger than {limit:,} bytes.", limit=limit)))
        try:
            data = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
        except orjson.JSONDecodeError as error:
            raise ParseError(
                formats.worded(Phrase("The body is not valid JSON: {error}.", error=error))
            ) from None
        if not isinstance(data, dict):
            raise ParseError(gettext("The body must be a JSON object."))
        _check(data, ())
        return data


def _check(value: dict[str, Any] | list[Any], path: tuple[str | int, ...]) -> None:
    if len(path) >= MAX_NESTING:
        raise ParseError(
            formats.worded(Phrase("The body is nested more than {most} levels deep.", most=MAX_NESTING))
        )
    if isinstance(value, dict) and any("\0" in key for key in value):
        raise _nul_in(path)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, str) and "\0" in item:
            raise _nul_in((*path, key))
        if isinstance(item, dict | list):
            _check(item, (*path, key))


def _nul_in(path: tuple[str | int, ...]) -> ParseError:
    name = ".".join(map(str, path))[:200] or Phrase("A key")
    return ParseError(formats.worded(Phrase("{name} contains a NUL character.", name=name)))


class JsonRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self,
        data: Any,
        accepted_media_type: str | None = None,
        renderer_context: Mapping[str, Any] | None = None,
    ) -> bytes:
        if data is None:
            return b""
        if translation.get_language() != settings.LANGUAGE_CODE:
            data = _translated(data)
        return orjson.dumps(data, _plain, orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_NON_STR_KEYS)


def _translated(data: Any) -> Any:
    """Only phrases change, so codes and people's own text stay as they are."""
    if isinstance(data, dict):
        return {key: _translated(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_translated(each) for each in data]
    return worded(data, language=translation) if isinstance(data, Phrase) else data


def _plain(value: object) -> object:
    if isinstance(value, Fractional):
        return float(value)
    return local(value) if isinstance(value, datetime) else JSONEncoder().default(value)


def local(moment: datetime) -> str:
    """In the caller's zone, with its offset."""
    return timezone.localtime(moment).isoformat(timespec="seconds")


class AlwaysJson(DefaultContentNegotiation):
    """Replies with JSON, whatever the `Accept` header asks for."""

    def select_renderer(
        self, request: Any, renderers: Any, format_suffix: Any = None
    ) -> tuple[BaseRenderer, str]:
        return renderers[0], renderers[0].media_type
