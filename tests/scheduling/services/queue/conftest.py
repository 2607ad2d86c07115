import pytest

from tests.support import build


@pytest.fixture
def lab(db, clock):
    """The local pool "lab", with one node of 8 GPUs."""
    return build.pool("lab", nodes=[8], backend="local")
