import re
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from hardware.grid.series import Basis
from hardware.models import BoardPower, CarbonSource, Intensity
from scheduling.models import Scheduler
from scheduling.services import tick
from scheduling.services.carbon import options
from tests.support import build
from tests.support.booking import book
from tests.support.build import at
from tests.support.carbon import finish_at_eleven, give_hours, waiting_for_ten

OPEN = ["/carbon/", "/carbon/totals/", "/carbon/boards/"]
CHANGES = ["options/", "boards/", "boards/reset/", "sites/{}/", "sites/{}/upload/", "sites/{}/disconnect/"]


@pytest.fixture(autouse=True)
def site(client, clock, pool, admin):
    client.force_login(admin)
    return pool.site


def test_anyone_signed_in_reads_and_only_admins_change(client, site, owner, stranger):
    changes = [f"/carbon/{path.format(site.pk)}" for path in CHANGES]
    for user in (owner, stranger):
        client.force_login(user)
        assert {client.get(path).status_code for path in OPEN} == {200}
        assert {client.post(path).status_code for path in changes} == {403}
    client.logout()
    assert all(client.get(path).url.startswith("/sign-in/") for path in OPEN + changes)


def test_a_site_shows_its_figure_capacity_and_planned_work(client, owner):
    waiting_for_ten(owner)
    page = client.get("/carbon/").text
    for words in ("400 <small>g CO₂e/kWh", "24 of 24", "average, life-cycle", "Planned work", "patient"):
        assert words in page


def test_old_figures_show_their_age_and_are_never_zero(client, site):
    give_hours(site, at(1, day=-2), [300])
    page = client.get("/carbon/").text
    assert "The last reading, 300, is 2 d 6 h old" in page
    assert "– <small>g CO₂e/kWh" in page


def test_the_page_says_how_bases_are_ranked_and_when_it_only_advises(client, site):
    give_hours(site, at(8), [300])
    give_hours(build.pool("far", site="far").site, at(8), [100], Basis.MARGINAL)
    assert "not ranked across bases" in client.get("/carbon/").text
    form = dict.fromkeys(options.OPTIONS, 1)
    assert client.post("/carbon/options/", form).status_code == 302
    page = client.get("/carbon/").text
    assert "Sites are ranked across bases" in page
    assert "Advise only" in page
    assert client.post("/carbon/options/", form | {"carbon_min_gain_pct": 101}).context["form"].errors
    assert Scheduler.get().carbon_min_gain_pct == 1


def test_a_key_is_stored_and_never_shown(client, site):
    path, form = f"/carbon/sites/{site.pk}/", {"kind": "electricity_maps", "secret": "hush-hush"}
    refused = client.post(path, form)
    assert list(refused.context["form"].errors) == ["region"]
    saved = client.post(path, form | {"region": "DE"}, follow=True)
    client.post(path, {"kind": "electricity_maps", "region": "FR"})
    assert CarbonSource.objects.values_list("region", "secret").get() == ("FR", "hush-hush")
    assert "Data: Electricity Maps" in saved.text
    assert not any("hush" in page.text for page in (refused, saved, client.get(path)))
    client.post(f"{path}disconnect/")
    assert not CarbonSource.objects.exists()


def test_an_ambiguous_upload_is_refused_until_its_dates_are_explained(client, site):
    def upload(**more):
        file = SimpleUploadedFile("grid.csv", b"time;intensity\n01/02/2029 10:00;210,5\n01/02/2029 11:00;99")
        return client.post(f"/carbon/sites/{site.pk}/upload/", {"file": file, **more}, follow=True)

    assert "file" in upload().context["form"].errors
    assert "time_zone" in upload(time_zone="Berlin").context["form"].errors
    assert not Intensity.objects.exists()
    assert "Thu 1 Feb 2029, 09:00–11:00" in upload(dates="day-first", time_zone="Europe/Berlin").text


def test_an_upload_asks_before_it_replaces_a_fixed_figure(client, site):
    def upload(**more):
        file = SimpleUploadedFile("grid.csv", b"time,intensity\n2030-01-07 06:00,210")
        return client.post(f"/carbon/sites/{site.pk}/upload/", {"file": file, **more}, follow=True)

    CarbonSource.objects.create(site=site, kind="fixed", fixed_grams_per_kwh=230)
    assert "would replace the fixed figure" in upload().text
    assert CarbonSource.objects.get().kind == "fixed"
    assert "replaced the fixed figure" in upload(replace="on").text


def test_a_board_is_corrected_and_reset(client):
    assert "Edited" in client.post("/carbon/boards/", {"name": "a100", "watts": 350}, follow=True).text
    assert "watts" in client.post("/carbon/boards/", {"name": "a100", "watts": 0}).context["form"].errors
    client.post("/carbon/boards/reset/", {"name": "A100"})
    assert not BoardPower.objects.exists()


def test_a_shifted_task_has_a_receipt_that_the_totals_add_up(client, owner, clock):
    task = waiting_for_ten(owner)
    finish_at_eleven(task, clock)
    assert "<dt>Saved by time</dt><dd>120 g</dd>" in client.get(task.get_absolute_url()).text
    for by, name in {"month": "2030-01", "group": "default", "project": "vision"}.items():
        (row,) = client.get("/carbon/totals/", {"by": by}).context["page"]
        assert (row.name, row.grams, row.time_saved_grams, row.mean_added_wait_h) == (name, 40, 120, 2)
    assert "No receipts" in client.get("/carbon/totals/", {"first": "2030-02"}).text
    assert client.get("/carbon/totals/", {"first": "soon"}).status_code == 400


def test_a_shift_that_turned_out_worse_reads_as_a_loss(client, site, owner, clock):
    task = waiting_for_ten(owner)
    finish_at_eleven(task, clock)
    give_hours(site, at(10), [500])
    page = client.get(task.get_absolute_url()).text
    assert "A loss" in page
    assert "−40 g" in page


def test_a_reservations_receipt_waits_for_intensities(client, site, owner, admin, clock):
    booked = book(owner, admin, 1, at(8), at(9))
    tick.tick()
    clock.move_to(at(9))
    tick.tick()
    assert "It awaits the actual intensities" in client.get(booked.get_absolute_url()).text
    give_hours(site, at(8), [100])
    assert "48 g CO₂e" in client.get(booked.get_absolute_url()).text


def test_the_task_form_compares_now_with_later(client, owner):
    waiting_for_ten(owner)
    role = {"roles-0-name": "main", "roles-0-command": "true", "roles-0-replicas": 1, "roles-0-gpus": 1}
    form = {"roles-TOTAL_FORMS": 1, "roles-INITIAL_FORMS": 0, "project": "vision", "pool": "lab", "hours": 1}
    page = client.post("/tasks/new/preview/", form | role | {"priority": "low"}).text
    for words in ("160 g CO₂e", "2.0 h later", "40 g CO₂e"):
        assert words in page


def test_the_request_form_points_out_a_cleaner_period(client, site):
    give_hours(site, at(8), [400] * 4 + [100] * 2 + [400] * 30)
    link = {"pool": "main", "gpus": 2, "start": at(9).isoformat(), "end": at(11).isoformat()}
    assert "<b>75% less</b> at a cleaner time" in client.get("/reservations/new/", link).text


def test_more_sites_cost_no_more_queries(client, site, django_assert_max_num_queries):
    for number in range(6):
        give_hours(build.pool(f"p{number}", nodes=[2], site=f"s{number}").site, at(8), [100, 200])
    Scheduler.get()
    with django_assert_max_num_queries(18):
        assert client.get("/carbon/").text.count("Carbon intensity at") >= 6


def test_the_request_form_prices_the_model_that_is_free_and_offers_a_cleaner_hour(client, owner, admin):
    mixed = build.pool("mixed", nodes=[8], site="mixed")
    build.node(mixed, "small", model="T4")
    book(owner, admin, 8, at(9), at(12), pool="mixed", gpu_model="A100")
    give_hours(mixed.site, at(8), [400, 400, 100, 400])
    asked = {"pool": "mixed", "gpus": 2, "start": at(9).isoformat(), "end": at(10).isoformat()}
    client.force_login(owner)
    page = client.get("/reservations/new/", asked)
    assert page.context["carbon"].energy_kwh == pytest.approx(2 * 0.07 * mixed.site.pue)
    assert "75% less</b> at a cleaner time" in page.text
    offer = re.search(r'name="take" value="(.*?)"', page.text)[1]
    taken = client.post("/reservations/new/", asked | {"project": "vision", "take": unescape(offer)})
    assert taken.context["preview"].wanted.start == at(10)
