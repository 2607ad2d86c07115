"""The English that is left on a Chinese page, beyond names, commands and units."""

import os
import pwd
import re
from html.parser import HTMLParser
from pathlib import Path

from django.apps import apps

NAMES = [
    line
    for line in Path(__file__).with_name("names.txt").read_text().splitlines()
    if not line.startswith("#")
]
# The columns that hold what people have typed.
TYPED = {
    "name",
    "username",
    "invitee",
    "purpose",
    "reason",
    "note",
    "label",
    "region",
    "model",
    "login",
    "namespace",
    "context",
}
VERBATIM = {"code", "pre", "kbd", "samp", "textarea", "script", "style"}
READ_ATTRIBUTES = {
    "title",
    "aria-label",
    "placeholder",
    "alt",
    "label",
    "data-label",
}
# A command in backticks, an address, a path or time zone, an option, or a name such as a_b, a.b or A100.
NOT_PROSE = re.compile(
    r"`[^`]*`|[\w.:-]*[/@=][\w./@=:?&%-]*|(?<!\w)--?[a-z][\w-]*|\w+(?:[._]\w+)+|[A-Za-z-]+\d[\w-]*", re.ASCII
)


def typed_by_people():
    """Also the Unix account that runs the tests, which the demo's tour names."""
    return {pwd.getpwuid(os.geteuid()).pw_name} | {
        value
        for model in apps.get_models()
        if model._meta.app_label in ("accounts", "hardware", "scheduling")
        for field in model._meta.fields
        if field.name in TYPED
        and not field.choices
        and (field.name == "note" or type(field).__name__ != "MessageField")
        for value in model.objects.values_list(field.name, flat=True)
        if type(value) is str and value
    }


class EnglishFinder:
    def __init__(self, typed):
        names = "|".join(map(re.escape, sorted({*NAMES, *typed} - {""}, key=len, reverse=True)))
        self.names = re.compile(f"(?<![A-Za-z])(?:{names})(?![A-Za-z])")

    def __call__(self, markup):
        """Each text that has an English word. Capitals alone, as in GPU, are an abbreviation."""
        (page := _Texts()).feed(markup)
        return [text for text in dict.fromkeys(page.texts) if re.search("[A-Za-z][a-z]", self._prose(text))]

    def _prose(self, text):
        return self.names.sub(" ", NOT_PROSE.sub(" ", self.names.sub("0", text)))


class _Texts(HTMLParser):
    """What is read or heard, outside code and what is marked `translate="no"`."""

    def __init__(self):
        super().__init__()
        self.texts, self.skipped = [], []

    def handle_starttag(self, tag, attrs):
        values = dict(attrs)
        if self.skipped:
            self.skipped += [tag] * (tag == self.skipped[0])
        elif values.get("translate") == "no" or values.get("name") == "time_zone":
            self.skipped = [tag] * (tag != "input")
        else:
            is_button = tag == "input" and values.get("type") == "submit"
            self.texts += [
                value
                for name, value in attrs
                if value and (name in READ_ATTRIBUTES or (is_button and name == "value"))
            ]
            self.skipped = [tag] * (tag in VERBATIM)

    def handle_endtag(self, tag):
        if tag in self.skipped:
            self.skipped.pop()

    def handle_data(self, data):
        if not self.skipped:
            self.texts.append(" ".join(data.split()))
