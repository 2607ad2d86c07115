from django.urls import get_resolver
from rest_framework import serializers

from tide.api.base.fields import Moment, Output


def outputs(base=Output):
    assert get_resolver().url_patterns  # which imports every route's output
    return {each for child in base.__subclasses__() for each in (child, *outputs(child))}


def test_every_row_gives_its_times_in_the_same_format():
    fields = [field for shape in outputs() if hasattr(shape, "Meta") for field in shape().fields.values()]
    assert {type(field) for field in fields if isinstance(field, serializers.DateTimeField)} == {Moment}
