"""The contract's own document generates requests, and judges the replies."""

from collections import Counter

import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.db import close_old_connections
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from hardware.models import Node, Policy
from scheduling.models import Reservation
from tests.support import build
from tests.support.booking import ask
from tests.support.build import at
from tests.support.contract import ROOT, form
from tide.accounts.models import Token
from tide.wsgi import application


@pytest.fixture
def same_connection():
    """A real request ends by closing its connection, which here holds the test's transaction."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def with_real_values(case, data):
    """Generated ids, pools and periods would all be refused, so they are swapped for ones that exist."""
    for name, model in (("reservationId", Reservation), ("nodeId", Node)):
        if name in case.path_parameters:
            case.path_parameters[name] = str(
                data.draw(st.sampled_from(range(3))) + model.objects.earliest("id").pk
            )
    if isinstance(case.body, dict):
        real = form(project="vision") | {"targetPool": "推理池"}
        made_up = data.draw(st.sets(st.sampled_from(sorted(real)), max_size=2))
        case.body |= {key: real[key] for key in case.body if key in real and key not in made_up}


@pytest.mark.usefixtures("clock", "same_connection")
def test_every_operation_answers_200_within_its_schema_and_never_fails(shared, admin, owner):
    pool = build.pool("main", nodes=[8, 4, 0])
    build.pool("推理池")
    Policy.objects.create(pool=pool, name="lab", label="team=lab", taint="lab=only")
    for gpus in (2, 8, 8):
        ask(owner, gpus, at(10), at(12))
    contract = schemathesis.openapi.from_path(shared / "contract/openapi.yaml")
    contract.config.update(base_url=f"http://localhost{ROOT}")
    contract.app = application
    headers = {"Authorization": f"Bearer {Token.issue(admin, 'tests')}", "Accept-Encoding": "identity"}
    successes = Counter()

    for operation in (result.ok() for result in contract.get_all_operations()):
        modes = schemathesis.GenerationMode if operation.body else [schemathesis.GenerationMode.POSITIVE]

        @settings(max_examples=80)
        @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes]), st.data())
        def probe(case, data):
            if data.draw(st.integers(0, 3)) < 3:
                with_real_values(case, data)
            response = case.call(headers=headers)
            checks = [response_schema_conformance, content_type_conformance] * (response.status_code == 200)
            case.validate_response(response, checks=[not_a_server_error, *checks])
            successes[case.operation.label] += response.status_code == 200

        probe()

    assert len(+successes) == 4, successes
