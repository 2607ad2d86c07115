import stat

CREATE_FILES = """
from django.db import connection
from scheduling.core import jobs

connection.ensure_connection()
jobs.publish("scheduling.tick")
"""


def open_to_others(folder):
    return {str(each.relative_to(folder)) for each in folder.rglob("*") if each.stat().st_mode & 0o077}


def test_files_are_private_in_a_folder_that_is_not_and_old_ones_are_tightened(installation):
    (data := installation.folder / "data").mkdir()
    data.chmod(0o755)
    installation.python(CREATE_FILES)
    assert (data / "tide.sqlite3").exists()
    assert list(data.glob("broker/*/*.json"))
    assert open_to_others(data) == set()

    installation.migrated()
    for name in ("runs/1-2.0/output", "work/1/checkpoint", "kubeconfig", "notes.txt"):
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).touch()
    for each in data.rglob("*"):
        each.chmod(0o755 if each.is_dir() else 0o644)
    installation.tide("check_ledger")
    assert open_to_others(data) == {"notes.txt", "work/1", "work/1/checkpoint"}  # the last two lie in `work`
    assert stat.S_IMODE(data.stat().st_mode) == 0o755
