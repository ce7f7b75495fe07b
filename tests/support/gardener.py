"""Writes backups in the format of Gardener's etcd-backup-restore."""

import base64
import gzip
import hashlib
import json
import zlib
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path

from .etcd import Json


def lzw(data: bytes) -> bytes:
    """As Go's compress/lzw writes it, with the low bit first and 8-bit literals."""
    packed = bytearray()
    bits = count = 0
    table: dict[tuple[int, int], int] = {}

    def put(code: int, known: int) -> None:
        nonlocal bits, count
        bits |= code << count
        count += max(9, (257 + known).bit_length())
        while count >= 8:
            packed.append(bits & 0xFF)
            bits, count = bits >> 8, count - 8

    put(256, 0)
    code = data[0]
    for byte in data[1:]:
        if (code, byte) in table:
            code = table[code, byte]
            continue
        put(code, len(table))
        table[code, byte] = 258 + len(table)
        if 257 + len(table) == 4095:
            put(256, len(table))
            table.clear()
        code = byte
    put(code, len(table))
    put(257, len(table) + 1)
    return bytes(packed) + (bytes([bits]) if count else b"")


COMPRESS: dict[str, Callable[[bytes], bytes]] = {
    "": bytes,
    ".gz": gzip.compress,
    ".zlib": zlib.compress,
    ".Z": lzw,
}


def put_event(revision: int, key: str, value: bytes, seconds: float) -> Json:
    """The creation of a key."""
    pair = {"key": base64.b64encode(key.encode()).decode(), "value": base64.b64encode(value).decode()}
    return {
        "etcdEvent": {"kv": {**pair, "create_revision": revision, "mod_revision": revision, "version": 1}},
        "time": datetime.fromtimestamp(seconds, timezone.utc).isoformat().replace("+00:00", "Z"),
    }


def read_delta(file: Path) -> list[Json]:
    return list(json.loads(file.read_bytes()[:-32]))


def write_delta(folder: Path, events: list[Json], seconds: int, suffix: str = "") -> Path:
    first, last = (event["etcdEvent"]["kv"]["mod_revision"] for event in (events[0], events[-1]))
    content = json.dumps(events).encode()
    file = folder / f"Incr-{first:08}-{last:08}-{seconds}{suffix}"
    file.write_bytes(COMPRESS[suffix](content + hashlib.sha256(content).digest()))
    return file
