"""The seven promises, checked after each fault. A stop is checked as it happens, in site.py."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

from support import wait_until
from support.backups import wait_backed_up

from .fault import Fate
from .site import UNDER_VOLUME, VOLUME, Site

ADVISING_VERBS = """
    bring check create correct fence follow free give look mend mount move promote raise remove resume run see
    set stop try wait write
""".split()
NEXT_STEP = re.compile(
    rf"(^|[.;:,] )(then |so |or )?({'|'.join(ADVISING_VERBS)})\b|`etcd-agent |did you mean|in TOML",
    re.I | re.M,
)
RESTARTS_ALLOWED: dict[Fate, list[dict[str, int]]] = {
    Fate.KEPT: [{}],
    Fate.KILLED: [{"crash": 1}, {"exit": 1}],
    Fate.HUNG: [{"hang": 1}],
    Fate.STOPPED: [{}],
}


@dataclass(frozen=True)
class Standing:
    """A site at rest."""

    etcd: int
    daemon: int
    restarts: Counter[str]
    database: str
    generation: int

    @classmethod
    def once_recovered(cls, site: Site) -> Self:
        site.ledgers[0].wait_for_write()
        status = site.wait_status(120, state="running", goal="run", daemon=True, operation=None)
        wait_backed_up(site, 120)
        assert site.etcd_processes() == [str(status["pid"])], "the status names another etcd"
        wait_until(
            lambda: site.read("/run/etcd.pid") == f"{status['pid']}\n", "the pid file to name etcd", 20
        )
        identity = json.loads(site.file(f"{VOLUME}/etcd-agent.json").read_text())["identity"]
        restarts = Counter[str](status["restarts_by_cause"])
        del restarts["planned"]
        return cls(
            status["pid"], site.main_pid("etcd-agent"), restarts, identity["uuid"], identity["generation"]
        )


def check_database(site: Site, before: Standing, after: Standing) -> None:
    """Promises 1 and 5."""
    assert after.database == before.database, "this is another database"
    assert not list(site.file(UNDER_VOLUME).iterdir()), "something was written beneath the mount"

    if after.generation != before.generation:
        assert site.keeps_old_data(), "the old data was not kept"


def check_processes(fate: Fate, ends_daemon: bool, before: Standing, after: Standing) -> None:
    """Promises 4 and 6."""
    restarts = dict(after.restarts - before.restarts)
    allowed = "hang" not in restarts if fate is Fate.CRASHES else restarts in RESTARTS_ALLOWED[fate]
    assert allowed, f"etcd's restarts were {restarts}, and should be: {fate.value}"
    assert fate is not Fate.KEPT or after.etcd == before.etcd, "etcd was restarted needlessly"
    assert ends_daemon or after.daemon == before.daemon, "the daemon has died"


def check_reasons(site: Site) -> None:
    """Promise 7, on every state that the daemon has been in and every refusal."""
    states = [event["text"] for event in site.json("events", "--last", 50) if event["kind"] == "state"]
    for state, _, reason in (text.partition(": ") for text in states):
        assert reason, f"{state} has no reason"
        assert state != "failed" or NEXT_STEP.search(reason), f"no next step in: {reason}"
    while site.refusals:
        refusal = site.refusals.pop()
        assert NEXT_STEP.search(refusal.stderr), f"no next step from {refusal.args}: {refusal.stderr}"
