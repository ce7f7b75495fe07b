"""A real kube-apiserver on an etcd under test."""

import http.client
import json
import ssl
import subprocess
from pathlib import Path
from typing import Any, Self

from .etcd import Client, Json
from .netns import socket_in
from .ports import free_port
from .process import run, wait_until
from .tools import kube_apiserver

TOKEN = "test-token"


class ApiServer:
    """It runs in the network namespace of `etcd`, and keeps its files in `folder`. Use it in a `with`."""

    def __init__(self, etcd: Client, folder: Path, *more_flags: str) -> None:
        self._netns, self._port = etcd.netns, free_port()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.check_hostname, self._tls.verify_mode = False, ssl.CERT_NONE
        key, tokens = folder / "account.key", folder / "tokens.csv"
        run(["openssl", "genrsa", "-out", key, "2048"])
        tokens.write_text(f"{TOKEN},admin,1,system:masters\n")
        flags = {
            "etcd-servers": etcd.url,
            "cert-dir": folder,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": self._port,
            "token-auth-file": tokens,
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "test",
            "service-cluster-ip-range": "10.96.0.0/24",
        }
        command = ["nsenter", f"--net={self._netns}"] if self._netns else []
        command += [str(kube_apiserver()), *(f"--{name}={value}" for name, value in flags.items())]
        with (folder / "apiserver.log").open("w") as log:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *command, *more_flags],
                stdout=log,
                stderr=log,
                env={"PATH": "/usr/bin"},
            )

    def open(
        self, path: str, method: str = "GET", body: Json | None = None, timeout: float = 180
    ) -> http.client.HTTPResponse:
        """Raises OSError if the server cannot be reached or refuses."""
        connection = http.client.HTTPConnection("127.0.0.1", self._port)
        connection.sock = self._tls.wrap_socket(socket_in(self._netns))
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        try:
            connection.sock.settimeout(timeout)
            connection.sock.connect(("127.0.0.1", self._port))
            data = json.dumps(body).encode() if body else None
            connection.request(method, path, data, headers | {"Connection": "close"})
            response = connection.getresponse()
            if response.status >= 400:
                raise OSError(f"{method} {path}: HTTP {response.status} {response.read(300)!r}")
            return response
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise OSError(error) from error

    def call(self, path: str, method: str = "GET", body: Json | None = None, timeout: float = 180) -> Any:
        with self.open(path, method, body, timeout) as response:
            return json.load(response)

    def _is_ready(self) -> bool:
        assert self._process.poll() is None, "kube-apiserver has exited"
        try:
            return self.open("/readyz").read() == b"ok"
        except OSError:
            return False

    def __enter__(self) -> Self:
        try:
            wait_until(self._is_ready, "kube-apiserver", timeout=300)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
