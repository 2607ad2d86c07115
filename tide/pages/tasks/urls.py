from django.urls import path

from tide.pages.tasks import create, detail, listing, output, policy, queue, sessions, sweeps, what_if

urlpatterns = [
    path("tasks/", listing.index, name="tasks"),
    path("tasks/new/", create.new, name="task-new"),
    path("tasks/new/preview/", create.live_preview, name="task-preview"),
    path("tasks/new/notebook/", sessions.new, {"kind": "notebook"}, name="notebook-new"),
    path("tasks/new/shell/", sessions.new, {"kind": "shell"}, name="shell-new"),
    path("tasks/<int:pk>/", detail.show, name="task"),
    path("tasks/<int:pk>/act/", detail.act, name="task-act"),
    path("tasks/<int:pk>/notebook/", sessions.open_notebook, name="task-notebook"),
    path("tasks/<int:pk>/output/", output.refresh, name="task-output"),
    path("tasks/<int:pk>/output.txt", output.download, name="task-output-file"),
    path("tasks/sweeps/<int:pk>/", sweeps.show, name="sweep"),
    path("tasks/sweeps/<int:pk>/act/", sweeps.act, name="sweep-act"),
    path("queue/", queue.queue, name="queue"),
    path("scheduler/", queue.scheduler, name="scheduler"),
    path("scheduler/policy/", policy.edit, name="queue-policy"),
    path("scheduler/what-if/", what_if.page, name="what-if"),
]
