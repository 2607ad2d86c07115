import pytest

from scheduling.services.audit import ledger_faults


@pytest.fixture
def node(pool, clock):
    yield pool.nodes.get()
    assert ledger_faults() == []
