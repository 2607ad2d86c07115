"""Receipts are recomputed here from their CSV alone, with none of the code that made them."""

import csv
import io
import json
import random
import subprocess
import sys
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from hardware.models import BoardPower, Site
from scheduling.engine.carbon import Verdict
from scheduling.models import Allocation, Deferral, Receipt, Task, TaskState
from scheduling.services import tick
from scheduling.services.carbon import receipts, sources
from scheduling.services.queue.cycle import plan_queue
from tests.support import build
from tests.support.api import api
from tests.support.booking import book
from tests.support.build import at
from tests.support.carbon import give_hours
from tests.support.queueing import end, submit

MINUTE = timedelta(minutes=1)


@pytest.fixture
def download(client, owner):
    client.force_login(owner)

    def download(work):
        reply = client.get(f"/carbon/receipts/{work.receipt.pk}/export/")
        return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))

    return download


@pytest.fixture
def run(clock):
    def run(task, *periods, restart_s=0):
        """An attempt for each period, as if the planner had chosen them when it was submitted."""
        for number, (start, finish) in enumerate(periods):
            clock.move_to(start)
            Task.objects.filter(pk=task.pk).update(state=TaskState.PENDING)
            plan_queue()
            clock.move_to(finish)
            end(task)
            assert task.attempts.filter(number=number + 1).update(restart_s=restart_s if number else 0)
        Task.objects.filter(pk=task.pk).update(ended_at=finish, resumable=len(periods) > 1)
        plan = {"verdict": Verdict.DEFERRED, "made_at": task.submitted_at, "start": periods[0][0]}
        Deferral.objects.create(task=task, shifted=True, could_start_at=task.submitted_at, **plan)
        receipts.issue_receipts()
        return Task.objects.get(pk=task.pk)

    return run


def recompute(rows):
    """Grams by part. Every figure must follow from those before it, to the last digit shown."""
    kwh, grams = defaultdict(Decimal), defaultdict(Decimal)
    for row in (row for row in rows if row["row"] == "line"):
        length = datetime.fromisoformat(row["end"]) - datetime.fromisoformat(row["start"])
        assert length.total_seconds() == float(row["seconds"])
        if row["watts"]:
            gpus, watts, pue, seconds = (Decimal(row[name]) for name in ("gpus", "watts", "pue", "seconds"))
            assert abs(gpus * watts * pue * seconds / 3_600_000 - Decimal(row["kwh"])) <= Decimal("0.0000005")
        product = Decimal(row["kwh"]) * Decimal(row["grams_per_kwh"])
        assert abs(product - Decimal(row["grams"])) <= Decimal("0.0005")
        kwh[row["part"]] += Decimal(row["kwh"])
        grams[row["part"]] += Decimal(row["grams"])
    if "unshifted" in grams:
        at_home = grams.get("at_home", grams["ran"])
        grams |= {"saved_by_time": grams["unshifted"] - at_home, "saved_by_region": at_home - grams["ran"]}
    totals = [row for row in rows if row["row"] == "total"]
    assert {row["part"]: Decimal(row["grams"]) for row in totals} == grams
    assert {row["part"]: Decimal(row["kwh"]) for row in totals if row["kwh"]} == kwh
    return {part: float(total) for part, total in grams.items()}


def test_any_receipt_adds_up_to_the_last_digit(lab, far, owner, run, download):
    rng, now = random.Random(18), at(8)
    for site in (lab.site, far.site):
        Site.objects.filter(pk=site.pk).update(pue=round(rng.uniform(1, 2), 2))
        give_hours(site, now, [round(rng.uniform(20, 700), 2) for _ in range(200)])
    for _ in range(12):
        pool, stated = rng.choice(["lab", "far"]), rng.choice([None, None, 7.3])
        terms = {"gpus": rng.randint(1, 3), "replicas": rng.randint(1, 2), "energy_kwh": stated}
        task = submit(owner, hours=20, pools=[pool], deferrable=False, **terms)
        Task.objects.filter(pk=task.pk).update(pool=lab)
        times = [now := now + rng.uniform(0.01, 150) * MINUTE for _ in range(2 * rng.randint(1, 3))]
        task = run(task, *zip(times[::2], times[1::2], strict=True), restart_s=rng.uniform(0, 600))
        if is_measured := rng.random() < 0.3:
            task.receipt = receipts.use_measured_energy(task, rng.uniform(0.1, 9))
        grams, receipt = recompute(download(task)), task.receipt
        assert (grams["ran"], grams["unshifted"]) == (receipt.grams, receipt.baseline_grams)
        assert grams["saved_by_region"] == receipt.region_saved_grams
        assert receipt.energy_kwh == stated or not stated or is_measured


def test_a_paused_task_is_compared_with_one_unbroken_run_and_pays_for_restarting(
    lab, owner, run, client, download
):
    give_hours(lab.site, at(8), [100, 500, 500, 100, 100])
    task = submit(owner, hours=4, deferrable=False)
    task = run(task, (at(8), at(9)), (at(11), at(12, 30)), restart_s=1800)
    rows = download(task)
    assert recompute(rows) == {"ran": 250, "unshifted": 600, "saved_by_time": 350, "saved_by_region": 0}
    assert [(row["attempt"], row["grams"]) for row in rows if row["restart"] == "yes"] == [("2", "50")]
    assert "after 50 g spent on restarts" in client.get(f"/carbon/receipts/{task.receipt.pk}/").text


def test_later_changes_to_power_pue_and_source_leave_it_as_it_was(lab, owner, admin, run, download):
    sources.configure(admin, lab.site, sources.SourceSpec(kind="fixed", fixed_grams_per_kwh=200))
    task = run(submit(owner, gpus=2, deferrable=False), (at(9), at(9, 30)))
    before = download(task)
    Site.objects.update(pue=2)
    BoardPower.objects.update(watts=50)
    sources.configure(admin, lab.site, sources.SourceSpec(kind="fixed", fixed_grams_per_kwh=900))
    receipts.catch_up()
    assert download(task) == before
    inputs = [before[0][name] for name in ("gpus", "watts", "energy_source", "pue", "grams_per_kwh")]
    assert inputs == ["2", "1000", "rated", "1", "200"]


def test_measured_power_is_named_and_keeps_the_pue_of_the_day(lab, owner, run, download):
    give_hours(lab.site, at(8), [100])
    task = run(submit(owner, gpus=2, deferrable=False), (at(8), at(8, 30)))
    Site.objects.update(pue=2)
    receipts.use_measured_energy(task, 0.25)
    line = download(task)[0]
    assert (line["watts"], line["energy_source"], line["pue"], line["grams"]) == (
        "250",
        "measured",
        "1",
        "25",
    )


def test_part_of_a_gpu_is_charged_its_part(lab, owner, run, download):
    lab.gpu_sharing = True
    lab.save()
    give_hours(lab.site, at(8), [100])
    rows = download(run(submit(owner, gpus=0.25, deferrable=False), (at(8), at(9))))
    assert (rows[0]["gpus"], recompute(rows)["ran"]) == ("0.25", 25)


def test_what_a_reservation_lent_is_a_negative_line(lab, owner, admin, run, clock, download):
    give_hours(lab.site, at(8), [100, 100])
    reservation = book(owner, admin, 8, at(8), at(10), pool="lab")
    tick.start_reservations()
    run(submit(owner, gpus=3, preemptible=True, deferrable=False), (at(8), at(9)))
    clock.move_to(at(10))
    tick.end_reservations()
    receipts.issue_receipts()
    rows = download(reservation)
    assert ([row["gpus"] for row in rows], recompute(rows)) == (["8", "8", "-3", ""], {"ran": 1300})


def test_a_receipt_that_kept_no_inputs_opens_adds_up_and_can_be_priced_again(
    lab, owner, run, client, download
):
    give_hours(lab.site, at(8), [300, 100, 110])
    task = run(submit(owner, hours=3, deferrable=False), (at(9), at(11)))
    Receipt.objects.update(runs=[[lab.site_id, at(9).timestamp(), at(11).timestamp(), 2, 2]], intensities={})
    assert recompute(download(task)) == {
        "ran": 210,
        "unshifted": 400,
        "saved_by_time": 190,
        "saved_by_region": 0,
    }
    assert "kept only its totals" in client.get(f"/carbon/receipts/{task.receipt.pk}/").text
    give_hours(lab.site, at(10), [150])
    assert recompute(download(task))["ran"] == 250


def test_a_long_receipts_page_adds_up_what_it_leaves_out(lab, owner, run, client, download):
    give_hours(lab.site, at(8), [100] * 300)
    task = run(submit(owner, hours=300, deferrable=False), (at(8), at(8) + timedelta(hours=250)))
    page = client.get(f"/carbon/receipts/{task.receipt.pk}/").text
    assert '10 more lines, in the CSV</th><td class="num">10.000000<' in page
    assert len(download(task)) > 500


def test_missing_hours_are_empty_and_the_api_gives_the_same_file(lab, owner, run, client, download):
    give_hours(lab.site, at(8), [100])
    task = run(submit(owner, hours=3, deferrable=False), (at(8), at(10)))
    assert [row["grams"] for row in download(task) if row["part"] == "ran"] == ["100", "", ""]
    path = f"carbon/receipts/{task.receipt.pk}/export"
    assert api(owner).get(f"/api/v1/{path}").content == client.get(f"/{path}/").content


def test_the_referee_agrees_on_the_emissions_and_on_the_saving(
    shared, tmp_path, db, clock, owner, run, download
):
    """On the real German grid, tasks wait and pause. The referee sees only the ledger's placements."""
    rng, now = random.Random(5), datetime(2024, 5, 6, 0, 7, tzinfo=UTC)
    grid = shared / "data/carbon/electricity-maps/DE-LU_2024_hourly.csv"
    with grid.open(encoding="utf-8-sig") as file:
        hours = [row for row in csv.DictReader(file) if row["Datetime (UTC)"].startswith("2024-05")]
    column = next(name for name in hours[0] if "LCA" in name)
    clock.move_to(now)
    BoardPower.objects.create(name="A100", watts=300)
    lab = build.pool(
        "lab", nodes=[8], site=Site.objects.create(name="germany", pue=1.2).name, backend="local"
    )
    give_hours(lab.site, datetime(2024, 5, 1, tzinfo=UTC), [row[column] for row in hours])

    tasks, found = [], []
    for number in range(8):
        clock.move_to(now := now + timedelta(days=2))
        gpus, lengths = rng.randint(1, 8), [rng.randint(120, 300) for _ in range(rng.randint(1, 2))]
        starts = [now + timedelta(days=day, minutes=rng.randint(500, 600)) for day in range(len(lengths))]
        periods = [(start, start + length * MINUTE) for start, length in zip(starts, lengths, strict=True)]
        task = submit(owner, f"t{number}", gpus=gpus, hours=12, deferrable=False)
        found.append(recompute(download(run(task, *periods, restart_s=900))))
        work_s, deadline = 60 * sum(lengths) - 900 * (len(lengths) - 1), now + timedelta(days=2)
        tasks.append(f"{task.name},g,low,{now:%FT%TZ},{work_s},43200,1,{gpus},germany,900,{deadline:%FT%TZ}")

    ledger = [
        f"{held.task.name},n,{' '.join(map(str, held.gpu_indices))},{held.start:%FT%TZ},{held.end:%FT%TZ}"
        for held in Allocation.objects.all()
    ]
    header = "name,group,priority,submit,duration_s,limit_s,replicas,gpus_each,sites,resume_cost_s,deadline"
    for name, lines in {
        "sites": ["name,pue,carbon_file", f"germany,1.2,{grid}"],
        "nodes": [
            "name,site,pool,gpu_model,gpus,gpu_watts,cpus,memory_gb",
            "n,germany,lab,A100,8,300,48,384",
        ],
        "tasks": [header, *tasks],
        "placements": ["name,node,gpus,start,end", *ledger],
    }.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
    script = (
        "import json, sys; from pathlib import Path; import referee as r;"
        "s, p = r.Scenario(Path(sys.argv[1])), r.read_placements(Path(sys.argv[1], 'placements.csv'));"
        "print(json.dumps({'kg': r.kilograms(s, p), **r.judge(s, p)}))"
    )
    line = [sys.executable, "-B", "-c", script, tmp_path]
    verdict = json.loads(subprocess.check_output(line, cwd=shared / "referee"))
    assert "faults" not in verdict
    emitted, unshifted = (sum(grams[part] for grams in found) for part in ("ran", "unshifted"))
    assert emitted / 1000 == pytest.approx(verdict["kg"], rel=1e-5)
    assert 100 * (1 - emitted / unshifted) == pytest.approx(verdict["schedule"]["saved_pct"], rel=1e-4)
