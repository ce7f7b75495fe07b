"""docs/drbd-reactor.md under drbd-utils' own units. The promoter's drop-ins are written here, and DRBD is simulated."""

import tomllib

from support import Container, Volume, holds_for, wait_until
from support.manual import documented

PAGE = "drbd-reactor.md"
TARGET = "drbd-services@etcd.target"
UNITS = ["opt-etcd.mount", "etcd-address.service", "etcd.service.d/release.conf", "etcd-release.service"]


def write_promoter_drop_ins(host: Container, promoter: str) -> None:
    resource = tomllib.loads(promoter)["promoter"][0]["resources"]["etcd"]
    units = resource["start"]
    for before, unit in zip([None, *units], units):
        text = (
            f"[Unit]\nPartOf={TARGET}\nBindsTo=drbd-promote@etcd.service\nAfter=drbd-promote@etcd.service\n"
        )
        text += f"Requires={before}\nAfter={before}\n" if before else ""
        text += "DefaultDependencies=no\n" if unit.endswith(".mount") else ""
        host.put(f"/run/systemd/system/{unit}.d/reactor.conf", text)
    needs = f"[Unit]\n{resource.get('target-as', 'Requires')}={' '.join(units)}\n"
    host.put(f"/run/systemd/system/{TARGET}.d/reactor.conf", needs)
    host.run("systemctl daemon-reload")


def promoted(host: Container, promoter: str) -> Container:
    with Volume() as volume:
        host.mount(volume)
        host.start(
            etcd={"client_urls": ["http://192.0.2.10:2379", host.client.url], "allow_insecure": True},
            state=None,
        )
        host.run("ip link add eth0 up type veth peer other; ip address add 192.0.2.10/24 dev eth0")
        host.wait_state("running")
        host.client.put("kept", "yes")
        host.run("etcd-agent stop; umount /opt/etcd; ip address flush dev eth0")
        for name in UNITS:
            path = f"/etc/systemd/system/{name}"
            host.put(path, documented(PAGE, path).replace("/dev/drbd0", volume.device))
        host.put("/lib/drbd/scripts/drbd-service-shim.sh", '#!/bin/sh\necho "$1" >>/run/drbd-calls\n', 0o755)
        write_promoter_drop_ins(host, promoter)
        host.run(f"systemctl start {TARGET}")
    host.wait_state("running")
    return host


def demotions(host: Container) -> int:
    return host.read("/run/drbd-calls").split().count("secondary")


def kill_and_wait(host: Container) -> None:
    pid = host.etcd_pid
    host.run(f"kill -9 {pid}")
    host.wait_restarted(pid)


def test_restarts_stay_in_place_and_a_failure_releases_the_resource(container: Container) -> None:
    host = promoted(container, documented(PAGE, "/etc/drbd-reactor.d/etcd.toml"))
    kill_and_wait(host)
    host.cli("restart")
    host.cli("backup", "now")
    host.cli("restore", "--yes")
    assert demotions(host) == 0 and host.client.get("kept") == "yes"

    host.configure(restart={"policy": "never"})
    host.cli("reload")
    host.run(f"kill -9 {host.etcd_pid}")
    wait_until(lambda: demotions(host) == 1, "DRBD to be demoted")
    assert not host.succeeds("mountpoint /opt/etcd")
    holds_for(lambda: host.unit("MainPID") == "0", 1, "etcd stays down")
