"""Characters that make text look like something else: in a page, a terminal, a mail or a calendar.

A name that holds one is refused. Free text, such as a purpose or a reason, is stored without them.
"""

import re

LINE_FEED_OR_TAB = re.compile("[\n\t]+")
LINE_BREAK = re.compile("\r\n|[\r\v\f\x85\u2028\u2029]")
# Controls other than the tab and the line feed, and halves of surrogate pairs.
CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
INVISIBLE = re.compile(
    "[\u061c\u200e\u200f\u202a-\u202e\u2066-\u206f"  # these set the direction of writing
    "\xad\u115f\u1160\u200b\u2060-\u2064\u3164\ufeff\uffa0\ufff9-\ufffb]"  # these show nothing
    # Joiners and tags belong to Persian, Indic scripts and emoji, and do nothing after ASCII.
    "|(?<![^\0-\x7f])[\u200c\u200d\U000e0000-\U000e007f]+"
)


def plain(text: str) -> str:
    """Free text as it is stored and sent. It keeps its lines and tabs."""
    return INVISIBLE.sub("", CONTROL.sub("", LINE_BREAK.sub("\n", text))).strip()


def plain_line(text: str) -> str:
    return LINE_FEED_OR_TAB.sub(" ", plain(text))
