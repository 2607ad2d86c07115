"""A relay in front of the tests' API server, which kills whoever creates a pod at a chosen moment."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import requests
import yaml


class Relay(ThreadingHTTPServer):
    """Each entry of `kills` ends the next process to create a pod, "before" or "after" the cluster has it."""

    def __init__(self, kube, kubeconfig):
        super().__init__(("127.0.0.1", 0), Forward)
        self.kube, self.family, self.kills, self.killed = kube, None, [], []
        config = yaml.safe_load(kube.kubeconfig.read_text())
        self.token = config["users"][0]["user"]["token"]
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{self.server_port}"}
        kubeconfig.write_text(yaml.safe_dump(config))
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def kill_caller(self, address):
        """Only a child of `family`, the pid of the test's own server, is ever killed."""
        for child in psutil.Process(self.family).children():
            if any(each.laddr == address for each in child.net_connections("tcp")):
                child.kill()
                self.killed.append((child.pid, len(self.kube.pods())))


class Forward(BaseHTTPRequestHandler):
    def forward(self):
        relay, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        makes_pod = self.command == "POST" and "/pods" in self.path
        kill = relay.kills.pop(0) if makes_pod and relay.kills else None
        reply = None if kill == "before" else self.ask(body)
        if kill:
            relay.kill_caller(self.client_address)
            return
        self.send_response(reply.status_code)
        self.send_header("Content-Type", reply.headers.get("Content-Type", "text/plain"))
        self.send_header("Content-Length", str(len(reply.content)))
        self.end_headers()
        self.wfile.write(reply.content)

    def ask(self, body):
        kube, kind = self.server.kube, self.headers.get("Content-Type")
        headers = {"Authorization": f"Bearer {self.server.token}", "Content-Type": kind}
        with requests.Session() as session:
            session.trust_env, session.verify = False, str(kube.certificate)
            return session.request(self.command, kube.url + self.path, data=body, headers=headers, timeout=30)

    do_GET = do_POST = do_PATCH = do_DELETE = forward

    def log_message(self, *_):
        pass
