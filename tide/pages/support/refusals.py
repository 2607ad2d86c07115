"""Three ways to show that a service said no: on a form, as a message, or as a page of its own."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRefresh

from scheduling.errors import Forbidden, NotFound, Refusal
from tide.pages.support.responses import is_htmx

TITLES = {
    400: "That cannot be done",
    403: "You may not do that",
    404: "That does not exist",
    409: "Something is in the way",
}


@contextmanager
def refusals_on(form: BaseForm, **renamed: str) -> Iterator[None]:
    """Put a refusal on the fields it names, or else on the form. `renamed` maps a service's names to ours."""
    try:
        yield
    except Refusal as refusal:
        if not refusal.fields:
            form.add_error(None, str(refusal))
        for name, problems in refusal.fields.items():
            field = renamed.get(name, name)
            for problem in problems:
                form.add_error(field if field in form.fields else None, problem)


@contextmanager
def refusals_as_messages(request: HttpRequest) -> Iterator[None]:
    """For a button's action. Someone who may not press it at all still gets a 403 or a 404."""
    try:
        yield
    except (Forbidden, NotFound):
        raise
    except Refusal as refusal:
        messages.error(request, str(refusal))


class RefusalMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, Refusal):
            return None
        context = {"title": TITLES.get(exception.status, TITLES[400]), "refusal": exception}
        return render(request, "refusal.html", context, status=exception.status)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        # htmx would follow the redirect and draw the sign-in page inside a fragment.
        if is_htmx(request) and response.get("Location", "").startswith(settings.LOGIN_URL):
            return HttpResponseClientRefresh()
        return response
