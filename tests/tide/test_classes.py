"""What a student may do, their share, and the ways of joining."""

from datetime import time

import pytest

from hardware.models import Pool
from scheduling.core import default_projects
from scheduling.engine.parts import WHOLE, to_parts
from scheduling.errors import Conflict, Forbidden, Invalid, NotFound
from scheduling.models import Approver, EventKind, Project, Reservation, Task, User
from scheduling.services import reservations
from scheduling.services.admin import classes, pools, projects
from scheduling.services.notifications import feed
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.reservations import Action, timekeeping
from scheduling.services.tasks import names, seats, stops
from tests.support import build, output, slurm_looks
from tests.support.booking import ask
from tests.support.build import at
from tests.support.queueing import end, exit_with, reasons, run, started, submit
from tide.accounts.services import join_links

SIGN_UP = {
    "username": "new",
    "time_zone": "UTC",
    "password": build.PASSWORD,
    "password_again": build.PASSWORD,
}


def spec(**changes):
    when = {"weekday": 0, "start": time(8), "end": time(11), "weeks": 2}
    return classes.ClassSpec(**{"name": "course", "pool": "lab", "seats": 8, "gpus": 2, **when, **changes})


@pytest.fixture(autouse=True)
def lab(db, clock):
    return build.pool("lab", nodes=[4], backend="local", gpu_sharing=True, auto_approve_gpus=4)


@pytest.fixture
def course(owner):
    """The owner teaches it, and it is meeting now."""
    made, _ = classes.set_up(owner, spec())
    timekeeping.start_reservations()
    return made


@pytest.fixture
def held(course):
    return seats.next_date(course)


@pytest.fixture
def students(course, owner):
    people = [build.user(name, trusted=True) for name in ("ann", "bob")]
    classes.add_students(course, "ann\nbob", by=owner)
    return people


def test_every_seat_fits_whatever_the_numbers():
    for seats_wanted in range(1, 130):
        for gpus in range(2, 12):
            share = to_parts(classes.share_for(seats_wanted, gpus))
            assert (gpus * (WHOLE // share) if share < WHOLE else gpus * WHOLE // share) >= seats_wanted


@pytest.mark.parametrize(
    ("changes", "said"),
    [({"gpus": 5}, "4"), ({"end": time(7)}, "after the start"), ({"seats": 201}, "At most 100 seats")],
)
def test_a_class_that_is_refused_leaves_nothing_behind(owner, changes, said):
    with pytest.raises(Invalid, match=said):
        classes.set_up(owner, spec(**changes))
    assert not Project.named("course")


@pytest.mark.parametrize("nodes", [[8, 2], [8, 4], [4, 2, 4], [8, 8]])
def test_ten_gpus_are_found_on_nodes_of_any_sizes(owner, nodes):
    build.pool("odd", nodes=nodes, backend="local", gpu_sharing=True, auto_approve_gpus=10)
    course, _ = classes.set_up(owner, spec(pool="odd", seats=40, gpus=10, weeks=1))
    held = seats.next_date(course)
    assert (sum(each.gpus for each in held.allocations.all()), seats.usual_gpus(held)) == (10, 0.25)


def test_a_class_is_outside_its_teachers_limits_and_so_needs_an_approver(owner, admin):
    Pool.objects.update(gpus_per_person=1)
    _, repeats = classes.set_up(owner, spec())
    assert set(Reservation.objects.values_list("state", flat=True)) == {"pending"}
    assert reservations.decide_series(admin, repeats.series.pk, approve=True).count == 2
    assert default_projects.name_for(owner) == "vision"
    assert ask(owner, 1, at(9), at(10), pool="lab").is_holding


def test_a_pool_that_has_only_shells_is_not_offered_for_a_class_or_a_notebook(client, owner, lab):
    slurm_looks.Cluster(owner)
    assert classes.class_pools() == [lab]
    with pytest.raises(Invalid, match="gpu has no notebooks"):
        classes.set_up(owner, spec(pool="gpu", seats=2))
    client.force_login(owner)
    pages = [client.get(f"/tasks/new/{kind}/").text for kind in ("shell", "notebook")]
    assert ['value="gpu"' in page for page in pages] == [True, False]


def test_a_student_may_use_the_forms_for_their_class_reservation(client, held, students):
    own, other = (submit(who, who.username, gpus=0.25, reservation=held.pk) for who in students)
    client.force_login(students[0])
    inside = f"reservation={held.pk}"

    assert 'value="0.25"' in client.get(f"/tasks/new/?{inside}").text
    assert [client.get(f"/tasks/new/?copy={t.pk}&{inside}").status_code for t in (own, other)] == [200, 403]
    client.post(f"/tasks/new/shell/?{inside}", {"gpus": "0.25"})
    assert held.tasks.get(kind="shell").owner == students[0]


def test_a_students_tasks_stay_within_their_share(held, students):
    ann, bob = students
    with pytest.raises(Invalid, match=r"a student of course may hold 0\.25 GPUs"):
        submit(ann, gpus=0.5, reservation=held.pk)
    tasks = [
        submit(who, name, gpus=0.25, reservation=held.pk)
        for who, name in zip([ann, ann, bob], "abc", strict=True)
    ]
    plan_queue()
    assert (started(), reasons()) == ({"a", "c"}, {"b": "student_share"})
    assert Task.objects.get(name="b").estimated_start == at(9)
    end(tasks[0])
    plan_queue()
    assert started() == {"b", "c"}


def test_leaving_does_not_free_a_students_waiting_tasks_of_the_share(client, owner, course, held, students):
    for who, name in [(students[0], "a"), (students[0], "b"), (owner, "c"), (owner, "d")]:
        submit(who, name, gpus=0.25, reservation=held.pk)
    projects.remove_member(course, students[0], by=students[0])
    plan_queue()
    assert reasons() == {"b": "student_share"}
    listed = [(seat.student, len(seat.tasks), seat.has_left) for seat in seats.of_project(course)]
    assert listed == [(students[0], 2, True), (students[1], 0, False)]
    client.force_login(owner)
    assert client.get(course.get_absolute_url()).text.count("Has left") == 1


def test_sharing_is_not_switched_off_under_a_class(admin, lab, course):
    with pytest.raises(Invalid, match="students of course share GPUs"):
        pools.save_pool(admin, lab, {"gpu_sharing": False})
    projects.change(course, by=admin, student_gpus=1)
    assert not pools.save_pool(admin, lab, {"gpu_sharing": False}).gpu_sharing


def test_nor_under_a_project_that_became_a_class_after_it_booked(admin, owner, project, lab):
    ask(owner, 1, at(10), at(12), pool="lab")
    projects.change(project, by=owner, student_gpus=0.5)
    with pytest.raises(Invalid, match="students of vision share GPUs"):
        pools.save_pool(admin, lab, {"gpu_sharing": False})


def test_a_class_is_not_booked_where_its_notebooks_would_be_refused(owner, course):
    build.pool("whole", nodes=[4], backend="local")
    build.pool("calendar", nodes=[4], backend="manual")
    with pytest.raises(Invalid, match=r"only whole GPUs, but each student of course gets 0\.25"):
        ask(owner, 1, at(12), at(13), pool="whole", project="course")
    found = reservations.find(owner, reservations.Search(gpus=1, hours=1, project="course"))
    assert [pool.pk for pool, _ in found.left_out] == ["whole"]


def test_nor_under_one_that_awaits_approval(admin, owner, lab):
    Pool.objects.update(auto_approve_gpus=None)
    classes.set_up(owner, spec())
    with pytest.raises(Invalid, match="students of course share GPUs"):
        pools.save_pool(admin, lab, {"gpu_sharing": False})


def test_each_student_has_task_names_of_their_own(owner, held, students):
    tasks = [submit(who, "homework", gpus=0.25, reservation=held.pk) for who in students]
    assert [names.find(who, "homework") for who in students] == tasks
    with pytest.raises(Conflict, match="already a task called homework"):
        submit(students[0], "homework", gpus=0.25, reservation=held.pk)
    with pytest.raises(Conflict, match=rf"such as {tasks[1].pk} \(bob, in course\) or"):
        names.find(owner, "homework")
    assert submit(owner, "homework", gpus=0.25, reservation=held.pk) == names.find(owner, "homework")


def test_the_button_opens_one_notebook_and_only_during_the_class(course, students, clock):
    notebook = seats.open_notebook(students[0], course)
    assert (notebook.gpus, seats.open_notebook(students[0], course)) == (0.25, notebook)
    clock.move_to(at(12))
    with pytest.raises(Conflict, match="no reservation now"):
        seats.open_notebook(students[1], course)


def test_a_notebook_that_waits_for_more_than_a_lowered_share_says_so_and_is_replaced(owner, course, students):
    first = seats.open_notebook(students[0], course)
    projects.change(course, by=owner, student_gpus=0.2)
    plan_queue()
    assert "needs more than a student's share" in Task.objects.get().reason
    second = seats.open_notebook(students[0], course)
    plan_queue()
    assert dict(Task.objects.values_list("pk", "state")) == {first.pk: "stopped", second.pk: "starting"}
    projects.change(course, by=owner, student_gpus=0.1)
    assert seats.open_notebook(students[0], course) == second


def test_a_student_changes_nothing_but_their_own_tasks(course, held, students, stranger):
    ann, bob = students
    mine, theirs = (submit(who, gpus=0.25, reservation=held.pk) for who in students)
    for attempt in [
        lambda: reservations.act(ann, held.pk, Action.END),
        lambda: reservations.edit(ann, held.pk, {"end": at(9)}),
        lambda: reservations.cancel_series(ann, held.series_id),
        lambda: ask(ann, 1, at(12), at(13), pool="lab", project="course"),
        lambda: submit(ann, project="course"),
        lambda: submit(ann, gpus=0.25, reservation=held.pk, after=[theirs.name]),
        lambda: stops.stop(ann, theirs),
        lambda: projects.add_member(course, stranger, by=ann),
        lambda: projects.add_member(course, ann, by=ann),
        lambda: projects.remove_member(course, bob, by=ann),
        lambda: projects.change(course, by=ann, student_gpus=2),
        lambda: classes.add_students(course, "stranger", by=ann),
        lambda: join_links.make(course, by=ann, uses=1),
    ]:
        with pytest.raises(Forbidden):
            attempt()
    stops.stop(ann, mine)
    assert reasons().keys() == {theirs.name}


def test_a_student_reads_their_own_work_and_nobody_elses(client, owner, course, held, students):
    ann, bob = students
    reservations.edit(owner, held.pk, {"purpose": "secretpurpose", "end": at(10)}, "secretreason")
    task = run(
        submit(ann, gpus=0.25, reservation=held.pk, command="echo secretword", environment={"A": "secret"})
    )
    output.prints(task, "secretoutput")
    pages = ["/", "/tasks/", "/notices/", "/audit/", "/audit/?text=secr", "/reservations/?show=all"]
    pages += [
        f"/tasks/{task.pk}/",
        f"/tasks/new/?copy={task.pk}",
        held.get_absolute_url(),
        course.get_absolute_url(),
    ]
    calls = ["tasks", f"tasks/{task.pk}", f"tasks/{task.pk}/logs", "reservations", "events", "notices"]

    def read_by(user):
        client.force_login(user)
        paths = [*pages, *(f"/api/v1/{each}" for each in calls), f"/calendar.ics?key={feed.issue(user)}"]
        return "".join(client.get(path).text for path in paths)

    assert "secret" not in read_by(bob)
    own = read_by(ann)
    assert [word in own for word in ("secretword", "secretoutput", "secretpurpose")] == [True, True, False]
    assert "secretoutput" in read_by(owner)


def test_students_are_told_of_the_class_and_their_own_tasks_only(owner, course, held, students):
    run(submit(students[0], "work", gpus=0.25, reservation=held.pk))
    exit_with(0, "work")
    reservations.cancel_series(owner, held.series_id)
    ann, bob = (set(each.notices.values_list("event__kind", flat=True)) for each in students)
    assert (
        bob == {EventKind.STUDENT_ADDED, EventKind.RESERVATION_CANCELLED} == ann - {EventKind.TASK_FINISHED}
    )
    assert students[0].notices.filter(event__kind=EventKind.TASK_FINISHED).exists()
    assert not owner.notices.filter(event__task__isnull=False).exists()


def test_students_do_not_count_as_a_projects_last_member(owner, course, students):
    with pytest.raises(Conflict, match="last member"):
        projects.remove_member(course, owner, by=owner)
    projects.remove_member(course, students[0], by=students[0])
    assert list(course.students.all()) == students[1:]


def test_a_roster_does_not_tell_just_anyone_whose_an_address_is(stranger, teammate):
    own = projects.create("prying", by=stranger)
    addresses = [teammate.email, "nobody@example.org"]
    assert classes.add_students(own, "\n".join(addresses), by=stranger) == classes.Enrolled(unknown=addresses)


def test_a_roster_is_read_as_people_paste_it(owner, course, lab):
    Approver.objects.create(user=owner, pool=lab)
    for name in ("ann", "bob", "cy", "dee", "twin", "other"):
        build.user(name)
    User.objects.filter(username="other").update(email="twin@example.org")
    roster = '\ufeffAnn\r\n"Smith, Bob"\tBOB@example.org\r\n\r\n'
    roster += "Cy <cy@example.org>\ndee; owner,nobody\ntwin@example.org"
    enrolled = classes.add_students(course, roster, by=owner)
    assert enrolled == classes.Enrolled(
        ["ann", "bob", "cy", "dee"], ["owner"], ["nobody", "twin@example.org"]
    )
    assert projects.may_manage(owner, course)


def test_a_spreadsheets_row_adds_one_person_or_is_given_back(owner, course):
    for name in ("jsmith", "john", "ann"):
        build.user(name)
    enrolled = classes.add_students(course, "jsmith\tJohn\tSmith\n1042\tann\tAnn\tLee", by=owner)
    assert enrolled == classes.Enrolled(["ann"], [], ["jsmith\tJohn\tSmith"])


def test_chinese_punctuation_ends_a_name_or_an_address():
    roster = "安，ann@example.org，二班\nbob、cy；dee"
    assert classes.roster_entries(roster) == ["ann@example.org", "bob", "cy", "dee"]


def test_a_join_link_is_limited_in_uses_and_time(owner, course, stranger, teammate, admin, clock):
    _, secret = join_links.make(course, by=owner, uses=2, days=1)
    for user in (owner, stranger, stranger, teammate):
        join_links.join(secret, user)
    assert set(course.students.all()) == {stranger, teammate}
    _, later = join_links.make(course, by=owner, uses=2, days=1)
    for dead, moment in [(secret, at(8)), (later, at(8, day=1))]:
        clock.move_to(moment)
        with pytest.raises(NotFound):
            join_links.join(dead, admin)


@pytest.mark.parametrize("how", ["revoked", "its maker left"])
def test_a_join_link_ends(owner, course, stranger, admin, how):
    link, secret = join_links.make(course, by=owner, uses=2)
    if how == "revoked":
        join_links.revoke(course, link.pk, by=owner)
    else:
        projects.remove_member(course, owner, by=admin)
    with pytest.raises(NotFound):
        join_links.join(secret, stranger)


def test_a_link_creates_accounts_only_once_an_admin_allows_it(client, owner, course, admin):
    link, secret = join_links.make(course, by=owner, uses=2)
    assert "Sign in to join" in client.post(f"/join/{secret}/", SIGN_UP).text
    assert not User.objects.filter(username="new").exists()
    join_links.allow_sign_up(link.pk, by=admin)
    assert "you get 0.25 GPUs" in client.post(f"/join/{secret}/", SIGN_UP, follow=True).text
    assert [each.username for each in course.students.all()] == ["new"]


def test_with_single_sign_on_even_an_admins_link_leaves_accounts_to_the_provider(
    client, course, admin, settings
):
    settings.TIDE_OIDC_ISSUER, settings.TIDE_OIDC_NAME = "https://sso.invalid", "Campus"
    _, secret = join_links.make(course, by=admin, uses=2)
    assert "Signing in with Campus creates one" in client.get(f"/join/{secret}/").text


def test_the_admin_who_allows_sign_up_is_not_named_as_the_sender(client, owner, course, admin, stranger):
    link, secret = join_links.make(course, by=owner, uses=2)
    assert f"The link is from {owner}." in client.get(f"/join/{secret}/").text
    join_links.allow_sign_up(link.pk, by=admin)
    pages = [client.get(f"/join/{secret}/").text]
    client.force_login(stranger)
    pages.append(client.get(f"/join/{secret}/").text)
    for page in pages:
        assert (f"You are invited to {course}, as a student." in page, f"from {admin}" in page) == (
            True,
            False,
        )
    client.force_login(owner)
    page = client.get(f"/people/projects/{course.pk}/links/").text
    assert (f"{admin} lets it create accounts." in page, f"From {admin}" in page) == (True, False)
