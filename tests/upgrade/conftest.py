"""The released version, built from this repository's history."""

import io
import subprocess
from zipfile import ZipFile

import pytest

from tests.support.installation import ROOT
from tests.support.servers import program

RELEASE = "3c159e3"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A folder with the release's source."""
    command = [program("git"), "-C", ROOT, "archive", "--format=zip", RELEASE]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {RELEASE} in this repository's history")
    folder = tmp_path_factory.mktemp("release")
    with ZipFile(io.BytesIO(archive.stdout)) as files:
        files.extractall(folder)
    return folder
