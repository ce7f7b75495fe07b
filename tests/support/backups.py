"""Reads a backup repository as docs/formats.md describes it, sharing no code with the agent."""

import hashlib
import struct
import subprocess
import time
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .etcd import Json, KeyValue
from .host import Host
from .process import wait_until

LABEL = struct.Struct("<II4sHHQqqqQQQI")


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def _fields(message: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each protobuf field's tag, with its number or its bytes."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        number, start = _varint(message, at)
        at = start + number if key & 7 == 2 else start
        yield key >> 3, number, message[start:at]


@dataclass
class Revision:
    number: int
    time: float
    late: bool = False
    events: list[tuple[bool, KeyValue]] = field(default_factory=list)  # True for a deletion


def _event(message: bytes) -> tuple[bool, KeyValue]:
    outer = {tag: data for tag, _, data in _fields(message)}
    texts = {tag: data for tag, _, data in _fields(outer[2])}
    numbers = {tag: number for tag, number, _ in _fields(outer[2])}
    return 1 in outer, KeyValue(texts[1], texts.get(5, b""), *(numbers.get(tag, 0) for tag in [2, 3, 4, 6]))


def unzstd(data: bytes) -> bytes:
    return subprocess.run(["zstd", "-dc"], input=data, capture_output=True, check=True).stdout


class Changes:
    """The segments of one timeline, which must hold each revision once and in order."""

    def __init__(self, timeline: Path) -> None:
        self.revisions: list[Revision] = []
        self.ttls: dict[int, int] = {}
        for segment in sorted(timeline.glob("changes_*.zst")):
            self._read(segment.read_bytes())
        numbers = [revision.number for revision in self.revisions]
        assert all(a + 1 == b for a, b in zip(numbers, numbers[1:])), numbers

    def _read(self, stored: bytes) -> None:
        blocks, at = [], 0
        while at + LABEL.size <= len(stored):
            _, _, magic, version, kind, _, first, _, _, size, raw_size, _, crc = LABEL.unpack_from(stored, at)
            assert (magic, version, kind, crc) == (b"EABK", 1, 1, zlib.crc32(stored[at:][: LABEL.size - 4]))
            if at + LABEL.size + size > len(stored):
                break
            blocks.append((first, raw_size))
            at += LABEL.size + size
        raw = unzstd(stored[:at])
        for first, size in blocks:
            self._read_block(first, raw[:size])
            raw = raw[size:]

    def _read_block(self, revision: int, content: bytes) -> None:
        for tag, number, data in _fields(content):
            if tag == 1:
                self.revisions.append(Revision(revision, number / 1000))
                revision += 1
            elif tag == 2:
                self.revisions[-1].late = True
            elif tag == 3:
                self.revisions[-1].events.append(_event(data))
            elif tag == 4:
                lease = number
            else:
                self.ttls[lease] = max(number, self.ttls.get(lease, 0))

    def applied_to(self, start: list[KeyValue], after: int) -> list[KeyValue]:
        state = {item.key: item for item in start}
        for revision in self.revisions:
            for deleted, item in revision.events if revision.number > after else []:
                if deleted:
                    del state[item.key]
                else:
                    state[item.key] = item
        return [state[key] for key in sorted(state)]


def chains(host: Host) -> list[Json]:
    return list(host.json("backup", "list")["chains"])


def backup_status(host: Host) -> Json:
    return dict(host.status().get("backup", {}))


def wait_backed_up(host: Host, timeout: float = 60) -> Json:
    """Waits for the daemon alone to have a chain that reaches etcd's revision. Gives its status."""
    revision = host.client.revision()

    def reached() -> Json | None:
        status = backup_status(host)
        return status if status.get("state") == "capturing" and status["revision"] >= revision else None

    return wait_until(reached, f"a backup of revision {revision}", timeout, period=0.1)


def _field(tag: int, value: int | bytes) -> bytes:
    number, tail = (value, b"") if isinstance(value, int) else (len(value), value)
    encoded = bytearray([tag << 3 | (0 if isinstance(value, int) else 2)])
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(encoded) + bytes([number]) + tail


def write_segments(timeline: Path, first: int, new_keys: Iterable[tuple[str, str]]) -> None:
    """One segment for each key, from revision `first` on. Capture would take hours to make thousands."""
    seconds = int(time.time())
    stamp = time.strftime("%Y%m%dT%H%M%S.000Z", time.gmtime(seconds))
    tag = int.from_bytes(hashlib.sha256(timeline.name.encode()).digest()[:8], "little")
    raw = {}
    for revision, (key, value) in enumerate(new_keys, first):
        values: list[int | bytes] = [key.encode(), revision, revision, 1, value.encode()]
        pair = b"".join(_field(*numbered) for numbered in enumerate(values, 1))
        raw[revision] = timeline / f"changes_{revision:012}_{revision:012}_{stamp}"
        raw[revision].write_bytes(_field(1, seconds * 1000) + _field(3, _field(2, pair)))
    subprocess.run(["zstd", "-q", *(file.name for file in raw.values())], cwd=timeline, check=True)
    for revision, file in raw.items():
        frame = (segment := Path(f"{file}.zst")).read_bytes()
        numbers = (tag, revision, revision, seconds * 1000, len(frame), file.stat().st_size, 0, 0)
        label = LABEL.pack(0x184D2A5E, LABEL.size - 8, b"EABK", 1, 1, *numbers)[:-4]
        segment.write_bytes(label + struct.pack("<I", zlib.crc32(label)) + frame)
        file.unlink()
