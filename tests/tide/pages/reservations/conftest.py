import pytest

from scheduling.services import reservations
from tests.support.booking import book
from tests.support.build import at


@pytest.fixture(autouse=True)
def _desk(clock, pool):
    """It is 08:00, and there is a pool of 8 GPUs."""


@pytest.fixture
def booked(owner, admin):
    return book(owner, admin, 2, at(9), at(11), purpose="A secret model")


@pytest.fixture
def amendment(booked, owner):
    return reservations.edit(owner, booked.pk, {"end": at(12)}, "A secret reason").amendment


@pytest.fixture
def as_(client):
    def signed_in(user):
        client.force_login(user)
        return client

    return signed_in
