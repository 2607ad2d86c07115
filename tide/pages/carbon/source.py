"""Where one site's intensities come from: a provider, a fixed figure or a file."""

from datetime import UTC
from zoneinfo import ZoneInfo, available_timezones

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables
from django.views.decorators.http import require_POST

from hardware.grid.series import Basis
from hardware.models import CarbonSource, Site
from hardware.models.carbon import BASES
from hardware.phrases import Phrase
from hardware.tables import Spelling
from hardware.tables.text import MAX_BYTES
from scheduling.core.access import require_admin
from scheduling.services.carbon import sources
from scheduling.services.imports.carbon import Imported, import_carbon
from tide.common import formats
from tide.pages.support import Request, edit_view, merge_edits, posted, refusals_on, succeed

SHOWN_AGAIN = ("kind", "basis", "region", "username", "fixed_grams_per_kwh")
WORK_IT_OUT = ("", _("Work it out"))


class SourceForm(forms.Form):
    kind = forms.ChoiceField(label=pgettext_lazy("carbon", "Source"), choices=CarbonSource.Kind.choices)
    basis = forms.ChoiceField(
        label=_("Basis"),
        choices=[("", _("The source's usual")), *BASES],
        required=False,
        help_text=_("What the figures count. Electricity Maps offers the two averages."),
    )
    region = forms.CharField(
        label=_("Region"),
        max_length=50,
        required=False,
        help_text=_(
            "GB: a postcode or region number, or empty for the whole country. "
            "Electricity Maps: a zone such as DE. WattTime: a region such as CAISO_NORTH."
        ),
    )
    username = forms.CharField(
        label=_("Username"), max_length=150, required=False, help_text=_("For WattTime.")
    )
    secret = forms.CharField(
        label=_("Key or password"),
        max_length=500,
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("It is never shown again. Leave it empty to keep the stored one."),
    )
    fixed_grams_per_kwh = forms.FloatField(label=_("Fixed figure (g/kWh)"), required=False)


class UploadForm(forms.Form):
    file = forms.FileField(
        label=_("File"), help_text=_("An Electricity Maps export, or a CSV or XLSX table of times and g/kWh.")
    )
    basis = forms.ChoiceField(
        label=_("Basis"), choices=[("", _("As the site's, or else life-cycle")), *BASES], required=False
    )
    time_zone = forms.CharField(
        label=_("Time zone"), required=False, initial="UTC", help_text=_("Of times that have no offset.")
    )
    dates = forms.ChoiceField(
        label=_("Dates"),
        choices=[WORK_IT_OUT, ("day-first", _("Day first")), ("month-first", _("Month first"))],
        required=False,
    )
    decimal = forms.ChoiceField(
        label=_("Decimal mark"), choices=[WORK_IT_OUT, (".", _("Point")), (",", _("Comma"))], required=False
    )
    encoding = forms.CharField(
        label=_("Encoding"), max_length=30, required=False, help_text=_("Such as cp1252.")
    )
    replace = forms.BooleanField(label=_("Replace the site's fixed figure or basis"), required=False)

    def clean_time_zone(self) -> ZoneInfo | None:
        name = self.cleaned_data["time_zone"]
        if name and name not in available_timezones():
            raise forms.ValidationError(Phrase("Name a time zone like Europe/Berlin."))
        return ZoneInfo(name) if name else None

    def store(self, request: Request, site: Site) -> Imported:
        asked, file = self.cleaned_data, self.cleaned_data["file"]
        day_first = asked["dates"] == "day-first" if asked["dates"] else None
        return import_carbon(
            request.user,
            site,
            file.read(MAX_BYTES + 1),
            file.name,
            Basis(asked["basis"]) if asked["basis"] else None,
            asked["time_zone"] or UTC,
            Spelling(asked["encoding"] or None, asked["decimal"] or None, day_first),
            replace_source=asked["replace"],
        )


@sensitive_post_parameters("secret")
@sensitive_variables()
@edit_view
def choose(request: Request, pk: int) -> HttpResponse:
    require_admin(request.user, Phrase("choose a site's carbon source"))
    site = get_object_or_404(Site, pk=pk)
    source = CarbonSource.objects.filter(site=site).defer("secret").first()
    initial = {name: getattr(source, name) for name in SHOWN_AGAIN} if source else {}
    form = SourceForm(posted(request), initial=initial)
    merge_edits(form, together=["kind", "region", "username", "secret"])  # a key is for one provider
    if form.is_valid():
        with refusals_on(form):
            source = sources.configure(request.user, site, sources.SourceSpec(**form.cleaned_data))
            messages.success(
                request, Phrase("The source of {site} is now {source}.", site=site, source=source)
            )
            return redirect("carbon-upload", pk) if source.kind == source.Kind.FILE else redirect("carbon")
    return render(request, "carbon/source.html", {"site": site, "source": source, "form": form})


def upload(request: Request, pk: int) -> HttpResponse:
    require_admin(request.user, Phrase("import carbon intensities"))
    site = get_object_or_404(Site, pk=pk)
    form = UploadForm(posted(request), request.FILES or None)
    if form.is_valid():
        with refusals_on(form):
            done = form.store(request, site)
            messages.success(
                request,
                Phrase(
                    "Read {hours:,} hours for {site}, {changed:,} of them new or changed: "
                    "{period}, mean {mean:,.0f} g/kWh ({basis}).",
                    hours=done.hours,
                    site=site,
                    changed=done.changed,
                    period=formats.period(done.start, done.end),
                    mean=done.mean_grams_per_kwh,
                    basis=done.source.get_basis_display(),
                ),
            )
            for note in done.notes:
                messages.warning(request, note)
            return redirect("carbon")
    source = CarbonSource.objects.filter(site=site).defer("secret").first()
    return render(request, "carbon/upload.html", {"site": site, "source": source, "form": form})


@require_POST
def disconnect(request: Request, pk: int) -> HttpResponse:
    site = get_object_or_404(Site, pk=pk)
    sources.disconnect(request.user, site)
    return succeed(
        request, Phrase("{site} has no source now. Its history and receipts stay.", site=site), "carbon"
    )
