"""Edit forms save only what was changed, however long they were open.

A form carries the values that it was opened with. When it is posted, each field is compared three ways:

    typed = original                 the stored value is kept, whatever it is now
    stored = original, or = typed    the typed value is saved
    otherwise                        the field gets an error, and keeps what was typed

A form that is drawn again carries the present values, so saving it a second time replaces them.
"""

from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import orjson
from django import forms
from django.http import HttpResponse, QueryDict
from django.utils.text import Truncator, normalize_newlines
from django.utils.translation import gettext

from hardware.phrases import Phrase
from scheduling.core import ledger
from tide.common import formats
from tide.pages.support.responses import Request

ORIGINAL = "original"  # the hidden input, which forms/errors.html draws
MAX_SHOWN_CHARACTERS = 200

Inputs = dict[str, list[str]]  # what a browser posts for one field, or for a whole formset
Arguments = ParamSpec("Arguments")


def edit_view(
    view: Callable[Concatenate[Request, Arguments], HttpResponse],
) -> Callable[Concatenate[Request, Arguments], HttpResponse]:
    """Runs a POST under the lock, so that the row cannot change between the comparison and the write."""

    @wraps(view)
    def locked(request: Request, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> HttpResponse:
        if request.method != "POST":
            return view(request, *args, **kwargs)
        with ledger.locked():
            return view(request, *args, **kwargs)

    return locked


def merge_edits(
    form: forms.BaseForm,
    *formsets: forms.BaseFormSet,
    stored: Mapping[str, Any] | None = None,
    together: Collection[str] = (),
) -> set[str]:
    """Make `form` an edit form, before it is validated. Returns the names of the fields that were edited.

    The stored values are the form's initial ones, unless `stored` gives others. A formset counts as one
    field, named by its prefix. Editing one of the fields in `together` counts as editing them all. A post
    without the original values, as from a script, edits every field.
    """
    secrets = {name for name, field in form.fields.items() if isinstance(field.widget, forms.PasswordInput)}
    stored = {name: value for name, value in (stored or form.initial).items() if name not in secrets}
    present = {name: _inputs(name, field, stored.get(name)) for name, field in form.fields.items()}
    present |= {str(formset.prefix): _stored_rows(formset) for formset in formsets}
    disabled = {name for name, field in form.fields.items() if field.disabled}
    shown = {name: _normalised(inputs) for name, inputs in present.items() if name not in disabled}
    form.original = orjson.dumps(shown).decode()  # type: ignore[attr-defined]
    if ORIGINAL not in form.data:
        return set(present)
    if (original := _parsed(form.data[ORIGINAL])) is None:
        form.add_error(
            None, Phrase("The values that this form was opened with cannot be read. Check it, and save.")
        )
        return set()

    data = QueryDict(mutable=True)
    data.update(form.data)
    typed = {name: _typed(name, field, data) for name, field in form.fields.items()}
    typed |= {str(formset.prefix): _typed_rows(formset, data) for formset in formsets}
    edited = {name for name in present if _normalised(typed[name]) != original.get(name, {})}
    edited |= set(together) if edited & set(together) else set()
    edited -= {name for name in disabled if name not in data}
    for name in present.keys() - edited:
        for key in typed[name]:
            data.pop(key, None)
        for key, texts in present[name].items():
            data.setlist(key, texts)
    form.data = data
    for formset in formsets:
        if formset.prefix not in edited:
            data[formset.add_prefix("TOTAL_FORMS")] = str(len(formset.initial or ()) + formset.extra)
        # Django would drop an added row that equals the initial row at its position.
        formset.data, formset.initial = data, None

    for name in sorted(edited):
        now = _normalised(present[name])
        if now != _normalised(typed[name]) and (name in disabled or now != original.get(name)):
            _report_conflict(form, name, present[name])
    return edited


def _inputs(name: str, field: forms.Field, value: Any) -> Inputs:
    """What a browser would post for a field that shows this value."""
    if isinstance(field.widget, forms.CheckboxInput):
        return {name: ["on"] if value else []}
    shown: Any = field.widget.format_value(field.prepare_value(plain_number(value)))
    return {name: shown if isinstance(shown, list) else [shown or ""]}


def plain_number(value: Any) -> Any:
    """A stored 1024.0 is shown as 1024."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _typed(name: str, field: forms.Field, data: QueryDict) -> Inputs:
    return _inputs(name, field, field.widget.value_from_datadict(data, {}, name))


def _stored_rows(formset: forms.BaseFormSet) -> Inputs:
    inputs: Inputs = {}
    for number, row in enumerate(formset.initial or ()):
        for name, field in formset.empty_form.fields.items():
            inputs |= _inputs(f"{formset.prefix}-{number}-{name}", field, row.get(name))
    return inputs


def _typed_rows(formset: forms.BaseFormSet, data: QueryDict) -> Inputs:
    prefix = f"{formset.prefix}-"
    return {key: texts for key, texts in data.lists() if key.startswith(prefix) and "_FORMS" not in key}


def _normalised(inputs: Inputs) -> Inputs:
    """Without the differences that a browser makes by itself: line ends, order, and empty inputs."""
    cleaned = {key: [normalize_newlines(text).strip() for text in texts] for key, texts in inputs.items()}
    return {key: sorted(texts) for key, texts in cleaned.items() if any(texts)}


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        original = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    return original if isinstance(original, dict) else None


def _report_conflict(form: forms.BaseForm, name: str, present: Inputs) -> None:
    field = form.fields.get(name)
    if field and field.disabled:
        form.add_error(name, Phrase("This can no longer be changed. Save again to keep it as it is now."))
        return
    texts = [text for texts in present.values() for text in texts if text]
    if field and isinstance(field.widget, forms.CheckboxInput):
        texts = [gettext("ticked") if texts else gettext("not ticked")]
    elif isinstance(field, forms.ChoiceField):
        labels = {str(value): formats.worded(str(label)) for value, label in field.widget.choices}
        texts = [labels.get(text, text) for text in texts]
    now = Truncator(", ".join(texts)).chars(MAX_SHOWN_CHARACTERS)
    if field:
        changed = gettext("This was changed to {value} while the form was open.")
    else:
        changed = gettext("The rows below were changed to {value} while the form was open.")
    changed = changed.format(value=f"“{now}”" if now else gettext("empty"))
    advice = gettext("Nothing was saved. Save again to replace that with yours.")
    form.add_error(name if field else None, f"{changed} {advice}")
