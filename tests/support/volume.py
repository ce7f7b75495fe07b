"""A filesystem on a loop device, to stand for the replicated volume."""

import os
import tempfile
from typing import Self

from .process import run
from .tools import require_root


class Volume:
    """Mount it with `Container.mount`. Containers may take turns with one, as two controllers do."""

    def __init__(self, size_mib: int = 1024, filesystem: str = "ext4") -> None:
        require_root("a loop device")
        with tempfile.NamedTemporaryFile(prefix="etcd-agent-volume-") as image:
            image.truncate(size_mib << 20)
            lean = ["-J", "size=4", "-E", "lazy_journal_init=1"] if filesystem == "ext4" else []
            run([f"mkfs.{filesystem}", "-q", *lean, image.name])
            self.device = run(["losetup", "--find", "--show", image.name]).stdout.strip()
        # Detaching a device that is open only marks it, so it goes away with its last user, even after a crash.
        self._hold = open(self.device, "rb")
        run(["losetup", "--detach", self.device])
        self.number = os.fstat(self._hold.fileno()).st_rdev

    def close(self) -> None:
        self._hold.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
