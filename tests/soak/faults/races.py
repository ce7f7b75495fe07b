"""Starts, stops, backups and restores that overlap, or are cut short."""

import time
from contextlib import ExitStack
from random import Random

from ..fault import Fate, fault
from ..site import INTERFACES, Site, kill
from .volumes import cut_power

STARTS_AND_STOPS = [interface.format(verb) for interface in INTERFACES for verb in ["start", "stop"]]
RESTARTS = ["/etc/init.d/etcd restart", "/etc/init.d/etcd try-restart", "etcd-agent restart"]
WORK = [f"etcd-agent {verb}" for verb in ["backup now", "backup now --full", "defrag", "verify", "reload"]]


def overlap(site: Site, chance: Random, commands: list[str]) -> None:
    with ExitStack() as running:
        for command in chance.sample(commands, len(commands)):
            running.enter_context(site.under_way(command))
            time.sleep(chance.choice([0, 0.01, 0.05, 0.2]))


def have_the_last_word(site: Site, chance: Random) -> None:
    if chance.random() < 0.5:
        site.ask("start", chance)
    else:
        site.switch_over(chance)


def restore_to(revision: int) -> str:
    return f"etcd-agent restore --revision {revision} --yes"


@fault(Fate.STOPPED, weight=4)
def starts_and_stops_race(site: Site, chance: Random) -> None:
    others = STARTS_AND_STOPS + RESTARTS + ["systemctl restart etcd"]
    overlap(site, chance, chance.choices(others, k=chance.randint(2, 4)))
    have_the_last_word(site, chance)


@fault(Fate.STOPPED, weight=2)
def stop_overtakes_a_start(site: Site, chance: Random) -> None:
    """The stop is the later request, so it must win, whatever step the other has reached."""
    if is_restart := chance.random() < 0.5:
        command = chance.choice(RESTARTS)
    else:
        site.ask("stop", chance)
        command = chance.choice(INTERFACES).format("start")
    before = site.main_pid("etcd")
    with site.under_way(command) as start:
        while start.poll() is None and site.main_pid("etcd") in (0, before):
            pass
        time.sleep(chance.uniform(0, 0.2 if is_restart else 0.1))
        site.switch_over(chance)


@fault(Fate.STOPPED, weight=2)
def work_races_with_stops(site: Site, chance: Random) -> None:
    overlap(site, chance, chance.choices(WORK, k=2) + chance.choices(STARTS_AND_STOPS + RESTARTS, k=2))
    have_the_last_word(site, chance)


@fault(Fate.KEPT, weight=2)
def work_races_with_work(site: Site, chance: Random) -> None:
    overlap(site, chance, chance.choices(WORK, k=4))


@fault(Fate.STOPPED, weight=2)
def work_stopped(site: Site, chance: Random) -> None:
    """The stop must leave the volume free, whatever the work had open."""
    with site.under_way(chance.choice(["etcd-agent verify", "etcd-agent defrag"])) as work:
        while work.poll() is None and not site.status()["operation"]:
            pass
        site.switch_over(chance)


@fault(Fate.STOPPED)
def restore_of_the_latest(site: Site, chance: Random) -> None:
    backed_up = site.back_up()
    revision = site.json("restore", "--yes")["revision"]
    assert revision >= backed_up, f"the restore went to {revision}, though {backed_up} was backed up"
    site.note_restore(revision)


@fault(Fate.STOPPED, weight=2)
def restore_races(site: Site, chance: Random) -> None:
    revision = site.back_up()
    with site.restoring(revision):
        overlap(
            site, chance, [restore_to(revision), *chance.choices(STARTS_AND_STOPS + RESTARTS + WORK, k=2)]
        )
        have_the_last_word(site, chance)


@fault(Fate.STOPPED, weight=2)
def restore_killed(site: Site, chance: Random) -> None:
    revision = site.back_up()
    with site.restoring(revision), site.under_way(restore_to(revision)) as restore:
        time.sleep(chance.uniform(0.02, 0.4))
        kill(restore)


@fault(Fate.CRASHES, weight=2)
def restore_loses_power(site: Site, chance: Random) -> None:
    revision = site.back_up()
    with site.restoring(revision):
        with site.under_way(restore_to(revision)):
            time.sleep(chance.uniform(0.02, 0.4))
            cut_power(site)
            site.ask("stop", chance)
        site.switch_over(chance)
