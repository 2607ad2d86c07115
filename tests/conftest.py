import gc
import os
import shutil
from functools import partial

import environ
import pytest
import time_machine
from django.db import connections
from django.db.backends.sqlite3.base import DatabaseWrapper
from hypothesis import HealthCheck, settings

from scheduling.models import Approver
from scheduling.services.queue import estimates
from tests.support import build, databases
from tests.support.installation import Installation
from tests.support.referee import shared_folder
from tests.support.servers import Postgres, Redis, program
from tests.support.stack import with_room
from tide.accounts import rate_limiter

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# As on SQLite 3.34, which has no RETURNING: `bulk_create` then gives its rows no ids.
DatabaseWrapper.features_class.can_return_columns_from_insert = False
# Pages live for a second, so the slowest of the script compilers never earns its cost.
CHROMIUM_FLAGS = ["--disable-gpu", "--js-flags=--max-opt=2"]
MOSTLY_WAITING = (
    "tests/agent/",
    "tests/browser/test_first_booking.py",
    "tests/processes/test_faults.py",
    "tests/slurm/",
)


def pytest_addoption(parser):
    parser.addoption(
        "--postgres", action="store_true", help="Run on a PostgreSQL server that the tests start."
    )
    parser.addoption("--fault-seconds", type=float, default=15, help="How long the fault run does harm.")
    parser.addoption("--fault-tasks", type=int, default=12, help="How many tasks the agents' fault run has.")
    parser.addoption("--fault-seed", type=int, default=0, help="Chooses its tasks and its faults.")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """pytest-django puts tests without a database last. The long ones go first, or one would end alone."""
    for item in items:
        item.setup, item.runtest = partial(with_room, item.setup), partial(with_room, item.runtest)
        if _mostly_waits(item):
            item.add_marker(pytest.mark.xdist_group("waiting"))
        elif item.path.parent.name == "browser" or "shared_world" in item.fixturenames:  # one for a file
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    items.sort(key=lambda item: item.path.parent.name != "sweep")
    yield
    items.sort(key=lambda item: (not _mostly_waits(item), not _starts_early(item)))
    gc.freeze()  # what is loaded by now stays, so no collection need look at it again


def _mostly_waits(item):
    """One worker takes all of these in turn. If several did at once, cores would stand idle."""
    return item.nodeid.startswith(MOSTLY_WAITING) and not _uses_database(item)


def _uses_database(item):
    needs = set(item.fixturenames)
    return bool(needs & {"db", "transactional_db", "live_server"} or item.get_closest_marker("django_db"))


def _starts_early(item):
    """Tests of the database keep their order: those that commit, and then empty it, must come last."""
    needs = set(item.fixturenames)
    if "control_plane" in needs:
        return True
    if _uses_database(item):
        return False
    return bool(needs & {"installation", "shared"}) or "Installation" in vars(item.module)


@pytest.fixture(scope="session")
def django_db_setup(request, django_test_environment):
    """Each test process has a data folder of its own, so it can use the database there."""
    if not request.config.getoption("--postgres"):
        databases.copy_template(connections.settings["default"]["NAME"])
        return
    url = request.getfixturevalue("postgres").new_database()
    connections.settings["default"] |= environ.Env.db_url_config(url) | {"OPTIONS": {}}
    del connections["default"]  # the next use opens one of the new kind
    databases.load_template(url)


@pytest.fixture
def db(db):
    databases.restart_ids()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("TIDE_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"This may not be skipped here: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def _forget_what_the_process_remembers():
    rate_limiter.local.storage.reset()
    estimates.estimator = estimates.Estimator()


# The cast. The owner and the teammate are the project "vision"; the approver decides for `pool`.


@pytest.fixture
def admin(db):
    return build.user("admin", admin=True)


@pytest.fixture
def approver(pool):
    person = build.user("approver")
    Approver.objects.create(user=person, pool=pool)
    return person


@pytest.fixture
def project(db):
    return build.project("vision")


@pytest.fixture
def owner(project):
    person = build.user("owner", trusted=True)
    build.join(project, person)
    return person


@pytest.fixture
def teammate(project):
    person = build.user("teammate")
    build.join(project, person)
    return person


@pytest.fixture
def stranger(db):
    return build.user("stranger")


@pytest.fixture
def pool(db):
    """The manual pool "main", with one node of 8 GPUs."""
    return build.pool("main", nodes=[8])


@pytest.fixture
def clock():
    """Stands still at 08:00 on the tests' Monday, until `clock.move_to(at(...))`."""
    with time_machine.travel(build.at(8), tick=False) as traveller:
        yield traveller


# Real parts. Each skips, saying why, where it is not to be had.


@pytest.fixture(scope="session")
def shared():
    return shared_folder()


@pytest.fixture(scope="session")
def postgres():
    server = Postgres(fsync=False)
    yield server
    server.close()


@pytest.fixture
def redis():
    server = Redis()
    yield server
    server.close()


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium-headless-shell") or program("chromium")  # the shell is lighter
    # Playwright keeps an event loop on this thread, which Django would take for an async view.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        yield context.new_page()
