"""Bad reloads, and a wall clock that jumps."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from random import Random

from support import Config, to_toml
from support.host import merged

from ..fault import Fate, fault
from ..site import Site
from .processes import end_etcd

DAY = 24 * 3600
BAD_SETTINGS: list[Config] = [
    {"etcd": {"client_urls": ["http://192.0.2.1:2379"]}},
    {"service": {"user": "nobody-by-that-name"}},
    {"etcd": {"flags": {"no-such-flag": 1}}},
    {"data": {"software_version": 26.10}},
    {"probes": {"hang_afer": "1s"}},
    {"restart": {"backoff": "soon"}},
]


@contextmanager
def badly_edited(site: Site, chance: Random) -> Iterator[None]:
    good = to_toml(site.config)
    edits = [to_toml(merged(site.config, bad)) for bad in BAD_SETTINGS]
    site.write_config(
        chance.choice([*edits, good[: good.index("hang_after") + 14], "\0" * 500, "#" * 99_000])
    )
    yield
    site.write_config(good)
    site.cli("reload")


@fault(Fate.KEPT, weight=3, needs_daemon=True)
def bad_reload(site: Site, chance: Random) -> None:
    with badly_edited(site, chance):
        site.expect_refusal("etcd-agent reload", "old configuration stays")
        site.send_signal("etcd-agent", "HUP")


@fault(Fate.KILLED, needs_daemon=True)
def bad_edit_and_etcd_killed(site: Site, chance: Random) -> None:
    with badly_edited(site, chance):
        end_etcd(site)


@fault(Fate.STOPPED, ends_daemon=True)
def bad_edit_and_everything_restarted(site: Site, chance: Random) -> None:
    with badly_edited(site, chance):
        with site.stopped(chance):
            site.run("systemctl restart etcd-agent")


@fault(Fate.KEPT, weight=3, needs_daemon=True)
def clock_jumps(site: Site, chance: Random) -> None:
    """It stays there, so later faults meet backups and events from the future."""
    offset = chance.choice([-1, 1]) * chance.choice([0, 90, 7 * 3600, 40 * DAY, 3000 * DAY])
    site.set_clock(offset)
    site.cli("reload")
    reloaded = [event for event in site.json("events", "--last", 20) if event["kind"] == "reload"][-1]
    assert abs(datetime.fromisoformat(reloaded["time"]).timestamp() - time.time() - offset) < 80, reloaded
    time.sleep(chance.uniform(0, 1))
