"""A small etcd client over the JSON gateway, and an etcd with no agent."""

import base64
import contextlib
import http.client
import json
import socket
import ssl
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from .netns import socket_in
from .ports import free_port
from .process import Arg, Completed, run, wait_until
from .tools import etcd_binary

Text = str | bytes
Json = dict[str, Any]


class EtcdError(Exception):
    """etcd refused a request, or could not be reached."""


def encode(text: Text) -> str:
    return base64.b64encode(text.encode() if isinstance(text, str) else text).decode()


def prefix_range(prefix: Text) -> Json:
    start = prefix.encode() if isinstance(prefix, str) else prefix
    if not start:
        return {"key": encode(b"\0"), "range_end": encode(b"\0")}
    return {"key": encode(start), "range_end": encode(start[:-1] + bytes([start[-1] + 1]))}


@dataclass(frozen=True)
class KeyValue:
    key: bytes
    value: bytes
    create_revision: int
    mod_revision: int
    version: int
    lease: int

    @staticmethod
    def parse(item: Json) -> "KeyValue":
        numbers = (int(item.get(name, 0)) for name in ["create_revision", "mod_revision", "version", "lease"])
        return KeyValue(base64.b64decode(item["key"]), base64.b64decode(item.get("value", "")), *numbers)


class Watch:
    """An open watch. Close it, or use it in a `with`."""

    def __init__(self, connection: http.client.HTTPConnection, response: http.client.HTTPResponse) -> None:
        self._connection, self._response = connection, response
        self.created = self.next()

    def next(self) -> Json:
        """The next WatchResponse."""
        message: Json = json.loads(self._response.readline() or "{}")
        if "result" not in message:
            raise EtcdError(f"the watch ended: {message}")
        return dict(message["result"])

    def close(self) -> None:
        self._response.close()
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass
class Client:
    """Each request has its own connection, so a client outlives restarts and may be shared by threads."""

    url: str
    timeout: float = 30
    tls: ssl.SSLContext | None = None
    token: str | None = None
    netns: Path | None = None

    def _send(self, method: str, body: Json) -> tuple[http.client.HTTPConnection, http.client.HTTPResponse]:
        address = urlsplit(self.url)
        host = address.hostname or ""
        connection = http.client.HTTPConnection(host, address.port)
        try:
            connection.sock = socket_in(self.netns, socket.AF_INET6 if ":" in host else socket.AF_INET)
            connection.sock.settimeout(self.timeout)
            connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sock.connect((host, address.port))
            if self.tls:
                connection.sock = self.tls.wrap_socket(connection.sock, server_hostname=host)
            headers = {"Authorization": self.token} if self.token else {}
            connection.request("POST", f"/v3/{method}", json.dumps(body).encode(), headers)
            return connection, connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise EtcdError(f"{self.url} {method}: {error!r}") from error

    def call(self, method: str, body: Json | None = None) -> Json:
        """Any gateway method, such as "kv/txn" or "maintenance/alarm"."""
        connection, response = self._send(method, body or {})
        try:
            text = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise EtcdError(f"{self.url} {method}: {error!r}") from error
        finally:
            connection.close()
        if response.status != 200:
            raise EtcdError(f"{self.url} {method}: HTTP {response.status} {text.decode(errors='replace')}")
        return dict(json.loads(text))

    def _revision_of(self, method: str, body: Json) -> int:
        return int(self.call(method, body)["header"]["revision"])

    def put(self, key: Text, value: Text, lease: int = 0) -> int:
        """Returns the new revision, as do put_many and delete."""
        return self._revision_of("kv/put", {"key": encode(key), "value": encode(value), "lease": lease})

    def put_many(self, pairs: Mapping[str, Text]) -> int:
        """One transaction, of at most 128 keys."""
        puts = [{"request_put": {"key": encode(k), "value": encode(v)}} for k, v in pairs.items()]
        return self._revision_of("kv/txn", {"success": puts})

    def delete(self, key: Text, prefix: bool = False) -> int:
        return self._revision_of("kv/deleterange", prefix_range(key) if prefix else {"key": encode(key)})

    def get(self, key: Text, revision: int = 0) -> str | None:
        found = self.call("kv/range", {"key": encode(key), "revision": revision}).get("kvs")
        return KeyValue.parse(found[0]).value.decode() if found else None

    def range(self, prefix: Text = "", revision: int = 0) -> list[KeyValue]:
        found = self.call("kv/range", prefix_range(prefix) | {"revision": revision})
        return [KeyValue.parse(item) for item in found.get("kvs", [])]

    def items(self, prefix: Text = "", revision: int = 0) -> dict[str, str]:
        return {item.key.decode(): item.value.decode() for item in self.range(prefix, revision)}

    def revision(self) -> int:
        return self._revision_of("kv/range", {"key": encode("\0"), "count_only": True})

    def compact(self, revision: int) -> None:
        self.call("kv/compaction", {"revision": revision, "physical": True})

    def grant(self, ttl: int) -> int:
        return int(self.call("lease/grant", {"TTL": ttl})["ID"])

    def revoke(self, lease: int) -> None:
        self.call("lease/revoke", {"ID": lease})

    def status(self) -> Json:
        return self.call("maintenance/status")

    def watch(self, prefix: Text = "", revision: int = 0) -> Watch:
        request = prefix_range(prefix) | {"start_revision": revision}
        return Watch(*self._send("watch", {"create_request": request}))

    def serves(self) -> bool:
        """Whether a linearizable read succeeds. It changes nothing."""
        try:
            return self.revision() > 0
        except EtcdError:
            return False

    def wait(self, timeout: float = 60) -> None:
        wait_until(self.serves, f"etcd to serve {self.url}", timeout)


def etcdctl(binary: Path, url: str, *args: Arg, check: bool = True, input: str = "") -> Completed:
    """Runs the etcdctl that is beside the etcd `binary`."""
    command: list[Arg] = [binary.with_name("etcdctl"), f"--endpoints={url}", "--command-timeout=60s"]
    return run([*command, *args], check=check, input=input, env={"ETCDCTL_API": "3"})


class EtcdServer:
    """A lone etcd with no agent, on free loopback ports. `flags` come last, so they win."""

    def __init__(
        self, data_dir: Path, version: str = "3.5", flags: Sequence[str] = (), name: str = "controller"
    ) -> None:
        self.binary = etcd_binary(version)
        self.data_dir = data_dir
        self.log_path = data_dir.with_name(data_dir.name + ".log")
        self.url = f"http://127.0.0.1:{free_port()}"
        self.peer_url = f"http://127.0.0.1:{free_port()}"
        self.client = Client(self.url)
        self.process: subprocess.Popen[bytes] | None = None
        self.flags = [
            f"--name={name}",
            f"--data-dir={data_dir}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={self.peer_url}",
            f"--initial-advertise-peer-urls={self.peer_url}",
            f"--initial-cluster={name}={self.peer_url}",
            "--election-timeout=100",
            "--heartbeat-interval=10",
            "--logger=zap",
            *flags,
        ]

    def start(self, wait: bool = True) -> Self:
        self.data_dir.parent.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("ab") as log:
            process = subprocess.Popen(
                [str(self.binary), *self.flags], stdout=log, stderr=log, env={"LANG": "C"}
            )
        self.process = process
        if wait:
            wait_until(lambda: process.poll() is not None or self.client.serves(), "etcd to serve", 120)
            assert process.poll() is None, f"etcd exited:\n{self.log_path.read_text()[-3000:]}"
            wait_until(self._has_marked_its_data, "etcd to set its cluster version")
        return self

    def _has_marked_its_data(self) -> bool:
        """A new etcd can serve for seconds before it does, and until then its data is of no version."""
        with contextlib.closing(
            http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=30)
        ) as connection:
            connection.request("GET", "/version")
            versions = json.load(connection.getresponse())
        return bool(versions["etcdcluster"].split(".")[:2] == versions["etcdserver"].split(".")[:2])

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait(120)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait(120)

    def etcdctl(self, *args: Arg, check: bool = True, input: str = "") -> Completed:
        return etcdctl(self.binary, self.url, *args, check=check, input=input)

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_: object) -> None:
        try:
            self.stop()
        finally:
            self.kill()
