import ast
import copy
import gettext
from datetime import UTC, datetime
from pathlib import Path
from string import Formatter
from zoneinfo import ZoneInfo

import pytest

from hardware.phrases import CODES
from scheduling.engine.carbon.plans import AT_ONCE
from scheduling.engine.messages import Message, sentences, worded
from scheduling.engine.messages.wordings import WORDINGS
from scheduling.engine.queue import Reason
from scheduling.models import NodeHealth, ReservationState, StopCause
from scheduling.services.nodes.merge.matching import Outcome

ROOT = Path(__file__).parents[3]
NOON = datetime(2031, 3, 3, 12, tzinfo=UTC)
WORDED_WITH_DETAILS = {"no_nodes", "taint", "requirements", "too_large", "no_account"}


def literal_codes(code):
    if isinstance(code, ast.IfExp):
        return literal_codes(code.body) + literal_codes(code.orelse)
    return [code.value] if isinstance(code, ast.Constant) else []


def calls():
    """Each code that the source spells out in a `Message(...)`, with the parameters that it is given."""
    sources = (
        path.read_text() for package in ("scheduling", "tide") for path in (ROOT / package).rglob("*.py")
    )
    for source in (each for each in sources if "Message(" in each):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Message":
                for code in literal_codes(node.args[0]):
                    yield code, {keyword.arg for keyword in node.keywords}


def needed(wording):
    forms = [wording] if isinstance(wording, str) else [*wording, "{n}"]
    return {name for form in forms for _, name, _, _ in Formatter().parse(form) if name}


def test_every_code_in_the_source_has_a_wording_and_is_given_its_parameters():
    found = list(calls())
    assert len(found) > 200
    assert [code for code, given in found if code not in CODES or needed(CODES[code]) - given] == []


@pytest.mark.parametrize(
    ("prefix", "values"),
    [
        ("stop", StopCause),
        ("dates", ReservationState),
        ("node", NodeHealth.Problem),
        ("nodes", Outcome),
        ("at_once", AT_ONCE),
        ("wait", set(Reason) - WORDED_WITH_DETAILS),
    ],
)
def test_every_value_that_names_a_code_has_a_wording(prefix, values):
    assert {f"{prefix}_{value}" for value in values} - WORDINGS.keys() == set()


def test_a_nested_time_is_in_utc_until_it_has_a_reader():
    said = sentences(Message("keeps_the_rest"), Message("same_gpus_again", back_at=NOON))
    assert said == "It keeps the rest. It has the same GPUs again from 2031-03-03 12:00 UTC."
    assert worded(said, ZoneInfo("Asia/Tokyo")).endswith("from 2031-03-03 21:00 JST.")


@pytest.mark.parametrize(("count", "said"), [(1, "1 GPU in main"), (1024, "1,024 GPUs in main")])
def test_a_count_takes_its_plural(count, said):
    assert Message("shape", gpus=count, pool="main") == said


def test_a_parameter_stays_one_line_of_text():
    assert Message("project_created", project="{a}\n\x1eb\u202e") == "Created the project {a} b."


def test_a_translation_reaches_nested_messages_counts_and_lists():
    class Welsh(gettext.NullTranslations):
        def gettext(self, english):
            return {"{nodes:nodes}, {gpus:gpus}: {tally}.": "{tally} ({nodes:nodes})", ", ": " a "}.get(
                english, "{n} newydd"
            )

        def ngettext(self, one, many, n):
            return "{n} nod"

    said = Message("import_report", nodes=3, gpus=0, tally=[Message("nodes_added", n=n) for n in (1, 2)])
    assert worded(said, language=Welsh()) == "1 newydd a 2 newydd (3 nod)"


def test_messages_are_compared_by_their_data_and_survive_copying():
    said = Message("same_gpus_again", back_at=NOON)
    assert said != Message("same_gpus_again", back_at=NOON.replace(second=30))
    assert copy.deepcopy(said).data == said.data
