from hardware.grid.series import Basis
from hardware.models import Pool
from scheduling.models import Group, PoolAccess
from scheduling.services import reservations
from scheduling.services.carbon.outlook import outlooks
from scheduling.services.carbon.suggestions import suggest
from scheduling.services.imports.carbon import import_carbon
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.reservations.create import ReservationSpec
from tests.support import build
from tests.support.booking import book
from tests.support.build import at
from tests.support.carbon import give_hours
from tests.support.queueing import submit


def test_a_site_shows_its_grid_its_capacity_and_its_planned_work(lab, far, owner, django_assert_num_queries):
    table = (
        "time,value,renewable %\n2030-01-07 07:00,410,35\n2030-01-07 08:00,400,\n2030-01-07 09:00,100,80\n"
    )
    import_carbon(None, lab.site, table.encode(), "home.csv")
    submit(owner, gpus=3, hours=0.5, deferrable=False)
    submit(owner, "train", gpus=2, hours=0.5)
    plan_queue()
    with django_assert_num_queries(9):
        away, home = outlooks()
    assert (home.present.grams_per_kwh, home.renewable_pct, home.gpus, home.free_gpus) == (400, 35, 8, 5)
    assert (home.cleanest.start, home.cleanest.planned_gpus, home.cleanest.origin) == (at(9), 1, "forecast")
    assert [(each.name, each.start, each.end) for each in home.planned] == [("train", at(9), at(9, 30))]
    assert (away.source, away.present.grams_per_kwh, away.reading_age, away.cleanest) == (None,) * 4


def suggested(user, hours=1, day=0):
    start, end = at(9, day=day), at(9 + hours, day=day)
    ask = ReservationSpec(project="vision", pool="lab", gpus=8, start=start, end=end)
    return suggest(user, reservations.preview(user, ask))


def test_a_request_is_pointed_to_the_cleanest_period_that_has_room(lab, owner, admin):
    give_hours(lab.site, at(7), [10, 500, 400, 100, 200, 500])
    assert suggested(owner).other_period[1:] == (at(10), at(11), "A100", 800, 75)
    book(owner, admin, 1, at(10), at(11), pool="lab")
    found = suggested(owner)
    assert (found.energy_kwh, found.grams, found.other_period.start) == (8, 3200, at(11))


def test_no_period_is_suggested_that_the_quota_would_refuse(lab, far, owner, admin):
    give_hours(lab.site, at(9), [400, 100, 200, 500])
    book(owner, admin, 1, at(10), at(11), pool="far")
    Group.objects.update(gpu_quota=8)
    assert suggested(owner).other_period.start == at(11)


def test_a_request_is_pointed_to_a_cleaner_pool_only_if_it_could_book_it(lab, far, owner):
    give_hours(lab.site, at(8), [400] * 4)
    give_hours(far.site, at(8), [100] * 4)
    assert (suggested(owner).other_pool.pool, suggested(owner).other_period) == (far, None)
    Pool.objects.filter(pk="far").update(longest_reservation_hours=1)
    assert suggested(owner, hours=2).other_pool is None
    PoolAccess.objects.create(pool=far, group=build.group("others"))
    assert suggested(owner).other_pool is None


def test_nothing_is_suggested_across_bases_or_beyond_the_forecast(lab, far, owner):
    assert suggested(owner) is None
    give_hours(lab.site, at(8), [400] * 4)
    give_hours(far.site, at(8), [100] * 4, Basis.MARGINAL)
    assert suggested(owner).other_pool is None
    assert suggested(owner, day=5) is None
