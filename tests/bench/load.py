"""Many single puts at once, over bare HTTP/2, since the JSON gateway would be the bottleneck."""

import socket
import struct
from collections.abc import Iterable
from urllib.parse import urlsplit

DATA, HEADERS, RESET, SETTINGS, PING, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4
FIRST_WINDOW = 65535
LARGEST_FRAME = 16384


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


def _field(tag: int, data: bytes) -> bytes:
    return bytes([tag << 3 | 2, len(data) & 0x7F | 0x80, len(data) >> 7]) + data


def encode_put(key: str, value: str) -> bytes:
    """A gRPC message that fits one frame."""
    message = _field(1, key.encode()) + _field(2, value.encode())
    assert len(message) + 5 <= LARGEST_FRAME
    return struct.pack(">BI", 0, len(message)) + message


def send_puts(url: str, puts: Iterable[bytes], at_once: int = 64) -> None:
    """Returns when etcd has answered all. It reads no status, so compare revisions afterwards."""
    address = urlsplit(url)
    pairs = [(":method", "POST"), (":scheme", "http"), (":path", "/etcdserverpb.KV/Put")]
    pairs += [(":authority", address.netloc), ("content-type", "application/grpc"), ("te", "trailers")]
    headers = b"".join(bytes([0, len(k)]) + k.encode() + bytes([len(v)]) + v.encode() for k, v in pairs)
    source = iter(puts)
    following = next(source, None)
    window, stream, unanswered, received = FIRST_WINDOW, 1, 0, b""
    out = [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", _frame(SETTINGS, 0, 0)]
    out.append(_frame(WINDOW_UPDATE, 0, 0, (1 << 30).to_bytes(4)))
    with socket.create_connection((address.hostname, address.port or 2379), timeout=120) as peer:
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while following or unanswered:
            while following and unanswered < at_once and len(following) <= window:
                out += [
                    _frame(HEADERS, END_HEADERS, stream, headers),
                    _frame(DATA, END_STREAM, stream, following),
                ]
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
