import pytest

from tests.support import build
from tide.pages.navigation import Navigation, Viewer


def place(user, path):
    """The labels of the current entry and the current tab."""
    page = Navigation(Viewer(user), path)
    return [link.label for link in (*page.entries, page.account, *page.tabs) if link.current]


@pytest.mark.parametrize(
    ("path", "for_an_admin", "for_others"),
    [
        ("/", ["Home"], ["Home"]),
        ("/reservations/new/", ["Book", "Book GPUs"], ["Book", "Book GPUs"]),
        ("/reservations/7/edit/", ["Book", "Reservations"], ["Book", "Reservations"]),
        ("/tasks/sweeps/3/", ["Tasks", "Tasks"], ["Tasks", "Tasks"]),
        ("/people/projects/3/", ["People", "Projects"], ["My account", "Projects"]),
        ("/people/groups/", ["People", "Groups"], ["Reports", "Groups"]),
        ("/prices/", ["Settings", "Prices"], []),
        ("/clusters/slurm/1/", ["Pools", "Clusters"], []),
    ],
)
def test_a_page_lies_in_the_nearest_tab_that_its_viewer_has(admin, owner, path, for_an_admin, for_others):
    build.pool("lab", nodes=[1], backend="local")
    assert (place(admin, path), place(owner, path)) == (for_an_admin, for_others)


@pytest.mark.parametrize("who", ["owner", "approver", "admin"])
def test_every_link_opens_for_whoever_is_shown_it(db, client, request, who):
    build.pool("lab", nodes=[1], backend="agent")
    client.force_login(user := request.getfixturevalue(who))
    home = Navigation(Viewer(user), "/")
    for entry in (*home.entries, home.account):
        for link in Navigation(Viewer(user), entry.url).tabs or [entry]:
            assert client.get(link.url).status_code == 200, link
            assert place(user, link.url)[0] == entry.label


def test_tasks_are_left_out_until_a_pool_runs_them(client, owner, pool):
    client.force_login(owner)
    assert "/tasks/" not in client.get("/").text
    assert client.get("/tasks/").status_code == 200
    build.pool("lab", nodes=[1], backend="local")
    assert 'href="/tasks/new/"' in client.get("/").text
