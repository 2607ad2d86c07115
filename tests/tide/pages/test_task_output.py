import html
import re

import pytest

from scheduling.models import Task
from scheduling.services import tick
from scheduling.services.tasks import logs
from tests.support import build
from tests.support.api import api, problem
from tests.support.build import at
from tests.support.output import prints
from tests.support.queueing import end, submit

NUMBERED = "".join(f"line {number}\n" for number in range(1, 2501))


@pytest.fixture
def task(client, clock, owner):
    client.force_login(owner)
    build.pool("lab", nodes=[8], backend="local")
    task = submit(owner)
    tick.tick()
    return task


def screen(page):
    return re.search(r'role="log"[^>]*><pre>\n?(.*?)</pre>', page, re.DOTALL)[1]


def link(page, pattern):
    found = re.search(pattern, page)
    return found and html.unescape(found[1]).partition("#")[0]


def test_colours_become_classes_bars_their_last_state_and_markup_text(client, task):
    prints(task, '\x1b[1;31m<b onclick="x">\x1b[0m\n\r 10%\r100%\n')
    assert screen(client.get(task.get_absolute_url()).text) == (
        '<span class="ansi-bold ansi-colour tone-red">&lt;b onclick=&quot;x&quot;&gt;</span>\n100%'
    )


def test_it_is_sent_again_only_when_it_has_changed_and_stops_with_the_task(client, task):
    prints(task, "one\n\r 10%")
    refresh = link(client.get(task.get_absolute_url()).text, r'hx-get="([^"]*/output/[^"]*)"')
    assert client.get(refresh).status_code == 204
    prints(task, "one\n\r 10%\r 20%")
    page = client.get(refresh).text
    assert screen(page) == "one\n 20%"
    end(task)
    Task.objects.update(ended_at=at(8))
    last = client.get(link(page, 'hx-get="([^"]*)"')).text
    assert (screen(last), "hx-get" in last) == ("one\n 20%", False)


@pytest.mark.parametrize("padding", ["", "." * 1500])
def test_it_opens_at_its_end_and_paging_either_way_loses_no_line(client, task, padding):
    prints(task, text := NUMBERED.replace("\n", f"{padding}\n"))
    for first, step, order in (("", "Earlier", -1), ("?offset=0", "Later", 1)):
        address, screens = task.get_absolute_url() + first, []
        while address:
            screens.append(screen(page := client.get(address).text))
            address = link(page, f'href="([^"]*)">{step}<')
        assert len(screens) > 2
        assert "\n".join(screens[::order]) + "\n" == text


def test_a_search_sees_through_colours_and_leads_to_the_line(client, task):
    prints(task, f"{NUMBERED}\rloss 9\r<i>\x1b[31mLoss\x1b[0m 3\nTraceback\n{NUMBERED}")
    page = client.get(task.get_absolute_url(), {"q": "loss "}).text
    assert screen(page).endswith(">2501</a>: &lt;i&gt;<mark>Loss </mark>3\n")
    assert screen(client.get(link(screen(page), 'href="([^"]*)"')).text).split("\n")[1] == "Traceback"
    assert "The first 500 of 5,000 matching lines" in client.get(task.get_absolute_url(), {"q": "LINE"}).text
    assert "No line contains that" in client.get(task.get_absolute_url(), {"q": ".*"}).text


def test_the_api_tails_searches_and_downloads(client, task, owner, stranger):
    prints(task, data := NUMBERED.encode() * 20 + b"\xff\x1b[31mend")
    assert len(data) > logs.PIECE_BYTES
    path, caller = f"/api/v1/tasks/{task.pk}/logs", api(owner)
    tails = [caller.get(f"{path}?tail={lines}").json()["text"] for lines in (0, 2, 10**6)]
    assert (tails[0], tails[1][:10], tails[2][:7]) == ("", "line 2500\n", "line 1\n")
    found = caller.get(f"{path}/search?text=END").json()
    assert found == {"count": 1, "matches": [{"line": 50001, "offset": len(data) - 9, "text": "\ufffdend"}]}
    for reply in (caller.get(f"{path}/download"), client.get(f"/tasks/{task.pk}/output.txt")):
        assert (reply.getvalue(), reply["Content-Disposition"][:10]) == (data, "attachment")
    for route in ("search?text=e", "download"):
        problem(api(stranger).get(f"{path}/{route}"), 403)
    problem(caller.get(f"{path}?tail=-1"), 400)
