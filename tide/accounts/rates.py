"""How often a caller may ask for pages. The API counts its own requests."""

import contextlib
import math
from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest
from rest_framework.throttling import SimpleRateThrottle

# Each can cost a password hash, a mail or a call to the identity provider.
ANONYMOUS_POSTS_PER_MINUTE = 60


def client_address(request: HttpRequest) -> str | None:
    """As our outermost proxy saw it. Whatever comes before that in the header, the caller wrote."""
    if settings.TIDE_PROXY_COUNT:
        hops = request.headers.get("X-Forwarded-For", "").split(",")
        with contextlib.suppress(IndexError, ValueError):
            return str(ip_address(hops[-settings.TIDE_PROXY_COUNT].strip()))
    return request.META.get("REMOTE_ADDR")


class _Counter(SimpleRateThrottle):
    def __init__(self, caller: str, per_minute: int) -> None:
        self.caller, self.rate = caller, f"{per_minute}/minute"
        super().__init__()

    def get_cache_key(self, request: object, view: object) -> str:
        return f"page-requests:{self.caller}"


def count(request: HttpRequest) -> int:
    """Count a request. Returns 0 if it may go ahead, or else the seconds to wait."""
    if request.user.is_authenticated:
        counter = _Counter(f"user:{request.user.pk}", settings.TIDE_REQUESTS_PER_MINUTE)
    elif request.method == "POST":
        counter = _Counter(f"address:{client_address(request)}", ANONYMOUS_POSTS_PER_MINUTE)
    else:
        return 0
    return 0 if counter.allow_request(request, None) else math.ceil(counter.wait() or 60)  # type: ignore[arg-type]
