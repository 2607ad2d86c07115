"""An admin's pages for Kubernetes clusters."""

from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Q, Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from hardware.phrases import Phrase
from scheduling.core.access import require_admin
from scheduling.models import Cluster, SlurmCluster
from scheduling.services.admin import cluster_setup
from tide.pages.clusters.forms import ClusterForm, NamespaceForm, PoolForm
from tide.pages.support import (
    Request,
    edit_view,
    merge_edits,
    posted,
    refusals_as_messages,
    refusals_on,
    render_page,
    succeed,
)

MAX_ROWS = 100  # of nodes or pods; the API has the rest


def _cluster(request: Request, pk: int | None) -> Cluster:
    require_admin(request.user, Phrase("manage clusters"))
    return Cluster() if pk is None else get_object_or_404(Cluster.objects.select_related("site"), pk=pk)


def index(request: Request) -> HttpResponse:
    require_admin(request.user, Phrase("manage clusters"))
    clusters = Cluster.objects.select_related("site").prefetch_related("pools__pool")
    slurm = SlurmCluster.objects.select_related("site").prefetch_related("partitions__pool")
    context = {
        "clusters": clusters.annotate(node_count=Count("nodes")),
        "slurm_clusters": slurm.annotate(node_count=Count("partitions__pool__nodes")),
    }
    return render(request, "clusters/list.html", context)


def detail(request: Request, pk: int) -> HttpResponse:
    cluster = _cluster(request, pk)
    nodes = cluster.nodes.select_related("node__pool", "node__health")
    drifted = nodes.exclude(drift=[])
    troubled = nodes.filter(Q(node__health__problem__gt="") | Q(cordoned=True))
    pods = cluster.workloads.select_related("node").prefetch_related("conflicts_with")
    context = {
        "cluster": cluster,
        "links": cluster.pools.select_related("pool").annotate(node_count=Count("pool__nodes")),
        "namespaces": cluster.namespaces.select_related("project"),
        "node_count": nodes.count(),
        "drifted": drifted[:MAX_ROWS],
        "drifted_count": drifted.count(),
        "troubled": troubled[:MAX_ROWS],
        "troubled_count": troubled.count(),
        "pods": pods.annotate(conflicts=Count("conflicts_with")).order_by("-conflicts", "-gpus", "name")[
            :MAX_ROWS
        ],
        "pod_count": pods.count(),
        "unbooked_gpus": pods.unbooked().aggregate(gpus=Sum("gpus", default=0))["gpus"],
    }
    return render_page(request, "clusters/detail.html", context, fragment="clusters/_live.html")


@edit_view
def edit(request: Request, pk: int | None = None) -> HttpResponse:
    cluster = _cluster(request, pk)
    context = {"pk": pk, "name": cluster.name, "kubeconfig": settings.TIDE_KUBECONFIG}
    initial = vars(cluster) | {"site": cluster.site.name if pk else ""}
    form = ClusterForm(posted(request), initial=initial)
    if pk:
        merge_edits(form)
    if form.is_valid():
        with refusals_on(form):
            cluster_setup.save_cluster(request.user, cluster, **form.cleaned_data)
            return succeed(request, Phrase("Saved {name}.", name=cluster), "cluster", cluster.pk)
    return render(request, "clusters/form.html", {"form": form, **context})


@require_POST
def set_mode(request: Request, pk: int, observe_only: bool) -> HttpResponse:
    cluster = _cluster(request, pk)
    with refusals_as_messages(request):  # the button's dialog has warned of evictions
        cluster_setup.save_cluster(request.user, cluster, observe_only=observe_only, confirm_evictions=True)
        if observe_only:
            messages.success(request, Phrase("{cluster} is only observed now.", cluster=cluster))
        else:
            messages.success(request, Phrase("{cluster} is enforced now.", cluster=cluster))
    return redirect("cluster", pk)


@require_POST
def delete(request: Request, pk: int) -> HttpResponse:
    cluster = _cluster(request, pk)
    with refusals_as_messages(request):
        cluster_setup.delete_cluster(request.user, cluster)
        return succeed(request, Phrase("Removed {name}.", name=cluster), "clusters")
    return redirect("cluster", pk)


@edit_view
def edit_pool(request: Request, pk: int, pool: str | None = None) -> HttpResponse:
    cluster = _cluster(request, pk)
    link, initial = None, {}
    if pool:
        link = get_object_or_404(cluster.pools, pool=pool)
        selector = [f"{key}={value}" for key, value in link.node_selector.items()]
        initial = vars(link) | {"pool_name": link.pool.name, "node_selector": selector}
    form = PoolForm(posted(request), initial=initial)
    form.fields["pool_name"].disabled = link is not None
    if link:
        merge_edits(form)
    if form.is_valid():
        with refusals_on(form, pool="pool_name", name="pool_name"):
            saved = cluster_setup.connect_pool(request.user, cluster, **form.cleaned_data)
            return succeed(request, Phrase("Saved {name}.", name=saved), "cluster", pk)
    return render(request, "clusters/pool_form.html", {"form": form, "cluster": cluster, "link": link})


@require_POST
def disconnect_pool(request: Request, pk: int, pool: str) -> HttpResponse:
    link = get_object_or_404(_cluster(request, pk).pools, pool=pool)
    name = link.pool.name
    with refusals_as_messages(request):
        cluster_setup.disconnect_pool(request.user, link)
        messages.success(request, Phrase("{name} is a manual pool now.", name=name))
    return redirect("cluster", pk)


@edit_view
def edit_namespace(request: Request, pk: int, project: int | None = None) -> HttpResponse:
    cluster = _cluster(request, pk)
    project_namespace = None if project is None else get_object_or_404(cluster.namespaces, project=project)
    form = NamespaceForm(
        posted(request), initial=vars(project_namespace) | {"project": project} if project_namespace else {}
    )
    form.fields["project"].disabled = project_namespace is not None
    if project_namespace:
        merge_edits(form)
    if form.is_valid():
        with refusals_on(form):
            saved = cluster_setup.save_namespace(request.user, cluster, **form.cleaned_data)
            return succeed(
                request,
                Phrase("{project} works in {namespace}.", project=saved.project, namespace=saved),
                "cluster",
                pk,
            )
    context = {"form": form, "cluster": cluster, "project_namespace": project_namespace}
    return render(request, "clusters/namespace_form.html", context)


@require_POST
def delete_namespace(request: Request, pk: int, project: int) -> HttpResponse:
    project_namespace = get_object_or_404(_cluster(request, pk).namespaces, project=project)
    with refusals_as_messages(request):
        cluster_setup.delete_namespace(request.user, project_namespace)
        messages.success(
            request, Phrase("{project} can no longer run tasks here.", project=project_namespace.project)
        )
    return redirect("cluster", pk)
