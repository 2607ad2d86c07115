from django.urls import path

from tide.pages.reports import audit, usage

urlpatterns = [
    path("reports/", usage.index, name="reports"),
    path("reports/usage.csv", usage.export, name="reports-export"),
    path("audit/", audit.index, name="audit"),
]
