import pytest
import time_machine
from django.db import transaction
from django.test import override_settings

from scheduling.services.queue import estimates
from tests.support import build, databases
from tests.tide.sweep.calls import Caller, listed
from tests.tide.sweep.world import World


@pytest.fixture(scope="module")
def _every_page_exists(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("frontend")).joinpath("index.html").write_text("The frontend")
    demo = {"TIDE_SAMPLE_DATA": True, "TIDE_IS_DEMO": True}
    with override_settings(TIDE_FRONTEND_DIR=folder, TIDE_EMAIL_URL="memorymail://", **demo):
        yield


@pytest.fixture(scope="module")
def shared_world(_every_page_exists, django_db_setup, django_db_blocker):
    """Made once for a file. Each test's transaction nests in this one, and is undone as usual."""
    with django_db_blocker.unblock(), transaction.atomic():
        databases.restart_ids()
        estimates.estimator = estimates.Estimator()
        with time_machine.travel(build.at(8), tick=False):
            world = World()
        yield world
        transaction.set_rollback(True)


@pytest.fixture
def world(shared_world, db, clock):
    return shared_world


@pytest.fixture
def calls(world):
    return listed(world)


@pytest.fixture
def make(world, monkeypatch):
    return Caller(world, monkeypatch)


@pytest.fixture
def faults():
    """A sweep goes on after a fault, so that one run shows them all."""

    class Faults(list):
        def check(self, is_right, *about):
            if not is_right:
                self.append(" | ".join(map(str, about)))

        def raise_any(self):
            if self:
                pytest.fail("\n".join(self), pytrace=False)

    return Faults()
