from django.urls import path

from tide.pages.carbon import receipt, settings, sites, source, totals

urlpatterns = [
    path("carbon/", sites.index, name="carbon"),
    path("carbon/totals/", totals.index, name="carbon-totals"),
    path("carbon/receipts/<int:pk>/", receipt.show, name="receipt"),
    path("carbon/receipts/<int:pk>/export/", receipt.export, name="receipt-csv"),
    path("carbon/boards/", settings.boards, name="carbon-boards"),
    path("carbon/boards/reset/", settings.reset_board, name="carbon-board-reset"),
    path("carbon/options/", settings.edit_options, name="carbon-options"),
    path("carbon/sites/<int:pk>/", source.choose, name="carbon-source"),
    path("carbon/sites/<int:pk>/upload/", source.upload, name="carbon-upload"),
    path("carbon/sites/<int:pk>/disconnect/", source.disconnect, name="carbon-disconnect"),
]
