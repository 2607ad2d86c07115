import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.dateparse import parse_datetime
from django.utils.translation import gettext_lazy as _

from hardware.phrases import Phrase
from scheduling.engine.parts import exact, is_part
from tide.common import formats

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

YEARS = range(1970, 3000)
MAX_ID = 2**53  # JavaScript reads every whole number up to this exactly
MAX_ENTRIES = 1000  # of any list in a form, or in the API, that states no lower limit
SEARCH, OR_A_MIG_SLICE = _("Search"), _("Or a MIG slice")


def _parse(text: str) -> datetime | None:
    try:
        moment = parse_datetime(text.strip().upper())
    except ValueError:
        return None
    return moment if moment and moment.year in YEARS else None


def _local(moment: datetime) -> datetime:
    zone = timezone.get_current_timezone()
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


class LocalDateTimeInput(forms.DateTimeInput):
    """The browser's own picker. It cannot hold an offset, so a time that needs one gets a text box."""

    supports_microseconds = True  # or else a disabled field would not clean to its own initial value

    def format_value(self, value: Any) -> str | None:
        moment = _parse(value) if isinstance(value, str) else value
        if not isinstance(moment, datetime):
            return super().format_value(value)
        local = _local(moment)
        shown = local if moment.tzinfo and formats.is_repeated(local) else local.replace(tzinfo=None)
        return shown.isoformat(timespec="minutes")

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        context = super().get_context(name, value, attrs)
        moment = _parse(value) if isinstance(value, str) else value
        fits_picker = not formats.is_repeated(_local(moment)) if isinstance(moment, datetime) else not value
        context["widget"]["type"] = "datetime-local" if fits_picker else "text"
        return context


class LocalDateTimeField(forms.Field):
    """A time in the viewer's zone, or with its own offset. It never guesses across a clock change."""

    widget = LocalDateTimeInput

    def to_python(self, value: Any) -> datetime | None:
        if value in self.empty_values:
            return None
        moment = _parse(str(value))
        if moment is None:
            raise ValidationError(Phrase("Enter a date and time such as 2030-01-07 14:30."))
        if moment.tzinfo:
            return moment.astimezone(UTC)
        local = moment.replace(tzinfo=timezone.get_current_timezone())
        said = Phrase("{clock} on {day:%-d %B %Y}", clock=f"{local:%H:%M}", day=local.date())
        if formats.is_skipped(local):
            raise ValidationError(
                Phrase(
                    "{time} does not exist in {zone}: the clocks go forward over it.",
                    time=said,
                    zone=local.tzinfo,
                )
            )
        if formats.is_repeated(local):
            first, second = (local.replace(fold=fold).isoformat()[-6:] for fold in (0, 1))
            raise ValidationError(
                Phrase(
                    "{time} happens twice in {zone}. Add {first} for the first or {second} for the second.",
                    time=said,
                    zone=local.tzinfo,
                    first=first,
                    second=second,
                )
            )
        # Python subtracts two times of one zone by the wall clock, which is wrong across a clock change.
        return local.astimezone(UTC)


class GpusInput(forms.FloatField):
    """A whole number, or a part of one GPU."""

    def clean(self, value: Any) -> float | None:
        number = super().clean(value)
        return None if number is None else exact(number)

    def prepare_value(self, value: Any) -> Any:
        """A part is cut to five decimals, which `clean` rounds up to the same part. A link gives a string."""
        with suppress(TypeError, ValueError):
            if is_part(number := float(value)) and exact(number) == number:
                return f"{number:.10f}"[:-5].rstrip("0")
        return value


class IdempotencyKeyField(forms.CharField):
    """Differs each time a form is opened, and is the same however often that form is sent."""

    widget = forms.HiddenInput

    def __init__(self) -> None:
        super().__init__(required=False, max_length=64, initial=lambda: uuid.uuid4().hex)


class EntriesField(forms.CharField):
    """A list, typed with an entry on each line or with commas between. The count is checked first."""

    def __init__(self, *, commas: bool = False, max_length: int = 100_000, **options: Any) -> None:
        self.separator = "[,，]" if commas else "[\r\n]"
        if not commas:
            options.setdefault("widget", forms.Textarea({"rows": 2, "class": "mono", "spellcheck": "false"}))
        super().__init__(required=False, max_length=max_length, **options)

    def clean(self, value: Any) -> Any:
        entries = [
            entry for each in re.split(self.separator, super().clean(value)) if (entry := each.strip())
        ]
        if len(entries) > MAX_ENTRIES:
            raise ValidationError(
                Phrase(
                    "This has {n:,} entries. At most {most:,} are allowed.", n=len(entries), most=MAX_ENTRIES
                )
            )
        return entries


class SearchField(forms.CharField):
    def __init__(self, placeholder: "StrOrPromise" = "", label: "StrOrPromise" = SEARCH) -> None:
        widget = forms.SearchInput({"placeholder": placeholder})
        super().__init__(label=label, required=False, max_length=200, widget=widget)


class RowsField(forms.ModelMultipleChoiceField):
    """Some rows, by their numbers. Django's own field lets SQLite fail on one that is too large for it."""

    def clean(self, value: Any) -> Any:
        try:
            return super().clean(value)
        except OverflowError:
            raise ValidationError(Phrase("Choose among those that are listed.")) from None


def offer_mig_profiles(
    form: forms.Form, profiles: Sequence[str], label: "StrOrPromise" = OR_A_MIG_SLICE
) -> None:
    """Make the form's `mig_profile` a choice among these, or remove it if there are none."""
    if profiles:
        choices = [("", _("None")), *((each, each) for each in profiles)]
        form.fields["mig_profile"] = forms.ChoiceField(label=label, required=False, choices=choices)
    else:
        del form.fields["mig_profile"]
