"""The Chinese catalogue, against the source. `make messages` runs this to update and compile it."""

import ast
import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from string import Formatter

from babel.messages.pofile import read_po
from django.utils.translation.template import templatize

from hardware.phrases import CODES
from scheduling.engine.messages.wordings import WORDINGS

ROOT = Path(__file__).parents[2]
PO = ROOT / "tide/locale/zh_Hans/LC_MESSAGES/django.po"
MO = PO.with_suffix(".mo")  # committed, so that installing needs no gettext
HEADER = r"""# Compute Tide in Simplified Chinese. The translation was made by a model.
msgid ""
msgstr ""
"Language: zh_Hans\n"
"MIME-Version: 1.0\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Content-Transfer-Encoding: 8bit\n"
"Plural-Forms: nplurals=1; plural=0;\n"
"""
KEYWORDS = (
    *("Phrase", "plural:1,2", "marked", "marked_plural:1,2", "_plural:1,2"),
    *("gettext_lazy", "ngettext_lazy:1,2", "pgettext:1c,2", "pgettext_lazy:1c,2", "npgettext:1c,2,3"),
)
FIELD = re.compile(r"\{(\w+)(![rs])?(?::([^{}]*))?\}")
PERCENT_FIELD = re.compile(r"%\(\w+\)[a-z]")
MARKUP = re.compile(r"<[^<>]*>|&\w+;")


def sources():
    code = [file for package in ("hardware", "scheduling", "tide") for file in (ROOT / package).rglob("*.py")]
    return sorted(code) + sorted(file for file in (ROOT / "templates").rglob("*") if file.is_file())


def extract(files):
    """A catalogue's text, with no translations, and with no line numbers to change at every edit."""
    with tempfile.TemporaryDirectory() as folder:
        inputs = []
        for index, file in enumerate(files):
            if file.suffix != ".py":
                code, file = templatize(file.read_text(), str(file)), Path(folder, f"{index}-{file.name}.py")
                file.write_text(code)
            inputs.append(file)
        options = ["--language=Python", "--from-code=UTF-8", "--no-location", "--output=-"]
        text = _run("xgettext", *options, *(f"--keyword={each}" for each in KEYWORDS), *inputs)
    # Chinese has one plural form. And xgettext takes `{time:%H}` for printf's, so its flags are dropped.
    return HEADER + "\n" + re.sub(r"(?m)^(#,|msgstr\[1\]).*\n", "", text.partition("\n\n")[2])


def read(text):
    """Entries by their context and their English, which for a plural is the singular."""
    return {(entry.context, forms(entry.id)[0]): entry for entry in read_po(io.StringIO(text)) if entry.id}


def forms(text):
    return (text,) if isinstance(text, str) else tuple(text)


def problem(english, chinese):
    """Why this is not a sound translation. Empty if it is."""
    if not chinese:
        return "not translated"
    ours, theirs = FIELD.findall(english), FIELD.findall(chinese)
    bare = FIELD.sub("", chinese)
    if {name for name, *_ in ours} != {name for name, *_ in theirs} or (
        ours and re.search("[{}]", bare) and "{{" not in english
    ):
        return "its {placeholders} differ"
    for name, _, spec in set(theirs) - set(ours):
        is_date = "%" in spec and any(name == other and "%" in its for other, _, its in ours)
        if spec and spec not in CODES | WORDINGS and not is_date:
            return f"{name} has another format"
    if any(re.search("%[bBA]", spec) for *_, spec in theirs):
        return "strftime would name the month or day in English"
    if set(PERCENT_FIELD.findall(english)) != set(PERCENT_FIELD.findall(chinese)):
        return "its %(placeholders)s differ"
    if re.search(r"%[%(]", english) and "%" in PERCENT_FIELD.sub("", bare).replace("%%", ""):
        return "a % is not doubled"
    # Templates trust a translation, so it may bring no markup of its own.
    if sorted(MARKUP.findall(english)) != sorted(MARKUP.findall(chinese)):
        return "its markup differs"
    added = set(MARKUP.sub("", chinese)) - set(MARKUP.sub("", english))
    return "it adds a quotation mark or an angle bracket" if added & set('"<>') else ""


def faults(wanted, entries):
    for key, entry in wanted.items():
        if key not in entries or entries[key].id != entry.id:
            yield f"not in the catalogue: {key[1]!r}"
        elif entries[key].fuzzy:
            yield f"fuzzy: {key[1]!r}"
        elif why := problem(forms(entry.id)[-1], forms(entries[key].string)[0]):
            yield f"{why}: {key[1]!r}"
    yield from (f"no longer in the source: {key[1]!r}" for key in entries if key not in wanted)


def misuses(files):
    """Phrases that could not be extracted, worded or translated, on paths that no test may take."""
    for file in files:
        if file.suffix != ".py" or "Phrase" not in (source := file.read_text()):
            continue
        for node in ast.walk(ast.parse(source)):
            if why := _misuse(node):
                yield f"{file.relative_to(ROOT)}:{node.lineno}: {why}"


def _misuse(node):
    if isinstance(node, ast.FormattedValue | ast.BinOp):
        return (
            "an f-string or + keeps only the English"
            if any(map(_is_phrase, ast.iter_child_nodes(node)))
            else ""
        )
    if not _is_phrase(node):
        return ""
    if not all(isinstance(each, ast.Constant) for each in node.args):
        return "the English must be spelt out"
    given = {keyword.arg for keyword in node.keywords}
    if given:
        needed = {
            name for each in node.args for _, name, *_ in Formatter().parse(each.value) if name is not None
        }
    else:
        needed = {name for name, *_ in FIELD.findall(node.args[0].value)}
    return f"it is not given {sorted(needed - given)}" if needed - given and None not in given else ""


def _is_phrase(node):
    if not isinstance(node, ast.Call):
        return False
    is_plural = isinstance(node.func, ast.Attribute) and node.func.attr == "plural"
    return getattr(node.func.value if is_plural else node.func, "id", "") == "Phrase"


def update():
    """Returns what is left to do."""
    template = extract(sources())
    merged = _run("msgmerge", "--quiet", "--previous", PO, "-", input=template)
    PO.write_text(_run("msgattrib", "--no-obsolete", "--no-wrap", input=merged))
    _run("msgfmt", "--output-file", MO, PO)
    return list(faults(read(template), read(PO.read_text())))


def _run(*command, input=None):
    done = subprocess.run(command, input=input, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


if __name__ == "__main__":
    sys.exit("\n".join(update()) or None)
