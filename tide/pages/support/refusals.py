"""Three ways to show that a service said no: on a form, as a message, or as a page of its own."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import RequestDataTooBig, TooManyFilesSent
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext
from django_htmx.http import HttpResponseClientRefresh

from hardware.phrases import Phrase
from scheduling.errors import Forbidden, NotFound, Refusal
from tide.accounts import rate_limiter
from tide.common import formats, uploads
from tide.common.fields import MAX_ID
from tide.pages.support.responses import is_htmx

API_PATHS = ("/api/v1/", "/api/compute-tide/")
FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
TITLES = {
    400: Phrase("That cannot be done"),
    403: Phrase("You may not do that"),
    404: Phrase("That does not exist"),
    409: Phrase("Something is in the way"),
    413: Phrase("That is too large"),
    415: Phrase("That is not a form"),
    429: Phrase("That is too often"),
}


@contextmanager
def refusals_on(form: BaseForm, **renamed: str) -> Iterator[None]:
    """Put a refusal on the fields it names, or else on the form. `renamed` maps a service's names to ours."""
    try:
        yield
    except Refusal as refusal:
        if not refusal.fields:
            form.add_error(None, formats.worded(refusal.message))
        for name, problems in refusal.fields.items():
            field = renamed.get(name, name)
            for problem in problems:
                form.add_error(field if field in form.fields else None, formats.worded(problem))


@contextmanager
def refusals_as_messages(request: HttpRequest) -> Iterator[None]:
    """For a button's action. Someone who may not press it at all still gets a 403 or a 404."""
    try:
        yield
    except (Forbidden, NotFound):
        raise
    except Refusal as refusal:
        messages.error(request, formats.worded(refusal.message))


class RefusalMiddleware(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        """Refuse requests that are too frequent, too large or malformed. The API has its own checks."""
        if request.path.startswith(API_PATHS):
            return None
        if wait_s := rate_limiter.count(request):
            page = _page(
                request,
                429,
                Phrase("There have been too many requests. Try again in {seconds} s.", seconds=wait_s),
            )
            page["Retry-After"] = wait_s
            return page
        if request.content_type == "multipart/form-data" and uploads.is_too_large(request):
            return _page(request, 413, uploads.TOO_LARGE)
        if request.content_type not in FORM_TYPES and request.headers.get("Content-Length", "").strip("0"):
            return _page(
                request, 415, Phrase("Pages read only forms. Programs should use the API, at /api/docs.")
            )
        try:
            sent = [*request.GET.lists(), *request.POST.lists()]
        except RequestDataTooBig:
            return _page(
                request,
                413,
                Phrase("The form is larger than {most:,} bytes.", most=settings.DATA_UPLOAD_MAX_MEMORY_SIZE),
            )
        except TooManyFilesSent:
            return _page(request, 413, uploads.TOO_LARGE)
        for name, texts in [(gettext("The address"), [request.path]), *sent]:
            if any("\0" in text for text in texts):
                return _page(request, 400, Phrase("{name} contains a NUL character.", name=name[:100]))
        return None

    def process_view(
        self, request: HttpRequest, view: object, args: object, kwargs: dict[str, object]
    ) -> None:
        if any(isinstance(part, int) and part > MAX_ID for part in kwargs.values()):
            raise Http404  # SQLite would raise an error rather than find nothing

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        return (
            _page(request, exception.status, formats.worded(exception.message))
            if isinstance(exception, Refusal)
            else None
        )

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        # htmx would follow the redirect and draw the sign-in page inside a fragment.
        if is_htmx(request) and response.get("Location", "").startswith(settings.LOGIN_URL):
            return HttpResponseClientRefresh()
        return response


def _page(request: HttpRequest, status: int, reason: str) -> HttpResponse:
    context = {"title": TITLES[status], "reason": reason, "status": status}
    return render(request, "refusal.html", context, status=status)
