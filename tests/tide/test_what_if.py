from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from scheduling.models import WhatIf
from scheduling.services.queue import what_if
from tests.support import build
from tests.support.build import at
from tests.support.queueing import end, run, submit

PAGE = "/scheduler/what-if/"
ASKED = {"gpus": 16, "days": 30, "copies": 2}


@pytest.fixture
def history(owner, admin, client, clock):
    """Two tasks of an hour that each fill the pool, so that the second waited an hour."""
    build.pool("lab", nodes=[8], backend="local")
    for hour, task in enumerate([submit(owner, gpus=8, hours=2) for _ in range(2)], 9):
        run(task)
        clock.move_to(at(hour))
        end(task)
    client.force_login(admin)


def test_an_admin_asks_a_worker_answers_and_the_answer_can_be_kept_as_a_file(history, client):
    assert "Waiting for a worker" in client.post(PAGE, ASKED, follow=True).text
    what_if.answer_all()
    measures = WhatIf.objects.get().answer["measures"]
    assert measures["gpus"] == [[8, 8], [24, 24]]
    assert [waits[0] for waits in measures["longest_wait_h"]] == pytest.approx([1, 0], abs=0.01)
    assert "0.50 h" in client.get(PAGE).text
    file = client.get(PAGE, {"download": ""}).text
    assert "+16 GPUs" in file
    assert "<svg" in file
    assert not any(link in file for link in ("href=", "src=", "url("))


def test_deleting_a_question_stops_its_replay(history, client, monkeypatch):
    def delete_meanwhile(scenario, variants, copies, progress):
        client.post(PAGE, {"action": "delete"})
        progress(1, 2)
        pytest.fail("The replay went on.")

    client.post(PAGE, ASKED)
    monkeypatch.setattr(what_if, "PROGRESS_EVERY_S", 0)
    monkeypatch.setattr(what_if, "compare", delete_meanwhile)
    what_if.answer_all()
    assert not WhatIf.objects.exists()


def test_a_tab_that_shows_a_deleted_question_is_told_so(history, client):
    address = client.post(PAGE, ASKED).url
    client.post(address, {"action": "delete"})
    assert "has been deleted" in client.post(address, {"action": "delete"}, follow=True).text
    assert client.get(address, headers={"HX-Request": "true"})["HX-Redirect"] == PAGE


def test_a_question_that_cannot_be_answered_is_refused_at_once(history, client, clock, admin):
    assert "Say what would change" in client.post(PAGE, ASKED | {"gpus": 0}).text
    assert "Choose the group" in client.post(PAGE, ASKED | {"weight": 2}).text
    assert "half_life_h must be from 1" in client.post(PAGE, ASKED | {"half_life_h": 0}).text
    clock.move_to(at(8, day=3))
    assert "No task was submitted" in client.post(PAGE, ASKED | {"days": 1}).text
    assert not WhatIf.objects.exists()


def test_the_api_takes_several_variants(history, client):
    variants = [{"changes": [{"kind": "nodes", "value": count}]} for count in (1, 2)]
    body, route = {"variants": variants, "copies": 1}, "/api/v1/scheduler/what-ifs"
    assert client.post(route, body, content_type="application/json").status_code == 202
    what_if.answer_all()
    assert client.get(route).json()[0]["answer"]["measures"]["gpus"] == [[8], [16], [24]]


def test_the_command_compares_variants_of_the_same_history(history, tmp_path):
    out, page = StringIO(), tmp_path / "page.html"
    flags = f"--history 7 --add-nodes 1x4 --versus --add-nodes 1 --weight default=2 --copies 1 --page {page}"
    call_command("simulate", *flags.split(), stdout=out, stderr=StringIO())
    assert "As it is +1 node of 4 +1 node, default: weight 2 GPUs 8 12 (+50%) 16 (+100%)" in " ".join(
        out.getvalue().split()
    )
    assert "Side by side" in page.read_text()
    with pytest.raises(CommandError, match="There is no group 'nobody'"):
        call_command("simulate", "--history=7", "--quota=nobody=1")
