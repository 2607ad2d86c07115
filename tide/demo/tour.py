"""The tags of templates/demo/tour.html, and the examples in the sample data that it links to."""

from typing import Any

from django import template
from django.db.models import QuerySet
from django.shortcuts import resolve_url
from django.template.loader import render_to_string
from django.urls import reverse

from hardware.models import Node, Pool
from scheduling.models import (
    Attempt,
    Cluster,
    Event,
    EventKind,
    Group,
    Project,
    Receipt,
    Reservation,
    Sweep,
    Task,
)
from tide.demo import lab

register = template.Library()

CLIENT_LINES = """\
{tools}
export TIDE_URL={site} TIDE_TOKEN=...
tidectl free
tidectl book --gpus 1 --for 2h --pool workstations
tidectl run --pool inference --wait -- echo hello"""
LAB_LINES = """
export TIDE_AGENT_DIR={agent}
tidectl run --pool lab --wait -- 'id; pwd'"""
OPERATOR_LINES = """\
{tools}
demo() {{ DATABASE_URL= TIDE_BROKER_URL= TIDE_DATA_DIR={data} tide "$@"; }}
demo check_ledger
demo backup .
demo export_config
demo simulate {data}/scenario
curl -H 'Authorization: Bearer {token}' {site}/metrics"""


@register.simple_block_tag
def chapter(content: str, title: str, icon: str) -> str:
    return render_to_string("demo/_chapter.html", {"content": content, "title": title, "icon_name": icon})


@register.simple_block_tag(takes_context=True)
def stop(context: template.Context, content: str, title: str, to: str, query: str = "", **more: Any) -> str:
    """One feature. `to` is a URL name or an address. It may be `for_admins`, and name a `sample` file."""
    values = {"content": content, "title": title, "url": resolve_url(to) + query, "user": context["user"]}
    return render_to_string("demo/_stop.html", values | more)


def examples() -> dict[str, str]:
    """The address of each."""
    moves = (EventKind.RESERVATION_MOVED, EventKind.RESERVATION_GPUS_CHANGED)
    moved = Event.objects.filter(kind__in=moves).values("reservation")
    preempted = Attempt.objects.filter(stop_cause="preempted").values("task")
    shifted = Receipt.objects.filter(time_saved_grams__gt=0).order_by("-time_saved_grams").values("task")[:1]
    return {
        "running_reservation": _reservation(state="running", project__name="segmentation", pool="training"),
        "moved": _reservation(pk__in=moved, pool="batch-north", state="approved"),
        "repeated": _reservation(series__isnull=False),
        "imported": _reservation(purpose="Overnight sweep"),
        "running_task": _task(name="segment-large"),
        "retried": _task(name="convert-shards"),
        "borrowing": _task(name__startswith="transcribe", state="running"),
        "preempted": _task(pk__in=preempted),
        "waiting_gang": _task(name="scale-test"),
        "sweep": _first(Sweep.objects.all(), "tasks"),
        "follower": _task(name="pick-best"),
        "part": _task(name="probe-layers"),
        "class": _first(Project.objects.filter(student_gpus__gt=0), "projects"),
        "lab": _first(Pool.objects.filter(name=lab.POOL), "pools"),
        "lab_node": _node(lab.NODE),
        "lab_task": _task(name=lab.TASK),
        "lab_reservation": _reservation(pool__name=lab.POOL),
        "enforced_cluster": _cluster("stand-in-main"),
        "observed_cluster": _cluster("stand-in-new"),
        "gang_of_pods": _task(name="distributed-finetune"),
        "stuck_pod": _task(name="mistyped-image"),
        "own_pod": _reservation(pool="notebooks", project__name="segmentation"),
        "idle": _reservation(pool="notebooks", project__name="video-models"),
        "maintained": _node("a100-02"),
        "draining": _node("ws-01"),
        "migrating": _node("l4-02"),
        "edge_device": _node("jetson-02"),
        "deferred": _task(reason_code="deferred"),
        "resumable": _task(name="long-finetune"),
        "shifted": _task(pk__in=shifted),
        "statement": _statement("Vision"),
    }


def _cluster(name: str) -> str:
    found = Cluster.objects.filter(name=name).first()
    return reverse("cluster", args=[found.pk]) if found else reverse("clusters")


def _statement(name: str) -> str:
    group = Group.objects.filter(name=name).first()
    return reverse("statement", query={"group": group.pk} if group else None)


def _reservation(**where: object) -> str:
    return _first(Reservation.objects.filter(**where), "reservations")


def _task(**where: object) -> str:
    return _first(Task.objects.filter(**where), "tasks")


def _node(name: str) -> str:
    return _first(Node.objects.filter(name=name), "nodes")


def _first(rows: QuerySet[Any], listing: str) -> str:
    """Link to the first match, or to the list if the visitor has changed the sample data."""
    found = rows.order_by("pk").first()
    return found.get_absolute_url() if found else reverse(listing)
