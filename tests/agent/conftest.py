import contextlib

import pytest

from tests.agent.stand_in_site import CREDENTIAL, NODE, Site
from tests.support import labs, workstations
from tide.agent.storage import Identity, Storage


@pytest.hookimpl(tryfirst=True)  # before pytest-django sorts them
def pytest_collection_modifyitems(items):
    """The tests of a shared lab come last and together, so that it does not tick through the others."""

    def place(item):
        needs = item.fixturenames if item.path.parent.name == "agent" else ()
        return "lab" in needs, "small_lab" in needs

    items.sort(key=place)


@pytest.fixture(scope="session")
def alice():
    with workstations.unix_account() as account:
        yield account


@pytest.fixture(scope="session")
def bob():
    with workstations.unix_account() as account:
        yield account


@pytest.fixture(scope="package")  # it ticks for as long as it lives
def lab():
    """Shared, so a test ends its tasks and leaves the server and both agents running."""
    with labs.lab() as lab:
        yield lab


@pytest.fixture(scope="package")
def small_lab():
    """Shared likewise. It has one GPU, so a task starts only once the last has given it back."""
    with labs.lab(machines=["ws1"], gpus=1) as lab:
        yield lab


@pytest.fixture
def site():
    with contextlib.closing(Site()) as site:
        yield site


@pytest.fixture
def machine():
    """It has not joined."""
    with workstations.workstation() as machine:
        yield machine


@pytest.fixture
def joined(site, machine):
    """As `tide-agent join` leaves it. Its agent has not started."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIDE_AGENT_DIR", str(machine.state))
        Storage().save(Identity(site.url, False, machine.name, NODE, CREDENTIAL))
    return machine


@pytest.fixture
def agent(site, joined):
    joined.start()
    site.exchanges(2)
    return joined
