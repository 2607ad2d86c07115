"""Setting up a class, its roster and its join links, and a student's button."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from hardware.models import Pool
from hardware.phrases import Phrase, sentences
from scheduling.core import ledger
from scheduling.models import Project
from scheduling.models.project import ProjectRole
from scheduling.models.reservation import LIVE
from scheduling.services.admin import classes, projects
from scheduling.services.reservations.recurrence import MAX_DATES, Repeats
from scheduling.services.tasks import seats
from tide.accounts import links
from tide.accounts.services import join_links
from tide.common import formats
from tide.pages.support import Request, posted, refusals_as_messages, refusals_on, succeed

MAX_ROSTER = 200_000


def _number(most: int, **options: Any) -> forms.IntegerField:
    return forms.IntegerField(min_value=1, max_value=most, **options)


class ClassForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100)
    pool = forms.ChoiceField(label=_("Pool"))
    seats = _number(classes.MAX_SEATS, label=_("Seats"))
    gpus = _number(classes.MAX_SEATS, label=_("GPUs"), help_text=_("The seats share them equally."))
    weekday = forms.TypedChoiceField(
        label=pgettext_lazy("weekday", "Every"), coerce=int, choices=list(WEEKDAYS.items())
    )
    start = forms.TimeField(label=_("From"), widget=forms.TimeInput({"type": "time"}))
    end = forms.TimeField(label=_("To"), widget=forms.TimeInput({"type": "time"}))
    weeks = _number(MAX_DATES, label=_("Weeks"), initial=classes.USUAL_WEEKS)
    not_before = forms.DateField(
        label=_("Not before"), required=False, widget=forms.DateInput({"type": "date"})
    )

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.pools = [(pool.pk, pool.name) for pool in classes.class_pools()]
        self.fields["pool"].choices = self.pools  # type: ignore[attr-defined]


class RosterForm(forms.Form):
    roster = forms.CharField(
        label=_("Roster"),
        max_length=MAX_ROSTER,
        widget=forms.Textarea({"rows": 8, "spellcheck": "false"}),
        help_text=_("A user name or an e-mail address on each line. Rows of a spreadsheet will do."),
    )


class NamesForm(RosterForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["roster"].help_text = _(
            "A user name on each line. Only admins and approvers can add people by e-mail address."
        )


class LinkForm(forms.Form):
    role = forms.ChoiceField(
        label=_("They join as"),
        choices=[(ProjectRole.STUDENT, _("Students")), (ProjectRole.MEMBER, _("Full members"))],
        help_text=_("Full members can read, change and end everything in the project."),
    )
    uses = _number(classes.MAX_SEATS, label=_("Most people"), initial=50)
    days = _number(join_links.MAX_DAYS, label=_("Valid for (days)"), initial=join_links.USUAL_DAYS)


@never_cache
def new(request: Request) -> HttpResponse:
    form = ClassForm(posted(request))
    if form.is_valid():
        with refusals_on(form, node_count="gpus", until="weeks", project="name"):
            with ledger.locked():
                project, repeats = classes.set_up(request.user, classes.ClassSpec(**form.cleaned_data))
                # Counted from the first date, since a class is often set up long before its term.
                days = join_links.USUAL_DAYS + (repeats.dates[0].day - timezone.localdate()).days
                uses = form.cleaned_data["seats"]
                _, secret = join_links.make(
                    project, by=request.user, uses=uses, days=min(days, join_links.MAX_DAYS)
                )
            _report_dates(request, repeats)
            for need in classes.still_needed(project, Pool.objects.get(pk=form.cleaned_data["pool"])):
                messages.warning(request, need)
            return _links_page(request, project, LinkForm(), secret)
    return render(request, "people/class_form.html", {"form": form})


def _report_dates(request: Request, repeats: Repeats) -> None:
    stored = [each.reservation for each in repeats.dates if each.reservation and each.reservation.pk]
    if approved := sum(each.is_holding for each in stored):
        messages.success(request, Phrase("Booked {count:dates}.", count=approved))
    if waiting := len(stored) - approved:
        messages.info(
            request, Phrase("Requested {count:dates}. You get a notice of the decision.", count=waiting)
        )
    fates = (repeats.colliding, Phrase("Waiting for room")), (repeats.left_out, Phrase("Left out"))
    for trouble, fate in fates:
        if trouble:
            days = [formats.day_of_month(each.day) for each in trouble]
            why = trouble[0].refusal or trouble[0].conflict
            messages.warning(request, Phrase("{fate}: {days}. {why}", fate=fate, days=days, why=why))


def add_students(request: Request, pk: int) -> HttpResponse:
    project = get_object_or_404(Project, pk=pk)
    projects.require_member(request.user, project, Phrase("add students"))
    form_class = RosterForm if classes.may_use_addresses(request.user) else NamesForm
    form, unknown = form_class(posted(request)), []
    if form.is_valid():
        with refusals_on(form):
            enrolled = classes.add_students(project, form.cleaned_data["roster"], by=request.user)
            said = sentences(
                Phrase.plural("Added {n:,} student.", "Added {n:,} students.", n=len(enrolled.added)),
                Phrase("{n:,} had already joined.", n=len(enrolled.present)) if enrolled.present else "",
            )
            if not (unknown := enrolled.unknown):
                return succeed(request, said, "project", pk)
            messages.info(request, said)
            form = form_class(initial={"roster": "\n".join(unknown)})
    return render(request, "people/roster.html", {"project": project, "form": form, "unknown": unknown})


@never_cache
def join_link(request: Request, pk: int) -> HttpResponse:
    project = get_object_or_404(Project, pk=pk)
    projects.require_member(request.user, project, Phrase("make a join link"))
    form, secret = LinkForm(posted(request)), ""
    if form.is_valid():
        with refusals_on(form):
            _, secret = join_links.make(project, by=request.user, **form.cleaned_data)
            form = LinkForm()
    return _links_page(request, project, form, secret)


def _links_page(request: Request, project: Project, form: LinkForm, secret: str) -> HttpResponse:
    held = project.reservations.filter(state__in=LIVE).order_by("start").first()  # perhaps not yet approved
    context = {
        "project": project,
        "form": form,
        "link": secret and links.invitation(request, secret),
        "open_links": join_links.of(project),
        "pool": held and held.pool,
    }
    return render(request, "people/join_links.html", context)


@require_POST
def revoke_link(request: Request, pk: int, link_pk: int) -> HttpResponse:
    join_links.revoke(get_object_or_404(Project, pk=pk), link_pk, by=request.user)
    return succeed(request, Phrase("Revoked. Those who have joined stay."), "project-links", pk)


@require_POST
def allow_sign_up(request: Request, pk: int) -> HttpResponse:
    project = join_links.allow_sign_up(pk, by=request.user)
    return succeed(
        request, Phrase("Whoever has that link can now create an account."), "project-links", project.pk
    )


@require_POST
def open_notebook(request: Request, pk: int) -> HttpResponse:
    project = get_object_or_404(Project, pk=pk)
    with refusals_as_messages(request):
        return redirect(seats.open_notebook(request.user, project))
    return redirect(project)
