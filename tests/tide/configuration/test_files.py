import io
import re
from pathlib import Path

import pytest
import yaml
from django.core.management import CommandError, call_command
from django.db import transaction

from hardware.errors import BadFile
from hardware.models import CarbonSource, Pool, Site
from scheduling.models import Cluster, Event, User, Webhook
from tests.support import build
from tide.configuration.changes import apply
from tide.configuration.sections import SECTIONS
from tide.configuration.writer import export

pytestmark = pytest.mark.usefixtures("db", "clock")
EVERYTHING = (Path(__file__).parent / "everything.yaml").read_text()
SECRETS = {"NORD_KEY": "hidden-key", "CHAT_URL": "https://chat.invalid/hidden"}


@pytest.fixture(autouse=True)
def _secrets(monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)


def applied(text, **options):
    return apply(text.encode(), "tide.yaml", **options)


def test_an_export_applied_to_an_empty_installation_gives_the_same_file(monkeypatch):
    empty = export()
    with transaction.atomic():
        applied(EVERYTHING)
        first = export()
        transaction.set_rollback(True)
    assert export() == empty
    document = yaml.safe_load(first)
    assert list(document) == list(SECTIONS)
    assert document["pools"]["Lab 1"]["exempt_accounts"] == ["backup", "007"]
    assert "per_gpu_hour: 10.1234\n" in first
    for variable, value in zip(re.findall(r"\$\{(\w+)\}", first), SECRETS.values(), strict=True):
        monkeypatch.setenv(variable, value)

    applied(first)
    assert export() == first
    assert (CarbonSource.objects.get(kind="watttime").secret, Webhook.objects.get().url) == (
        *SECRETS.values(),
    )


def test_the_example_in_the_docs_applies_to_an_empty_installation():
    page = (Path(__file__).parents[3] / "docs/operations.md").read_text()
    applied(re.search(r"## Configuration in git.*?```yaml\n(.*?)```", page, re.DOTALL)[1])
    assert Pool.objects.get().access.get().group.name == "vision"


def test_a_second_apply_changes_and_records_nothing():
    applied(EVERYTHING)
    recorded = Event.objects.count()
    for text in (EVERYTHING, export(), export(ascii_only=True)):
        assert applied(text).changes == []
    assert Event.objects.count() == recorded


def test_what_the_file_omits_is_left_alone_and_each_change_is_in_the_audit_trail():
    build.pool("lab", horizon_days=30, longest_task_hours=4)
    build.pool("other")
    outcome = applied("pools: {lab: {gpu_sharing: true, longest_task_hours: null}}")
    assert outcome.changes == [
        "~ pools.lab\n    longest_task_hours: 4 -> null\n    gpu_sharing: false -> true"
    ]
    assert (Pool.named("lab").horizon_days, Pool.objects.count()) == (30, 2)
    assert [each.message for each in Event.objects.all()] == [
        "Applied the configuration file tide.yaml.",
        "Changed the pool lab: longest task hours, allow parts of a GPU.",
    ]


def test_a_dry_run_shows_what_applying_does_and_saves_nothing(tmp_path):
    def run(*arguments):
        call_command(*arguments, stdout=(printed := io.StringIO()))
        return printed.getvalue()

    (file := tmp_path / "tide.yaml").write_text(EVERYTHING)
    before = run("export_config")
    *foreseen, last = run("apply", "-f", file, "--dry-run").splitlines()
    assert (run("export_config"), Event.objects.count(), User.objects.count()) == (before, 0, 0)
    assert last == "Would make 21 changes. Nothing was saved."
    assert run("apply", "-f", file).splitlines() == [*foreseen, "Made 21 changes."]
    assert run("apply", "-f", file) == "Nothing to change.\n"
    assert "hidden" not in "".join([*foreseen, run("export_config"), *map(str, Event.objects.all())])
    with pytest.raises(CommandError, match="cannot be read"):
        run("apply", "-f", tmp_path / "missing.yaml")


def test_a_secret_is_changed_by_its_variable_and_kept_without_it(monkeypatch):
    applied(EVERYTHING)
    monkeypatch.setenv("NORD_KEY", "another")
    monkeypatch.delenv("CHAT_URL")
    outcome = applied(EVERYTHING)
    assert outcome.changes == ["~ carbon_sources.Nord\n    secret: (a secret) -> (a secret)"]
    assert outcome.remarks == ["webhooks.chat: CHAT_URL is not set, so the stored url is kept."]
    with pytest.raises(BadFile, match="secret: Electricity Maps needs this"):
        applied("carbon_sources: {Nord: {kind: electricity_maps, basis: direct}}")


def test_a_secret_is_not_said_to_be_kept_through_a_change_that_clears_it(monkeypatch):
    text = "webhooks: {chat: {url: '${CHAT_URL}', topics: [alerts], bot_secret: '${BOT}', format: %s}}"
    monkeypatch.setenv("BOT", "signature")
    applied(text % "feishu")
    monkeypatch.delenv("BOT")
    with pytest.raises(BadFile, match="BOT is not set, and this change would clear the stored bot_secret"):
        applied(text % "dingtalk")
    assert (Webhook.objects.get().format, Webhook.objects.get().bot_secret) == ("feishu", "signature")


def test_an_approver_is_removed_by_an_empty_list_and_a_leaver_stays_out(approver):
    assert applied("approvers: {approver: {pools: []}, nobody: {pools: []}}").changes == [
        '- approvers.approver\n    pools: ["main"]'
    ]
    User.objects.update(is_active=False)
    assert "deactivated" in applied("approvers: {approver: {pools: [main]}}").remarks[0]
    assert (User.objects.count(), approver.approverships.count()) == (1, 0)


def test_a_taint_that_would_evict_pods_must_be_confirmed():
    applied(EVERYTHING)
    Cluster.objects.update(observe_only=False)
    text = "policies: {pods: {Drain: {taint: a=b, effect: NoExecute}}}"
    with pytest.raises(BadFile, match=r"evicts every pod.*--confirm-evictions"):
        applied(text)
    assert len(applied(text, confirm_evictions=True).changes) == 1


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("pool:\n  lab:", 1, "Did you mean pools?"),
        ("pools:\n  lab:\n    gpu_shareing: true", 3, "Did you mean gpu_sharing?"),
        ("pools:\n  lab:\n    gpu_sharing: maybe", 3, "neither true nor false"),
        ("pools:\n  lab:\n    gpu_sharing:", 3, "needs a value"),
        ("pools:\n  lab:\n    type: a\n    horizon_days: 1.5", 4, "not a whole number"),
        ("pools:\n  lab:\n    type: a\n    horizon_days: 0", 4, "from 1 to 100,000"),
        ("pools:\n  lab:\n    type: a\n    site: Mars", 4, "no site 'Mars'"),
        ("pools:\n  lab:\n    groups: audio", 3, "A list was expected"),
        ("pools:\n  lab:\n    backend: pbs", 3, "no backend"),
        ("pools:\n  lab:\n  lab:", 3, "twice, first on line 3"),
        ("pools:\n  lab:\n  LAB:", 3, "same as the entry on line 3"),
        ("pools:\n\tlab:", 2, "not tabs"),
        ("pools:\n  lab:\n    type:\xa0a\n    site: first", 4, "no-break space"),
        ("pools:\n  - lab", 1, "name: value"),
        ("pools:\n  lab: {type: [", 3, "not valid YAML"),
        ('pools:\n  "a\\0":', 2, "NUL"),
        ("pools:\n  lab: {type: !env HOME}", 2, "tags are not read"),
        ("groups:\n  audio:\n    weight: 99999999999", 3, "at most"),
        ("clusters:\n  east:\n    context: east", 2, "needs `site`"),
        ("clusters:\n  east:\n    observe_only: false", 3, "on its page"),
        ("policies:\n  lab:\n    one: {label: a=b}", 3, "no pool 'lab'"),
        ("pools: {lab: }\nprices:\n  lab:\n    any:\n      1/2/30: {per_gpu_hour: 1}", 5, "not a first day"),
        ("prices: {lab: {any: {2030-01-01: {per_gpu_hour: '1,5'}}}}", 1, "not a number"),
        ("webhooks:\n  chat:\n    url: https://chat.invalid/hidden", 3, "does not belong in the file"),
        ("webhooks:\n  chat:\n    url: ${UNSET_FOR_THE_TEST}", 3, "UNSET_FOR_THE_TEST is not set"),
        ("carbon:\n  advise_only: on\n  min_gain_pct: 101", 3, "100"),
        ("queue:\n  paused: true", 2, "no such setting"),
        ("---\nqueue:", 2, "second document"),
        ("a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]", 2, "aliases are not read"),
        pytest.param("pools:\n " + "[" * 500_000, 2, "nest", id="deep"),
        pytest.param(
            "groups:\n" + "".join(f"  g{n}:\n" for n in range(2001)), 2001, "2,000 entries", id="many"
        ),
    ],
)
def test_an_error_names_its_line_and_nothing_is_saved(text, line, words):
    with pytest.raises(BadFile) as refusal:
        applied(f"sites: {{first: }}\n{text}\n")
    assert str(refusal.value).startswith(f"tide.yaml, line {line + 1}"), refusal.value
    assert words in refusal.value.problem
    assert "hidden" not in str(refusal.value)
    assert (Site.objects.count(), Event.objects.count()) == (0, 0)


@pytest.mark.parametrize(
    ("text", "words"), [("#\n" * 2**20, "limit of 1 MiB"), ("# later", "no settings")], ids=len
)
def test_a_file_that_is_too_large_or_empty_is_refused(text, words):
    with pytest.raises(BadFile, match=words):
        applied(text)
