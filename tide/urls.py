from django.urls import include, path, re_path

from tide.frontend import frontend

urlpatterns = [
    path("api/", include("tide.api.urls")),
    re_path(r"^frontend/(?P<path>.*)$", frontend, name="frontend"),
    path("", include("tide.accounts.urls")),
    path("", include("tide.pages.people.urls")),
]
