"""Sockets inside another network namespace, so that a client here can reach a container's loopback."""

import ctypes
import socket
from pathlib import Path

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _enter(descriptor: int) -> None:
    if _libc.setns(descriptor, _CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "setns")


def socket_in(namespace: Path | None, family: int = socket.AF_INET) -> socket.socket:
    if namespace is None:
        return socket.socket(family)
    with open("/proc/thread-self/ns/net") as home, namespace.open() as away:
        _enter(away.fileno())
        try:
            return socket.socket(family)
        finally:
            _enter(home.fileno())
