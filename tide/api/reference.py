"""The generated OpenAPI document, and a page for browsing it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.permissions import IsAuthenticated

from tide.api.base.json import JsonRenderer

document = SpectacularJSONAPIView.as_view(
    permission_classes=[IsAuthenticated], renderer_classes=[JsonRenderer]
)


def browse(request: HttpRequest) -> HttpResponse:
    return render(request, "api/reference.html")
