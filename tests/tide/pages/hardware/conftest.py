import pytest
from django.test import Client


@pytest.fixture
def node(pool, clock):
    return pool.nodes.get()


@pytest.fixture
def as_admin(admin, clock):
    client = Client()
    client.force_login(admin)
    return client
