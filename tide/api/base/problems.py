"""Every error as an RFC 9457 problem document."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from http import HTTPStatus
from typing import Any

from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from drf_spectacular import openapi
from rest_framework import exceptions, serializers
from rest_framework.response import Response
from rest_framework.settings import api_settings
from rest_framework.views import exception_handler

from hardware.errors import BadFile
from hardware.phrases import Phrase
from scheduling.errors import Refusal
from tide.common import formats

log = logging.getLogger(__name__)

RETRY_AFTER_S = 2


class Problem(serializers.Serializer):
    """Why a request was refused. A 409 may add `blockers` and `alternatives`."""

    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    detail = serializers.CharField()
    errors = serializers.DictField(  # type: ignore[assignment]
        child=serializers.ListField(child=serializers.CharField()), help_text="Messages by field."
    )


class AutoSchema(openapi.AutoSchema):
    """Any operation may answer with a problem document."""

    def _get_response_bodies(self, direction: Any = "response") -> dict[str, Any]:
        problem = self.resolve_serializer(Problem, "response").ref
        refusal = {"description": "Refused", "content": {"application/problem+json": {"schema": problem}}}
        return {**super()._get_response_bodies(direction), "4XX": refusal}


def problem(
    status: int, detail: str, errors: Mapping[str, Sequence[str]] | None = None, **facts: Any
) -> Response:
    title = HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "detail": detail, "errors": errors or {}}
    return Response(facts | body, status, content_type="application/problem+json")


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Refusal):
        names = getattr(context["view"], "field_names", {})
        errors = {names.get(field, field): messages for field, messages in error.fields.items()}
        return problem(error.status, formats.worded(error.message), errors, **error.facts)
    if isinstance(error, BadFile):
        return problem(400, str(error))
    if isinstance(error, RequestDataTooBig):
        return problem(413, Phrase("The body is too large."))
    if isinstance(error, SuspiciousOperation):
        return problem(400, Phrase("The request is malformed, or has too many parts."))
    if isinstance(error, OperationalError | InterfaceError):
        return _unavailable(error)
    if isinstance(error, exceptions.ValidationError):
        return _invalid(error)
    if (usual := exception_handler(error, context)) is None:
        return None
    detail = usual.data["detail"]
    if isinstance(error, exceptions.NotAuthenticated):
        detail = Phrase(
            "Sign in, or send 'Authorization: Bearer TOKEN'. Tokens are made on your account page."
        )
    response = problem(usual.status_code, detail)
    for header in ("WWW-Authenticate", "Retry-After"):
        if header in usual:
            response[header] = usual[header]
    return response


def _unavailable(error: Exception) -> Response:
    """A connection that broke during the commit leaves it unknown whether the change was made."""
    log.error("The database failed a request: %s", " ".join(str(error).split()))
    response = problem(
        503,
        Phrase(
            "The database did not answer, or its disk is full. "
            "Try again shortly, with the same Idempotency-Key if you sent one."
        ),
    )
    response["Retry-After"] = RETRY_AFTER_S
    return response


def _invalid(error: exceptions.ValidationError) -> Response:
    errors: dict[str, list[str]] = {}
    sentences = []
    for field, message in _flatten(error.detail, ""):
        sentences.append(f"{field}: {message}" if field else message)
        if field:
            errors.setdefault(field, []).append(message)
    return problem(400, " ".join(sentences[:10]), errors)


def _flatten(detail: object, path: str) -> Iterator[tuple[str, str]]:
    """Nested fields get dotted names, such as `roles.0.gpus`."""
    if isinstance(detail, dict):
        for key, inner in detail.items():
            own = key == api_settings.NON_FIELD_ERRORS_KEY
            yield from _flatten(inner, path if own else f"{path}.{key}".lstrip("."))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _flatten(inner, path if isinstance(inner, str) else f"{path}.{index}".lstrip("."))
    else:
        yield path, str(detail)
