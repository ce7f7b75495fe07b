"""A client that keeps writing through faults, and remembers what etcd acknowledged."""

import dataclasses
import itertools
import threading
import time
import uuid
from typing import Self

from .etcd import Client, EtcdError
from .process import wait_until


class Writer:
    """Use it in a `with`, which returns after the first acknowledged write."""

    def __init__(self, client: Client, period: float = 0.02, timeout: float = 2) -> None:
        self.prefix = f"/writer/{uuid.uuid4().hex[:8]}/"
        self.acknowledged: dict[str, str] = {}
        self.times: list[float] = []  # time.monotonic() of each acknowledgement
        self._reader = client
        self._client = dataclasses.replace(client, timeout=timeout)
        self._period = period
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._write, daemon=True)

    def _write(self) -> None:
        for number in itertools.count():
            key, value = f"{self.prefix}{number:08}", str(number)
            try:
                self._client.put(key, value)
            except EtcdError:
                pass
            else:
                self.acknowledged[key] = value
                self.times.append(time.monotonic())
            if self._stopping.wait(self._period):
                return

    def start(self) -> Self:
        self._thread.start()
        try:
            self.wait_for_more(1)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def wait_for_more(self, count: int = 5, timeout: float = 60) -> None:
        wanted = len(self.times) + count
        wait_until(lambda: len(self.times) >= wanted, f"{count} more acknowledged writes", timeout)

    def lost(self, client: Client | None = None) -> list[str]:
        """The acknowledged keys that etcd now lacks or has wrong."""
        expected = self.acknowledged.copy()
        stored = (client or self._reader).items(self.prefix)
        return [key for key, value in expected.items() if stored.get(key) != value]

    def longest_pause(self, since: float = 0) -> float:
        """The longest time between two acknowledgements, of those that ended after `since`."""
        return max((b - a for a, b in itertools.pairwise(self.times) if b > since), default=0)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
