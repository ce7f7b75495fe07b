"""Stores of Kubernetes-like objects, written through real etcd and kept in the cache."""

import json
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from support import Client, EtcdServer, cached, run

from .framework import MB

QUOTA = 8 << 30  # an etcd that opens a store above 2 GiB needs this as quota-backend-bytes
_KINDS = ["pods", "pods", "configmaps", "secrets", "events", "deployments", "replicasets", "endpointslices"]


def _template(chance: random.Random) -> str:
    containers = [
        {
            "name": f"worker-{number}",
            "image": f"registry.example/team/app-{chance.randrange(200)}:1.{chance.randrange(40)}",
            "env": [{"name": f"OPTION_{n}", "value": str(chance.randrange(1000))} for n in range(8)],
            "resources": {"limits": {"cpu": "500m", "memory": "512Mi"}, "requests": {"cpu": "100m"}},
            "volumeMounts": [{"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}],
            "terminationMessagePath": "/dev/termination-log",
            "imagePullPolicy": "IfNotPresent",
        }
        for number in range(chance.randint(1, 10))
    ]
    metadata = {"name": "%s", "uid": "%s", "annotations": {"checksum/config": "%s"}}
    return json.dumps({"apiVersion": "v1", "metadata": metadata, "spec": {"containers": containers}})


def objects(seed: int = 0) -> Iterator[tuple[str, str]]:
    """Endless new keys, with values of 1 to 9 kB: mostly shared structure, partly random."""
    chance = random.Random(seed)
    templates = [_template(chance) for _ in range(256)]
    while True:
        name = f"app-{chance.randbytes(8).hex()}"
        key = f"/registry/{chance.choice(_KINDS)}/namespace-{chance.randrange(50)}/{name}"
        template = chance.choice(templates)
        yield key, template % (name, chance.randbytes(16).hex(), chance.randbytes(len(template) // 5).hex())


def fill(client: Client, size: int, seed: int = 0) -> None:
    """Adds objects, in transactions of 32, until the db has at least `size` bytes."""
    source = objects(seed)
    with ThreadPoolExecutor(4) as pool:
        while (missing := size - int(client.status()["dbSize"])) > 0:
            batches = [dict(islice(source, 32)) for _ in range(min(256, 1 + missing // 300_000))]
            list(pool.map(client.put_many, batches))
            time.sleep(0.15)  # the size lags until etcd's next commit


@dataclass(frozen=True)
class Store:
    """Read-only. Its member is named "controller"."""

    data_dir: Path  # of an etcd that stopped cleanly, with a recent raft snapshot
    snapshot: Path  # from `etcdctl snapshot save`

    def copy_to(self, data_dir: Path) -> Path:
        data_dir.parent.mkdir(parents=True, exist_ok=True)
        run(["cp", "-aT", self.data_dir, data_dir], timeout=None)
        run(["sync", "--file-system", data_dir], timeout=None)
        return data_dir


def store(megabytes: int, version: str = "3.5") -> Store:
    def make(folder: Path) -> None:
        flags = [f"--quota-backend-bytes={QUOTA}", "--snapshot-count=50"]
        # The member keeps its first peer URL, so give it the usual one. It listens on a free port all the same.
        flags += ["--initial-advertise-peer-urls=http://127.0.0.1:2380"]
        flags += ["--initial-cluster=controller=http://127.0.0.1:2380"]
        with EtcdServer(folder / "controller.etcd", version, flags) as etcd:
            fill(etcd.client, megabytes * MB)
            for _ in range(
                51
            ):  # raft entries that change no key, so that even a small store has a raft snapshot
                etcd.client.call("maintenance/alarm")
            etcd.etcdctl("snapshot", "save", folder / "snapshot.db")

    folder = cached(f"store-{version}-{megabytes}MB", make)
    return Store(folder / "controller.etcd", folder / "snapshot.db")
