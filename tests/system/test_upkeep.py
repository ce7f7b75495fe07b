"""Upgrades and space under systemd, where etcd has a user of its own and the volume has a size."""

import pytest

from support import Writer, etcd_binary, wait_until
from support.alarms import accepts_writes, alarms, write_until_nospace
from support.versions import serving_version

MiB = 1 << 20


def test_a_new_package_is_upgraded_to_and_rolled_back_from(controller):
    controller.put("/usr/bin/etcd.new", etcd_binary("3.5"))
    controller.run("mv /usr/bin/etcd.new /usr/bin/etcd")
    with Writer(controller.client) as writer:
        controller.run("systemctl restart etcd")
        assert serving_version(controller) == "3.4.23"
        controller.cli("upgrade", "--yes")
        assert serving_version(controller) == "3.5.30"
        writer.wait_for_more()
        controller.cli("rollback", "--yes")
        writer.wait_for_more()
    assert serving_version(controller) == "3.4.23"
    assert writer.lost() == []
    assert controller.succeeds("/etc/init.d/etcd status")
    assert controller.out("find /opt/etcd/24.09/controller.etcd ! -user etcd") == ""
    controller.run("/etc/init.d/etcd stop")
    controller.unmount()


@pytest.mark.slow
def test_the_quota_fits_the_volume_and_a_full_disk_is_not_defragmented_on(container):
    container.mount()
    container.start(space={"check_interval": "200ms"})
    space = wait_until(lambda: container.status().get("space"), "the figures")
    assert 200 * MiB < space["quota"] < 270 * MiB and space["volume_size"] < 1024 * MiB

    container.run(["fallocate", "-l", space["volume_free"] - 8 * MiB, "/opt/etcd/ballast"])
    wait_until(lambda: "% full" in " ".join(container.status().get("warnings", [])), "the warning")
    assert "defragmentation needs" in container.cli("defrag", check=False).stderr

    container.run("rm /opt/etcd/ballast")
    container.cli("pause")
    write_until_nospace(container.client, size=1_000_000)
    assert alarms(container.client) == ["NOSPACE"]
    container.cli("resume")
    wait_until(lambda: accepts_writes(container.client), "NOSPACE to be cleared", 120)
