"""Names in any script."""

import unicodedata

from hardware.characters import CONTROL, INVISIBLE, LINE_BREAK, LINE_FEED_OR_TAB
from hardware.phrases import Phrase

DEFAULT_SITE = "default"  # of a new pool for which no site is named


def name_key(name: str) -> str:
    """The normalised form by which names are compared."""
    return unicodedata.normalize("NFKC", name).strip()


def caseless(name: str) -> str:
    return name_key(name).casefold()


def slug(name: str) -> str:
    """Unlike Django's, this keeps combining marks, without which many scripts cannot be read."""
    kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in name_key(name).lower())
    return "-".join("".join(kept).split())


def name_problem(name: str) -> str:
    """Why this text is not a valid name. Empty if it is valid."""
    for pattern in (LINE_FEED_OR_TAB, LINE_BREAK, CONTROL, INVISIBLE):
        if found := pattern.search(name.strip()):
            code = f"U+{ord(found[0][0]):04X}"
            return Phrase(
                "This has {code}. Write one line, with no line breaks, control or invisible characters.",
                code=code,
            )
    return ""
