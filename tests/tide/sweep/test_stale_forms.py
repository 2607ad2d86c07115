"""Every form that edits something stored, sent after someone else has changed that thing."""

import re
from datetime import datetime, timedelta

import pytest
import time_machine
from django import forms
from django.db import transaction
from django.test import Client

from scheduling.core import ledger
from tests.support import build
from tests.support.forms import form_of, forms_of
from tests.tide.sweep.calls import listed
from tide.accounts import rate_limiter

# Forms that open with values filled in, and yet edit nothing. So does any page whose address ends in "new/".
EDIT_NOTHING = re.compile(
    r"(what-if|new/notebook|new/shell)/$|"
    r"(new|class|links|add|upload|import|invitations|maintenance|reporters|pools|projects)/$|^/(sign-in|join)/"
)
CONFLICT = "while the form was open"


@pytest.fixture(scope="module")
def forms_of_admins(shared_world):
    """The forms that admins can open, each on its own page."""
    found, client, calls = [], Client(), listed(shared_world)
    with time_machine.travel(build.at(8), tick=False), transaction.atomic():
        client.force_login(shared_world.admin)
        for call in {call.route: call for call in calls if call.method == "GET" and not call.is_api}.values():
            rate_limiter.local.storage.reset()
            page = client.get(call.url)
            if page.status_code == 200 and "html" in page["Content-Type"] and not page.streaming:
                found += [form for form in forms_of(page) if form.action == call.path]
        transaction.set_rollback(True)
    return found


@pytest.fixture
def opened(forms_of_admins, world, client):
    client.force_login(world.admin)
    return forms_of_admins


def other_values(form, name):
    """Values to type in place of the one that is shown. Not all of them are valid for every field."""
    now, options = form.data.get(name, []), form.options.get(name, [])
    match form.kinds[name]:
        case "checkbox":
            return [sorted(set(now) ^ {option}) for option in options[:2]]
        case "select":
            return [[option] for option in options if [option] != now][-2:]
        case "number":
            return [[f"{float(now[0] or 0) + more:g}"] for more in (1, 2)]
        case "datetime-local":
            return [[f"{datetime.fromisoformat(now[0]) + timedelta(hours=n):%Y-%m-%dT%H:%M}"] for n in (1, 2)]
        case "text" | "textarea":
            return [[now[0] + letter] for letter in "xy"]
    return []


def save(client, form, **typed):
    """Also confirms, where the page first shows who is affected."""
    rate_limiter.local.storage.reset()
    answer = form.send(client, **typed)
    if seal := answer.status_code == 200 and re.search(r'name="confirm" value="(\w+)"', answer.text):
        return form_of(answer).send(client, confirm=seal[1])
    return answer


def reopen(client, form):
    return form_of(client.get(form.action))


def edit_forms(opened):
    """What a caller does with one is undone before the next."""
    for form in (form for form in opened if "original" in form.data):
        with transaction.atomic():
            yield form
            transaction.set_rollback(True)


def test_every_form_that_opens_with_stored_values_carries_them(opened):
    filled_in = [form for form in opened if any(any(texts) for texts in form.shown.values())]
    forgetful = [form.action for form in filled_in if "original" not in form.data]
    assert [action for action in forgetful if not EDIT_NOTHING.search(action)] == []
    assert sum("original" in form.data for form in opened) >= 18


def test_a_stale_form_takes_back_no_newer_change(client, opened, faults):
    walked = 0
    for stale in edit_forms(opened):
        newer = stale
        for name in stale.kinds:
            for value in other_values(newer, name)[:1] if name in newer.kinds else ():
                if save(client, newer, **{name: value}).status_code == 302:
                    newer = reopen(client, stale)
        faults.check(newer.shown != stale.shown, stale.action, "could not be changed")
        answer = save(client, stale)
        faults.check(answer.status_code == 302, stale.action, "was refused")
        faults.check((after := reopen(client, stale).shown) == newer.shown, stale.action, after, newer.shown)
        walked += 1
    faults.raise_any()
    assert walked >= 18


def test_a_field_that_both_changed_keeps_what_was_typed_and_saves_on_the_second_try(client, opened, faults):
    tried = 0
    for stale in edit_forms(opened):
        for name in (name for name in stale.kinds if len(other_values(stale, name)) == 2):
            theirs, mine = other_values(stale, name)
            save(client, stale, **{name: theirs})
            if (newer := reopen(client, stale).shown) != stale.shown:
                answer = save(client, stale, **{name: mine})
                assert CONFLICT in answer.text, (stale.action, name)
                faults.check(reopen(client, stale).shown == newer, stale.action, name, "was overwritten")
                faults.check(
                    sorted(form_of(answer).shown[name]) == mine, stale.action, name, "lost the typing"
                )
                faults.check(
                    CONFLICT not in save(client, form_of(answer)).text, stale.action, name, "is stuck"
                )
                tried += 1
                break
    faults.raise_any()
    assert tried >= 17


def test_each_comparison_is_made_under_the_lock(client, opened, monkeypatch):
    compared, full_clean = [], forms.BaseForm.full_clean

    def noting(form):
        try:
            ledger.now()
            compared.append(hasattr(form, "original"))
        except ledger.LedgerFault:
            pass
        full_clean(form)

    monkeypatch.setattr(forms.BaseForm, "full_clean", noting)
    under_lock = {}
    for form in edit_forms(opened):
        compared.clear()
        save(client, form)
        under_lock[form.action] = any(compared)
    assert set(under_lock.values()) == {True}, under_lock
