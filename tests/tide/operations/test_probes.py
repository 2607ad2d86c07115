import json
import logging

import pytest
from django.db import OperationalError, connection
from prometheus_client.parser import text_string_to_metric_families

from hardware.models import CarbonSource
from scheduling.models import Scheduler
from tests.support.attempts import start, task
from tests.support.build import at
from tests.support.installation import Installation
from tide.operations.request_log import without_paths


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probes_need_no_sign_in_no_public_name_and_no_tls(db, client, settings, path):
    settings.SECURE_SSL_REDIRECT = True
    assert client.get(path, headers={"host": "10.1.2.3:8000"}).status_code == 200


def test_without_its_database_a_process_is_alive_but_not_ready(db, client):
    def refuse(*_):
        raise OperationalError("password authentication failed")

    with connection.execute_wrapper(refuse):
        alive, ready = client.get("/healthz"), client.get("/readyz")
    assert (alive.status_code, ready.status_code, ready.text) == (
        200,
        503,
        "The database cannot be reached.\n",
    )


@pytest.mark.parametrize(
    ("token", "header", "status"),
    [
        ("", "Bearer ", 404),
        ("right", "", 401),
        ("right", "Bearer wrông", 401),
        ("right", "Bearer right", 200),
    ],
)
def test_metrics_need_their_own_token_even_from_an_admin(client, admin, settings, token, header, status):
    settings.TIDE_METRICS_TOKEN = token
    client.force_login(admin)
    assert client.get("/metrics", headers={"authorization": header}).status_code == status


def test_metrics_report_gpus_the_queue_waits_the_tick_and_feeds(client, settings, owner, pool, clock):
    settings.TIDE_METRICS_TOKEN = "right"
    start(task(owner, pool, gpus=3, submitted_at=at(7, 50), started_at=at(8)))
    task(owner, pool, gpus=8, submitted_at=at(7))
    Scheduler.set(last_tick_at=at(7, 59), last_tick_s=0.25)
    CarbonSource.objects.create(site=pool.site, kind="gb", refresh_at=at(9), fetched_at=at(7, 30))

    families = text_string_to_metric_families(
        client.get("/metrics", headers={"authorization": "Bearer right"}).text
    )
    found = {" ".join([s.name, *s.labels.values()]): s.value for family in families for s in family.samples}
    assert (
        found.items()
        >= {
            "tide_gpus main": 8,
            "tide_gpus_used main": 3,
            "tide_tasks pending": 1,
            "tide_queue_gpus default": 8,
            "tide_queue_oldest_seconds default": 3600,
            "tide_wait_seconds default 0.5": 600,
            "tide_tick_age_seconds": 60,
            "tide_tick_duration_seconds": 0.25,
            "tide_scheduler_stalled": 1,
            "tide_carbon_feed_age_seconds default": 1800,
        }.items()
    )


def test_the_request_log_leaves_out_what_was_in_the_path(db, client, caplog):
    with caplog.at_level(logging.INFO, "tide.requests"):
        request = client.get("/frontend/a-secret?key=another").wsgi_request
    [record] = [each for each in caplog.records if each.name == "tide.requests"]
    assert (record.method, record.status) == ("GET", 302)
    crash = logging.makeLogRecord(
        {"msg": "Internal Server Error: %s", "args": (request.path,), "request": request}
    )
    assert without_paths(crash)
    assert "secret" not in f"{record.__dict__} {crash.__dict__}"


def test_the_grown_set_up_passes_the_deployment_checks_and_logs_json(tmp_path):
    site = Installation(tmp_path)
    site.environment |= {
        "TIDE_PUBLIC_URL": "https://tide.example.org",
        "TIDE_BROKER_URL": f"redis://127.0.0.1:{site.port}/0",
        "DATABASE_URL": f"postgres://tide@127.0.0.1:{site.port}/tide",
        "TIDE_LOG_FORMAT": "json",
    }
    assert "no issues" in site.tide("check", "--deploy", "--fail-level", "WARNING").stdout
    line = site.tide("shell", "--no-imports", "-c", "import logging; logging.error('Lost %s', 'n1')").stderr
    assert json.loads(line).items() >= {"level": "ERROR", "message": "Lost n1"}.items()
