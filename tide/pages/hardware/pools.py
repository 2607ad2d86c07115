"""Pools, their policies, and the sites that they are at."""

from copy import copy
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST, require_safe

from hardware.models import Policy, Pool, Site
from hardware.phrases import Phrase, sentences
from scheduling.backends import registry
from scheduling.core import capacity
from scheduling.core.access import require_admin
from scheduling.models import EventKind, Group
from scheduling.services import nodes
from scheduling.services.admin import pools
from tide.common.filters.nodes import NodeFilter
from tide.pages.support import (
    EntriesField,
    Request,
    RowsField,
    edit_view,
    features,
    merge_edits,
    paginate,
    posted,
    refusals_as_messages,
    refusals_on,
    succeed,
)
from tide.pages.support.evictions import ConfirmsEvictions

NODES_PER_PAGE = 20
EVENTS_SHOWN = 6


class SiteForm(forms.ModelForm):
    class Meta:
        model = Site
        fields = ["name", "region", "pue"]


class PoolForm(forms.ModelForm):
    site = forms.ModelChoiceField(Site.objects.all(), label=_("Site"), empty_label=_("Choose a site"))
    backend = forms.ChoiceField(
        choices=registry.CHOICES,
        label=_("What runs its tasks"),
        widget=features.OfferingSelect,
        help_text=sentences(
            *(
                Phrase("{backend}: {summary}.", backend=label, summary=registry.BACKENDS[name].summary)
                for name, label in registry.CHOICES
            )
        ),
    )
    groups = RowsField(
        Group.objects.all(),
        label=_("Limit it to these groups"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("With none ticked, it is open to everyone."),
    )
    exempt_accounts = EntriesField(
        label=_("Exempt accounts"),
        commas=True,
        help_text=_("Unix accounts, with commas between. Root and desktops are always exempt."),
    )

    class Meta:
        model = Pool
        fields = [
            "shared_folders",
            "shared_accounts",
            "name",
            "site",
            "type",
            "status",
            "backend",
            "host",
            *pools.RULES,
            *pools.ENFORCEMENT,
            *pools.SESSIONS,
            "defer_by_default",
            "gpu_sharing",
        ]
        labels = {
            "longest_reservation_hours": _("Longest reservation (hours)"),
            "horizon_days": _("Book ahead (days)"),
            "longest_task_hours": _("Longest task (hours)"),
            "auto_approve_gpus": _("Up to (GPUs)"),
            "auto_approve_hours": _("Up to (hours)"),
            "idle_warn_minutes": _("Warn after (minutes)"),
            "idle_release_minutes": _("Then release after (minutes)"),
            "enforcement": _("What happens"),
            "defer_by_default": _("Wait for cleaner electricity"),
        }
        help_texts = {"host": _("If empty, this server.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["exempt_accounts"] = ", ".join(self.instance.exempt_accounts)
        for name in pools.ENFORCEMENT:
            self.fields[name].required = False
            if self.instance.pk and not registry.capabilities(self.instance).stops_processes:
                del self.fields[name]
        able = registry.capabilities(self.instance)
        if not able.runs_as_user:
            del self.fields["shared_folders"], self.fields["shared_accounts"]
        if not able.shares_gpus:
            del self.fields["gpu_sharing"]
        if not able.runs_containers:
            del self.fields["session_image"]
        if not able.runs_sessions:
            del self.fields["jupyter_command"], self.fields["trusted_network"]
        backends = registry.BACKENDS.items()
        features.mark(self, {name: features.of_backend(each.capabilities) for name, each in backends})

    def clean_enforcement(self) -> str:
        return self.cleaned_data["enforcement"] or self.instance.enforcement

    def clean_stop_grace_minutes(self) -> int:
        minutes = self.cleaned_data["stop_grace_minutes"]
        return self.instance.stop_grace_minutes if minutes is None else minutes


@require_safe
def index(request: Request) -> HttpResponse:
    by_site: dict[Site, list[capacity.PoolNow]] = {site: [] for site in Site.objects.all()}
    for row in capacity.by_pool(timezone.now()).values():
        by_site.setdefault(row.pool.site, []).append(row)
    return render(request, "hardware/pools.html", {"sites": by_site.items()})


@require_safe
def detail(request: Request, pk: str) -> HttpResponse:
    pool = get_object_or_404(Pool.objects.select_related("site"), pk=pk)
    found = NodeFilter(
        {"sort": request.GET.get("sort")}, nodes.every_node().filter(pool=pool), request=request
    ).qs
    history = pool.events.filter(kind__in=[EventKind.POOL_CHANGED, EventKind.NODES_IMPORTED])
    context = {
        "pool": pool,
        "use": capacity.by_pool(timezone.now())[pool.pk],
        "page": paginate(request, found, NODES_PER_PAGE),
        "groups": Group.objects.filter(pool_access__pool=pool),
        "approvers": pool.approvers.filter(user__is_active=True).select_related("user"),
        "policies": pool.policies.all(),
        "history": history.select_related("actor")[:EVENTS_SHOWN],
    }
    return render(request, "hardware/pool.html", context)


@edit_view
def edit(request: Request, pk: str | None = None) -> HttpResponse:
    require_admin(request.user, Phrase("change pools"))
    pool = get_object_or_404(Pool, pk=pk) if pk else None
    sites = Site.objects.all()
    initial = {"groups": Group.objects.filter(pool_access__pool=pool)} if pool else {"site": sites.first()}
    form = PoolForm(posted(request), instance=copy(pool), initial=initial)
    if pool:
        merge_edits(form)
    if form.is_valid():
        with refusals_on(form):
            groups = form.cleaned_data.pop("groups")
            saved = pools.save_pool(request.user, pool, form.cleaned_data, groups)
            return succeed(request, Phrase("Saved the pool {name}.", name=saved), saved)
    return render(
        request, "hardware/pool_form.html", {"form": form, "pool": pool, "has_sites": sites.exists()}
    )


@require_POST
def delete(request: Request, pk: str) -> HttpResponse:
    pool = get_object_or_404(Pool, pk=pk)
    with refusals_as_messages(request):
        return succeed(request, pools.delete_pool(request.user, pool), "pools")
    return redirect(pool)


@edit_view
def edit_site(request: Request, pk: int | None = None) -> HttpResponse:
    require_admin(request.user, Phrase("change sites"))
    site = None if pk is None else get_object_or_404(Site, pk=pk)
    form = SiteForm(posted(request), instance=copy(site))
    if site:
        merge_edits(form)
    if form.is_valid():
        with refusals_on(form):
            saved = pools.save_site(request.user, site, form.cleaned_data)
            messages.success(request, Phrase("Saved the site {name}.", name=saved))
            return redirect("pools")
    return render(request, "hardware/site_form.html", {"form": form, "site": site})


@require_POST
def delete_site(request: Request, pk: int) -> HttpResponse:
    site = get_object_or_404(Site, pk=pk)
    with refusals_as_messages(request):
        messages.success(request, pools.delete_site(request.user, site))
    return redirect("pools")


class PolicyForm(ConfirmsEvictions, forms.ModelForm):
    pool = forms.ModelChoiceField(Pool.objects.all(), label=_("Pool"), empty_label=_("Choose a pool"))

    class Meta:
        model = Policy
        fields = ["name", "pool", "label", "taint", "effect", "enabled"]
        help_texts = {
            "label": _("As key=value, such as workload=training."),
            "taint": _("As key=value, such as dedicated=training."),
            "effect": _(
                "On work that does not tolerate the taint. NoSchedule keeps it off, "
                "PreferNoSchedule places it there last, and NoExecute also makes it leave."
            ),
        }


@require_safe
def policies(request: Request) -> HttpResponse:
    page = paginate(request, Policy.objects.select_related("pool"))
    return render(request, "hardware/policies.html", {"page": page})


@edit_view
def edit_policy(request: Request, pk: int | None = None) -> HttpResponse:
    require_admin(request.user, Phrase("change policies"))
    policy = None if pk is None else get_object_or_404(Policy, pk=pk)
    initial = {} if policy else {"pool": request.GET.get("pool")}
    form = PolicyForm(posted(request), instance=copy(policy), initial=initial)
    if policy:
        merge_edits(form)
    if form.is_valid():
        with refusals_on(form):
            confirmed = form.cleaned_data.pop("confirm_evictions", False)
            saved = pools.save_policy(request.user, policy, form.cleaned_data, confirm_evictions=confirmed)
            return succeed(request, Phrase("Saved {name}.", name=saved), "policies")
    return render(request, "hardware/policy_form.html", {"form": form, "policy": policy})


@require_POST
def delete_policy(request: Request, pk: int) -> HttpResponse:
    policy = get_object_or_404(Policy, pk=pk)
    pools.delete_policy(request.user, policy)
    return succeed(request, Phrase("Deleted {name}.", name=policy), "policies")
