"""The upload page: read the files, show what would happen, and import once that is confirmed."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _

from hardware.errors import BadFile
from hardware.importers import table
from hardware.importers.description import MAX_GPUS
from hardware.importers.formats import Inventory, is_table, read_files
from hardware.models import Pool, Site
from hardware.phrases import Phrase
from hardware.tables import Spelling
from scheduling.backends import registry
from scheduling.core.access import require_admin
from scheduling.services import nodes
from scheduling.services.imports.nodes import Destination, import_nodes
from scheduling.services.nodes.merge import Outcome, Report
from tide.common import staged_uploads, uploads
from tide.pages.hardware.review import review, tell
from tide.pages.support import Request, posted, refusals_on
from tide.pages.support.table_form import TableForm

LISTED = 200  # lines of each kind in a preview
PUT_OFF = Phrase("Imported. Busy nodes are draining, and change once their work is over, expected by")
OUTCOMES = (Outcome.CHANGED, Outcome.SKIPPED, Outcome.ADDED, Outcome.UNCHANGED)


class UploadForm(TableForm):
    columns, column_labels = table.COLUMNS, table.LABELS

    pool = forms.CharField(
        label=_("Pool"),
        required=False,
        max_length=100,
        widget=forms.TextInput({"list": "pools"}),
        help_text=_("A new name creates one. Needed unless the table has a pool column."),
    )
    site = forms.CharField(
        label=_("Site"),
        required=False,
        max_length=100,
        widget=forms.TextInput({"list": "sites"}),
        help_text=_("For a new pool. A new name creates one."),
    )
    backend = forms.ChoiceField(
        label=_("Backend"),
        required=False,
        choices=[("", _("The pool's own, or manual if it is new")), *registry.CHOICES],
    )
    name = forms.CharField(
        label=_("Node name"),
        required=False,
        max_length=200,
        help_text=_("For one node, as nvidia-smi gives none."),
    )
    max_gpus = forms.IntegerField(
        label=_("Most GPUs per node"), required=False, min_value=0, max_value=MAX_GPUS
    )
    decimal = forms.ChoiceField(
        label=_("Decimal mark"),
        required=False,
        choices=[("", _("Work it out")), (".", _("Point, as in 1,234.5")), (",", _("Comma, as in 1.234,5"))],
    )
    ignore_reserve = forms.BooleanField(
        label=_("Ignore the system's reserve"),
        required=False,
        help_text=_("Also offer the CPUs, RAM and VRAM that the source says the system keeps."),
    )


def upload(request: Request) -> HttpResponse:
    require_admin(request.user, Phrase("import nodes"))
    form = UploadForm(posted(request), initial={"pool": request.GET.get("pool")})
    context: dict[str, Any] = {"form": form, "limits": uploads.LIMITS}
    try:
        if form.is_bound:
            context["kept"] = kept = _files(request)
            if form.is_valid():
                spelling = form.spelling(decimal=form.cleaned_data["decimal"] or None)
                form.offer_columns(each for each in kept.files if is_table(each[1], each[0], spelling))
                with refusals_on(form):
                    if (preview := _import(request, kept, form.cleaned_data, spelling)) is None:
                        staged_uploads.discard(request.user, kept.key)
                        return redirect("nodes")
                    context |= preview
    except BadFile as error:
        context["problem"] = error
    return render(
        request, "hardware/upload.html", context | {"pools": Pool.objects.all(), "sites": Site.objects.all()}
    )


def _files(request: Request) -> staged_uploads.StagedUpload:
    if chosen := request.FILES.getlist("files"):
        return staged_uploads.stage(request.user, uploads.contents(chosen))
    return staged_uploads.fetch(request.user, request.POST.get("kept", ""))


def _import(
    request: Request, kept: staged_uploads.StagedUpload, asked: dict[str, Any], spelling: Spelling
) -> dict[str, Any] | None:
    """The preview, or None once the import is made or declined."""
    inventory = read_files(kept.files, asked["name"], spelling)
    to = Destination(asked["pool"], asked["site"], asked["backend"])

    def attempt(handling: nodes.Handling, preview: bool = True) -> Report:
        options = {name: asked[name] for name in ("ignore_reserve", "max_gpus")}
        return import_nodes(request.user, inventory.nodes, to, handling=handling, preview=preview, **options)

    report = attempt(nodes.Handling.REFUSE)
    seen = review(
        request, (kept.key, asked, spelling), report.impact, lambda: attempt(nodes.Handling.WAIT).impact
    )
    if seen.handling is None:
        return {"review": seen, **_preview(inventory, report)}
    if seen.is_declined:
        messages.info(request, Phrase("Nothing was imported."))
    else:
        report = seen.carry_out(lambda handling: attempt(handling, False))
        tell(request, Phrase("Imported {report}", report=report), report.impact, PUT_OFF)
    return None


def _preview(inventory: Inventory, report: Report) -> dict[str, Any]:
    """What needs a second look comes first, since a long list is cut."""
    entries = sorted(report.entries, key=lambda entry: (not entry.warnings, OUTCOMES.index(entry.outcome)))
    notes = [*(Phrase("Left out: {text}", text=text) for text in inventory.skipped), *inventory.notes]
    return {
        "report": report,
        "counts": report.counts | {"skipped": report.counts["skipped"] + len(inventory.skipped)},
        "entries": entries[:LISTED],
        "more_entries": len(entries[LISTED:]),
        "notes": notes[:LISTED],
        "more_notes": len(notes[LISTED:]),
    }
