"""Damage to etcd's files, the backups and the agent's own."""

import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from random import Random

from support import damage
from support.damage import PAGE, SECTOR, db_of, frames_of, segments_of

from ..fault import Fate, fault
from ..site import BACKUPS, DATA, INTERFACES, STATE, VOLUME, Site
from .processes import end_etcd

Damage = Callable[[Path], object]


def last_segment(data: Path) -> Path:
    return segments_of(data)[-1]


def empty_out(data: Path) -> None:
    for folder in data.glob("member/*"):
        shutil.rmtree(folder)


DB_DAMAGE: list[Damage] = [
    lambda data: db_of(data).unlink(),
    lambda data: os.truncate(db_of(data), 0),
    lambda data: os.truncate(db_of(data), 4 * PAGE),
    lambda data: damage.overwrite(db_of(data), 0, bytes(2 * PAGE)),
    lambda data: damage.overwrite(db_of(data), 2 * PAGE, bytes(damage.used_bytes(db_of(data)) - 2 * PAGE)),
]
WAL_DAMAGE: list[Damage] = [
    lambda data: shutil.rmtree(data / "member/wal"),
    empty_out,
    lambda data: damage.flip(last_segment(data), frames_of(last_segment(data))[-3] + 12),
    lambda data: damage.zero_records_from(last_segment(data), b"/ledger/"),
]


def garble(file: Path, chance: Random) -> None:
    content = file.read_bytes()
    file.write_bytes(chance.choice([b"", content[: len(content) // 2], bytes(len(content))]))


@fault(Fate.CRASHES, weight=2)
def db_destroyed(site: Site, chance: Random) -> None:
    """The WAL is whole, so the start must mend it by itself."""
    site.back_up()
    with site.stopped(chance):
        chance.choice(DB_DAMAGE)(site.file(DATA))
    site.wait_state("running")
    assert site.keeps_old_data(), "the damaged data was not kept"


@fault(Fate.STOPPED)
def wal_torn(site: Site, chance: Random) -> None:
    with site.stopped(chance):
        damage.append_record(last_segment(site.file(DATA)), 4 * SECTOR, written=chance.randint(9, 400))


@fault(Fate.STOPPED, weight=2)
def wal_destroyed(site: Site, chance: Random) -> None:
    """The writers rest, because a write that is only in the destroyed files is beyond any repair."""
    with ExitStack() as resting:
        for ledger in site.ledgers:
            resting.enter_context(ledger.held())
        site.back_up()
        with site.stopped(chance):
            chance.choice(WAL_DAMAGE)(site.file(DATA))
            site.expect_refusal(chance.choice(INTERFACES).format("start"), "etcd-agent repair")
            if site.status()["goal"] == "run":
                site.run("/etc/init.d/etcd stop")  # systemd tells nobody of a stop of a failed unit
            site.cli("repair", "--yes")
            assert site.status()["state"] == "stopped"


@fault(Fate.STOPPED)
def manifest_garbled(site: Site, chance: Random) -> None:
    manifest = site.file(f"{VOLUME}/etcd-agent.json")
    with site.stopped(chance):
        saved = manifest.read_bytes()
        garble(manifest, chance)
        site.expect_refusal(chance.choice(INTERFACES).format("start"), "etcd-agent.json")
        manifest.write_bytes(saved)
        site.run(["sync", f"{VOLUME}/etcd-agent.json"])


@fault(Fate.KEPT)
def backup_garbled(site: Site, chance: Random) -> None:
    newest = site.file(BACKUPS) / site.json("backup", "now", "--full")["chain"]["full"]
    damage.flip(newest, newest.stat().st_size - 2)  # the checksum: elsewhere a flip may change no content
    site.expect_refusal("etcd-agent backup verify", "")
    site.cli("backup", "now", "--full")


@fault(Fate.STOPPED)
def accepted_configuration_garbled(site: Site, chance: Random) -> None:
    with site.stopped(chance):
        garble(site.file(f"{STATE}/accepted.json"), chance)
        site.expect_refusal("/etc/init.d/etcd start", "etcd-agent reload")
        site.cli("reload")


@fault(Fate.KILLED, weight=2)
def host_state_garbled(site: Site, chance: Random) -> None:
    """What a host only remembers must not keep a whole database from serving."""
    files = sorted(file for file in site.file(STATE).glob("*.json*") if file.name != "accepted.json")
    garble(chance.choice(files), chance)
    end_etcd(site)
