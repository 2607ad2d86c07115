import pytest

from hardware.models import BoardPower, Site
from tests.support import build


@pytest.fixture
def lab(clock, db):
    """A pool whose tasks are deferrable, with eight 1 kW GPUs at the site "home", whose PUE is 1."""
    return thousand_watt_pool("lab", "home")


@pytest.fixture
def far(lab):
    """The same at the site "away"."""
    return thousand_watt_pool("far", "away")


def thousand_watt_pool(name, site):
    BoardPower.objects.get_or_create(name="A100", watts=1000)
    Site.objects.create(name=site, pue=1)
    return build.pool(name, nodes=[8], site=site, backend="local", defer_by_default=True)
