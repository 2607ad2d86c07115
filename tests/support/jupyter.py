"""The JupyterLab of the development dependencies, where other accounts can run it."""

import contextlib
import shutil
import stat
import sys
import sysconfig
from pathlib import Path

from tests.support import workstations
from tests.support.servers import program

LAUNCHER = """#!/bin/sh
LD_LIBRARY_PATH={folder}/lib exec {folder}/bin/python -m jupyterlab "$@"
"""


def _is_public(path):
    return all(each.stat().st_mode & stat.S_IXOTH for each in (path, *path.parents))


@contextlib.contextmanager
def public_jupyterlab():
    """The tests' Python is often in root's home, so a copy of it is made."""
    prefix, library = Path(sys.prefix), Path(sysconfig.get_path("stdlib"))
    installed = program("jupyter-lab", prefix / "bin")
    if all(map(_is_public, (prefix, library))):
        yield installed
        return
    with workstations.public_folder() as folder:
        copy = folder / "lib" / library.name
        shutil.copytree(
            library, copy, ignore=shutil.ignore_patterns("site-packages", "test", "config-*", "*.opt-?.pyc")
        )
        for shared_object in library.parent.glob("libpython*.so*"):
            shutil.copy(shared_object, folder / "lib")
        (folder / "bin").mkdir()
        shutil.copy(sys.executable, folder / "bin" / "python")
        parts = {copy / "site-packages": Path(sysconfig.get_path("purelib"))}
        for place, part in (parts | {folder / name: prefix / name for name in ("share", "etc")}).items():
            place.symlink_to(part) if _is_public(part) else shutil.copytree(part, place)
        launcher = folder / "bin" / "jupyter-lab"
        launcher.write_text(LAUNCHER.format(folder=folder))
        for each in (folder / "lib", launcher.parent, launcher):
            each.chmod(0o755)
        yield str(launcher)
