"""After a failure here, run `make messages`, translate what it lists, and run it again."""

import gettext
from functools import cache

import pytest

from tests.languages import catalogue
from tests.languages.english import EnglishFinder
from tests.support.servers import program


@cache
def entries():
    return catalogue.read(catalogue.PO.read_text())


def test_every_message_in_the_source_has_a_sound_translation_and_no_other_has():
    program("xgettext")
    wanted = catalogue.read(catalogue.extract(catalogue.sources()))
    assert len(wanted) > 500
    assert list(catalogue.faults(wanted, entries())) == []


def test_the_compiled_catalogue_is_in_step():
    with catalogue.MO.open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    for (context, english), entry in entries().items():
        key = f"{context}\x04{english}" if context else english  # as .mo files spell a context
        found = compiled.ngettext(key, key, 1) if entry.pluralizable else compiled.gettext(key)
        assert found == (catalogue.forms(entry.string)[0] or english)


def test_every_phrase_is_spelt_out_and_given_its_parameters():
    assert list(catalogue.misuses(catalogue.sources())) == []


def test_each_kind_of_fault_is_found():
    def read(*blocks):
        return catalogue.read("\n".join([catalogue.HEADER, *(f"{block}\n" for block in blocks)]))

    wanted = read(*(f'msgid "{english}"\nmsgstr ""' for english in ("new", "empty", "guess", "sound")))
    found = read(
        'msgid "empty"\nmsgstr ""',
        '#, fuzzy\nmsgid "guess"\nmsgstr "猜"',
        'msgid "sound"\nmsgstr "好"',
        'msgid "old"\nmsgstr "旧"',
    )
    assert list(catalogue.faults(wanted, found)) == [
        "not in the catalogue: 'new'",
        "not translated: 'empty'",
        "fuzzy: 'guess'",
        "no longer in the source: 'old'",
    ]


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ("{n} GPUs", "{m} 张"),
        ("{n} GPUs", "{n} 张}"),
        ("{n:,} GPUs", "{n:s} 张"),
        ("On {day:%d %b}", "{day:%b%d日}"),
        ("%(n)s GPUs", "几张"),
        ("%(n)s%% used", "已用 %(n)s%"),
        ("Run <code>it</code>", "运行<code>它"),
        ("Save", '"保存"'),
    ],
)
def test_a_translation_that_would_break_is_found(english, chinese):
    assert catalogue.problem(english, chinese)


def test_english_is_found_in_text_and_labels_but_not_in_names_commands_or_units():
    page = """<h1>Pools</h1><button aria-label="Close">关闭</button><p>共 3 nodes</p>
        <p>main、A100、8 GiB GPU</p><p>运行 `tidectl link` 或 <code>ls home</code></p>
        <p translate="no">my words</p><p>Not found.</p>"""
    assert EnglishFinder({"main"})(page) == ["Pools", "Close", "共 3 nodes", "Not found."]
