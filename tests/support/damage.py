"""Ways to damage a stopped etcd's files. They share no code with the agent's readers."""

import os
import struct
from pathlib import Path

PAGE = 4096
SECTOR = 512


def db_of(data_dir: Path) -> Path:
    return data_dir / "member/snap/db"


def segments_of(data_dir: Path) -> list[Path]:
    return sorted(data_dir.glob("member/wal/*.wal"))


def snaps_of(data_dir: Path) -> list[Path]:
    return sorted(data_dir.glob("member/snap/*.snap"))


def overwrite(path: Path, offset: int, data: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def flip(path: Path, offset: int, mask: int = 1) -> None:
    with path.open("rb") as file:
        byte = os.pread(file.fileno(), 1, offset)[0]
    overwrite(path, offset, bytes([byte ^ mask]))


def places_of(path: Path, text: bytes) -> list[int]:
    """Every one, since a db also has stale copies of its pages."""
    data, found = path.read_bytes(), [-1]
    while (at := data.find(text, found[-1] + 1)) >= 0:
        found.append(at)
    assert found[1:], f"{text!r} is not in {path}"
    return found[1:]


def flip_in(path: Path, text: bytes, offset: int = 0, mask: int = 1) -> None:
    for place in places_of(path, text):
        flip(path, place + offset, mask)


def pages_with(db: Path, text: bytes) -> list[int]:
    """The offset of each leaf page's header."""
    data, found = db.read_bytes(), set()
    for place in places_of(db, text):
        page = place // PAGE
        while page > 2 and struct.unpack_from("=QH", data, page * PAGE) != (page, 2):
            page -= 1
        found.add(page * PAGE)
    return sorted(found)


def used_bytes(db: Path) -> int:
    """Up to the high-water page."""
    with db.open("rb") as file:
        head = file.read(2 * PAGE)
    return PAGE * max(int(struct.unpack_from("=Q", head, page + 56)[0]) for page in (0, PAGE))


def frames_of(segment: Path) -> list[int]:
    """Where each record of a WAL segment begins, and lastly where they end."""
    offsets = [0]
    with segment.open("rb") as file:
        while word := int.from_bytes(os.pread(file.fileno(), 8, offsets[-1]), "little"):
            offsets.append(offsets[-1] + 8 + (word & (1 << 56) - 1) + (word >> 56 & 7))
    return offsets


def zero_last_records(segment: Path, count: int) -> None:
    frames = frames_of(segment)
    overwrite(segment, frames[-1 - count], bytes(frames[-1] - frames[-1 - count]))


def zero_records_from(segment: Path, text: bytes) -> None:
    """From the last record that has `text` on."""
    place = places_of(segment, text)[-1]
    zero_last_records(segment, sum(frame > place for frame in frames_of(segment)))


def append_record(segment: Path, size: int, written: int) -> None:
    """Adds a record with a wrong CRC, of which only the first `written` bytes reached the disk."""
    body = b"\x08\x02\x10\x01\x1a" + bytes([(size - 7) & 0x7F | 0x80, (size - 7) >> 7]) + b"x" * (size - 7)
    assert size % 8 == 0
    overwrite(segment, frames_of(segment)[-1], (size.to_bytes(8, "little") + body)[:written])
