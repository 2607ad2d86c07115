import pytest

from tests.support import slurm_looks


@pytest.fixture
def cluster(clock, owner):
    """The pool "gpu", with gpu1 and gpu2 of two GPUs each."""
    return slurm_looks.Cluster(owner)
