import random

import pytest

from scheduling.services.tasks.terminal import PLAIN, Style, rows, without_escapes


def shown(output):
    return ["".join(text for _, text in row) for row in rows(output)]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("one\r\n\n\ttwo\n", ["one", "", "\ttwo"]),
        ("\r 10%|#  |\r100%|###|\ndone", ["100%|###|", "done"]),
        ("50%\r", ["50%"]),
        ("\repoch 0\n\rstep 1\x1b[A\n\rstep 2\x1b[A\repoch 1", ["epoch 1", "step 2"]),  # nested bars
        ("a\nb\r\x1b[2K\x1b[1A\x1b[2Kc", ["c"]),
        ("1/9\b\b\b\r2/9\x1b[K", ["2/9"]),
        ("wait \x1b[1m|\x1b[0m\b/", ["wait /"]),
        ("old\x1b[Gnew", ["new"]),
        ("\x1b]0;title\x07\x1b[?25l\x1b(Ba\x1b[2J\x07b\x1b[3", ["ab"]),
        ("a\x1b[999999999B\x1b[999999999A\rb", ["b"]),
    ],
)
def test_rows_are_what_a_terminal_would_be_left_with(output, expected):
    assert shown(output) == expected


@pytest.mark.parametrize(
    ("codes", "style"),
    [
        ("1;31", Style(colour=1, bold=True)),
        ("92;44;4", Style(colour=2, background=4, underline=True)),
        ("31;1;22;39", PLAIN),
        ("31;", PLAIN),
        ("38;5;196;1", Style(colour=1, bold=True)),
        ("38;5;250", Style(colour=7)),
        ("48;2;20;200;210", Style(background=6)),
        ("38:2::249:38:160", Style(colour=5)),
    ],
)
def test_a_style_lasts_over_lines_until_it_is_reset(codes, style):
    assert rows(f"\x1b[{codes}ma\nb\x1b[mc") == [[(style, "a")], [(style, "b"), (PLAIN, "c")]]


def test_no_output_leaves_a_control_character_or_more_rows_than_it_has_lines():
    rng = random.Random(16)
    for _ in range(2000):
        output = "".join(rng.choices(["\x1b[", "38;", *"\x1b[];0125mAKBG?\r\n\b\a\0x<é"], k=30))
        assert "".join(shown(output)).isprintable()
        assert len(shown(output)) <= output.count("\n") + 1
        assert "".join(without_escapes(output).split()).isprintable()
