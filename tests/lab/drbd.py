"""DRBD's awkward states, with the volume moved by hand and etcd driven as StarlingX's SM drives it."""

from collections.abc import Callable
from typing import Any

from support import holds_for, wait_until
from support.sm import ServiceManager

from .guest import Guest
from .pair import RELEASE_VOLUME, Pair


def wait_drbd(guest: Guest, what: str, condition: Callable[[dict[str, Any]], object]) -> None:
    def shown() -> bool:
        drbd = guest.status().get("drbd", {})
        return "role" in drbd and bool(condition(drbd))

    wait_until(shown, f"the status of {guest.name} to show {what}", guest.timeout, period=0.5)


def standby_could_take_over(pair: Pair) -> None:
    wait_drbd(pair.n1, "a redundant Primary", lambda drbd: drbd["role"] == "Primary" and drbd["redundant"])
    wait_drbd(pair.n2, "a Secondary", lambda drbd: drbd["role"] == "Secondary")
    assert pair.n1.json("doctor")["fingerprint"] == pair.n2.json("doctor")["fingerprint"]


def suspended_io_is_waited_out(pair: Pair) -> None:
    guest, manager = pair.n1, ServiceManager(pair.n1)
    pid = guest.etcd_pid
    guest.run("drbdadm suspend-io etcd")
    wait_drbd(guest, "suspended I/O", lambda drbd: drbd["suspended"])
    pair.say(guest.wait_state("degraded", timeout=guest.timeout)["reason"])
    holds_for(lambda: manager.action("status") == 0, 8 * pair.patience, "SM's audit passes")
    assert guest.json("doctor", check=False)["cause"] == "disk-stalled"
    guest.run("drbdadm resume-io etcd")
    assert guest.wait_state("running", timeout=guest.timeout)["pid"] == pid


def resync_under_load_restarts_nothing(pair: Pair) -> None:
    guest, manager = pair.n1, ServiceManager(pair.n1)
    pid = guest.etcd_pid
    pair.n2.run("drbdadm disk-options --c-plan-ahead=0 --resync-rate=10M etcd; drbdadm invalidate etcd")
    wait_drbd(guest, "a resync", lambda drbd: drbd["resyncing"] and drbd["peers"][0]["resync_percent"] > 0)
    pair.say(guest.status()["drbd"]["summary"])
    with pair.n2.throttled("4mbit"):
        guest.run("systemd-run dd if=/dev/zero of=/opt/etcd/load bs=1M count=100 conv=fsync")
        status = guest.wait_state("degraded", timeout=guest.timeout)
        pair.say(f"{status['reason']}; {status['warnings']}")
        assert any("resyncing" in warning for warning in status["warnings"])
        holds_for(lambda: manager.action("status") == 0, 8 * pair.patience, "SM's audit passes")
    pair.n2.run("drbdadm disk-options --c-plan-ahead=0 --resync-rate=500M etcd")
    pair.wait_redundant(guest)
    assert guest.wait_state("running", timeout=guest.timeout)["pid"] == pid


def diskless_primary_starts(pair: Pair) -> None:
    guest, manager = pair.n1, ServiceManager(pair.n1)
    assert manager.disable()
    guest.run("drbdadm detach etcd")
    wait_drbd(guest, "no disk", lambda drbd: drbd["disk"] == "Diskless")
    assert manager.enable()
    pair.wait_for_writes()
    guest.run("drbdadm attach etcd")
    pair.wait_redundant(guest)


def secondary_refuses_to_start(pair: Pair) -> None:
    manager = ServiceManager(pair.n2)
    assert [manager.action(verb) for verb in ["status", "stop"]] == [3, 0]
    assert manager.action("start") == 1 and manager.action("stop") == 0
    assert pair.n2.out("ls -A /opt/etcd") == ""


def switchover_leaves_the_device_free(pair: Pair) -> None:
    assert ServiceManager(pair.n1).disable()
    pair.n1.run(RELEASE_VOLUME)
    pair.take_volume(pair.n2)
    assert ServiceManager(pair.n2).enable()


def survivor_starts_without_its_peer(pair: Pair) -> None:
    pair.cut_power(pair.n2)
    wait_drbd(pair.n1, "no peer", lambda drbd: drbd["peers"][0]["connection"] == "Connecting")
    pair.take_volume(pair.n1)
    assert ServiceManager(pair.n1).enable()


def run(pair: Pair) -> None:
    pair.set_up(fencing=False)
    for step in [
        standby_could_take_over,
        secondary_refuses_to_start,
        suspended_io_is_waited_out,
        resync_under_load_restarts_nothing,
        diskless_primary_starts,
        switchover_leaves_the_device_free,
        survivor_starts_without_its_peer,
    ]:
        step(pair)
        pair.wait_for_writes()
        pair.check_data()
        pair.say(f"ok: {step.__name__.replace('_', ' ')}")
