"""Each reader gets their own language, and nothing else changes with it."""

import io
import pickle
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.core.management import call_command
from django.template import Context, Template
from django.utils import timezone, translation

from hardware.errors import BadFile, BadRows
from hardware.models import Site
from hardware.phrases import Phrase, joined, sentences
from scheduling.core import events, ledger
from scheduling.engine.messages import Message
from scheduling.models import Delivery, Event, EventKind
from scheduling.services.notifications import mail
from tests.support import build
from tide.accounts.models import Token
from tide.common import formats
from tide.pages.charts.axes import TimeAxis

NOON = datetime(2031, 3, 3, 12, tzinfo=UTC)
CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}


def record(message):
    with ledger.locked():
        events.record(EventKind.PEOPLE_CHANGED, None, message)


@pytest.fixture
def in_chinese():
    with translation.override("zh-hans"), timezone.override(ZoneInfo("Asia/Shanghai")):
        yield


def test_a_message_is_english_until_it_is_worded_with_its_counts_lists_and_times(in_chinese):
    said = sentences(Message("shape", gpus=1024, pool=joined("ab", "or")), Message("warned_until", time=NOON))
    assert said == "1,024 GPUs in a or b Warned. It is stopped after Mon 3 Mar, 12:00 UTC."
    assert formats.worded(said) == "a 或 b 的 1,024 张 GPU已警告，将在 3月3日 周一 20:00 CST 之后终止。"


def test_an_error_keeps_its_phrase_through_str_and_pickling(in_chinese):
    error = BadRows([BadFile(Message("no_gpus"), "a.csv", row) for row in (2, 3)])
    said = pickle.loads(pickle.dumps(str(error)))
    assert said == "a.csv, row 2: No node that this request may use has a GPU. 1 more row has a fault too."
    assert formats.worded(said) == "a.csv、第 2 行：本申请可用的节点都没有 GPU。另有 1 行也有错误。"


def test_a_template_words_a_phrase_and_escapes_it_once(in_chinese):
    page = Template("{{ said }} {% firstof said as again %}{{ again }}")
    assert page.render(Context({"said": Phrase("Task {name}", name="<b>{x}")})) == " ".join(
        ["任务 &lt;b&gt;{x}"] * 2
    )


def test_a_label_is_stored_in_english_and_read_in_either_language(db, in_chinese):
    label = translation.gettext_lazy("Language")
    record(Phrase("Task {name}", name=label))
    stored = Event.objects.get(message__english="Task Language").message
    assert formats.worded(stored) == "任务 语言"


def test_dates_lengths_and_axes_follow_the_reader_whoever_read_them_before():
    def read():
        first_tick = TimeAxis(NOON, NOON + timedelta(days=6)).ticks()[0]
        return formats.when(NOON), formats.duration(12000), first_tick.label

    assert read() == ("Mon 3 Mar 2031, 12:00", "3 h 20 min", "4 Mar")
    with translation.override("zh-hans"):
        assert read() == ("2031年3月3日 周一 12:00", "3 小时 20 分钟", "3月4日")


def test_the_browser_chooses_until_the_account_does(client, owner):
    assert "忘记密码？" in client.get("/sign-in/", headers=CHINESE).text
    assert "Forgotten" in client.get("/sign-in/", headers={"Accept-Language": "fr,en-US"}).text
    client.force_login(owner)
    assert '<html lang="zh-hans">' in client.get("/account/", headers=CHINESE).text

    profile = {"time_zone": owner.time_zone, "email": owner.email}
    saved = client.post("/account/", profile | {"language": "en-gb"}, headers=CHINESE, follow=True)
    assert '<html lang="en-gb">' in saved.text
    assert "Saved." in saved.text
    assert "已保存。" in client.post("/account/", profile | {"language": "zh-hans"}, follow=True).text


def test_mail_follows_the_browser_that_each_person_last_used_and_their_zone(client, owner, mailoutbox):
    reader = build.user("reader")
    reader.time_zone = "Asia/Shanghai"
    reader.save()
    client.force_login(reader)
    client.get("/account/", headers=CHINESE)
    client.get("/account/", headers={"Accept-Language": "en", "HX-Request": "true"})
    reader.refresh_from_db()
    record(Message("session_extended", end=NOON))

    with translation.override("zh-hans"):  # whoever is sending
        for user in (reader, owner):
            mail.send(user, [Delivery(event=Event.objects.latest("pk"))])

    assert "已延长至 2031-03-03 20:00 CST。" in mailoutbox[0].body
    assert "Extended until 2031-03-03 12:00 UTC." in mailoutbox[1].body


def test_the_api_answers_in_english_unless_the_caller_opts_in(client, admin):
    admin.language = "zh-hans"
    admin.save()
    record(Message("scheduler_paused"))
    headers = CHINESE | {"Authorization": f"Bearer {Token.issue(admin, 'test')}"}

    def newest(**more):
        return client.get("/api/v1/events", headers=headers | more).json()["results"][0]

    english = newest()
    assert english["message"] == "Paused the scheduler."
    assert newest(**{"Tide-Language": "zh-CN"}) == english | {"message": "已暂停调度器。"}
    assert newest(**{"Tide-Language": "no such thing"}) == english


def test_a_label_needs_no_migration_but_a_column_does(db, monkeypatch):
    def check():
        call_command("makemigrations", "hardware", check=True, stdout=io.StringIO())

    region = Site._meta.get_field("region")
    monkeypatch.setattr(region, "help_text", "Reworded.")
    check()
    monkeypatch.setattr(region, "max_length", 7)
    with pytest.raises(SystemExit):
        check()
