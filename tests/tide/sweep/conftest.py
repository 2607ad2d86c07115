import pytest

from tests.tide.sweep.calls import Caller, listed
from tests.tide.sweep.world import World


@pytest.fixture
def world(db, settings, tmp_path):
    (tmp_path / "index.html").write_text("The frontend")
    settings.TIDE_FRONTEND_DIR, settings.TIDE_EMAIL_URL = tmp_path, "memorymail://"
    settings.TIDE_SAMPLE_DATA = settings.TIDE_IS_DEMO = True  # or the demo's pages would not exist
    return World()


@pytest.fixture
def calls(world):
    return listed(world)


@pytest.fixture
def make(clock, world, monkeypatch):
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
