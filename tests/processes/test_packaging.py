"""An installed copy works away from its source."""

import shutil
import site
import subprocess
import sys
import venv

import pytest
import requests

from tests.support.installation import ROOT, Installation
from tests.support.servers import program


def wheel(source, folder):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, source], check=True
    )
    return next(folder.glob("*.whl"))


def repository(source, folder):
    git = [program("git"), "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--message", "All of it"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    return f"git+file://{source}"


def migrations(folder):
    files = (file for app in ("tide", "scheduling", "hardware") for file in (folder / app).rglob("*.py"))
    return {file.relative_to(folder) for file in files if file.parent.name == "migrations"}


@pytest.mark.parametrize("package", [wheel, repository])
def test_tide_serves_pages_and_static_files_from_any_folder(package, tmp_path):
    source, home = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
    venv.create(home)
    # The dependencies are borrowed from this environment. Its own link to the source is not followed.
    next(home.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(site.getsitepackages()[0])
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([home / "bin/python", "-m", "pip", *install, package(source, tmp_path)], check=True)
    shutil.rmtree(source)

    assert migrations(next(home.glob("lib/*/site-packages"))) == migrations(ROOT) != set()
    installation = Installation(tmp_path, PYTHONPATH="").migrated()
    with installation.running([home / "bin/tide", "serve", "--port", str(installation.port)]):
        assert "Sign in" in requests.get(f"{installation.url}/sign-in/").text
        in_chinese = requests.get(f"{installation.url}/sign-in/", headers={"Accept-Language": "zh-CN"})
        assert "忘记密码" in in_chinese.text  # from our catalogue, not Django's
        assert requests.get(f"{installation.url}/static/css/tokens.css").status_code == 200
