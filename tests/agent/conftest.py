import contextlib

import pytest

from tests.agent.stand_in_site import JOIN_TOKEN, Site
from tests.support import labs, workstations


@pytest.hookimpl(tryfirst=True)  # before xdist reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "agent" and "lab" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("lab"))  # or each worker would start its own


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
    """Its agent has not started."""
    machine.join(site.url, JOIN_TOKEN)
    return machine


@pytest.fixture
def agent(site, joined):
    joined.start()
    site.exchanges(2)
    return joined
