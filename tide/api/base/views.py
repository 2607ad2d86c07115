from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

from django.http import Http404, HttpResponseBase
from django.utils import timezone
from django.utils.translation import gettext
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, mixins, pagination, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound, ParseError
from rest_framework.fields import empty
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.phrases import Phrase
from scheduling.core.access import Rights, require_admin
from scheduling.models import User
from tide.api.base.json import JsonParser, TooLarge
from tide.common import formats, uploads

IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    location=OpenApiParameter.HEADER,
    description="Repeating a request with the same key within a day returns what the first one made.",
)


class Pagination(pagination.PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000


class ApiView(generics.GenericAPIView):
    """Reads and writes times in the caller's zone, and knows their rights."""

    filter_backends: Any = []
    field_names: dict[str, str] = {}  # a service's names for fields, where this route's differ
    admin_only = ""  # what the route does, if only admins may: "manage clusters"

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        # The middleware sets the zone only for session users, and restores it afterwards.
        timezone.activate(self.user.zone)
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            raise ParseError(gettext("The address contains a NUL character."))
        if request.content_type.lower().startswith(JsonParser.media_type):
            request.data  # noqa: B018  # a route that needs no body must not act on a broken one either
        elif uploads.is_too_large(request):
            raise TooLarge(formats.worded(uploads.TOO_LARGE))
        if self.admin_only:
            require_admin(self.user, self.admin_only)

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    @cached_property
    def rights(self) -> Rights:
        return Rights(self.user)

    @property
    def idempotency_key(self) -> str:
        return self.request.headers.get("Idempotency-Key", "")

    def get_serializer_context(self) -> dict[str, Any]:
        return {**super().get_serializer_context(), "rights": self.rights}

    def body(self, shape: type[serializers.Serializer], *, partial: bool = False) -> dict[str, Any]:
        return validated(shape(data=self.request.data, partial=partial))

    def query(self, shape: type[serializers.Serializer]) -> dict[str, Any]:
        return validated(shape(data=self.request.query_params))


class Resource(viewsets.ViewSetMixin, ApiView):
    """A REST resource. Write each change as a call of a service."""

    pagination_class: type[pagination.BasePagination] = Pagination
    filter_backends = [DjangoFilterBackend]
    lookup_value_regex = "[0-9]{1,18}"

    def get_object(self) -> Any:
        try:
            return super().get_object()
        except Http404:
            noun = self.get_queryset().model._meta.verbose_name
            raise NotFound(
                formats.worded(Phrase("There is no {noun} {id}.", noun=noun, id=self.kwargs["pk"]))
            ) from None

    def show(self, row: object, status: int = 200, **extra: object) -> Response:
        return Response({**self.get_serializer(row).data, **extra}, status)

    def show_page(self, shape: type[serializers.Serializer], rows: Any) -> Response:
        return self.get_paginated_response(shape(self.paginate_queryset(rows), many=True).data)

    def act(self, service: Callable[..., object], *arguments: Any, **options: Any) -> Response:
        """Call a service with the caller and this route's row, and show the row as it is afterwards."""
        service(self.user, self.get_object(), *arguments, **options)
        return self.show(self.get_object())


class Collection(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource):
    """A resource that can be listed, and read by its id."""


def post_action(
    request: Any = None, responses: Any = empty, *, detail: bool = True
) -> Callable[[Callable[..., Response]], Any]:
    """A POST route named after its method, with hyphens, and the shapes that the reference gives for it."""

    def decorate(method: Callable[..., Response]) -> Any:
        routed = action(["post"], detail=detail, url_path=method.__name__.replace("_", "-"))(method)
        return extend_schema(request=request, responses=responses)(routed)

    return decorate


def get_action(
    query: Any = None, responses: Any = empty, *, detail: bool = True, path: str = "", filters: bool = False
) -> Callable[[Callable[..., HttpResponseBase]], Any]:
    """Like `post_action`, for GET. With `filters`, it also takes those of the resource's list."""

    def decorate(method: Callable[..., HttpResponseBase]) -> Any:
        url_path = path or method.__name__.replace("_", "-")
        backends = Resource.filter_backends if filters else []
        routed = action(detail=detail, url_path=url_path, filter_backends=backends)(method)
        return extend_schema(parameters=query and [query], responses=responses, filters=filters)(routed)

    return decorate


@extend_schema(exclude=True)
class NoSuchRoute(ApiView):
    http_method_names = []

    def http_method_not_allowed(self, request: Request, *args: Any, **kwargs: Any) -> Response:  # type: ignore[override]
        raise NotFound(gettext("There is no such route. Paths have no trailing slash; /api/docs lists them."))


def validated(serializer: serializers.Serializer) -> dict[str, Any]:
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
