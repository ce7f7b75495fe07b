"""Draws faults from a seed, injects each, and audits the site after it."""

import itertools
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from random import Random

from support import scratch_dir
from support.kubernetes import ApiServer

from . import audit, faults  # noqa: F401 (fills the catalogue)
from .audit import Standing
from .fault import Fate, Fault
from .footprint import Footprint
from .ledger import EtcdLedger, KubernetesLedger, Ledger
from .site import Site

WHOLE_CHECK_EVERY = 10
KILL_DAEMON = "systemctl kill --kill-whom=main --signal=KILL etcd-agent"
DISTRACTIONS = ["etcd-agent backup now --full", "etcd-agent verify", "etcd-agent status", KILL_DAEMON]


@dataclass(frozen=True)
class Step:
    number: int
    fault: Fault
    seed: str
    distraction: str | None = None  # a command that runs at the same time

    def __str__(self) -> str:
        return f"{self.number:4} {self.fault.name}" + (
            f", with {self.distraction}" if self.distraction else ""
        )


def plan(seed: int, count: int, catalogue: Sequence[Fault]) -> list[Step]:
    """The second half spares the daemon, so that one process lives long enough to show a leak."""
    chance = Random(seed)

    def dealt(spare_daemon: bool) -> Iterator[tuple[Fault, str | None]]:
        choice = [fault for fault in catalogue if not (spare_daemon and fault.ends_daemon)] or catalogue
        deck = [fault for fault in choice for _ in range(fault.weight)]
        while True:
            for fault in chance.sample(deck, len(deck)):
                # Beside a stop, an operator's own command could rightly keep the volume busy.
                mixes = fault.fate in (Fate.KEPT, Fate.KILLED, Fate.HUNG) and chance.random() < 0.3
                distraction = chance.choice(DISTRACTIONS) if mixes else None
                if distraction == KILL_DAEMON and (spare_daemon or fault.needs_daemon):
                    distraction = None

                yield replace(fault, ends_daemon=fault.ends_daemon or distraction == KILL_DAEMON), distraction

    drawn = [*itertools.islice(dealt(False), count - count // 2), *itertools.islice(dealt(True), count // 2)]
    return [Step(number, fault, f"{seed}/{number}", other) for number, (fault, other) in enumerate(drawn, 1)]


class Campaign:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.standing = Standing.once_recovered(site)
        self.footprints: list[Footprint] = []  # of the present daemon, after each fault

    def take(self, step: Step) -> None:
        site, before, began = self.site, self.standing, time.monotonic()
        print(step, end="", flush=True)
        with ExitStack() as beside:
            if step.distraction:
                beside.enter_context(site.under_way(step.distraction))
            step.fault.inject(site, Random(step.seed))
        self.standing = after = Standing.once_recovered(site)

        audit.check_database(site, before, after)
        audit.check_processes(step.fault.fate, step.fault.ends_daemon, before, after)
        audit.check_reasons(site)
        self.check_ledgers(whole=step.number % WHOLE_CHECK_EVERY == 0)
        if site.keeps_old_data():
            site.cli("clean", "--yes")
        if after.daemon != before.daemon:
            self.footprints.clear()
        self.footprints.append(Footprint.of(site, after.daemon))
        print(f": {time.monotonic() - began:.1f} s", flush=True)

    def check_ledgers(self, whole: bool) -> None:
        """Kubernetes takes a second or more to reconnect, so it is waited for only in a whole check."""
        for ledger in self.site.ledgers if whole else self.site.ledgers[:1]:
            ledger.wait_for_write()
            ledger.check(whole)


@contextmanager
def campaign_on(version: str, kubernetes: bool = True) -> Iterator[Campaign]:
    """A new site with its writers: one on etcd, and one through Kubernetes. A failure prints its log."""
    with ExitStack() as stack:
        site = stack.enter_context(Site(version))
        try:
            site.set_up()
            ledgers: list[Ledger] = [EtcdLedger(site.client)]
            if kubernetes:
                folder = scratch_dir()
                stack.callback(shutil.rmtree, folder)
                api = stack.enter_context(ApiServer(site.client, folder, "--etcd-compaction-interval=20s"))
                ledgers.append(KubernetesLedger(api))
            site.ledgers = [stack.enter_context(each) for each in ledgers]
            yield Campaign(site)
        except BaseException:
            lines = [line[:300] for line in site.log().splitlines() if '{"level":"info"' not in line]
            print("", *lines[-40:], site.cli("status", check=False).stdout, sep="\n")
            raise
