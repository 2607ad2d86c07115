import pytest

from scheduling.services import reservations
from tests.support.booking import book
from tests.support.build import at


@pytest.fixture
def booked(owner, admin):
    return book(owner, admin, 2, at(9), at(11), purpose="A secret model")


@pytest.fixture
def amendment(booked, owner):
    return reservations.edit(owner, booked.pk, {"end": at(12)}, "A secret reason").amendment
