"""A real JupyterLab in a local pool."""

import shutil
import sys
from pathlib import Path

import pytest
import requests

from scheduling.backends.runs import folder_of
from scheduling.backends.sessions import NOTEBOOK_PORTS, IdleRule, says_it_is_idle
from scheduling.services.tasks import logs, sessions
from tests.support import build
from tests.support.attempts import outcome, start, sync_all, task
from tests.support.servers import program, wait_for

# Each test's replica has the id 1, and so the same port. Two Jupyters that start together can both pick it.
pytestmark = pytest.mark.xdist_group("notebooks")


@pytest.fixture
def notebook(owner, settings, tmp_path, monkeypatch):
    """It is launched by the first sync."""
    settings.TIDE_DATA_DIR = tmp_path
    monkeypatch.setenv("HOME", str(tmp_path))
    jupyter = program("jupyter-lab", Path(sys.prefix, "bin"))
    pool = build.pool("main", nodes=[8], backend="local", jupyter_command=str(jupyter))
    yield start(task(owner, pool, "", kind="notebook", grace_s=1))
    shutil.rmtree(tmp_path / "runs", ignore_errors=True)  # which stops its supervisor


def wait_until_it_prints(notebook, words):
    """A sync for each poll would cost as much as Jupyter does."""
    sync_all()
    output = folder_of(notebook.attempts.get().replicas.get()) / "output"
    wait_for(lambda: output.exists() and words in output.read_bytes(), f"the notebook to print {words}")


def state(notebook):
    sync_all()
    return outcome(notebook)[0]


def test_its_link_lets_in_and_another_token_does_not(notebook, owner):
    wait_until_it_prints(notebook, b"listens on")
    assert state(notebook) == "running"
    url = sessions.access(owner, notebook).url.replace("/lab?", "/api/contents?")
    with requests.Session() as session:
        session.trust_env = False
        assert [session.get(each).status_code for each in (url[:-1], url)] == [403, 200]


def test_an_idle_one_warns_and_then_ends(notebook, owner, monkeypatch):
    monkeypatch.setattr("scheduling.backends.sessions.idle_rule", lambda *_: IdleRule(1, 2))
    wait_until_it_prints(notebook, b"released")
    wait_for(lambda: state(notebook) in ("finished", "failed"), "the notebook to end")
    log = logs.read(owner, notebook).text
    said = [line for line in log.splitlines() if line.startswith("Compute Tide")]
    assert len(said) >= 2, log
    assert (says_it_is_idle(said[-2]), "released" in said[-1], state(notebook)) == (True, True, "finished")


def test_notebooks_that_start_together_fall_back_on_different_ports():
    first, second = (set(range(port, port + 5)) for port in NOTEBOOK_PORTS[:2])  # those that Jupyter tries
    assert first.isdisjoint(second)
