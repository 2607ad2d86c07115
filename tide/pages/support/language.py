"""Which language a request is answered in."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import translation
from django.utils.cache import patch_vary_headers

from scheduling.models import User
from tide.accounts.middleware import Handler
from tide.common.languages import API_HEADER
from tide.pages.support.refusals import API_PATHS
from tide.pages.support.responses import is_htmx


def viewer_language(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        is_api = request.path.startswith(API_PATHS)
        language = _of_program(request) if is_api else _of_person(request)
        with translation.override(language):
            response = get_response(request)
        response["Content-Language"] = language
        patch_vary_headers(response, [API_HEADER if is_api else "Accept-Language"])
        return response

    return middleware


def _of_program(request: HttpRequest) -> str:
    """Not `Accept-Language`, which a browser adds to a script's calls without being asked."""
    try:
        return translation.get_supported_language_variant(request.headers.get(API_HEADER, "").lower())
    except LookupError:
        return settings.LANGUAGE_CODE


def _of_person(request: HttpRequest) -> str:
    """The account's, if it has chosen one. The browser's is remembered, as mail has no browser to ask."""
    user, of_browser = request.user, translation.get_language_from_request(request)
    if not isinstance(user, User):
        return of_browser
    # Pages left open in two browsers refresh themselves, and would overwrite it in turn.
    is_visit = "Accept-Language" in request.headers and not is_htmx(request)
    if is_visit and of_browser != (user.browser_language or settings.LANGUAGE_CODE):
        user.browser_language = of_browser
        user.save(update_fields=["browser_language"])
    return user.language or of_browser
