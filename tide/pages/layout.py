"""What surrounds every page: the side bar, the tabs and the banners."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from scheduling.models import Scheduler
from tide.pages.navigation import Navigation, Viewer


def context(request: HttpRequest) -> dict[str, Any]:
    """The values that take queries are lazy, so that fragments and error pages do not pay for them."""
    user = getattr(request, "user", None)
    if user is None:
        return {}
    return {
        "navigation": SimpleLazyObject(lambda: Navigation(Viewer(user), request.path)),
        "scheduler_state": Scheduler.get,
        "has_sample_data": settings.TIDE_SAMPLE_DATA,
        "is_demo": settings.TIDE_IS_DEMO,
    }
