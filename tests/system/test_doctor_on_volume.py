"""`doctor` on a real volume that freezes, fills, fails and goes away, mostly with the daemon down.

Also the other faults that need a host of their own: a firewall rule and a starved CPU.
"""

import fcntl
import struct
import subprocess
from pathlib import Path

import pytest

from support import wait_until
from support.diagnosis import diagnose, expect_first, expect_healthy, finding, wait_for_diagnosis
from system.test_slow_is_not_dead import starve, wait_for_cause

LOOP_SET_STATUS64, LOOP_GET_STATUS64 = 0x4C04, 0x4C05


def freeze(host):
    host.run("fsfreeze --freeze /opt/etcd")


def freeze_stopped(host):
    host.cli("stop")
    freeze(host)


def freeze_with_a_write_stuck(host):
    freeze(host)
    host.run("ETCDCTL_API=3 etcdctl --command-timeout=1s put stuck write", check=False)


def fill(host):
    host.run("fallocate --length $(( $(stat -f --format='%a * %S' /opt/etcd) - 1000000 )) /opt/etcd/filler")


def fail_filesystem(host):
    host.run("mount -o remount,errors=remount-ro /opt/etcd")
    Path(f"/sys/fs/ext4/{Path(host.volumes[0].device).name}/trigger_fs_error").write_text("a test")


def unmount_and_start(host):
    host.cli("stop")
    host.unmount()
    host.cli("start", check=False)


def mount_idle(host):
    """Doctor must be the first to meet the error, since the filesystem is read-only after that."""
    host.cli("stop")
    host.unmount()
    host.mount(host.volumes[0], options="noatime,noinit_itable,no_prefetch_block_bitmaps")


def cut_off_disk(host):
    """The loop device shrinks to one block, and fails all I/O beyond it."""
    with open(host.volumes[0].device, "rb") as device:
        status = bytearray(232)
        fcntl.ioctl(device, LOOP_GET_STATUS64, status)
        struct.pack_into("Q", status, 32, 4096)  # lo_sizelimit
        fcntl.ioctl(device, LOOP_SET_STATUS64, status)


def fail_disk(host):
    mount_idle(host)
    host.run("ls -lR /opt/etcd; cat /opt/etcd/etcd-agent.json")
    cut_off_disk(host)


def fail_disk_with_nothing_cached(host):
    mount_idle(host)
    cut_off_disk(host)


def expect_drbd(host):
    host.cli("stop")
    host.start("stopped", data={"volume": "drbd"}).run("systemctl stop etcd-agent")


STALLED = ("disk-stalled", "no I/O", "fsfreeze --unfreeze /opt/etcd")
FAULTS = {
    "frozen_and_idle": (freeze, *STALLED),
    "frozen_with_a_write_stuck": (freeze_with_a_write_stuck, *STALLED),
    "frozen_and_stopped": (freeze_stopped, *STALLED),
    "full": (fill, "disk-full", "free", "etcd-agent clean"),
    "read_only_after_an_error": (fail_filesystem, "read-only", "read-only", "dmesg"),
    "not_mounted": (unmount_and_start, "not-mounted", "Let the HA manager bring it", "findmnt /opt/etcd"),
    "disk_fails_a_write": (fail_disk, "disk-error", "takes no writes", "dmesg"),
    "disk_fails_a_read": (fail_disk_with_nothing_cached, "disk-error", "takes no writes", "dmesg"),
    "not_from_drbd": (expect_drbd, "wrong-volume", "not a DRBD device", "findmnt /opt/etcd"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_of_the_volume_is_named(container, name):
    cause_fault, *expected = FAULTS[name]
    container.mount()
    container.start(data={"wait": "100ms"}).run("systemctl stop etcd-agent")
    cause_fault(container)
    # It returns only once doctor's pipes have closed, so a stuck child holds neither.
    expect_first(diagnose(container), *expected)


@pytest.mark.slow
@pytest.mark.parametrize("verdict", ["prohibit", "table 9"], ids=["refused", "dropped"])
def test_a_rule_that_blocks_etcds_port_is_named(controller, verdict):
    # As in the fault campaign: table 9 leads to a device that drops everything.
    controller.run(
        f"""ip rule add priority 2 table local; ip rule delete priority 0
        ip link add void up type bridge; ip route add default dev void table 9
        echo 1 > /proc/sys/net/ipv4/conf/void/route_localnet
        ip rule add priority 1 iif lo ipproto 6 dport 2379 {verdict}"""
    )
    wait_for_cause(controller, "firewall")
    expect_first(diagnose(controller), "firewall", "`ip rule`", "nft list ruleset")


@pytest.mark.slow
def test_a_starved_etcd_is_named(container):
    starve(container, stall_after="1h")
    # Even a starved etcd gets a turn now and then.
    expect_first(wait_for_diagnosis(container, "cpu-starved", None), "cpu-starved", "cpu_weight", "top")


@pytest.mark.slow
def test_a_frozen_backup_disk_is_not_blamed_on_the_volume(container):
    container.mount()
    container.mount(at="/var/backups/etcd-agent")
    container.start().cli("backup", "now")
    container.run("fsfreeze --freeze /var/backups/etcd-agent")
    assert diagnose(container, "--bundle")["cause"] == "backups-failing"


def test_a_stop_ends_the_examination_and_frees_the_volume(controller, cleanup):
    host = controller
    report = expect_healthy(host)
    assert "p99" in next(check["text"] for check in report["checks"] if check["check"] == "fsync")

    host.run("systemctl stop etcd-agent")
    expect_first(diagnose(host, "--quick"), "daemon", "nothing probes", "systemctl enable --now")
    text = host.cli("status").stdout
    assert "/opt/etcd on /dev/loop" in text and " in use" in text

    # The child opens the manifest as soon as it has declared itself, and a pipe in its place holds it there.
    host.run("cd /opt/etcd; mv etcd-agent.json saved; mkfifo etcd-agent.json")
    doctor = cleanup.enter_context(
        subprocess.Popen(host.command(["etcd-agent", "doctor"]), stdout=subprocess.PIPE, text=True)
    )
    wait_until(lambda: host.succeeds("ls /run/etcd-agent/volume-users/$(pgrep -f 'examine-volum[e]')-*"))
    host.run("mv /opt/etcd/saved /opt/etcd/etcd-agent.json; /etc/init.d/etcd stop")
    host.unmount()
    assert "a stop came during the examination" in doctor.communicate(timeout=120)[0]


@pytest.mark.slow
def test_the_bundle_has_etcds_journal_and_no_requests(controller):
    controller.client.put("/SECRETkey", "SECRETvalue")
    wait_until(lambda: "serving client traffic" in controller.journal("etcd"), "the journal")
    report = controller.json("doctor", "--bundle")
    assert finding(report, "known-bug")["result"] == "warning"
    content = controller.out(["tar", "-xzOf", report["bundle"]])
    assert "serving client traffic" in content and "ActiveState=active" in content
    assert "SECRET" not in content
