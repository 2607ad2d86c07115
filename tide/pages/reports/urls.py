from django.urls import path

from tide.pages.reports import audit_log, prices, statements, usage

urlpatterns = [
    path("reports/", usage.index, name="reports"),
    path("reports/usage.csv", usage.export, name="reports-export"),
    path("reports/statement/", statements.index, name="statement"),
    path("reports/statement.csv", statements.export, name="statement-export"),
    path("prices/", prices.index, name="prices"),
    path("prices/new/", prices.new, name="price-new"),
    path("prices/<int:pk>/withdraw/", prices.withdraw, name="price-withdraw"),
    path("audit/", audit_log.index, name="audit"),
]
