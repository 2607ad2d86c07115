"""Importing a sheet of bookings. The file travels with the form, so nothing is stored before the import."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from hardware.errors import BadFile
from hardware.models import Node, Pool
from hardware.phrases import Phrase, joined
from scheduling.core.access import require_admin
from scheduling.core.digests import digest
from scheduling.models import User
from scheduling.services.imports.bookings import (
    COLUMNS,
    Collisions,
    Options,
    Outcome,
    Question,
    Report,
    Topic,
    import_bookings,
)
from tide.common.uploads import DAY_FIRST, MAX_SHEET_BYTES, SHEET_TOO_LARGE
from tide.pages.support import Request, posted, refusals_on, succeed
from tide.pages.support.table_form import TableForm

SHOWN_ROWS = 300
SHOWN_QUESTIONS = 100
OFFERED_NAMES = 2000
ANSWER = "answer-"
TONES = {
    Outcome.NEW: "green",
    Outcome.PENDING: "amber",
    Outcome.COLLIDES: "orange",
    Outcome.PRESENT: "blue",
    Outcome.LEFT_OUT: "grey",
}
LABELS = {
    "email": Phrase("E-mail address"),
    "person": Phrase("Person"),
    "project": Phrase("Project"),
    "pool": Phrase("Pool"),
    "machine": Phrase("Machine"),
    "gpu_ids": Phrase("Which GPUs"),
    "gpus": Phrase("How many GPUs"),
    "gpu_model": Phrase("GPU model"),
    "start": Phrase("Start"),
    "start_time": Phrase("Start time"),
    "end": Phrase("End"),
    "end_time": Phrase("End time"),
    "date": Phrase("Date"),
    "time": Phrase("Time"),
    "duration": Phrase("Duration"),
    "hours": Phrase("Hours"),
    "days": Phrase("Days"),
    "purpose": Phrase("Purpose"),
    "status": Phrase("Status"),
    "approved": Phrase("Approved"),
    "cancelled": Phrase("Cancelled"),
}


@cache
def zone_choices() -> list[tuple[str, str]]:
    return [(name, name) for name in sorted(available_timezones())]


class SheetForm(TableForm):
    columns = COLUMNS
    column_labels = LABELS

    file = forms.FileField(
        label=_("Sheet"), required=False, widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx"})
    )
    kept = forms.CharField(required=False, widget=forms.HiddenInput)
    kept_name = forms.CharField(required=False, max_length=255, widget=forms.HiddenInput)
    time_zone = forms.ChoiceField(choices=zone_choices, label=_("Times are in"))
    date_order = forms.ChoiceField(
        label=_("01/02/2027 means"),
        required=False,
        choices=[
            ("", _("Ask if unclear")),
            ("day_first", _("1 February")),
            ("month_first", _("2 January")),
        ],
    )
    pool = forms.ModelChoiceField(
        Pool.objects.filter(status=Pool.Status.ACTIVE),
        label=_("Pool for rows that name none"),
        required=False,
        empty_label=_("None"),
    )
    collisions = forms.ChoiceField(
        label=_("Rows that collide"),
        choices=[
            (Collisions.REFUSE, _("Stop the import")),
            (Collisions.SKIP, _("Are left out")),
            (Collisions.KEEP, _("Go to the approvers as conflicts")),
        ],
    )
    stand_in = forms.CharField(
        label=_("Stand-in"),
        required=False,
        max_length=150,
        help_text=_("A user who holds the bookings of people without an account."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["file"].required = not self.is_bound  # afterwards, the form may carry it

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        if upload := values.get("file"):
            if upload.size > MAX_SHEET_BYTES:
                raise forms.ValidationError({"file": SHEET_TOO_LARGE})
            return values | {"data": upload.read(), "name": upload.name}
        try:
            data = b64decode(values.get("kept", ""), validate=True)
        except ValueError:
            data = b""
        if not data and "file" not in self.errors:
            raise forms.ValidationError({"file": Phrase("Choose a CSV or XLSX file.")})
        return values | {"data": data, "name": values.get("kept_name", "")}

    def options(self) -> Options:
        """Of a valid form."""
        values = self.cleaned_data
        return Options(
            zone=ZoneInfo(values["time_zone"]),
            spelling=self.spelling(day_first=DAY_FIRST.get(values["date_order"])),
            pool=values["pool"].pk if values["pool"] else "",
            stand_in=values["stand_in"],
            collisions=Collisions(values["collisions"]),
            answers={
                name.removeprefix(ANSWER): answer
                for name in sorted(self.data)
                if name.startswith(ANSWER) and (answer := self.data[name].strip())
            },
        )


def import_sheet(request: Request) -> HttpResponse:
    require_admin(request.user, Phrase("import bookings"))
    form = SheetForm(posted(request), request.FILES or None, initial={"time_zone": request.user.time_zone})
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        values, options = form.cleaned_data, form.options()
        form.offer_columns([(values["name"], values["data"])])
        context["questions"] = _questions([], options)
        context |= {"kept": b64encode(values["data"]).decode(), "kept_name": values["name"]}
        # What is imported has been previewed: with a new file or other choices, the button previews again.
        context["previewed"] = digest(f"{options}")
        confirmed = request.POST.get("import") == context["previewed"] and not values["file"]
        with refusals_on(form):
            try:
                report = import_bookings(
                    request.user, values["data"], values["name"], options, preview=not confirmed
                )
            except BadFile as error:
                form.add_error("file", str(error))
            else:
                if report.is_saved:
                    return succeed(
                        request,
                        Phrase.plural(
                            "Imported {n:,} booking.", "Imported {n:,} bookings.", n=len(report.to_save)
                        ),
                        f"{reverse('reservations')}?show=all",
                    )
                timezone.activate(options.zone)  # so that the preview can be compared with the sheet
                context |= _shown(report) | {"questions": _questions(report.questions, options)}
    return render(request, "reservations/import.html", context)


def _questions(open_: list[Question], options: Options) -> list[dict[str, Any]]:
    """The open questions, and then the answers given, which the form must keep and may change."""
    asked = {question.name: question for question in open_[:SHOWN_QUESTIONS]}
    return [
        {
            "field": ANSWER + name,
            "topic": (topic := name.partition(":")[0]),
            "label": Phrase("GPUs") if topic == Topic.GPUS else LABELS.get(topic, topic.capitalize()),
            "written": name.partition(":")[2],
            "open": asked.get(name),
            "examples": joined(asked[name].choices, "or") if name in asked else "",
            "answer": options.answers.get(name, ""),
        }
        for name in {**asked, **options.answers}
    ]


def _names_to_offer(topics: set[Topic]) -> dict[str, Iterable[tuple[str, str]]]:
    """For the topics whose answers are names: each name, with a word on what it is."""
    people = User.objects.filter(is_active=True).order_by("username")[:OFFERED_NAMES]
    machines = Node.objects.exclude(state=Node.State.RETIRED).values_list("name", "pool")[:OFFERED_NAMES]
    offered = {
        Topic.PERSON: ((user.username, user.get_full_name()) for user in people),
        Topic.MACHINE: machines,
    }
    return {topic.value: list(names) for topic, names in offered.items() if topic in topics}


def _shown(report: Report) -> dict[str, Any]:
    rows = [(entry, TONES.get(entry.outcome, "red")) for entry in report.by_urgency]
    tones = {entry.label: tone for entry, tone in rows}
    return {
        "report": report,
        "counts": [(label, count, tones[label]) for label, count in report.counts.items()],
        "rows": rows[:SHOWN_ROWS],
        "blocking": {entry.label for entry in report.obstacles},
        "offered": _names_to_offer({question.topic for question in report.questions}),
    }
