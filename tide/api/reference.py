"""The generated OpenAPI document, and a page for browsing it."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import translation
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response


@cache
@translation.override(None)  # everyone gets the same copy
def _schema() -> dict[str, Any]:
    return SchemaGenerator().get_schema(public=True)


@extend_schema(exclude=True)
@api_view()
def document(request: Request) -> Response:
    return Response(_schema())


def browse(request: HttpRequest) -> HttpResponse:
    return render(request, "api/reference.html")
