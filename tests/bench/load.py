"""Clients that speak bare HTTP/2, since the JSON gateway would be the bottleneck."""

import contextlib
import functools
import multiprocessing
import socket
import struct
import time
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

DATA, HEADERS, RESET, SETTINGS, PING, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4
FIRST_WINDOW = 65535
LARGEST_WINDOW = (1 << 31) - 1
LARGEST_FRAME = 16384
INITIAL_WINDOW_SETTING = 4


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


def _field(tag: int, data: bytes) -> bytes:
    return bytes([tag << 3 | 2, len(data) & 0x7F | 0x80, len(data) >> 7]) + data


def _grpc(message: bytes) -> bytes:
    assert len(message) + 5 <= LARGEST_FRAME
    return struct.pack(">BI", 0, len(message)) + message


def _call(method: str, stream: int, message: bytes) -> bytes:
    return _frame(HEADERS, END_HEADERS, stream, _headers(method)) + _frame(DATA, END_STREAM, stream, message)


@functools.cache
def _headers(method: str) -> bytes:
    pairs = [(":method", "POST"), (":scheme", "http"), (":path", f"/etcdserverpb.{method}")]
    pairs += [(":authority", "etcd"), ("content-type", "application/grpc"), ("te", "trailers")]
    return b"".join(bytes([0, len(k)]) + k.encode() + bytes([len(v)]) + v.encode() for k, v in pairs)


def _connect(url: str) -> socket.socket:
    """etcd may send 2 GiB over it without waiting for the reader."""
    address = urlsplit(url)
    peer = socket.create_connection((address.hostname, address.port or 2379), timeout=120)
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    peer.sendall(
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
        + _frame(SETTINGS, 0, 0, struct.pack(">HI", INITIAL_WINDOW_SETTING, LARGEST_WINDOW))
        + _frame(WINDOW_UPDATE, 0, 0, (LARGEST_WINDOW - FIRST_WINDOW).to_bytes(4))
    )
    return peer


def encode_put(key: str, value: str) -> bytes:
    """A gRPC message that fits one frame."""
    return _grpc(_field(1, key.encode()) + _field(2, value.encode()))


@contextlib.contextmanager
def discarded_watch(url: str, expected_bytes: int) -> Iterator[None]:
    """A watch of every key whose events are never even copied: the least that any capture can cost etcd."""

    def discard(peer: socket.socket, left: int) -> None:
        room = bytearray(1 << 23)
        while left > 0 and (count := peer.recv_into(room, 0, socket.MSG_TRUNC)):
            left -= count
            time.sleep(0.005)
        assert left <= 0, "etcd ended the watch"

    with _connect(url) as peer:
        peer.sendall(_call("Watch/Watch", 1, _grpc(_field(1, _field(1, b"\0") + _field(2, b"\0")))))
        reader = multiprocessing.get_context("fork").Process(target=discard, args=(peer, expected_bytes))
        reader.start()
        try:
            time.sleep(0.1)  # for the watch to begin
            yield
            reader.join(60)
            assert reader.exitcode == 0, "the watch did not deliver every put"
        finally:
            reader.kill()


def send_puts(url: str, puts: Iterable[bytes], at_once: int = 64) -> None:
    """Returns when etcd has answered all. It reads no status, so compare revisions afterwards."""
    source = iter(puts)
    following = next(source, None)
    window, stream, unanswered, received = FIRST_WINDOW, 1, 0, b""
    out: list[bytes] = []
    with _connect(url) as peer:
        while following or unanswered:
            while following and unanswered < at_once and len(following) <= window:
                out.append(_call("KV/Put", stream, following))
                window, stream, unanswered = window - len(following), stream + 2, unanswered + 1
                following = next(source, None)
            peer.sendall(b"".join(out))
            out.clear()
            more = peer.recv(1 << 16)
            assert more, "etcd closed the connection"
            received += more
            while len(received) >= (end := 9 + int.from_bytes(received[:3])):
                kind, flags, about = struct.unpack_from(">BBI", received, 3)
                payload, received = received[9:end], received[end:]
                assert kind != GOAWAY, "etcd ended the connection"
                if kind == HEADERS and flags & END_STREAM:
                    unanswered -= 1
                elif kind == WINDOW_UPDATE and about == 0:
                    window += int.from_bytes(payload)
                elif kind in (SETTINGS, PING) and not flags & ACK:
                    out.append(_frame(kind, ACK, 0, payload if kind == PING else b""))
