from scheduling.models import Event, Group, User
from tests.support.api import api, problem


def test_an_admin_creates_changes_and_deletes_a_group(admin):
    client = api(admin)
    made = client.post("/api/v1/groups", {"name": "audio", "gpu_quota": 4}).json()
    route = f"/api/v1/groups/{made['id']}"
    assert client.patch(route, {"weight": 3}).json() == made | {"weight": 3, "gpu_quota": 4}
    assert "already a group" in problem(client.post("/api/v1/groups", {"name": "audio"}), 400)["detail"]
    assert problem(client.patch(route, {"weight": 0}), 400)
    assert client.delete(route).status_code == 204
    assert (Group.named("audio"), Event.objects.filter(actor=admin).count()) == (None, 3)


def test_an_admin_adds_a_user_with_roles_and_changes_only_what_is_named(admin, pool):
    client = api(admin)
    client.post("/api/v1/groups", {"name": "audio"})
    wanted = {"username": "new", "email": "new@example.org", "group": "audio", "approves": ["main"]}
    made = client.post("/api/v1/users", wanted | {"trusted": True}).json()
    route = f"/api/v1/users/{made['id']}"
    assert made == made | wanted | {"trusted": True, "is_admin": False}
    assert not User.objects.get(username="new").has_usable_password()
    assert client.get(client.post(f"{route}/password-link").json()["url"], follow=True).status_code == 200
    changes = {"may_use_urgent": True, "time_zone": "Asia/Shanghai", "is_active": False}
    assert client.patch(route, changes).json() == made | changes


def test_a_refused_change_leaves_nothing_behind(admin):
    client = api(admin)
    assert problem(client.post("/api/v1/users", {"username": "new", "approves": ["nowhere"]}), 400)
    assert problem(client.post("/api/v1/users", {"username": "new", "password": "1"}), 400)
    assert problem(client.patch(f"/api/v1/users/{admin.pk}", {"full_name": "A", "is_admin": False}), 409)
    assert [(each.username, each.full_name) for each in User.objects.all()] == [("admin", "")]


def test_people_give_themselves_no_role(stranger, admin):
    assert problem(api(stranger).post(f"/api/v1/users/{admin.pk}/password-link"), 403)
    route = f"/api/v1/users/{stranger.pk}"
    for change in ({"is_admin": True}, {"trusted": True}, {"group": "default"}, {"email": "a@example.org"}):
        assert problem(api(stranger).patch(route, change), 403)
    assert api(stranger).patch(route, {"time_zone": "Asia/Tokyo"}).json()["time_zone"] == "Asia/Tokyo"
