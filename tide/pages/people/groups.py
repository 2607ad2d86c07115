from collections import Counter

from django import forms
from django.contrib import messages
from django.db.models import Count, Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from hardware.phrases import Phrase
from scheduling.core import capacity
from scheduling.core.access import require_admin
from scheduling.models import Group, User
from scheduling.services.admin import groups
from scheduling.services.admin.groups import MAX_VALUE
from tide.pages.support import (
    Request,
    edit_view,
    merge_edits,
    paginate,
    posted,
    refusals_as_messages,
    refusals_on,
    succeed,
)


class GroupForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100)
    weight = forms.IntegerField(
        label=_("Weight"),
        min_value=1,
        max_value=MAX_VALUE,
        help_text=_("When GPUs are contested, weight 3 gets three times the share of weight 1."),
    )
    gpu_quota = forms.IntegerField(
        label=_("GPU quota"),
        min_value=0,
        max_value=MAX_VALUE,
        required=False,
        help_text=_("The most GPUs that it may hold at once. Leave it empty for no limit."),
    )
    guaranteed_gpus = forms.IntegerField(
        label=_("Guaranteed GPUs"),
        min_value=0,
        max_value=MAX_VALUE,
        required=False,
        help_text=_("Other groups' tasks use them only if preemptible, and give way when it wants them."),
    )
    gpu_ceiling = forms.IntegerField(
        label=_("Ceiling with borrowing"),
        min_value=0,
        max_value=MAX_VALUE,
        required=False,
        help_text=_("Its preemptible tasks may use idle GPUs beyond the quota, up to this many in all."),
    )
    monthly_gpu_hours = forms.IntegerField(
        label=_("Monthly budget in GPU-hours"),
        min_value=0,
        max_value=MAX_VALUE,
        required=False,
        help_text=_("Leave it empty for no limit."),
    )

    def clean_guaranteed_gpus(self) -> int:
        return self.cleaned_data["guaranteed_gpus"] or 0


def index(request: Request) -> HttpResponse:
    default = Group.default()
    homes = User.objects.filter(is_active=True).values_list("profile__group", flat=True)
    headcount = Counter(home or default.pk for home in homes)
    page = paginate(request, Group.objects.annotate(project_count=Count("projects")).order_by("key"))
    total_weight = Group.objects.aggregate(total=Sum("weight"))["total"]
    rows = [(group, headcount[group.pk], group.weight / total_weight) for group in page]
    guaranteed = Group.objects.aggregate(total=Sum("guaranteed_gpus"))["total"]
    short_gpus = guaranteed and max(0, guaranteed - capacity.gpus_in_service())
    return render(request, "people/groups.html", {"page": page, "rows": rows, "short_gpus": short_gpus})


@edit_view
def edit(request: Request, pk: int | None = None) -> HttpResponse:
    require_admin(request.user, Phrase("change groups"))
    group = Group() if pk is None else get_object_or_404(Group, pk=pk)
    context = {"pk": pk, "name": group.name}
    form = GroupForm(posted(request), initial=forms.model_to_dict(group))
    if group.pk:
        merge_edits(form)
    if form.is_valid():
        with refusals_on(form):
            groups.save(group, by=request.user, **form.cleaned_data)
            return succeed(request, Phrase("Saved {name}.", name=group), "groups")
    return render(request, "people/group_form.html", {"form": form, **context})


@require_POST
def delete(request: Request, pk: int) -> HttpResponse:
    group = get_object_or_404(Group, pk=pk)
    with refusals_as_messages(request):
        messages.success(request, groups.delete(group, by=request.user))
    return redirect("groups")
