from tests.support.api import api, problem


def test_users_see_themselves_and_admins_see_everyone(owner, approver, admin):
    def names(user):
        return [row["username"] for row in api(user).get("/api/v1/users").json()["results"]]

    assert names(owner) == ["owner"]
    assert names(admin) == ["admin", "approver", "owner"]
    me = api(approver).get("/api/v1/users/me").json()
    assert (me["approves"], me["group"], me["is_admin"]) == (["main"], "default", False)


def test_members_run_their_own_project(owner, stranger):
    made = api(owner).post("/api/v1/projects", {"name": "speech"}).json()
    route = f"/api/v1/projects/{made['id']}"
    assert problem(api(stranger).post(f"{route}/add-member", {"username": "stranger"}), 403)
    assert "stranger" in api(owner).post(f"{route}/add-member", {"username": "stranger"}).json()["members"]
    assert api(stranger).post(f"{route}/remove-member", {"username": "owner"}).json()["members"] == [
        "stranger"
    ]
    assert [row["name"] for row in api(owner).get("/api/v1/projects?member=owner").json()["results"]] == [
        "vision"
    ]


def test_a_misspelt_field_is_refused(owner):
    assert (
        "The fields are: name" in problem(api(owner).post("/api/v1/projects", {"nmae": "x"}), 400)["detail"]
    )
