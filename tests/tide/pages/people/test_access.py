import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from scheduling.models import Approver, Event
from tests.support import build
from tide.pages.people.urls import urlpatterns

ANYONE, MEMBERS, ADMINS = {"stranger", "owner", "admin"}, {"owner", "admin"}, {"admin"}

ROUTES = [
    ("get", "people", [], ANYONE),
    ("get", "person", ["teammate"], ANYONE),
    ("post", "person", ["teammate"], ADMINS),
    ("post", "person-deactivate", ["teammate"], ADMINS),
    ("post", "person-reactivate", ["teammate"], ADMINS),
    ("post", "person-password-link", ["teammate"], ADMINS),
    ("get", "groups", [], ANYONE),
    ("post", "group-new", [], ADMINS),
    ("get", "group-edit", ["group"], ADMINS),
    ("post", "group-delete", ["group"], ADMINS),
    ("get", "projects", [], ANYONE),
    ("get", "project-new", [], ANYONE),
    ("get", "project", ["project"], ANYONE),
    ("post", "project", ["project"], MEMBERS),
    ("post", "project-edit", ["project"], MEMBERS),
    ("post", "project-default", ["project"], {"owner"}),
    ("post", "project-remove", ["project", "teammate"], MEMBERS),
    ("get", "class-new", [], ANYONE),
    ("post", "project-roster", ["project"], MEMBERS),
    ("post", "project-links", ["project"], MEMBERS),
    ("post", "project-link-revoke", ["project", "link"], MEMBERS),
    ("post", "project-notebook", ["project"], MEMBERS),
    ("post", "invitation-sign-up", ["link"], ADMINS),
    ("get", "invitations", [], ADMINS),
    ("post", "invitation-revoke", ["project"], ADMINS),
    ("get", "account", [], ANYONE),
    ("get", "account-password", [], ANYONE),
    ("get", "account-tokens", [], ANYONE),
    ("get", "account-logins", [], ANYONE),
    ("post", "account-unlink", ["login"], {"owner", "admin"}),
    ("post", "token-revoke", ["token"], {"owner"}),
]


def test_no_route_is_left_out():
    assert {name for _, name, _, _ in ROUTES} == {route.name for route in urlpatterns}


@pytest.mark.parametrize(("method", "name", "arguments", "allowed"), ROUTES)
def test_each_route_checks_who_is_asking(
    client, stranger, owner, admin, teammate, project, method, name, arguments, allowed
):
    token = owner.tokens.create(name="laptop", digest="d")
    things = {"teammate": teammate, "project": project, "group": build.group("robotics"), "token": token}
    things["login"] = owner.logins.create(name="olive", runs_tasks=True)
    terms = {"project": project, "group": project.group, "expires_at": build.at(8, day=10_000)}
    things["link"] = owner.invitations.create(digest="d", creates_accounts=False, **terms)
    url, ask = reverse(name, args=[things[each].pk for each in arguments]), getattr(client, method)
    assert ask(url).url == f"/sign-in/?next={url}"
    for user in sorted([stranger, owner, admin], key=lambda user: user.username in allowed):
        client.force_login(user)
        things["login"].save()  # unlinking deletes it
        if user.username in allowed:
            assert ask(url).status_code in (200, 302)
        else:
            assert ask(url).status_code in (403, 404)
            assert not Event.objects.exists()


def test_addresses_are_for_admins_only(client, stranger, admin, owner):
    client.force_login(stranger)
    assert owner.email not in client.get("/people/").text + client.get(f"/people/{owner.pk}/").text
    client.force_login(admin)
    assert owner.email in client.get(f"/people/{owner.pk}/").text


@pytest.mark.parametrize("url", ["/people/", "/people/groups/", "/people/projects/"])
def test_lists_take_no_more_queries_as_they_grow(client, admin, approver, owner, pool, url):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert client.get(url).status_code == 200
        return len(made)

    client.force_login(admin)
    queries()  # the first page of all creates the scheduler's row
    few = queries()
    for name in "abcde":
        user = build.user(name, in_group=name)
        build.project(name, user, in_group=name)
        Approver.objects.create(user=user, pool=pool)
    assert queries() == few
