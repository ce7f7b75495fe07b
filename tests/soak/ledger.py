"""Writers that record each acknowledgement, so that a lost write is always found."""

import itertools
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Self

from support import Client, EtcdError, KeyValue, wait_until
from support.etcd import encode, prefix_range
from support.kubernetes import ApiServer

BUMP = 1_000_000_000  # what a restore adds to the revision


def value_of(number: int) -> str:
    return f"write {number} " * 4


class Ledger(ABC):
    """Writes numbered entries without end, and never overwrites one. Use it in a `with`."""

    def __init__(self, name: str, period: float) -> None:
        self.name = name
        self._period = period
        self._acknowledged: list[tuple[int, int]] = []  # each entry's number and revision
        self._restored_to: list[int] = []
        self._checked = 0  # an index into _acknowledged
        self._turn = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, daemon=True)

    @abstractmethod
    def _write(self, number: int) -> int:
        """Returns the write's revision."""

    @abstractmethod
    def _read(self, first: int) -> dict[int, str]:
        """At least the entries from `first` on."""

    def _keep_writing(self) -> None:
        for number in itertools.count():
            with self._turn:
                try:
                    self._acknowledged.append((number, self._write(number)))
                except (EtcdError, OSError):
                    pass
            if self._stopping.wait(self._period):
                return

    @property
    def count(self) -> int:
        return len(self._acknowledged)

    @property
    def given_up(self) -> int:
        return sum(self._is_given_up(revision) for _, revision in self._acknowledged)

    def _is_given_up(self, revision: int) -> bool:
        return any(point < revision < point + BUMP for point in self._restored_to)

    def note_restore(self, revision: int) -> None:
        """What was written between that revision and the restore must now be gone, and all else there."""
        self._restored_to.append(revision)

    def wait_for_write(self) -> None:
        wanted = self.count + 1
        wait_until(lambda: self.count >= wanted, f"a write through {self.name}", 180, period=0.02)

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._turn:
            yield

    def check(self, whole: bool) -> None:
        """Unless `whole`, from the last entry that was checked before: a loss takes the newest writes first."""
        first = 0 if whole else self._checked
        entries = self._acknowledged[first:]
        stored = self._read(entries[0][0])
        for number, revision in entries:
            expected = None if self._is_given_up(revision) else value_of(number)
            assert stored.get(number) == expected, (
                f"write {number} through {self.name}, acknowledged at revision {revision}, "
                f"reads {stored.get(number)!r} and not {expected!r}"
            )
        self._checked = first + len(entries) - 1

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()


class EtcdLedger(Ledger):
    PREFIX = "/ledger/"

    def __init__(self, client: Client) -> None:
        super().__init__("etcd", period=0.04)
        self._reader, self._writer = client, replace(client, timeout=2)

    def _write(self, number: int) -> int:
        return self._writer.put(f"{self.PREFIX}{number:08}", value_of(number))

    def _read(self, first: int) -> dict[int, str]:
        keys = prefix_range(self.PREFIX) | {"key": encode(f"{self.PREFIX}{first:08}")}
        found = map(KeyValue.parse, self._reader.call("kv/range", keys).get("kvs", []))
        return {int(item.key[-8:]): item.value.decode() for item in found}


class KubernetesLedger(Ledger):
    MAPS = "/api/v1/namespaces/ledger/configmaps"

    def __init__(self, api: ApiServer) -> None:
        super().__init__("Kubernetes", period=0.3)
        self._api = api
        api.call("/api/v1/namespaces", "POST", {"metadata": {"name": "ledger"}})

    def _write(self, number: int) -> int:
        entry = {"metadata": {"name": str(number)}, "data": {"value": value_of(number)}}
        return int(self._api.call(self.MAPS, "POST", entry, timeout=2)["metadata"]["resourceVersion"])

    def _read(self, first: int) -> dict[int, str]:
        def listed() -> list[dict[int, str]]:
            try:
                items = self._api.call(self.MAPS)["items"]
            except OSError:  # its cache is being filled again
                return []
            return [{int(item["metadata"]["name"]): item["data"]["value"] for item in items}]

        return wait_until(listed, "Kubernetes to list the ledger", 180)[0]
