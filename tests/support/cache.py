"""Folders that are slow to make, made once and shared between processes."""

import fcntl
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .paths import CACHE


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name: str, make: Callable[[Path], None], within: Path = CACHE) -> Path:
    """The folder `name` in the cache. If it is missing, `make` fills an empty folder that then takes the name."""
    folder = within / name
    if not folder.exists():
        with locked(within / f"{name}.lock"):
            if not folder.exists():
                partial = within / f"{name}.partial"
                _refuse_mounts_under(partial)
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                make(partial)
                partial.rename(folder)
    return folder


def _refuse_mounts_under(folder: Path) -> None:
    if f" {folder}/" in Path("/proc/self/mounts").read_text():
        raise RuntimeError(f"an interrupted run left something mounted under {folder}; unmount it first")
