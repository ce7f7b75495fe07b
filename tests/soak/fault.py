"""What a fault is, and what it may cost."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from random import Random

from .site import Site

Injection = Callable[[Site, Random], None]


class Fate(Enum):
    """What a fault may do to etcd's process. Anything more is a needless restart."""

    KEPT = "the same process goes on"
    KILLED = "one restart, after its end"
    HUNG = "one restart, to cure the hang"
    STOPPED = "only the stops and starts that were asked for"
    CRASHES = "it may end any number of times, but is never taken for hung"


@dataclass(frozen=True)
class Fault:
    """`inject` causes the fault and lifts it, doing no more than a manager or the runbook would."""

    inject: Injection
    fate: Fate
    weight: int
    ends_daemon: bool
    needs_daemon: bool = False

    @property
    def name(self) -> str:
        return self.inject.__name__.replace("_", "-")


CATALOGUE: list[Fault] = []


def fault(
    fate: Fate, weight: int = 1, ends_daemon: bool = False, needs_daemon: bool = False
) -> Callable[[Injection], Injection]:
    def register(inject: Injection) -> Injection:
        CATALOGUE.append(Fault(inject, fate, weight, ends_daemon, needs_daemon))
        return inject

    return register
