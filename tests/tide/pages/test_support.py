from datetime import UTC, datetime, timedelta

import pytest
from django import forms
from django.http import HttpResponse
from django.template import Context, Template
from django.utils import timezone

from scheduling.errors import Conflict, Invalid
from scheduling.models import Reservation, Task
from tide.pages.support import IdempotencyKeyField, LocalDateTimeField, go_back, paginate, refusals_on
from tide.pages.support.refusals import RefusalMiddleware


class Period(forms.Form):
    start = LocalDateTimeField(help_text="Not before <now>.")
    end = LocalDateTimeField(required=False)
    key = IdempotencyKeyField()


@pytest.fixture(autouse=True)
def in_berlin():
    with timezone.override("Europe/Berlin"):
        yield


def draw(source, **context):
    return Template(source).render(Context(context))


def test_a_period_over_a_clock_change_has_its_real_length():
    form = Period({"start": "2027-10-31T00:00", "end": "2027-10-31T06:00"})
    assert form.is_valid()
    assert form.cleaned_data["end"] - form.cleaned_data["start"] == timedelta(hours=7)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("2027-03-28T02:30", "02:30 on 28 March 2027 does not exist in Europe/Berlin"),
        ("2027-10-31T02:30", "Add +02:00 for the first or +01:00 for the second"),
        ("2027-02-30T10:00", "Enter a date and time"),
        ("0001-01-01T00:00+05:00", "Enter a date and time"),
        ("03/04/2027 10:00", "Enter a date and time"),
    ],
)
def test_a_time_is_never_guessed(text, problem):
    form = Period({"start": text})
    assert problem in form.errors["start"][0]
    assert 'aria-invalid="true"' in str(form)


def test_a_repeated_time_survives_being_edited():
    second = datetime(2027, 10, 31, 1, 30, tzinfo=UTC)
    shown = str(Period(initial={"start": second})["start"])
    assert 'type="text" name="start" value="2027-10-31T02:30+01:00"' in shown
    assert LocalDateTimeField().clean("2027-10-31T02:30+01:00") == second


def test_the_picker_shows_a_time_from_a_link_in_the_viewers_zone():
    shown = str(Period({"start": "2027-01-04T08:00:00Z"})["start"])
    assert 'type="datetime-local" name="start" value="2027-01-04T09:00"' in shown


def test_help_stays_text_and_each_opened_form_has_its_own_key():
    assert "Not before &lt;now&gt;." in str(Period())
    assert Period()["key"].value() != Period()["key"].value()


def test_refusals_land_on_their_field_or_else_on_the_form():
    form = Period({"start": "2027-01-04T08:00"})
    for refusal in Invalid.at("begin", "Too soon."), Invalid.at("pool", "Closed."), Conflict("Taken."):
        with refusals_on(form, begin="start"):
            raise refusal
    assert form.errors == {"start": ["Too soon."], "__all__": ["Closed.", "Taken."]}


def test_an_uncaught_refusal_is_a_page_with_its_status(rf):
    response = RefusalMiddleware(HttpResponse).process_exception(rf.get("/"), Conflict("<n1> is taken."))
    assert response.status_code == 409
    assert "&lt;n1&gt; is taken." in response.text


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/tasks/?page=2", "/tasks/?page=2"), ("//example.org/", "/"), ("/a\nb", "/"), ("", "/")],
)
def test_going_back_never_leaves_the_site(rf, wanted, reached):
    assert go_back(rf.post("/", {"next": wanted}), "/").url == reached


@pytest.mark.parametrize(("asked", "number"), [("2", 2), ("99", 3), ("two", 1)])
def test_a_page_that_does_not_exist_gives_one_that_does(rf, asked, number):
    assert paginate(rf.get("/", {"page": asked}), range(120)).number == number


def test_every_state_has_a_badge_with_an_icon_and_a_colour(settings):
    colours = (settings.ASSETS_DIR / "static/css/tokens.css").read_text()
    for model in Reservation, Task:
        for state, _ in model._meta.get_field("state").choices:
            assert "<svg" in draw("{% state_badge state %}", state=state)
            assert f".state-{state}" in colours


def test_a_meter_never_overflows_and_copes_with_no_total():
    assert 'x="75.0%" width="25.0%"' in draw('{% meter 8 "Used" green=6 blue=6 %}')
    assert 'aria-label="Used: 0%"' in draw('{% meter 0 "Used" green=0 %}')
