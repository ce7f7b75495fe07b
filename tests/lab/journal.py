"""The guests' journals, copied out as they are written, since a power cut would lose their ends."""

import contextlib
import re
import socket
import threading
import time
from pathlib import Path

from support import wait_until

from .audit import POWER_OFF, Line
from .guest import Guest


class Journal:
    """A guest's clock is the host's, so lines of both guests can be put in one order."""

    def __init__(self, path: Path) -> None:
        self.lines: list[Line] = []
        self._file = path.open("w", buffering=1)
        self._lock = threading.Lock()

    def _add(self, line: Line) -> None:
        with self._lock:
            self.lines.append(line)
            clock = time.strftime("%H:%M:%S", time.localtime(line.time))
            print(f"{clock}.{int(line.time % 1 * 1000):03} {line.node} {line.text}", file=self._file)

    def note(self, guest: Guest, text: str) -> None:
        self._add(Line(time.time(), guest.name, text))

    def note_power_off(self, guest: Guest) -> None:
        self.note(guest, POWER_OFF)

    def follow(self, guest: Guest) -> None:
        """From the beginning of the guest's present boot, until its end."""
        shell = guest.open_shell("journalctl --boot --follow --lines=all --no-hostname --output=short-unix")
        shell.settimeout(None)
        threading.Thread(target=self._copy, args=(guest.name, shell), daemon=True).start()

    def _copy(self, node: str, shell: socket.socket) -> None:
        with contextlib.suppress(OSError), shell, shell.makefile(errors="replace") as stream:
            for text in stream:
                if found := re.match(r"(\d+\.\d+) (.*)", text):
                    self._add(Line(float(found[1]), node, found[2]))

    def wait_for(self, guest: Guest, pattern: str, since: float) -> Line:
        """Costs the guest nothing, unlike asking it again and again."""

        def first() -> Line | None:
            recent = (line for line in self.lines if line.time >= since and line.node == guest.name)
            return next((line for line in recent if re.search(pattern, line.text)), None)

        return wait_until(first, f"{pattern!r} in the journal of {guest.name}", guest.timeout, period=0.2)

    def catch_up(self, guest: Guest) -> None:
        since = time.time() - 1
        guest.run(f"echo caught up to {since} | systemd-cat")
        self.wait_for(guest, f"caught up to {since}", since)
