"""JSON in and out."""

from collections.abc import Mapping
from datetime import datetime
from typing import IO, Any

import orjson
from django.conf import settings
from django.utils import timezone
from rest_framework.exceptions import APIException, ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.utils.encoders import JSONEncoder

DEEPEST_NESTING = 20


class TooLarge(APIException):
    status_code = 413


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[bytes], media_type: str | None = None, parser_context: Any = None) -> Any:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if len(body := stream.read(limit + 1)) > limit:
            raise TooLarge(f"The body is larger than {limit:,} bytes.")
        try:
            data = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
        except orjson.JSONDecodeError as error:
            raise ParseError(f"The body is not valid JSON: {error}.") from None
        if not isinstance(data, dict):
            raise ParseError("The body must be a JSON object.")
        _check(data, "", 1)
        return data


def _check(value: object, where: str, depth: int) -> None:
    if isinstance(value, str):
        if "\0" in value:
            raise ParseError(f"{where or 'A key'} contains a NUL character.")
    elif isinstance(value, dict | list):
        if depth > DEEPEST_NESTING:
            raise ParseError(f"The body is nested more than {DEEPEST_NESTING} levels deep.")
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check(key, where, depth)
            _check(item, f"{where}.{key}" if where else str(key), depth + 1)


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
        return orjson.dumps(data, _plain, orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_NON_STR_KEYS)


def _plain(value: object) -> object:
    return local(value) if isinstance(value, datetime) else JSONEncoder().default(value)


def local(moment: datetime) -> str:
    """In the caller's zone, with its offset."""
    return timezone.localtime(moment).isoformat(timespec="seconds")


class AlwaysJson(DefaultContentNegotiation):
    """There is one form of reply, so no `Accept` header is a reason to refuse."""

    def select_renderer(
        self, request: Any, renderers: Any, format_suffix: Any = None
    ) -> tuple[BaseRenderer, str]:
        return renderers[0], renderers[0].media_type
