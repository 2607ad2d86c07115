"""A real etcd, kube-apiserver and kube-scheduler on loopback. There is no kubelet: tests play its part."""

import json
import os
import secrets
import ssl
import subprocess
import threading
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import requests
import yaml

from tests.support import kubernetes
from tests.support.installation import ROOT
from tests.support.servers import free_port, listening, program, wait_for

MANIFESTS = ROOT / "deploy" / "kubernetes"
NAMESPACES = ("vision", "outsiders")  # Compute Tide may run pods in the first only
# Nothing is inherited, so no outer cluster or proxy is picked up. These spare Go's collector and scheduler.
ENVIRONMENT = {"GOGC": "400", "GOMAXPROCS": "1"}


class ControlPlane:
    """Its methods act as the cluster's admin. Compute Tide gets `kubeconfig`, with only the shipped roles."""

    def __init__(self, folder):
        folders = os.environ.get("TIDE_TEST_KUBERNETES_BIN", "").split(os.pathsep)
        self.programs = {
            n: program(n, *folders) for n in ("etcd", "kube-apiserver", "kube-scheduler", "openssl")
        }
        self.folder, self.processes, self.kubelet = folder, {}, None
        self.port, self.etcd_port, self.token = free_port(), free_port(), secrets.token_hex()
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, self.kubeconfig = folder / "tls.crt", folder / "kubeconfig"
        self.session = requests.Session()
        self.session.trust_env, self.session.verify = False, str(self.certificate)
        self.session.headers["Authorization"] = f"Bearer {self.token}"

    def start(self):
        key = self.folder / "tls.key"
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        command = [self.programs["openssl"], *request.split(), "-keyout", key, "-out", self.certificate]
        subprocess.run(command, check=True, capture_output=True)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self._write_kubeconfig(self.folder / "admin.kubeconfig", self.token)
        clients, peers = f"http://127.0.0.1:{self.etcd_port}", f"http://127.0.0.1:{free_port()}"
        self._run(
            "etcd",
            "--data-dir=etcd --unsafe-no-fsync",
            f"--listen-client-urls={clients} --advertise-client-urls={clients}",
            f"--listen-peer-urls={peers} --initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )
        wait_for(lambda: listening(self.etcd_port), "etcd")
        self.start_api_server()
        self.kubelet = LogServer(self.certificate, key)
        self._install_roles()

    def start_api_server(self):
        self._run(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self.etcd_port} --secure-port={self.port}",
            "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none",
            "--tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv",
            "--service-account-key-file=tls.key --service-account-signing-key-file=tls.key",
            f"--service-account-issuer={self.url} --service-cluster-ip-range=10.96.0.0/24",
            "--authorization-mode=RBAC --kubelet-preferred-address-types=InternalIP",
            "--enable-priority-and-fairness=false --runtime-config=autoscaling/v1=false,autoscaling/v2=false",
        )
        wait_for(self._is_ready, "the API server", 120)
        self._run(
            "kube-scheduler",
            "--kubeconfig=admin.kubeconfig --leader-elect=false --secure-port=0 --bind-address=127.0.0.1",
        )

    def stop_api_server(self):
        """The scheduler goes too, since it would otherwise back off for up to a minute."""
        self._kill("kube-scheduler")
        self._kill("kube-apiserver")

    def close(self):
        for name in reversed(list(self.processes)):
            self._kill(name)
        if self.kubelet:
            self.kubelet.shutdown()
            self.kubelet.server_close()

    def _run(self, name, *flags):
        with (self.folder / f"{name}.log").open("a") as log:
            command = [self.programs[name], *" ".join(flags).split()]
            self.processes[name] = subprocess.Popen(
                command, cwd=self.folder, env=ENVIRONMENT, stdout=log, stderr=log
            )

    def _kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def _is_ready(self):
        assert self.processes["kube-apiserver"].poll() is None, (
            self.folder / "kube-apiserver.log"
        ).read_text()
        with suppress(requests.RequestException):
            return self.session.get(f"{self.url}/readyz", timeout=5).ok

    def _write_kubeconfig(self, path, token):
        server = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path.write_text(yaml.safe_dump(config))

    def _install_roles(self):
        for manifest in yaml.safe_load_all((MANIFESTS / "rbac.yaml").read_text()):
            self.create(manifest)
        for name in NAMESPACES:
            baseline = {"pod-security.kubernetes.io/enforce": "baseline"}
            self.call("POST", "namespaces", {"metadata": {"name": name, "labels": baseline}})
            self.call("POST", f"namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})
        binding = yaml.safe_load((MANIFESTS / "project.yaml").read_text())
        binding["metadata"]["namespace"] = NAMESPACES[0]
        self.create(binding)
        issued = self.call("POST", "namespaces/compute-tide/serviceaccounts/compute-tide/token", {"spec": {}})
        self._write_kubeconfig(self.kubeconfig, issued["status"]["token"])

    # The API

    def call(self, method, path, body=None, *, root="api/v1"):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Content-Type": f"application/{kind}"}
        data = body and json.dumps(body)
        reply = self.session.request(
            method, f"{self.url}/{root}/{path}", data=data, headers=headers, timeout=30
        )
        assert reply.ok, reply.text
        return reply.json()

    def create(self, manifest):
        version, namespace = manifest["apiVersion"], manifest["metadata"].get("namespace")
        path = f"{f'namespaces/{namespace}/' if namespace else ''}{manifest['kind'].lower()}s"
        return self.call("POST", path, manifest, root="api/v1" if version == "v1" else f"apis/{version}")

    def node(self, name):
        return self.call("GET", f"nodes/{name}")

    def pods(self, namespace="vision"):
        return {
            pod["metadata"]["name"]: pod for pod in self.call("GET", f"namespaces/{namespace}/pods")["items"]
        }

    def services(self):
        return self.call("GET", "namespaces/vision/services")["items"]

    def bound(self, name, namespace="vision"):
        """Waits for the real scheduler, which may first refuse on a stale view. Returns the node."""
        return wait_for(lambda: self.pods(namespace)[name]["spec"].get("nodeName"), f"a node for {name}")

    def refused(self, name, words, namespace="vision"):
        """Waits until the real scheduler turns it away with these words."""
        wait_for(lambda: words in str(self.pods(namespace)[name]["status"]), f"{words!r} about {name}")
        return "nodeName" not in self.pods(namespace)[name]["spec"]

    def empty(self):
        if "kube-apiserver" not in self.processes:
            self.start_api_server()
        for namespace in NAMESPACES:
            self.call("DELETE", f"namespaces/{namespace}/pods?gracePeriodSeconds=0")
            self.call("DELETE", f"namespaces/{namespace}/services")
            self.call("DELETE", f"namespaces/{namespace}/resourcequotas")
        self.call("DELETE", "nodes")
        self.kubelet.output.clear()

    # What kubelets and the node controller would do

    def add_node(self, name, gpus=8, **fields):
        manifest = kubernetes.node(name, gpus, **fields)
        manifest["status"]["daemonEndpoints"] = {"kubeletEndpoint": {"Port": self.kubelet.server_port}}
        self.create(manifest)
        self.call("PATCH", f"nodes/{name}", {"spec": manifest["spec"]})  # drops the not-ready taint

    def set_ready(self, name, ready):
        conditions = [{"type": "Ready", "status": str(ready)}]
        self.call("PATCH", f"nodes/{name}/status", {"status": {"conditions": conditions}})
        effects = () if ready else ("NoSchedule", "NoExecute")
        taints = [kubernetes.taint("node.kubernetes.io/not-ready", effect=effect) for effect in effects]
        self.call("PATCH", f"nodes/{name}", {"spec": {"taints": taints}})

    def set_status(self, name, phase, **state):
        states = dict.fromkeys(("waiting", "running", "terminated")) | state
        self.call(
            "PATCH",
            f"namespaces/vision/pods/{name}/status",
            {"status": kubernetes.pod_status(phase, **states)},
        )

    def run(self, name, *lines):
        """Once it is bound, start it and have it print. Returns its node."""
        node = self.bound(name)
        self.set_status(name, "Running", running={})
        self.say(name, *lines)
        return node

    def say(self, name, *lines):
        self.kubelet.output[name] += [(datetime.now(UTC), line) for line in lines]

    def finish(self, name, exit_code=0, reason=None):
        terminated = {"exitCode": exit_code, "reason": reason or ("Error" if exit_code else "Completed")}
        self.set_status(name, "Failed" if exit_code else "Succeeded", terminated=terminated)

    def remove(self, name, namespace="vision"):
        self.call("DELETE", f"namespaces/{namespace}/pods/{name}?gracePeriodSeconds=0")


class LogServer(ThreadingHTTPServer):
    """The one part of a kubelet that the API server calls: /containerLogs/NAMESPACE/POD/CONTAINER."""

    def __init__(self, certificate, key):
        super().__init__(("127.0.0.1", 0), LogHandler)
        self.output = defaultdict(list)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()


class LogHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        since = datetime.now(UTC) - timedelta(seconds=int(query.get("sinceSeconds", 10**6)))
        stamp = "%Y-%m-%dT%H:%M:%S.%f000Z " if query.get("timestamps") == "true" else ""
        lines = self.server.output[url.path.split("/")[3]]
        body = "".join(f"{at.strftime(stamp)}{line}\n" for at, line in lines if at >= since).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
