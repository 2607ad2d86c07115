import pytest

from scheduling.models import Group
from tests.support import build


@pytest.mark.parametrize(
    ("text", "found"), [("VISION", ["Vision 视觉"]), ("n 视", ["Vision 视觉"]), ("v_s", [])]
)
def test_a_search_ignores_case_and_takes_its_text_literally(db, text, found):
    build.group("Vision 视觉")
    assert [group.name for group in Group.objects.filter(name__icontains=text)] == found
