"""Small servers on loopback: a webhook's receiver, and the documented parts of Heat, Keystone and Magnum."""

import contextlib
import json
import ssl
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from .process import wait_until
from .tls import OutsideCa


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)


@dataclass
class Answer:
    status: int = 200
    body: object = None
    headers: dict[str, str] = field(default_factory=dict)


class Receiver:
    """Records each request. It answers the next `outages` with 503, and none while `awake` is clear."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.requests: list[Request] = []
        self.outages = 0
        self.awake = threading.Event()
        self.awake.set()
        take = self._take

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                answer = take(Request(self.command, self.path, self.headers, text))
                body = json.dumps(answer.body).encode()
                with contextlib.suppress(OSError):  # the agent may have stopped waiting
                    self.send_response(answer.status)
                    for name, value in {**answer.headers, "Content-Length": str(len(body))}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(body)

            do_GET = do_POST

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def _take(self, request: Request) -> Answer:
        self.requests.append(request)
        self.awake.wait()
        if self.outages > 0:
            self.outages -= 1
            return Answer(503)
        return self.answer(request)

    def answer(self, request: Request) -> Answer:
        return Answer()

    def wait_for(self, count: int) -> list[Request]:
        wait_until(lambda: len(self.requests) >= count, f"{count} requests")
        return self.requests

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.awake.set()
        self._server.shutdown()
        self._server.server_close()


class Cloud(Receiver):
    CLUSTER = "5d12f6fd-a196-4bf0-ae4c-1f639a523a52"
    PASSWORD = "tru$tee secret"
    TOKEN = "keystone-token"
    HANDLE_TOKEN = "handle-token"
    SIGNAL = "/heat/v1/project/stacks/site/1/resources/handle/signal"

    def __init__(self, ca: OutsideCa) -> None:
        self.ca = ca
        self.signals: list[dict[str, str]] = []
        super().__init__()

    def heat_params(self) -> str:
        headers = f"-H 'X-Auth-Token: {self.HANDLE_TOKEN}' -H 'Content-Type: application/json'"
        values = {
            "KUBE_NODE_IP": "127.0.0.1",
            "TLS_DISABLED": "False",
            "CLUSTER_UUID": self.CLUSTER,
            "MAGNUM_URL": f"{self.url}/magnum/v1",
            "AUTH_URL": f"{self.url}/identity/v2.0",
            "TRUSTEE_USER_ID": "trustee",
            "TRUSTEE_PASSWORD": self.PASSWORD,
            "TRUST_ID": "trust",
            "HTTP_PROXY": "",
            "WAIT_CURL": f"curl -i -X POST {headers} -H 'Accept: application/json' {self.url}{self.SIGNAL}",
        }
        return "".join(f'{name}="{value}"\n' for name, value in values.items())

    def answer(self, request: Request) -> Answer:
        route, token = (request.method, request.path), request.headers["X-Auth-Token"]
        if request.method == "POST" and request.headers["Content-Type"] != "application/json":
            return Answer(415)
        if route == ("POST", "/identity/v3/auth/tokens"):
            user = {"id": "trustee", "password": self.PASSWORD}
            identity = {"methods": ["password"], "password": {"user": user}}
            if request.json != {"auth": {"identity": identity, "scope": {"OS-TRUST:trust": {"id": "trust"}}}}:
                return Answer(401)
            return Answer(201, {"token": {}}, {"X-Subject-Token": self.TOKEN})
        if token != (self.HANDLE_TOKEN if request.path == self.SIGNAL else self.TOKEN):
            return Answer(401)
        if route == ("POST", self.SIGNAL) and set(request.json) <= {"status", "reason", "data", "id"}:
            self.signals.append(request.json)
            return Answer()
        if route == ("GET", f"/magnum/v1/certificates/{self.CLUSTER}?ca_cert_type=etcd"):
            return Answer(200, {"cluster_uuid": self.CLUSTER, "pem": self.ca.cert.read_text()})
        if route == ("POST", "/magnum/v1/certificates") and request.json["cluster_uuid"] == self.CLUSTER:
            if request.json.get("ca_cert_type") == "etcd":
                return Answer(201, request.json | {"pem": self.ca.sign(request.json["csr"])})
        return Answer(400)
