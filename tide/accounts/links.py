"""Absolute URLs, for links that are mailed or shared."""

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse


def origin(request: HttpRequest) -> str:
    return settings.TIDE_PUBLIC_URL or f"{request.scheme}://{request.get_host()}"


def absolute(request: HttpRequest, path: str) -> str:
    return origin(request) + path


def invitation(request: HttpRequest, secret: str) -> str:
    return absolute(request, reverse("join", args=[secret]))


def calendar_feed(request: HttpRequest, key: str) -> str:
    """The key is in the query, which Django's logs leave out."""
    return absolute(request, f"{reverse('calendar')}?key={key}")
