"""Every route and method, called by everyone."""

from dataclasses import replace

from django.conf import settings

from tests.tide.sweep.calls import EVERYONE, routes
from tests.tide.sweep.world import PRIVATE, SECRET

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def test_every_route_is_listed(calls):
    assert {route for route, _ in routes()} - {call.route for call in calls} == set()


def test_a_method_that_is_not_listed_does_nothing(make, calls, faults):
    listed = {(call.route, call.method) for call in calls}
    for route, call in {call.route: call for call in calls if call.allowed}.items():
        for method in METHODS if call.is_api else ("GET", "POST"):
            if (route, method) in listed:
                continue
            outcome = make(other := replace(call, method=method, body={}))
            faults.check(
                outcome.status == 405 or (not call.is_api and is_alike(outcome, make(call))), other, outcome
            )
    faults.raise_any()


def test_each_call_works_for_those_who_may_and_tells_nobody_too_much(make, calls, faults):
    seen = set()
    for call in calls:
        for who in EVERYONE:
            outcome = make(call, who)
            words = {word for word in (*PRIVATE.values(), SECRET) if word in outcome.text}
            seen |= words
            faults.check(not words or who not in ("anonymous", "stranger"), call, who, "saw", words)
            if who in call.allowed:
                works = outcome.status < 400 and not outcome.complaint
                faults.check(
                    works and (who == "anonymous" or not is_sent_to_sign_in(outcome)), call, who, outcome
                )
            else:
                faults.check(is_refused(call, who, outcome) and not outcome.changed, call, who, outcome)
    faults.raise_any()
    assert seen == set(PRIVATE.values())  # insiders do see each, so the search can find them


def is_alike(one, other):
    """A page that only shows things answers a POST as it does a GET."""
    return (one.status, one.changed, list(one.fields)) == (other.status, other.changed, list(other.fields))


def is_sent_to_sign_in(outcome):
    return outcome.location.startswith(f"{settings.LOGIN_URL}?next=")


def is_refused(call, who, outcome):
    if not call.allowed and outcome.status == 401:
        return True
    if outcome.status == 404:  # what is personal does not exist for others
        return set(call.allowed) <= {"owner", "admin"} and call.allowed != ("admin",)
    if who != "anonymous":
        # A form comes back with the refusal on it. The same body works for others, so nothing else is wrong.
        return outcome.status == 403 or (outcome.status == 200 and bool(outcome.complaint))
    return outcome.status == 401 if call.is_api else is_sent_to_sign_in(outcome)
