"""The product's settings, kept away from any real installation on this machine."""

import atexit
import os
import shutil
import tempfile

for name in list(os.environ):
    if name == "DATABASE_URL" or (
        name.startswith("TIDE_") and not name.startswith(("TIDE_TEST_", "TIDE_SHARED_"))
    ):
        del os.environ[name]
os.environ["TIDE_DATA_DIR"] = tempfile.mkdtemp(prefix="tide-tests-")
# No test, and no installation that a test starts, can reach a real carbon provider.
for provider in ("GB", "ELECTRICITY_MAPS", "WATTTIME"):
    os.environ[f"TIDE_{provider}_URL"] = "unreachable:"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy's other threads would spin as each process starts
atexit.register(shutil.rmtree, os.environ["TIDE_DATA_DIR"], ignore_errors=True)

from tide.settings import *  # noqa: E402, F403

os.umask(TIDE_TASK_UMASK)  # noqa: F405  # installations that tests start must set their own
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or every new test client would list all the static files
CELERY_BROKER_URL = "memory://"
DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"  # noqa: F405
