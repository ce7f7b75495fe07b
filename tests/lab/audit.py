"""What the guests' journals must show. It relies on systemd's and Pacemaker's words, never on the agent's."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

POWER_OFF = "lab: the power is off"
HANG = "lab: etcd was made to hang"

_ASKED = re.compile(
    r"pacemaker-controld\S*: .*Requesting local execution of (start|stop) operation for etcd "
)
_RESULT = re.compile(
    r"pacemaker-controld\S*: .*Result of (start|stop|promote|demote) operation for (\w+) on \w+: (.*)"
)
_BEGAN = re.compile(r"systemd\[1\]: Starting etcd\.service")
_ENDED = re.compile(r"systemd\[1\]: (Stopped etcd\.service|etcd\.service: (Deactivated|Failed with result))")
_BUSY = re.compile(r"Couldn't unmount|target is busy|Device is held open")


@dataclass(frozen=True, order=True)
class Line:
    time: float
    node: str
    text: str


@dataclass
class Run:
    """From the moment systemd began to start etcd until the unit, or the guest, had ended."""

    node: str
    began: float
    ended: float = float("inf")


@dataclass
class Audit:
    runs: list[Run] = field(default_factory=list)
    overlaps: list[tuple[Run, Run]] = field(default_factory=list)
    unasked_starts: list[Line] = field(default_factory=list)
    failed_operations: list[Line] = field(default_factory=list)
    unmounts: int = 0
    demotions: int = 0


def audit(lines: Iterable[Line]) -> Audit:
    found = Audit()
    running: dict[str, Run] = {}
    may_start: set[str] = set()  # each request, and each hang, allows one start
    for line in sorted(lines, key=lambda line: line.time):
        if asked := _ASKED.match(line.text):
            (may_start.add if asked[1] == "start" else may_start.discard)(line.node)
        elif line.text == HANG:
            may_start.add(line.node)
        elif _BEGAN.match(line.text):
            if line.node not in may_start:
                found.unasked_starts.append(line)
            may_start.discard(line.node)
            if line.node not in running:
                running[line.node] = Run(line.node, line.time)
                found.runs.append(running[line.node])
        elif _ENDED.match(line.text) or line.text == POWER_OFF:
            if line.node in running:
                running.pop(line.node).ended = line.time
            if line.text == POWER_OFF:
                may_start.discard(line.node)
        elif result := _RESULT.match(line.text):
            if result[3] != "ok":
                found.failed_operations.append(line)
            found.unmounts += result.group(1, 2) == ("stop", "volume")
            found.demotions += result[1] == "demote"
        elif _BUSY.search(line.text):
            found.failed_operations.append(line)
    pairs = itertools.combinations(found.runs, 2)
    found.overlaps = [(first, second) for first, second in pairs if second.began < first.ended]
    return found
