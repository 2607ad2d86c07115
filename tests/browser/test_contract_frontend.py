import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect

from scheduling.models import Reservation
from tests.support import build
from tests.support.build import at
from tests.support.pages import sign_in


@pytest.fixture(autouse=True)
def signed_in(transactional_db, clock, page, live_server, settings, tmp_path):
    settings.TIME_ZONE, settings.TIDE_FRONTEND_DIR = "Asia/Shanghai", str(tmp_path)
    shutil.copy(Path(__file__).with_name("contract_frontend.html"), tmp_path / "index.html")
    build.pool("训练池", nodes=[8])
    sign_in(page, live_server, build.user("admin", admin=True))


@pytest.fixture
def other_origin(tmp_path):
    """Another port of the same host, so that the browser does send the session's cookie."""
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()


def book(page, url):
    page.goto(url)
    page.get_by_label("project").fill("大模型预训练")
    page.get_by_label("pool").fill("训练池")
    page.get_by_role("button", name="book").click()
    return expect(page.locator("output"))


def test_a_page_that_knows_only_the_contract_books_and_approves(page, live_server):
    output = book(page, f"{live_server.url}/frontend/")
    output.to_have_text("大模型预训练 训练池 pending 2030-01-07T18:00:00+08:00")
    page.get_by_role("button", name="approve").click()
    output.to_have_text("大模型预训练 训练池 approved 2030-01-07T18:00:00+08:00")
    assert Reservation.objects.get().allocations.get().start == at(10)


def test_a_page_on_another_origin_cannot_until_it_is_configured(page, live_server, other_origin, settings):
    book(page, f"{other_origin}/?api={live_server.url}").to_have_text("refused")
    assert not Reservation.objects.exists()
    settings.CORS_ALLOWED_ORIGINS = [other_origin]
    book(page, f"{other_origin}/?api={live_server.url}").to_contain_text("pending")
