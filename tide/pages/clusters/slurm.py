"""An admin's pages for Slurm clusters."""

from django import forms
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from hardware.phrases import Phrase
from scheduling.core.access import require_admin
from scheduling.models import SlurmCluster, Task
from scheduling.services.admin import slurm_setup
from tide.pages.agents.views import installation
from tide.pages.support import Request, posted, refusals_as_messages, refusals_on, render_page, succeed


class ConnectForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100, help_text=_("What your users call the cluster."))
    site = forms.CharField(
        label=_("Site"),
        max_length=100,
        required=False,
        help_text=_("Its data centre, for carbon figures. A new name makes one."),
    )


def _cluster(request: Request, pk: int) -> SlurmCluster:
    require_admin(request.user, Phrase("manage clusters"))
    return get_object_or_404(SlurmCluster.objects.select_related("site"), pk=pk)


@never_cache
def connect(request: Request) -> HttpResponse:
    require_admin(request.user, Phrase("manage clusters"))
    form = ConnectForm(posted(request), initial={"name": request.GET.get("name", "")})
    context: dict[str, object] = {"form": form}
    if form.is_valid():
        with refusals_on(form):
            asked = form.cleaned_data
            context["cluster"], secret = slurm_setup.issue_token(request.user, asked["name"], asked["site"])
            context |= installation(request, secret, "--slurm")
    return render(request, "clusters/slurm_connect.html", context)


def detail(request: Request, pk: int) -> HttpResponse:
    cluster = _cluster(request, pk)
    work = cluster.member_nodes.filter(workloads__login__isnull=False)
    context = {
        "cluster": cluster,
        "partitions": cluster.partitions.select_related("pool").annotate(node_count=Count("pool__nodes")),
        "job_count": work.aggregate(jobs=Count("workloads__name", distinct=True))["jobs"],
        "task_count": Task.objects.queued().filter(pool__partition__cluster=cluster).count(),
    }
    return render_page(request, "clusters/slurm.html", context, fragment="clusters/_slurm_live.html")


@require_POST
def set_mode(request: Request, pk: int, observe_only: bool) -> HttpResponse:
    slurm_setup.set_mode(request.user, cluster := _cluster(request, pk), observe_only=observe_only)
    if observe_only:
        return succeed(request, Phrase("{cluster} is now only observed.", cluster=cluster), cluster)
    return succeed(request, Phrase("{cluster} is now enforced.", cluster=cluster), cluster)


@require_POST
def disconnect(request: Request, pk: int) -> HttpResponse:
    cluster = _cluster(request, pk)
    with refusals_as_messages(request):
        return succeed(request, slurm_setup.disconnect(request.user, cluster), "clusters")
    return redirect(cluster)
