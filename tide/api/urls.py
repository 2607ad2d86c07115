from django.urls import include, path, re_path
from rest_framework.routers import SimpleRouter

from tide.api import reference
from tide.api.base.views import NoSuchRoute
from tide.api.contract import views as contract
from tide.api.resources import (
    clusters,
    logins,
    notices,
    people,
    reports,
    scheduler,
    usage,
    webhooks,
    what_ifs,
)
from tide.api.resources.agents import admin as agents
from tide.api.resources.agents import calls
from tide.api.resources.carbon import receipts, settings, sites
from tide.api.resources.groups import Groups
from tide.api.resources.hardware import nodes, pools
from tide.api.resources.money import Prices
from tide.api.resources.reservations import series, upload
from tide.api.resources.reservations import views as reservations
from tide.api.resources.slurm_clusters import SlurmClusters
from tide.api.resources.tasks.sweeps import Sweeps
from tide.api.resources.tasks.views import Tasks
from tide.api.resources.users import Users

router = SimpleRouter(trailing_slash=False)
router.register("reservations", reservations.Reservations, "reservation")
router.register("series", series.AllSeries, "series")
router.register("amendments", reservations.Amendments, "amendment")
router.register("allocations", reservations.Allocations, "allocation")
router.register("tasks", Tasks, "task")
router.register("sweeps", Sweeps, "sweep")
router.register("sites", pools.Sites, "site")
router.register("pools", pools.Pools, "pool")
router.register("policies", pools.Policies, "policy")
router.register("nodes", nodes.Nodes, "node")
router.register("gpus", nodes.Gpus, "gpu")
router.register("maintenance", nodes.MaintenanceWindows, "maintenance")
router.register("carbon/sites", sites.Grids, "grid")
router.register("carbon/receipts", receipts.Receipts, "receipt")
router.register("usage", usage.Usage, "usage")
router.register("agents", agents.Agents, "agent")
router.register("join-tokens", agents.JoinTokens, "join-token")
router.register("unbooked-processes", usage.UnbookedProcesses, "unbooked-process")
router.register("clusters", clusters.Clusters, "cluster")
router.register("slurm-clusters", SlurmClusters, "slurm-cluster")
router.register("deliveries", webhooks.Deliveries, "delivery")
router.register("events", reports.Events, "event")
router.register("notices", notices.Notices, "notice")
router.register("webhooks", webhooks.Webhooks, "webhook")
router.register("groups", Groups, "group")
router.register("prices", Prices, "price")
router.register("projects", people.Projects, "project")
router.register("logins", logins.Logins, "login")
router.register("users", Users, "user")

urlpatterns = [
    path("compute-tide/bootstrap", contract.Bootstrap.as_view()),
    path("compute-tide/reservations", contract.CreateReservation.as_view()),
    path("compute-tide/reservations/<str:reservationId>/lifecycle", contract.ReservationLifecycle.as_view()),
    path("compute-tide/nodes/<str:nodeId>/migrate", contract.MigrateNode.as_view()),
    path("v1/reservations/import", upload.ImportBookings.as_view()),
    path("v1/find", reservations.Find.as_view()),
    path("v1/scheduler", scheduler.Scheduler.as_view()),
    path("v1/scheduler/queues", scheduler.Queues.as_view()),
    path("v1/scheduler/what-ifs", what_ifs.WhatIfs.as_view()),
    path("v1/scheduler/shares", scheduler.Shares.as_view()),
    path("v1/carbon/options", settings.Options.as_view()),
    path("v1/carbon/boards", settings.Boards.as_view()),
    path("v1/usage/report", usage.Report.as_view(), name="usage-report"),
    path("v1/agent/join", calls.Join.as_view()),
    path("v1/agent/exchange", calls.Exchange.as_view()),
    path("v1/overview", reports.Overview.as_view()),
    path("v1/reports/usage", reports.UsageReport.as_view()),
    path("v1/", include((router.urls, "api"))),
    path("openapi.json", reference.document, name="api-schema"),
    path("docs", reference.browse, name="api-docs"),
    re_path("", NoSuchRoute.as_view()),
]
