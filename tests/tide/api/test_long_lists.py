"""A list or an object is counted before any of its entries is checked."""

import pytest
from django.urls import get_resolver
from rest_framework import serializers

from tests.support.api import api, problem
from tide.api.base.fields import COLLECTIONS, Input, ModelInput


def inputs(base=Input):
    assert get_resolver().url_patterns  # which imports every route's input
    return {each for child in base.__subclasses__() for each in (child, *inputs(child))}


def test_every_list_and_object_in_the_api_is_refused_by_its_length_alone(db):
    tried = set()
    for shape in inputs() - {ModelInput}:
        for name, field in shape().fields.items():
            if isinstance(field, COLLECTIONS):
                is_object = isinstance(field, serializers.DictField)
                size = max(5000, (getattr(field, "max_length", None) or 0) + 1)
                body = shape(
                    data={name: dict.fromkeys(map(str, range(size))) if is_object else [None] * size}
                )
                assert not body.is_valid()
                assert body.errors[name][0].startswith(f"This has {size:,} entries."), (shape, name)
                tried.add(name)
    assert {"tolerations", "environment", "roles", "labels", "gpus"} <= tried


def test_the_refusal_is_short_and_states_the_limit(owner, pool):
    body = {"roles": [{"command": "true"}], "tolerations": [0] * 200_000}
    reply = api(owner).post("/api/v1/tasks", body)
    assert problem(reply, 400)["errors"] == {
        "tolerations": ["This has 200,000 entries. At most 100 are allowed."]
    }


@pytest.mark.parametrize("inside", [["\0"], {"\0": 1}])
def test_a_refusal_does_not_repeat_a_long_key(owner, inside):
    reply = api(owner).post("/api/v1/tasks", {"k" * 500_000: inside})
    assert "NUL" in problem(reply, 400)["detail"]
    assert len(reply.content) < 1000
