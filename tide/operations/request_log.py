"""A log record per request. It names the route, not the path: some paths hold a secret."""

import logging
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

log = logging.getLogger("tide.requests")


def request_log(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def logged(request: HttpRequest) -> HttpResponse:
        began = time.monotonic()
        response = get_response(request)
        if log.isEnabledFor(logging.INFO):
            facts = {
                "method": request.method,
                "route": route_of(request),
                "status": response.status_code,
                "duration_ms": round((time.monotonic() - began) * 1000),
                "user_id": getattr(getattr(request, "user", None), "pk", None)
                if response.status_code < 500
                else None,
            }
            log.info("%(method)s %(route)s %(status)s in %(duration_ms)s ms", facts, extra=facts)
        return response

    return logged


def route_of(request: HttpRequest) -> str:
    return f"/{request.resolver_match.route}" if request.resolver_match else "(no route)"


def without_paths(record: logging.LogRecord) -> bool:
    """A logging filter for Django's own records, which carry the whole request and print its path."""
    request = record.__dict__.pop("request", None)
    if isinstance(request, HttpRequest):
        record.msg = record.getMessage().replace(f" {request.path}", f" {route_of(request)}")
        record.args = None
    return True
