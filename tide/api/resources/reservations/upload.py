from zoneinfo import ZoneInfo

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.phrases import Phrase
from hardware.tables import Spelling
from hardware.tables.columns import parse_mapping
from scheduling.core.access import require_admin
from scheduling.errors import Conflict
from scheduling.services.imports.bookings import (
    Collisions,
    Options,
    Outcome,
    Topic,
    import_bookings,
    parse_answer,
)
from tide.api.base.fields import Input, Moment, Text, TimeZone, parse_pairs, strings
from tide.api.base.json import TooLarge
from tide.api.base.views import ApiView
from tide.common import formats
from tide.common.uploads import DAY_FIRST, MAX_SHEET_BYTES, SHEET_TOO_LARGE


class BookingSheet(Input):
    file = serializers.FileField(help_text=f"CSV or XLSX, at most {MAX_SHEET_BYTES >> 10} KiB.")
    preview = serializers.BooleanField(default=False, help_text="Report on each row, and save nothing.")
    time_zone = TimeZone(default="", help_text="Of the sheet's times. Without it, the caller's.")
    date_order = serializers.ChoiceField(list(DAY_FIRST), default="", allow_blank=True)
    pool = Text(default="", help_text="For rows that name no pool or machine.")
    stand_in = Text(150, default="", help_text="The user who holds the bookings of people with no account.")
    collisions = serializers.ChoiceField(list(Collisions), default=Collisions.REFUSE)
    encoding = Text(30, default="", help_text="Such as gb18030, if it is not found by itself.")
    skip_bad_rows = serializers.BooleanField(default=False, help_text="Leave out rows that cannot be read.")
    column = serializers.ListField(
        child=Text(300), default=list, max_length=100, help_text="`HEADER=NAME`, once for each header to map."
    )
    answer = serializers.ListField(
        child=Text(500),
        default=list,
        max_length=500,
        help_text="`TOPIC:WRITTEN=MEANT`, once for each of the rows' questions.",
    )

    def validate_column(self, texts: list[str]) -> dict[str, str]:
        return parse_pairs(parse_mapping, texts)

    def validate_answer(self, texts: list[str]) -> dict[str, str]:
        return parse_pairs(parse_answer, texts)


class SheetQuestionOut(serializers.Serializer):
    topic = serializers.CharField(help_text=f"One of {', '.join(Topic)}.")
    written = serializers.CharField()
    choices = strings(help_text="The likely answers.")


class SheetRowOut(serializers.Serializer):
    row = serializers.IntegerField()
    outcome = serializers.ChoiceField(list(Outcome))
    detail = serializers.CharField()
    question = SheetQuestionOut(allow_null=True)
    person = serializers.CharField(help_text="As the sheet writes it.")
    owner = serializers.CharField(source="reservation.owner.username", allow_null=True)
    place = serializers.CharField()
    gpus = serializers.IntegerField(source="reservation.gpus", allow_null=True)
    start = Moment(allow_null=True)
    end = Moment(allow_null=True)
    reservation = serializers.IntegerField(source="reservation.pk", allow_null=True, help_text="Once saved.")


class SheetReportOut(serializers.Serializer):
    is_saved = serializers.BooleanField()
    notes = strings()
    rows = SheetRowOut(source="entries", many=True)


class ImportBookings(ApiView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=BookingSheet, responses=SheetReportOut, tags=["reservations"])
    def post(self, request: Request) -> Response:
        """For admins: import a sheet of bookings, all or nothing. A 409 has the `rows` that prevent it."""
        require_admin(self.user, Phrase("import bookings"))
        given = self.body(BookingSheet)
        if (file := given["file"]).size > MAX_SHEET_BYTES:
            raise TooLarge(formats.worded(SHEET_TOO_LARGE))
        options = Options(
            zone=ZoneInfo(given["time_zone"] or self.user.time_zone),
            spelling=Spelling(
                given["encoding"] or None,
                day_first=DAY_FIRST.get(given["date_order"]),
                columns=given["column"],
                skip_bad_rows=given["skip_bad_rows"],
            ),
            pool=given["pool"],
            stand_in=given["stand_in"],
            collisions=given["collisions"],
            answers=given["answer"],
        )
        report = import_bookings(self.user, file.read(), file.name, options, preview=given["preview"])
        if not report.is_saved and not given["preview"]:
            raise Conflict(
                Phrase("Nothing was saved. {report}", report=report),
                rows=SheetRowOut(report.obstacles, many=True).data,
            )
        return Response(SheetReportOut(report).data)
