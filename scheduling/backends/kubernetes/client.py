"""The few calls that we make of an API server, with timeouts, paging and back-off."""

import random
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from time import sleep
from typing import Any

import orjson
from django.conf import settings
from urllib3.exceptions import HTTPError, SSLError
from urllib3.exceptions import TimeoutError as TimedOut

from hardware.phrases import Phrase
from scheduling.backends.base import Unreachable
from scheduling.models import Cluster

Object = dict[str, Any]

TIMEOUTS_S = (3, 15)  # to connect, and between bytes
LOG_TIMEOUTS_S = (3, 5)  # the API server would wait far longer for a dead node
PAGE_SIZE = 500
PAUSES_S = (0.25, 1, 2)  # before each new try; longer waits are the next sync's
MAX_PAUSE_S = 5


class Refused(Exception):
    """The API server understood, and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        """A full quota, a lost race for one, or an admission webhook that is down."""
        return self.status in (409, 500) or "exceeded quota" in str(self)


class Client:
    def __init__(self, api: Any) -> None:
        self.api = api

    def nodes(self) -> Iterator[Object]:
        return self._pages("list_node")

    def node(self, name: str) -> Object | None:
        return self._unless_absent("read_node", name)

    def patch_node(self, name: str, patch: Object) -> Object:
        return _parsed(self._call("patch_node", name, patch, field_manager="compute-tide"))

    def pods(self, *, labels: str | None = None, fields: str | None = None) -> Iterator[Object]:
        return self._pages("list_pod_for_all_namespaces", label_selector=labels, field_selector=fields)

    def pod(self, namespace: str, name: str) -> Object | None:
        return self._unless_absent("read_namespaced_pod", name, namespace)

    def pod_warnings(self, namespace: str) -> Iterator[Object]:
        selector = "type=Warning,involvedObject.kind=Pod"
        return self._pages("list_namespaced_event", namespace=namespace, field_selector=selector)

    def services(self, labels: str) -> Iterator[Object]:
        return self._pages("list_service_for_all_namespaces", label_selector=labels)

    def create(self, manifest: Object) -> Object | None:
        """None if it exists already. A misspelt field is refused, where the default is to drop it."""
        operation = f"create_namespaced_{manifest['kind'].lower()}"
        namespace = manifest["metadata"]["namespace"]
        try:
            return _parsed(self._call(operation, namespace, manifest, field_validation="Strict"))
        except Refused as refusal:
            if refusal.status != 409 or "already exists" not in str(refusal):  # a busy quota is a 409 too
                raise
            return None

    def delete(self, kind: str, found: Object) -> None:
        """Delete this very object, with its own grace period, and never a later one of the same name."""
        meta = found["metadata"]
        options = {"preconditions": {"uid": meta["uid"]}}
        try:
            self._call(f"delete_namespaced_{kind}", meta["name"], meta["namespace"], body=options)
        except Refused as refusal:
            if refusal.status not in (404, 409):
                raise

    def log(self, namespace: str, name: str, container: str, since_s: int | None, max_bytes: int) -> bytes:
        """Lines that each begin with a timestamp. An error here is mostly the node's, so it is tried once."""
        options: Object = {"container": container, "since_seconds": since_s, "limit_bytes": max_bytes}
        one_try: Object = {"pauses_s": (), "_request_timeout": LOG_TIMEOUTS_S}
        return self._call("read_namespaced_pod_log", name, namespace, timestamps=True, **one_try, **options)

    def _pages(self, operation: str, **selectors: Any) -> Iterator[Object]:
        token = None
        while True:
            try:
                page = _parsed(self._call(operation, limit=PAGE_SIZE, _continue=token, **selectors))
            except Refused as refusal:  # half a list must never be taken for the whole
                raise Unreachable(str(refusal)) from None
            yield from page["items"] or ()
            if not (token := page["metadata"].get("continue")):
                return

    def _unless_absent(self, operation: str, *arguments: str) -> Object | None:
        try:
            return _parsed(self._call(operation, *arguments))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    def _call(
        self, operation: str, *arguments: Any, pauses_s: tuple[float, ...] = PAUSES_S, **options: Any
    ) -> bytes:
        from kubernetes.client.exceptions import ApiException

        options = {name: value for name, value in options.items() if value is not None}
        options.setdefault("_request_timeout", TIMEOUTS_S)
        pauses = iter(pauses_s)
        while True:
            try:
                # Raw bytes: building the client's models costs many times what parsing does.
                call = getattr(self.api, operation)
                return call(*arguments, _preload_content=False, **options).data
            except HTTPError as error:
                raise Unreachable(_network_trouble(error)) from None
            except ApiException as error:
                _pause_or_raise(error, next(pauses, None))
            except ValueError as error:
                if "Invalid header value" in str(error):  # its text quotes the token
                    raise Unreachable(
                        Phrase("The kubeconfig's token has a line break in it or after it.")
                    ) from None
                # Newer clients check a manifest before they send it.
                raise Refused(400, " ".join(str(error).split())[:500]) from None


def _parsed(reply: bytes) -> Object:
    try:
        return orjson.loads(reply)
    except ValueError:
        raise Unreachable(Phrase("What answers at the kubeconfig's address is not an API server.")) from None


def _pause_or_raise(error: Any, pause_s: float | None) -> None:
    if not error.status:  # how the official client reports a failed handshake
        raise Unreachable(_network_trouble(SSLError())) from None
    if error.status == 401:
        _api.cache_clear()  # so that renewed credentials are read
        raise Unreachable(Phrase("The API server does not accept our credentials.")) from None
    # A broken webhook answers 500 for what it guards, while the rest of the cluster is well.
    if (error.status != 429 and error.status < 500) or "failed calling webhook" in _message(error):
        raise Refused(error.status, _message(error)) from None
    asked = (error.headers or {}).get("Retry-After", "")
    asked_s = int(asked) if asked.isdecimal() else 0
    if pause_s is None or asked_s > MAX_PAUSE_S:
        raise Unreachable(
            Phrase("The API server answers {status}: {message}", status=error.status, message=_message(error))
        ) from None
    sleep(max(asked_s, pause_s * random.uniform(0.5, 1)))


def _message(error: Any) -> str:
    try:
        return str(orjson.loads(error.body)["message"])[:1000]
    except (ValueError, TypeError, KeyError):
        return str(error.reason)


def _network_trouble(error: HTTPError) -> str:
    if isinstance(error, SSLError):
        return Phrase(
            "The TLS handshake with the API server failed. Check the kubeconfig's certificate authority."
        )
    if isinstance(error, TimedOut):
        return Phrase("The API server does not answer.")
    return Phrase("The connection to the API server broke.")


def connect(cluster: Cluster) -> Client:
    if cluster.in_cluster:
        return Client(_api(None, "", 0))
    path = Path(settings.TIDE_KUBECONFIG)
    if not path.is_file():
        raise Unreachable(
            Phrase("There is no kubeconfig at {path}. Put one there, or set TIDE_KUBECONFIG.", path=path)
        )
    return Client(_api(path, cluster.context, path.stat().st_mtime_ns))


@lru_cache(maxsize=32)
def _api(kubeconfig: Path | None, context: str, edited_ns: int) -> Any:
    """One pool of connections per cluster, until the kubeconfig is edited."""
    from kubernetes import client, config  # takes over a second, which only cluster work should pay

    configuration = client.Configuration()
    try:
        if kubeconfig:
            config.load_kube_config(str(kubeconfig), context, configuration, persist_config=False)
        else:
            config.load_incluster_config(configuration)
    except Exception:  # the loaders raise all sorts, and their messages can quote credentials
        raise Unreachable(
            Phrase(
                "{kubeconfig} cannot be read, or has no usable context called {context!r}.",
                kubeconfig=kubeconfig,
                context=context,
            )
            if kubeconfig
            else Phrase(
                "There are no in-cluster credentials: this process does not run in a pod with a token."
            )
        ) from None
    configuration.retries = False
    return client.CoreV1Api(client.ApiClient(configuration))
