"""A title says what changed, since it is all that a list or a mail's subject shows."""

from decimal import Decimal

from scheduling.models import Price
from scheduling.services.admin import groups, people, prices, projects
from scheduling.services.notifications import inbox
from tests.support.booking import book
from tests.support.build import at


def titles(user):
    return [each.title for _, each in inbox.read_out(user, inbox.notices(user).order_by("id"))]


def test_a_change_to_a_project_or_an_account_is_named(owner, admin, project, pool, clock):
    book(owner, admin, 1, at(9, day=2), at(10, day=2))
    owner.notices.all().delete()
    prices.set_price(admin, pool, "", at(0).date(), Decimal(2), "EUR")
    prices.remove_price(admin, Price.objects.get())
    groups.save(project.group, by=admin, gpu_quota=4)
    projects.change(project, by=admin, student_gpus=1)
    projects.change(project, by=admin, student_gpus=2, name="sight")
    people.set_approverships(owner, [pool], by=admin)
    assert titles(owner) == [
        "Project sight: New price",
        "Project sight: Price withdrawn",
        "Project sight: New group limits",
        "Project sight: Students' share changed",
        "Project sight: Settings changed",
        "Pool main: You are an approver",
    ]
