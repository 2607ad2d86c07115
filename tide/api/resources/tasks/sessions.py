"""The routes of shells and notebooks."""

from datetime import timedelta

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from scheduling.models.task import MAX_SESSION_S
from scheduling.services.queue import extension
from scheduling.services.tasks import sessions
from tide.api.base.fields import Input, Whole, strings
from tide.api.base.views import Collection, get_action, post_action


class AccessQuery(serializers.Serializer):
    rank = serializers.IntegerField(default=0, min_value=0, max_value=2**31 - 1)
    local_port = serializers.IntegerField(
        required=False, min_value=1, max_value=65535, help_text="The near end of the tunnel."
    )


class TaskAccessOut(serializers.Serializer):
    """Commands are lists of arguments, to run with one's own ssh or kubectl."""

    shell = strings(source="route.shell", help_text="Opens a prompt.")
    tunnel = strings(source="route.tunnel", help_text="Must be running for `url` to work, if there is one.")
    url = serializers.CharField(help_text="A notebook's link, with its token. Empty until it is ready.")
    host = serializers.CharField(source="route.host", help_text="Empty for a pod.")
    account = serializers.CharField(source="route.account")
    shell_on_host = strings(source="route.shell_on_host", help_text="For that account on that host.")
    url_on_host = serializers.CharField(help_text="For a browser on that host.")
    idle_warn_s = serializers.IntegerField(source="idle.warn_s", help_text="When to warn of `idle_limit_s`.")
    idle_limit_s = serializers.IntegerField(
        source="idle.limit_s", help_text="It ends itself when idle for this long. 0 if it does not."
    )


class Extension(Input):
    seconds = Whole(1, MAX_SESSION_S, default=3600)


class WithSessions(Collection):
    @get_action(AccessQuery, TaskAccessOut)
    def access(self, request: Request, pk: str) -> Response:
        """For its owner only: how to open a prompt in a running task, and a notebook's link."""
        found = sessions.access(self.user, self.get_object(), **self.query(AccessQuery))
        return Response(TaskAccessOut(found).data, headers={"Cache-Control": "no-store"})

    @post_action(Extension)
    def extend(self, request: Request, pk: str) -> Response:
        """Let a shell or notebook run for longer. Refused if its GPUs are promised to something else."""
        return self.act(extension.extend, timedelta(**self.body(Extension)))

    @post_action()
    def keep_alive(self, request: Request, pk: str) -> Response:
        """Tie a shell to its caller: from now on it is stopped when 90 s pass without this call."""
        return self.act(sessions.keep_alive)
