from django.urls import path, re_path

from tide.demo import pages

urlpatterns = [
    path("demo/", pages.show_tour, name="demo-tour"),
    path("demo/mail/", pages.mail, name="demo-mail"),
    path("demo/webhooks/", pages.posts, name="demo-posts"),
    re_path(r"^demo/samples/(?P<name>nodes|bookings|carbon)\.csv$", pages.sample, name="demo-sample"),
]
