"""Frozen, full and vanished volumes."""

import fcntl
import os
import signal
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from random import Random

from support import EtcdError, wait_until

from ..fault import Fate, fault
from ..site import BACKUPS, HANG_AFTER, INTERFACES, OCF_AGENT, STATE, VOLUME, Site, kill
from .processes import end_etcd

EXT4_IOC_SHUTDOWN = 0x8004587D
WITHOUT_FLUSHING = 2
IMPATIENT_MANAGER = f"env OCF_RESKEY_CRM_meta_timeout=2000 {OCF_AGENT}"


@contextmanager
def frozen(site: Site, mount_point: str) -> Iterator[None]:
    site.run(["fsfreeze", "--freeze", mount_point])
    try:
        yield
    finally:
        site.run(["fsfreeze", "--unfreeze", mount_point])


@contextmanager
def full(site: Site, mount_point: str) -> Iterator[None]:
    filler = site.file(f"{mount_point}/filler")
    with filler.open("wb") as file:
        size, step = 0, 1 << 30
        while step >= 1024:
            try:
                os.posix_fallocate(file.fileno(), size, step)
                size += step
            except OSError:
                step //= 2
    try:
        yield
    finally:
        filler.unlink()
        site.run(["sync", "--file-system", mount_point])  # ext4 frees the blocks at its next commit


def write_ballast(site: Site, chance: Random) -> None:
    with suppress(EtcdError):
        for _ in range(12):
            site.client.put("/ballast", chance.randbytes(100_000))


def cut_power(site: Site) -> None:
    """The volume drops all that has not been synced, and fails every call until it is mounted again.

    etcd goes at the same moment: an fdatasync that is under way can report success for data that is dropped.
    """
    top = os.open(site.file(VOLUME), os.O_RDONLY)
    try:
        assert os.fstat(top).st_dev == site.volume.number
        for pid in site.etcd_processes():
            with suppress(FileNotFoundError, ProcessLookupError):
                process = os.open(site.file(f"/proc/{pid}"), os.O_RDONLY)
                try:
                    signal.pidfd_send_signal(process, signal.SIGKILL)
                finally:
                    os.close(process)
        fcntl.ioctl(top, EXT4_IOC_SHUTDOWN, struct.pack("I", WITHOUT_FLUSHING))
    finally:
        os.close(top)


@fault(Fate.KEPT, weight=3)
def volume_frozen(site: Site, chance: Random) -> None:
    with frozen(site, VOLUME):
        time.sleep(chance.choice([0.3, 1, HANG_AFTER + 1.5]))
        site.run("/etc/init.d/etcd status")


@fault(Fate.KILLED)
def volume_frozen_and_etcd_killed(site: Site, chance: Random) -> None:
    pid = site.main_pid("etcd")
    with frozen(site, VOLUME):
        time.sleep(chance.uniform(0, 0.3))
        site.send_signal("etcd", "KILL")
        time.sleep(chance.choice([0.2, 1.5]))
    site.wait_restarted(pid)


@fault(Fate.STOPPED)
def volume_frozen_at_a_stop(site: Site, chance: Random) -> None:
    with frozen(site, VOLUME):
        time.sleep(chance.uniform(0, 0.3))
        if site.attempt(f"{IMPATIENT_MANAGER} stop"):
            assert not site.etcd_processes(), "a stop succeeded, and etcd is still there"
    site.switch_over(chance)


@fault(Fate.STOPPED)
def volume_frozen_at_a_start(site: Site, chance: Random) -> None:
    with site.stopped(chance):
        with frozen(site, VOLUME):
            site.expect_refusal(f"{IMPATIENT_MANAGER} start", "withdrawn")
        time.sleep(0.5)


@fault(Fate.STOPPED)
def volume_frozen_at_a_restart(site: Site, chance: Random) -> None:
    site.send_signal("etcd-agent", chance.choice(["STOP", "CONT"]))
    with frozen(site, VOLUME):
        site.expect_refusal("etcd-agent-service --timeout 1s restart", "")
    time.sleep(0.5)
    site.send_signal("etcd-agent", "CONT")
    site.wait_status(goal="stop", pid=None)
    site.switch_over(chance)


@fault(Fate.STOPPED, ends_daemon=True)
def late_start_with_nobody_watching(site: Site, chance: Random) -> None:
    with site.stopped(chance):
        with frozen(site, VOLUME), site.under_way("etcd-agent-service --timeout 2s start") as start:
            wait_until(lambda: start.poll() or site.main_pid("etcd"), "a launch")
            kill(start)
            site.run("systemctl stop etcd-agent")
            time.sleep(2)
        site.wait_status(state="failed", goal="stop")
        wait_until(lambda: not site.etcd_processes(), "the start to be withdrawn")
        site.run("/etc/init.d/etcd stop")


@fault(Fate.CRASHES, weight=2)
def volume_full(site: Site, chance: Random) -> None:
    with full(site, VOLUME):
        write_ballast(site, chance)
        if chance.random() < 0.5:
            site.send_signal("etcd", "KILL")
        time.sleep(chance.uniform(0.2, 1.2))


@fault(Fate.STOPPED, weight=2)
def volume_missing_at_a_start(site: Site, chance: Random) -> None:
    with site.stopped(chance):
        site.unmount()
        site.expect_refusal(f"{IMPATIENT_MANAGER} start", "not mounted")
        site.mount(site.volume)
        time.sleep(0.3)


@fault(Fate.STOPPED)
def volume_late_at_a_start(site: Site, chance: Random) -> None:
    site.ask("stop", chance)
    site.release_volume()
    with site.under_way(chance.choice(INTERFACES).format("start")) as start:
        time.sleep(chance.uniform(0, 0.5))
        site.mount(site.volume)
    assert start.returncode == 0, "the start did not wait for the volume"


@fault(Fate.KILLED, weight=2)
def volume_vanishes_and_etcd_ends(site: Site, chance: Random) -> None:
    site.run(["umount", "--lazy", VOLUME])
    site.send_signal("etcd", "KILL")
    site.wait_state("waiting")
    site.mount(site.volume)


@fault(Fate.CRASHES, weight=3)
def volume_loses_power(site: Site, chance: Random) -> None:
    cut_power(site)
    time.sleep(chance.uniform(0, 0.6))
    site.switch_over(chance)


@fault(Fate.CRASHES, ends_daemon=True)
def root_disk_full(site: Site, chance: Random) -> None:
    with full(site, STATE):
        end_etcd(site)
        site.run("systemctl restart etcd-agent")
        site.switch_over(chance)


@fault(Fate.KEPT)
def backup_disk_full(site: Site, chance: Random) -> None:
    with full(site, BACKUPS):
        write_ballast(site, chance)
        site.attempt("etcd-agent backup now")


@fault(Fate.KEPT)
def backup_disk_frozen(site: Site, chance: Random) -> None:
    with frozen(site, BACKUPS):
        time.sleep(chance.choice([0.6, HANG_AFTER + 1]))
        site.run("/etc/init.d/etcd status")
