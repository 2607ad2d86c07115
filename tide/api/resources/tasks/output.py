"""The routes of a task's output."""

from base64 import b64encode

from django.http import StreamingHttpResponse
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from scheduling.services.tasks import logs
from tide.api.base.views import Collection, get_action
from tide.common.downloads import log_file


class WhichLog(serializers.Serializer):
    rank = serializers.IntegerField(default=0)
    attempt = serializers.IntegerField(required=False, help_text="The latest, unless given.")


class LogPlace(WhichLog):
    offset = serializers.IntegerField(default=0, help_text="In bytes: the last reply's `next_offset`.")
    tail = serializers.IntegerField(required=False, help_text="Begin this many lines before the end instead.")


class LogQuery(WhichLog):
    text = serializers.CharField(max_length=logs.MAX_SEARCH_LENGTH, trim_whitespace=False)


class LogPiece(serializers.Serializer):
    text = serializers.CharField(help_text="NUL, and bytes that are not UTF-8, become U+FFFD.")
    base64 = serializers.SerializerMethodField(help_text="The exact bytes, if `text` has changed any.")
    attempt = serializers.IntegerField()
    next_offset = serializers.IntegerField()
    has_more = serializers.BooleanField(help_text="More can be read at once.")
    is_complete = serializers.BooleanField(help_text="The replica has gone, and this is the end.")

    def get_base64(self, piece: logs.Piece) -> str | None:
        return None if piece.text.encode() == piece.data else b64encode(piece.data).decode()


class LogMatch(serializers.Serializer):
    line = serializers.IntegerField(help_text="From 1.")
    offset = serializers.IntegerField(help_text="Of the line, in bytes.")
    text = serializers.CharField(help_text=f"Up to {logs.MATCH_CONTEXT} characters to either side.")


class LogSearch(serializers.Serializer):
    matches = LogMatch(many=True, help_text=f"The first {logs.MAX_MATCHES}.")
    count = serializers.IntegerField(source="total", help_text="Of all the lines that match.")


class WithOutput(Collection):
    @get_action(LogPlace, LogPiece)
    def logs(self, request: Request, pk: str) -> Response:
        """A piece of one replica's output."""
        return Response(LogPiece(logs.read(self.user, self.get_object(), **self.query(LogPlace))).data)

    @get_action(LogQuery, LogSearch, path="logs/search")
    def logs_search(self, request: Request, pk: str) -> Response:
        """The lines of one replica's output that contain a text, in any case and without their colours."""
        asked = self.query(LogQuery)
        text = asked.pop("text")
        return Response(LogSearch(logs.Log(self.user, self.get_object(), **asked).search(text)).data)

    @get_action(WhichLog, {(200, "text/plain"): str}, path="logs/download")
    def logs_download(self, request: Request, pk: str) -> StreamingHttpResponse:
        """All of one replica's output so far, exactly as it was written."""
        return log_file(logs.Log(self.user, self.get_object(), **self.query(WhichLog)))
