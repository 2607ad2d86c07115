"""Approvals sent at the same instant to several server processes."""

import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import requests

from tests.support import mig
from tests.support.contract import MINIMAL, ROOT
from tests.support.installation import Installation


@pytest.fixture
def desk(request, tmp_path):
    """An installation with one node of 8 GPUs, and its admin's session."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else ""
    installation = Installation(tmp_path, DATABASE_URL=url).migrated()
    (tmp_path / "nodes.csv").write_text("name,gpu_model,gpus,cpus,memory_gb\nn1,A100,8,64,512\n")
    set_up = 'call_command("import_nodes", "nodes.csv", "--pool", "main")'
    return installation, installation.add_user("admin", "--admin", set_up=set_up)


def web_processes(installation, application):
    options = f"--workers 4 --threads 10 --preload --bind 127.0.0.1:{installation.port}".split()
    return installation.running([sys.executable, "-m", "gunicorn", *options, application])


def race(installation, admin, *, requests_made, gpus_each, year, **terms):
    """Make requests for one period, approve them all at once, and count the answers."""
    root = installation.url + ROOT
    period = {"start": f"{year}-01-07T10:00:00Z", "end": f"{year}-01-07T12:00:00Z"}
    body, address = (
        {"pool": "main", "gpus": gpus_each, **period, **terms},
        f"{installation.url}/api/v1/reservations",
    )
    ids = [admin.post(address, json=body).json()["id"] for _ in range(requests_made)]
    together = Barrier(requests_made)

    def approve(pk):
        with requests.Session() as session:
            session.trust_env, session.headers = False, {**admin.headers, **MINIMAL}
            together.wait()
            return session.post(f"{root}/reservations/{pk}/lifecycle", json={"action": "approve"}).status_code

    with ThreadPoolExecutor(requests_made) as threads:
        return Counter(threads.map(approve, ids))


@pytest.mark.parametrize("desk", ["sqlite", "postgresql"], indirect=True)
def test_exactly_as_many_win_as_there_is_room_for(desk, next_year):
    installation, admin = desk
    with web_processes(installation, "tests.processes.loaded_site"):
        assert race(*desk, requests_made=40, gpus_each=1, year=next_year) == {200: 8, 409: 32}
        assert race(*desk, requests_made=2, gpus_each=6, year=next_year + 1) == {200: 1, 409: 1}
        admin.patch(f"{installation.url}/api/v1/pools/main", json={"gpu_sharing": True}).raise_for_status()
        assert race(*desk, requests_made=24, gpus_each=0.4, year=next_year + 2) == {200: 16, 409: 8}
        dgx = {"files": ("dgx.xml", mig.xml("1g.10gb " * 7, "4g.40gb 1g.10gb 1g.10gb"))}
        admin.post(f"{installation.url}/api/v1/nodes/import", {"pool": "main"}, files=dgx).raise_for_status()
        slices = race(*desk, requests_made=16, gpus_each=1, year=next_year + 3, mig_profile="1g.10gb")
        assert slices == {200: 9, 409: 7}
    installation.tide("check_ledger")


@pytest.mark.parametrize("desk", ["postgresql"], indirect=True)
def test_without_the_lock_the_same_race_promises_a_gpu_twice(desk, next_year):
    installation, _ = desk

    def double_books(year):
        race(*desk, requests_made=40, gpus_each=1, year=year)
        return "shares GPUs" in installation.tide("check_ledger", check=False).stdout

    with web_processes(installation, "tests.processes.unlocked_site"):
        assert any(double_books(year) for year in range(next_year, next_year + 5))
