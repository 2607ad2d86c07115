from django.db.models import Count, Q
from django.http import HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from scheduling.core import access
from scheduling.models import Reservation
from scheduling.models.reservation import LIVE
from scheduling.services.reservations import Allowance, listing
from tide.common.filters.reservations import ReservationFilter
from tide.pages.support import Request, paginate, render_page, sort

COLUMNS = {"number": "id", "start": "start", "gpus": "gpus", "state": "state", "pool": "pool__name"}
RELATED = ("owner", "project", "pool", "allocations")


@require_safe
def reservations(request: Request) -> HttpResponse:
    mine, live = listing.mine(request.user), Q(state__in=LIVE)
    views = {"current": (mine & live, "start"), "past": (mine & ~live, "-end"), "all": (Q(), "-id")}
    show = asked if (asked := request.GET.get("show", "")) in views else "current"
    chosen, order = views[show]
    filters = ReservationFilter.for_page(request, Reservation.objects.filter(chosen).order_by(order, "id"))
    group = access.profile_of(request.user).group
    context = {
        "page": paginate(request, sort(request, filters.qs, COLUMNS).prefetch_related(*RELATED)),
        "show": show,
        "filters": filters.form,
        "is_filtered": filters.is_used,
        "counts": Reservation.objects.filter(mine).aggregate(
            current=Count("id", filter=live), past=Count("id", filter=~live)
        ),
        "group": group,
        "month": Allowance(group, timezone.now()).balance(),
    }
    return render_page(request, "reservations/list.html", context, fragment="reservations/_list.html")
