"""What is timed as a page: every route of the URL conf that answers GET, and the heavier ways to use some."""

import re
from typing import NamedTuple
from urllib.parse import urlencode

from django.contrib.admindocs.views import simplify_regex
from django.urls import get_resolver
from django.urls.resolvers import RegexPattern

from scheduling.models import Task
from scheduling.services.notifications import feed
from tests.benchmarks.filling import EMPTY_POOL, POOL

# Routes that need something which the data lacks, or that only pass the caller on.
LEFT_OUT = {
    "/api/compute-tide/bootstrap": "has rows of its own",
    "/api/v1/usage/report": "takes only posts, from reporters",
    "/api/v1/agent": "takes posts from agents, and lists them",
    "/api/v1/join-tokens": "only with agents",
    "/downloads/": "static files",
    "/admin/": "Django's admin, for sites only",
    "/notices/<int:pk>/": "a redirect",
    "/tasks/<int:pk>/notebook/": "a redirect",
    "/api/v1/tasks/<pk>/access": "only for the owner of a running task",
    "/frontend/": "static files",
    "/demo/": "only with sample data",
    "/sign-in/": "for those not signed in",
    "/password/": "for those not signed in",
    "/join/": "for those not signed in",
}
VARIANTS = """
    /?span=fortnight
    /timeline/?view=week  /timeline/?view=day&page=2
    /find/?gpus=64&hours=24
    /reservations/?show=all  /reservations/?show=all&q=nowhere
    /tasks/?state=pending  /tasks/?text=4242  /tasks/?whose=mine  /tasks/?pool=main  /tasks/?sort=-gpus
    /nodes/?gpu_model=H100&free_now=on  /nodes/?search=h100+node&sort=-free_gpus
    /reports/?by=project  /reports/?by=month  /audit/?text=task-4242  /audit/?text=nowhere
"""
AS_MEMBER = "/  /tasks/  /reservations/  /notices/  /audit/  /audit/?text=nowhere  /api/v1/events"


class Visit(NamedTuple):
    name: str  # the same at every size
    path: str
    form: dict | None = None  # to post
    as_member: bool = False


def visits(data):
    ids = {"pools": POOL, "sites": data.pool.site_id, "usage": data.servers[0]}
    special = {
        "/api/v1/tasks/find": "/api/v1/tasks/find?name=sweep",
        "/api/v1/find": "/api/v1/find?gpus=64&hours=24",
        "/api/v1/tasks/<pk>/logs/search": "/api/v1/tasks/1/logs/search?text=loss",
        "/calendar.ics": f"/calendar.ics?key={feed.issue(data.member)}",
        "/clusters/<int:pk>/pools/<str:pool>/": f"/clusters/1/pools/{EMPTY_POOL}/",
        "/tasks/<int:pk>/": Task.objects.filter(state="running").first().get_absolute_url(),
    }
    for route in _routes(get_resolver().url_patterns):
        if route != "/api/" and not route.startswith(tuple(LEFT_OUT)):  # the first is the API's 404
            # A parameter is the id of what the part before it names. One of everything has the id 1.
            path = route.replace("<verb>", "approve")
            path = re.sub(r"([^/]*)/<[^>]+>", lambda found: f"{found[1]}/{ids.get(found[1], 1)}", path)
            yield Visit(re.sub(r"<\w+:", "<", route), special.get(route, path))
    yield from (Visit(path, path) for path in VARIANTS.split())
    yield from (Visit(f"{path} as a member", path, as_member=True) for path in AS_MEMBER.split())
    yield from _previews(data)


def _routes(patterns, prefix=""):
    for each in patterns:
        route = prefix + str(each.pattern).lstrip("^")
        if hasattr(each, "url_patterns"):
            yield from _routes(each.url_patterns, route)
        else:
            is_regex = isinstance(each.pattern, RegexPattern)
            yield simplify_regex(route) if is_regex else f"/{route}"


def _previews(data):
    period = {"pool": POOL, "start": data.at(40).isoformat(), "end": data.at(60).isoformat()}
    nodes = len(data.nodes)
    for name, count in {"fits": 0, "needs moves": 4, "has too few GPUs": nodes}.items():
        query = urlencode(period | {"gpus": 8 * count or 1, "node_count": count or 1})
        yield Visit(f"request form that {name}", f"/reservations/new/?{query}")
    role = {"name": "main", "command": "true", "replicas": 1, "gpus": 4}
    form = {"project": "project-0", "pool": POOL, "priority": "normal", "hours": 2, "idempotency_key": "key"}
    form |= {"roles-TOTAL_FORMS": 1, "roles-INITIAL_FORMS": 0, **{f"roles-0-{k}": v for k, v in role.items()}}
    yield Visit("task form's carbon preview", "/tasks/new/preview/", form)
