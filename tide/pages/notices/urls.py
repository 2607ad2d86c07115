from django.urls import path

from tide.pages.notices import delivery, inbox, subscriptions

urlpatterns = [
    path("notices/", inbox.index, name="notices"),
    path("notices/read/", inbox.mark_read, name="notices-read"),
    path("notices/<int:pk>/", inbox.follow, name="notice"),
    path("notices/delivery/", delivery.index, name="delivery"),
    path("notices/delivery/retry/", delivery.retry, name="delivery-retry"),
    path("notices/delivery/test/", delivery.send_test, name="delivery-test"),
    path("notices/delivery/webhooks/new/", delivery.edit, name="webhook-new"),
    path("notices/delivery/webhooks/<int:pk>/", delivery.edit, name="webhook"),
    path("notices/delivery/webhooks/<int:pk>/test/", delivery.send_test, name="webhook-test"),
    path("notices/delivery/webhooks/<int:pk>/secret/", delivery.replace_secret, name="webhook-secret"),
    path("notices/delivery/webhooks/<int:pk>/remove/", delivery.remove, name="webhook-remove"),
    path("account/notices/", subscriptions.index, name="account-notices"),
    path("account/notices/feed/", subscriptions.issue_feed, name="feed-issue"),
    path("account/notices/feed/revoke/", subscriptions.revoke_feed, name="feed-revoke"),
    path("calendar.ics", subscriptions.calendar, name="calendar"),
]
