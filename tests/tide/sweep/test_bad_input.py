"""Each call that works, spoilt in one way at a time."""

import re
from dataclasses import replace

import pytest
from django import forms
from django.conf import settings
from drf_spectacular.generators import SchemaGenerator

from tide.pages.support import LocalDateTimeField

HUGE = "9" * 30
LAST_MOMENT = "9999-12-31T23:59:00-12:00"
# By JSON type: values that must be refused, and values that may be taken but must not break anything.
JSON_VALUES = {
    "integer": (["1", 1e300], [2**31 - 1]),
    "number": (["1", 1e300], [1e-300]),
    "boolean": (["yes"], []),
    "string": ([["x"], "9" * 100_000], [HUGE]),
    "date-time": ([1, LAST_MOMENT], ["2999-12-31T00:00:00Z"]),
    "array": (["x", [[{}]]], [[2**31 - 1], [HUGE]]),
    "object": (["x"], [{"a": [1]}]),
}
FORM_VALUES = {
    forms.IntegerField: (["nan", HUGE], []),  # which includes floats
    forms.DateField: (["soon"], ["9999-12-31"]),
    LocalDateTimeField: ([LAST_MOMENT], ["2999-12-31T00:00"]),
    forms.ChoiceField: ([HUGE], []),
    forms.CharField: ([], [HUGE * 10]),
}
ABOUT_TIME = re.compile("date|day|month|first|last|start|end|after|before|since|until|from")


@pytest.fixture
def usable(calls):
    """One call for each route and method."""
    return list({(call.route, call.method): call for call in reversed(calls) if call.allowed}.values())


@pytest.fixture
def described():
    """A call's operation in the API's own OpenAPI document, so that a new field is tried unasked."""
    document = SchemaGenerator().get_schema(public=True)

    def whole(schema):
        if parts := schema.get("allOf") or schema.get("oneOf"):
            return whole(parts[0])
        return (
            document["components"]["schemas"][schema["$ref"].split("/")[-1]] if "$ref" in schema else schema
        )

    def operation(call):
        paths = [
            path for path in document["paths"] if re.fullmatch(re.sub("{.*?}", "[^/]+", path), call.path)
        ]
        return (
            document["paths"][min(paths, key=lambda path: path.count("{"))][call.method.lower()]
            if paths
            else {}
        )

    def json_fields(schema):
        for name, field in whole(schema).get("properties", {}).items():
            kind = (field := whole(field)).get("type", "object")
            yield (
                name,
                "date-time"
                if field.get("format") == "date-time"
                else kind
                if isinstance(kind, str)
                else kind[0],
            )

    def describe(call):
        found = operation(call)
        body = found.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
        return [each["name"] for each in found.get("parameters", []) if each["in"] == "query"], dict(
            json_fields(body)
        )

    return describe


def is_refused(outcome, status, cause):
    return outcome.status == status and cause in outcome.complaint and not outcome.changed


def test_a_body_that_cannot_be_read_is_refused_with_the_cause(make, usable, faults):
    too_much = b"x" * settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    json_bodies = [
        (b'{"a": ', 400, "not valid JSON"),
        (b"[]", 400, "must be a JSON object"),
        (b'{"a": "\\u0000"}', 400, "NUL"),
        (b'{"a": "%s"}' % too_much, 413, "larger than"),
    ]
    form_bodies = [(b"a=%00", 400, "NUL"), (b"a=" + too_much, 413, "larger than")]
    for call in usable:
        if call.method != "GET" and not (call.is_api and call.is_upload):
            for body, status, cause in json_bodies if call.is_api else form_bodies:
                outcome = make(replace(call, body=body))
                faults.check(is_refused(outcome, status, cause), call, body[:20], outcome)
    faults.raise_any()


def test_a_nul_or_a_huge_number_in_an_address_is_refused(make, usable, faults):
    for call in usable:
        outcome = make(call.asking(q="\0"))
        faults.check(is_refused(outcome, 400, "NUL"), call, outcome)
        for part in re.finditer(r"(?<=/)(\d+|main|pods(?=/))(?=/|$)", call.path):
            for spoilt, status in (("9" * 18, 404), (HUGE, 404), ("%00", 400)):
                other = replace(call, url=call.url[: part.start()] + spoilt + call.url[part.end() :])
                outcome = make(other)
                # Some go back to a list instead, and say there that the row is gone.
                is_told = outcome.status in (status, 302) and (
                    outcome.complaint or spoilt in outcome.location
                )
                faults.check(is_told and not outcome.changed, other, outcome)
    faults.raise_any()


def test_no_value_in_a_query_breaks_anything(make, calls, described, faults):
    tried = set()
    for call in (call for call in calls if call.allowed and call.method in ("GET", "DELETE")):
        for name in {*described(call)[0], *make(call).asked_for}:
            if (call.route, name) not in tried:
                tried.add((call.route, name))
                for value in [HUGE, "9999-12-31"] if ABOUT_TIME.search(name) else [HUGE]:
                    outcome = make(other := call.asking(**{name: value}))
                    faults.check(outcome.status < 500, other, outcome)
    faults.raise_any()
    assert len(tried) > 200


def test_a_json_field_of_the_wrong_type_or_size_is_refused_by_name(make, usable, described, faults):
    tried = 0
    for call in (call for call in usable if call.is_api):
        for name, kind in described(call)[1].items():
            wrong, odd = JSON_VALUES[kind]
            tried += 1
            for value in wrong:
                outcome = make(call.sending(**{name: value}))
                faults.check(is_refused(outcome, 400, f'"{name}'), call, name, str(value)[:30], outcome)
            for value in (*odd, None):
                outcome = make(call.sending(**{name: value}))
                faults.check(outcome.status < 500, call, name, value, outcome)
    faults.raise_any()
    assert tried > 200


def test_a_form_field_of_the_wrong_type_or_size_comes_back_with_its_error(make, usable, faults):
    tried = 0
    for call in (call for call in usable if not call.is_api and call.method == "POST"):
        for name, field in make(call).fields.items():
            wrong, odd = next(
                (each for kind, each in FORM_VALUES.items() if isinstance(field, kind)), ([], [])
            )
            tried += 1
            for value in [] if field.disabled else wrong + odd:
                outcome = make(call.sending(**{name: value}))
                was_told = value in odd or (outcome.complaint and not outcome.changed)
                faults.check(outcome.status < 500 and was_told, call, name, value[:30], outcome)
    faults.raise_any()
    assert tried > 100
