import pytest

from scheduling.models import Project
from tests.support import build


@pytest.fixture
def url(client, owner, project):
    client.force_login(owner)
    return f"/people/projects/{project.pk}/"


def test_a_member_adds_and_removes_members(client, url, project, owner, stranger):
    for _ in range(2):
        client.post(url, {"username": " stranger "})
    client.post(f"{url}remove/{owner.pk}/")
    assert list(project.members.all()) == [stranger]
    assert [str(event) for event in project.events.all()] == [
        "Removed owner from vision.",
        "Added stranger to vision.",
    ]


def test_an_unknown_name_is_named(client, url):
    assert "no user called &#x27;&lt;b&gt;&#x27;" in client.post(url, {"username": "<b>"}).text


def test_the_last_member_cannot_leave(client, url, project, owner):
    assert "last member" in client.post(f"{url}remove/{owner.pk}/", follow=True).text
    assert project.members.contains(owner)


def test_only_an_admin_chooses_which_group_is_charged(client, url, admin, owner):
    form = {"name": "arms", "group": build.group("robotics").pk}
    made = client.post("/people/projects/new/", form).url
    client.post(f"{made}edit/", form)
    assert owner.projects.get(name="arms").group.name == "default"
    client.force_login(admin)
    client.post(f"{made}edit/", form)
    assert Project.named("arms").group.name == "robotics"


def test_a_taken_name_gives_no_way_into_its_project(client, project, stranger):
    client.force_login(stranger)
    assert "already a project called vision" in client.post("/people/projects/new/", {"name": "ｖision"}).text
    assert not stranger.projects.exists()
