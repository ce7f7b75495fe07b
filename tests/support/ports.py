"""Loopback ports that no other test will take, even while their server is down."""

import functools
import itertools
import socket
from collections.abc import Iterator

# Below the kernel's ephemeral range, so that no outgoing connection lands on one.
_FIRST, _LAST, _BLOCK = 12000, 27000, 200


def _bound(port: int) -> socket.socket | None:
    candidate = socket.socket()
    try:
        candidate.bind(("127.0.0.1", port))
    except OSError:
        candidate.close()
        return None
    return candidate


@functools.cache
def _own_block() -> tuple[socket.socket, Iterator[int]]:
    """A process owns a block for as long as it holds the block's first port."""
    for first in range(_FIRST, _LAST, _BLOCK):
        if claim := _bound(first):
            return claim, itertools.cycle(range(first + 1, first + _BLOCK))
    raise RuntimeError("every block of test ports is taken")


def free_port() -> int:
    for port in itertools.islice(_own_block()[1], _BLOCK):
        if probe := _bound(port):
            probe.close()
            return port
    raise RuntimeError("every port of this process's block is in use")
