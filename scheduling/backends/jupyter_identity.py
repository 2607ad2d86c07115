"""Runs inside a notebook's JupyterLab, in whatever Python that has. The service never imports it.

Jupyter is given only the digest of the link's token, so the token is in no environment, argument or pod.
"""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import hmac
import logging
import os
import re
import secrets
import shutil
import socket
import time
from pathlib import Path
from typing import Any

from jupyter_server.auth.identity import IdentityProvider

DIGEST = os.environ.pop("TIDE_NOTEBOOK_DIGEST")
IDLE_WARN_S = float(os.environ.pop("TIDE_NOTEBOOK_WARN_S"))
IDLE_LIMIT_S = float(os.environ.pop("TIDE_NOTEBOOK_IDLE_S"))  # 0 for none
TOKEN = re.compile(r"tide_notebook_\w+")


class Identity(IdentityProvider):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # Jupyter's pages need a token that it knows. It logs only one that it generated itself.
        self.token, self.token_generated = secrets.token_hex(24), False
        _hide_tokens_from_logs(self.token)
        _remove_this_module()

    def get_token(self, handler: Any) -> str | None:
        given = super().get_token(handler) or ""
        digest = hashlib.sha256(given.encode(errors="replace")).hexdigest()
        return str(self.token) if hmac.compare_digest(digest, DIGEST) else given

    def validate_security(self, app: Any, ssl_options: Any = None) -> None:
        super().validate_security(app, ssl_options)
        app.io_loop.add_callback(_watch, app)


def _hide_tokens_from_logs(own_token: str) -> None:
    """The whole project reads the log, and an error there may quote a request."""
    make_record = logging.getLogRecordFactory()

    def without_tokens(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        with contextlib.suppress(TypeError, ValueError):  # logging reports a bad format in its own way
            record.msg, record.args = TOKEN.sub("...", record.getMessage()).replace(own_token, "..."), ()
        return record

    logging.setLogRecordFactory(without_tokens)


def _remove_this_module() -> None:
    """Kernels get the environment that Jupyter was started from."""
    folder, _, rest = os.environ.pop("PYTHONPATH", "").partition(":")
    if rest:
        os.environ["PYTHONPATH"] = rest
    if Path(folder) == Path(__file__).parent:
        shutil.rmtree(folder, ignore_errors=True)


async def _watch(app: Any) -> None:
    while not Path(app.info_file).exists():  # written once the port is chosen
        await asyncio.sleep(0.1)
    print(f"Compute Tide: JupyterLab listens on {_address(app.ip)}:{app.port}", flush=True)
    if IDLE_LIMIT_S:
        await _until_idle(app)
        print("Compute Tide: released, since it was idle for as long as its pool allows.", flush=True)
        app.stop()


async def _until_idle(app: Any) -> None:
    """Returns once it has stayed idle for the whole period after a warning."""
    period_s, warned_at = IDLE_LIMIT_S - IDLE_WARN_S, None
    while warned_at is None or time.time() < warned_at + period_s:
        await asyncio.sleep(min(30, period_s))
        is_busy = any(kernel["execution_state"] == "busy" for kernel in app.kernel_manager.list_kernels())
        if is_busy or time.time() - app.web_app.last_activity().timestamp() < IDLE_WARN_S:
            if warned_at:
                print("Compute Tide: it is in use again.", flush=True)
            warned_at = None
        elif warned_at is None:
            warned_at = time.time()
            print(f"Compute Tide: it is idle, and ends in {period_s / 60:.0f} min unless used.", flush=True)


def _address(listening_on: str) -> str:
    """A pod's name resolves to its address. A workstation's may not, and the server knows that one."""
    if listening_on == "0.0.0.0":
        with contextlib.suppress(OSError):
            if not (own := socket.gethostbyname(socket.gethostname())).startswith("127."):
                return own
    return listening_on
