"""Members of a cluster, each an agent in a network namespace of its own, joined by a bridge in another."""

import contextlib
import itertools
import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from .agent import Agent
from .etcd import Client, EtcdError, Json
from .process import Arg, run, wait_until
from .tools import require_root
from .writer import Writer


class Namespace:
    """It lasts as long as a process that waits on our pipe, so it cannot outlive the test."""

    def __init__(self) -> None:
        require_root("a network namespace")
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "ip link set lo up; echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout and self._holder.stdout.readline(), "cannot make a network namespace"
        self.pid = self._holder.pid
        self.path = Path(f"/proc/{self.pid}/ns/net")
        self.enter = ["nsenter", f"--net={self.path}"]

    def ip(self, *commands: str) -> None:
        run([*self.enter, "ip", "-batch", "-"], input="\n".join(commands) + "\n")

    def close(self) -> None:
        self._holder.communicate()


class Network:
    def __init__(self) -> None:
        self.hub = Namespace()
        self.hub.ip("link add main up type bridge", "link add island up type bridge")
        self.hosts: dict[str, Namespace] = {}

    def add(self, name: str) -> str:
        """Makes a host, and returns its address."""
        host = self.hosts[name] = Namespace()
        address = f"192.0.2.{len(self.hosts)}"
        self.hub.ip(f"link add to-{name} up master main type veth peer eth0 netns {host.pid}")
        host.ip(f"addr add {address}/24 dev eth0", "link set eth0 up")
        return address

    def cut_off(self, *names: str) -> None:
        """These reach each other and nobody else. With no names, the network is whole again."""
        self.hub.ip(
            *(f"link set to-{name} master {'island' if name in names else 'main'}" for name in self.hosts)
        )

    def close(self) -> None:
        for namespace in [*self.hosts.values(), self.hub]:
            namespace.close()


class Member(Agent):
    def __init__(self, network: Network, name: str, version: str) -> None:
        self.name = name
        self.address = network.add(name)
        self.namespace = network.hosts[name]
        super().__init__(version=version)
        self.url = f"http://{self.address}:2379"
        self.peer_url = f"https://{self.address}:2380"
        self.client = Client(self.url, timeout=10, netns=self.namespace.path)
        self.configure(
            etcd={"name": name, "client_urls": [self.url], "peer_urls": None, "allow_insecure": True}
        )

    def command(self, *args: Arg) -> list[str]:
        return [*self.namespace.enter, *super().command(*args)]

    def _listens(self) -> bool:
        return f" {self.runtime_dir}/" in Path(f"/proc/{self.namespace.pid}/net/unix").read_text(
            errors="replace"
        )

    def etcd_status(self) -> Json:
        """etcd's own, or nothing."""
        try:
            return Client(self.url, timeout=2, netns=self.namespace.path).status()
        except EtcdError:
            return {}

    def leads(self) -> bool:
        status = self.etcd_status()
        return bool(status) and status.get("leader") == status["header"]["member_id"]


class Cluster:
    """Configured with one table and one CA, but not started."""

    def __init__(self, names: str = "abc", version: str = "3.5", **tables: Any) -> None:
        self._stack = contextlib.ExitStack()
        self.network = Network()
        self._stack.callback(self.network.close)
        self.members = [self._stack.enter_context(Member(self.network, name, version)) for name in names]
        first = self.members[0]
        for member in self.members:
            member.configure(tables, cluster={"members": {m.name: m.peer_url for m in self.members}})
        first.cli("certs", "init")
        first.cli("certs", "export", first.dir / "ca.pem")
        for member in self.members[1:]:
            member.cli("certs", "import", first.dir / "ca.pem", "--yes")

    def start(self) -> Self:
        for member in self.members:
            member.start(None)
        self.wait_whole()
        return self

    def leader(self, among: Iterable[Member] | None = None) -> Member:
        members = list(among or self.members)
        return wait_until(lambda: next((m for m in members if m.leads()), None), "a leader")

    def others(self, *these: Member) -> list[Member]:
        return [member for member in self.members if member not in these]

    def wait_whole(self, members: list[Member] | None = None, timeout: float = 120) -> None:
        """Until exactly these are healthy voters, and they are one cluster."""
        members = members or self.members
        first = members[0]
        wanted = sorted(member.name for member in members)

        def whole() -> bool:
            output = first.cli("member", "list", "--json", check=False).stdout
            listed = json.loads(output)["members"] if output else []
            return [m["name"] for m in listed] == wanted and all(
                m["healthy"] and m["role"] != "learner" for m in listed
            )

        wait_until(whole, f"a cluster of {wanted}", timeout)
        for member in members:
            member.wait_state("running")
        assert len({member.client.status()["header"]["cluster_id"] for member in members}) == 1

    def writers(self, members: Iterable[Member] | None = None) -> list[Writer]:
        """One at each member, so that a second cluster would acknowledge writes that the first then lacks."""
        return [
            self._stack.enter_context(Writer(member.client, period=0.1)) for member in members or self.members
        ]

    def assert_nothing_lost(self, writers: list[Writer], members: list[Member] | None = None) -> None:
        for writer in writers:
            writer.stop()
        for writer, member in itertools.product(writers, members or self.members):
            assert writer.lost(member.client) == []

    def logs(self) -> str:
        return "\n".join(
            f"== {member.name}\n{member.log_path.read_text()[-3000:]}" for member in self.members
        )

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
