from django.urls import include, path

urlpatterns = [
    path("", include("tide.accounts.urls")),
    path("", include("tide.pages.people.urls")),
]
