import re
from datetime import date

import pytest
from django.template import Context, Template
from django.utils import timezone

from hardware.models import CarbonSource, Gpu, Node
from scheduling.core import bulk
from scheduling.services import reservations
from scheduling.services.reports import timeline as entries
from scheduling.services.reservations import Action
from tests.support import build
from tests.support.attempts import start, task
from tests.support.booking import ask, book, task_holding
from tests.support.build import at
from tide.pages.timeline import bands, lanes, strips
from tide.pages.timeline.drawing import Timeline
from tide.pages.timeline.window import Window

pytestmark = pytest.mark.usefixtures("clock")
MONDAY = Window(date(2030, 1, 7), "day")


def drawn(pool, **options):
    return Timeline(pool, list(pool.nodes.all()), MONDAY, **options)


def boxes(svg):
    """Left, top, width and height."""
    found = re.findall(r'<svg x="(\S+)%" y="(\d+)" width="(\S+)%" height="(\d+)"', svg)
    return [tuple(map(float, box)) for box in found]


def test_a_bar_covers_its_period_and_its_gpus(pool, owner, admin):
    book(owner, admin, 2, at(12), at(18))
    timeline = drawn(pool)
    [lane] = timeline.lanes.values()
    assert boxes(timeline.bars) == [(50, lane.top, 25, 2 * lane.row_px)]


def test_an_unknown_pool_is_not_found_and_the_open_ones_are_named(client, pool, owner):
    client.force_login(owner)
    reply = client.get("/timeline/?pool=mian")
    assert reply.status_code == 404
    assert "The open pools are: main." in reply.text


def test_the_dates_can_wrap_between_them_across_new_year(client, pool, owner):
    client.force_login(owner)
    page = client.get("/timeline/?date=2030-12-30").text
    assert "<span>Mon 30 Dec –</span> <span>Wed 1 Jan 2031</span>" in page


def test_scattered_gpus_make_a_box_for_each_run():
    lane = lanes.Lane(Node(), [entries.GpuRow(index, "A100", True) for index in (0, 1, 3, 4)], 0, 10)
    assert list(lane.extents(0b11001)) == [(2, 10), (22, 20)]


def test_a_request_lies_on_its_gpus_unless_it_would_hide_something(pool, owner, admin):
    book(owner, admin, 4, at(12), at(18))
    fits, rival, conflict = (ask(owner, gpus, at(12), at(18)) for gpus in (4, 4, 8))
    timeline = drawn(pool)
    [overflow] = timeline.overflow_rows
    in_lanes = [each.get_absolute_url() in timeline.bars for each in (fits, rival, conflict)]
    assert (in_lanes, len(boxes(overflow.bars))) == ([True, False, False], 2)


def test_closed_requests_are_drawn_only_when_asked_for(pool, owner):
    reservations.act(owner, ask(owner, 1, at(12), at(18)).pk, Action.CANCEL)
    assert drawn(pool).overflow_rows == []
    assert "state-cancelled" in drawn(pool, closed=True).overflow_rows[0].bars


def test_a_task_lies_along_the_foot_of_its_reservation(pool, owner, admin):
    running = reservations.act(admin, book(owner, admin, 1, at(9), at(18)).pk, Action.START)
    work = start(task(owner, pool, reservation=running), inside=running)
    assert work.get_absolute_url() in drawn(pool).bars
    (_, top, _, height), (_, task_top, _, task_height) = boxes(drawn(pool).bars)
    assert top < task_top
    assert task_top + task_height == top + height


def test_tasks_on_the_first_gpus_leave_their_reservations_label_clear(owner, admin):
    pool = build.pool("main", nodes=[8] * 6)
    running = reservations.act(admin, book(owner, admin, 8, at(9), at(18)).pk, Action.START)
    for gpus in (0b1, 0b110, 0b11111000):
        task_holding(owner, running.allocations.get().node, gpus, at(8), at(12), within=running)
    (_, reached, _, _), *tasks = boxes(drawn(pool).bars)
    reached += bands.LABEL_PX
    assert len(tasks) == 3
    for _, top, _, height in tasks:
        assert top >= reached
        reached = top + height


def test_too_many_tasks_are_cut_and_the_page_says_so(pool, owner, monkeypatch):
    for gpu in range(3):
        start(task(owner, pool), first_gpu=gpu)
    assert not drawn(pool).lacks_tasks
    monkeypatch.setattr(entries, "MAX_TASK_ALLOCATIONS", 2)
    assert (drawn(pool).lacks_tasks, len(boxes(drawn(pool).bars))) == (True, 2)


def test_a_projects_name_stays_text(pool, owner, admin):
    book(owner, admin, 2, at(12), at(18), project='<img src="x">')
    assert "<img" not in drawn(pool).bars
    assert "&lt;img" in drawn(pool).bars


def test_a_nodes_name_and_model_stay_text_and_long_ones_are_cut(pool):
    Node.objects.update(name="<i>" + "n" * 30, state=Node.State.DRAINING)
    Gpu.objects.update(model='NVIDIA "><i>')
    timeline = drawn(pool)
    assert "<i>" not in timeline.labels + timeline.lines
    assert f">&lt;i&gt;{'n' * 19}…</text>" in timeline.labels
    assert ">8 × &quot;&gt;&lt;i&gt;</text>" in timeline.labels
    assert "&#10;Draining" in timeline.lines


def test_the_day_that_the_clocks_go_back_has_25_hours():
    with timezone.override("Europe/Berlin"):
        window = Window(date(2027, 10, 31), "day")
        assert (window.end - window.start).total_seconds() == 25 * 3600
        assert (52, "12:00") in window.hours()


def test_the_strips_show_the_peak_reserved_and_no_carbon_without_a_source(pool, owner, admin):
    for hour in (10, 11, 14):
        book(owner, admin, 2, at(hour), at(hour + 2))
    assert strips.load(pool, 8, MONDAY).scale == "peak 4 of 8"
    assert strips.carbon(pool, MONDAY) is None
    CarbonSource.objects.create(site=pool.site, kind="fixed", basis="direct", fixed_grams_per_kwh=120)
    assert (strips.carbon(pool, MONDAY).scale, len(strips.carbon(pool, MONDAY).columns)) == ("120 g/kWh", 24)


def test_a_large_pool_is_paged_in_counting_order_and_every_node_has_room_for_its_name(client, owner):
    pool = build.pool("large")
    nodes = bulk.create([Node(pool=pool, name=f"gpu-{number}") for number in range(130)])
    Gpu.objects.bulk_create(Gpu(node=node, index=index) for node in nodes for index in range(node.pk % 9))
    client.force_login(owner)
    first, second = (client.get(f"/timeline/?page={n}").context["timeline"].lanes.values() for n in (1, 2))
    assert min(lane.height for lane in first) >= lanes.MIN_LANE_PX
    assert [lane.node.name for lane in second] == ["gpu-128", "gpu-129"]


@pytest.mark.parametrize("query", ["date=9999-12-31&view=year", "date=x&page=-1", "q=nothing"])
def test_a_bad_address_gives_a_page_all_the_same(client, pool, owner, query):
    client.force_login(owner)
    assert client.get(f"/timeline/?{query}").status_code == 200


def test_a_nodes_calendar_shows_only_that_node_and_a_drag_books_it(rf, pool, owner, admin):
    other = build.node(pool, "other")
    here, there = (book(owner, admin, 1, at(9), at(10), named_nodes=[node.pk]) for node in pool.nodes.all())
    context = Context({"node": other})
    context.request = rf.get("/")
    text = Template("{% load timeline %}{% node_calendar node %}").render(context)
    assert (here.get_absolute_url() in text, there.get_absolute_url() in text) == (False, True)
    assert f"node={other.pk}" in text
