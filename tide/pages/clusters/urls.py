from django.urls import path

from tide.pages.clusters import slurm, views

urlpatterns = [
    path("clusters/", views.index, name="clusters"),
    path("clusters/new/", views.edit, name="cluster-new"),
    path("clusters/slurm/new/", slurm.connect, name="slurm-connect"),
    path("clusters/slurm/<int:pk>/", slurm.detail, name="slurm-cluster"),
    path("clusters/slurm/<int:pk>/enforce/", slurm.set_mode, {"observe_only": False}, name="slurm-enforce"),
    path("clusters/slurm/<int:pk>/observe/", slurm.set_mode, {"observe_only": True}, name="slurm-observe"),
    path("clusters/slurm/<int:pk>/disconnect/", slurm.disconnect, name="slurm-disconnect"),
    path("clusters/<int:pk>/", views.detail, name="cluster"),
    path("clusters/<int:pk>/edit/", views.edit, name="cluster-edit"),
    path("clusters/<int:pk>/enforce/", views.set_mode, {"observe_only": False}, name="cluster-enforce"),
    path("clusters/<int:pk>/observe/", views.set_mode, {"observe_only": True}, name="cluster-observe"),
    path("clusters/<int:pk>/delete/", views.delete, name="cluster-delete"),
    path("clusters/<int:pk>/pools/", views.edit_pool, name="cluster-pool-new"),
    path("clusters/<int:pk>/pools/<str:pool>/", views.edit_pool, name="cluster-pool"),
    path("clusters/<int:pk>/pools/<str:pool>/delete/", views.disconnect_pool, name="cluster-pool-delete"),
    path("clusters/<int:pk>/projects/", views.edit_namespace, name="namespace-new"),
    path("clusters/<int:pk>/projects/<int:project>/", views.edit_namespace, name="namespace"),
    path("clusters/<int:pk>/projects/<int:project>/delete/", views.delete_namespace, name="namespace-delete"),
]
