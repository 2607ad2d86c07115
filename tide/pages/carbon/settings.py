"""The planner's options, and the table of board power."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from hardware.phrases import Phrase
from scheduling.core.access import require_admin
from scheduling.models import Scheduler
from scheduling.services.carbon import options
from tide.pages.support import Request, edit_view, merge_edits, posted, refusals_on, succeed


class OptionsForm(forms.ModelForm):
    class Meta:
        model = Scheduler
        fields = options.OPTIONS
        labels = {"carbon_advise_only": _("Advise only"), "carbon_across_bases": _("Rank sites across bases")}
        help_texts = {
            "carbon_advise_only": _("Plans are made and shown, and no task is delayed or moved."),
            "carbon_across_bases": _(
                "Average, marginal, direct and life-cycle figures count different things. "
                "Comparing them can send work to the dirtier site."
            ),
            "carbon_min_gain_grams": _("A shift must promise both this and the percentage."),
            "carbon_urgent_room_pct": _("On a site of few nodes, raise it to cover the largest urgent task."),
        }


class BoardForm(forms.Form):
    name = forms.CharField(
        label=_("Board"), max_length=100, help_text=_("A name in the table corrects that row.")
    )
    watts = forms.FloatField(label=_("Rated power (W)"))


@edit_view
def edit_options(request: Request) -> HttpResponse:
    require_admin(request.user, Phrase("change how work is shifted"))
    form = OptionsForm(posted(request), instance=Scheduler.get())
    merge_edits(form)
    if form.is_valid():
        with refusals_on(form):
            options.set_options(request.user, **form.cleaned_data)
            return succeed(request, Phrase("Saved. Waiting tasks are planned again."), "carbon-options")
    return render(request, "carbon/options.html", {"form": form})


@edit_view
def boards(request: Request) -> HttpResponse:
    """Everyone may see what their receipts are made of."""
    table = options.boards()
    board = next((each for each in table if each.name == request.GET.get("name")), None)
    initial = {"name": board.name, "watts": board.watts} if board else request.GET.dict()
    form = BoardForm(posted(request), initial=initial)
    if board:
        merge_edits(form)
    if form.is_bound:
        require_admin(request.user, Phrase("change a board's power"))
    if form.is_valid():
        with refusals_on(form):
            options.set_board(request.user, **form.cleaned_data)
            return succeed(
                request,
                Phrase("Saved. Receipts that exist keep the power that they were issued with."),
                "carbon-boards",
            )
    context = {"form": form, "boards": table, "fleet": options.fleet_models()}
    return render(request, "carbon/boards.html", context)


@require_POST
def reset_board(request: Request) -> HttpResponse:
    options.reset_board(request.user, request.POST.get("name", ""))
    return succeed(request, Phrase("The edited figure is removed."), "carbon-boards")
