import pytest


@pytest.fixture(autouse=True)
def _desk(clock, pool):
    """It is 08:00, and there is a pool of 8 GPUs."""


@pytest.fixture
def as_(client):
    def signed_in(user):
        client.force_login(user)
        return client

    return signed_in
