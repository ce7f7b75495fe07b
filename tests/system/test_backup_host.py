"""Backups beside real systemd: a daemon that is away, a disk that fills or freezes, and a failover."""

import random

from support import Writer, wait_until
from support.backups import Changes, backup_status, chains, wait_backed_up

BACKUPS = "/var/backups/etcd-agent"


def test_a_full_or_frozen_backup_disk_never_harms_etcd(container):
    container.mount()
    container.mount(at=BACKUPS)
    container.start()
    wait_backed_up(container)
    pid = container.etcd_pid

    container.run(
        f"fallocate -l $(( $(df --output=avail -B1 {BACKUPS} | tail -1) - 1000000 )) {BACKUPS}/filler"
    )
    container.client.put("while", random.randbytes(100_000))
    wait_until(lambda: "disk is full" in (backup_status(container)["problem"] or ""), "the full disk to show")
    assert "disk is full" in container.cli("backup", "now", check=False).stderr
    container.wait_status(state="running", pid=pid)
    container.run(f"rm {BACKUPS}/filler")
    wait_backed_up(container)
    assert len(chains(container)) == 1

    container.run(["fsfreeze", "--freeze", BACKUPS])
    with Writer(container.client) as writer:
        wait_until(lambda: "not answer" in (backup_status(container)["problem"] or ""), "the stall to show")
        writer.wait_for_more()
    container.wait_status(state="running", pid=pid)
    container.run("/etc/init.d/etcd stop; /etc/init.d/etcd start")
    container.run(["fsfreeze", "--unfreeze", BACKUPS])
    wait_backed_up(container)
    timeline = container.path(BACKUPS) / chains(container)[-1]["timeline"]
    assert Changes(timeline).applied_to([], 1) == container.client.range()


def test_backups_follow_a_failover_and_need_no_daemon(make_container, make_volume):
    volume, first, second = make_volume(), make_container("first"), make_container("second")
    first.mount(volume)
    first.start()
    wait_backed_up(first)
    second.start("stopped", role={"initial_primary": False})
    assert backup_status(second)["state"] == "idle"
    assert not second.exists(f"{BACKUPS}/capture.lock")

    def fail_over(active, standby):
        active.client.put(active.name, "wrote this")
        active.run("/etc/init.d/etcd stop")
        active.unmount()
        standby.mount(volume)
        standby.run("/etc/init.d/etcd start")
        wait_backed_up(standby)

    fail_over(first, second)
    assert [chain["first_revision"] for chain in chains(second)] == [2]
    fail_over(second, first)
    first.run("systemctl stop etcd-agent")
    revision = first.client.put("without", "the daemon")
    assert first.json("backup", "now")["revision"] == revision
    (chain,) = chains(first)
    assert Changes(first.path(BACKUPS) / chain["timeline"]).applied_to([], 1) == first.client.range()


def test_a_wildcard_listener_is_verified_by_its_chain_though_it_names_no_loopback(container):
    container.run(
        """
        mkdir /pki; cd /pki
        new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 9"
        $new -subj /CN=ca -keyout ca.key -out ca.crt
        $new -subj /CN=other -keyout other.key -out other.crt
        $new -subj /CN=etcd -keyout etcd.key -out etcd.crt -CA ca.crt -CAkey ca.key \
            -addext subjectAltName=DNS:etcd.example -addext basicConstraints=CA:FALSE
        chown -R etcd /pki
        """
    )
    files = {"cert_file": "/pki/etcd.crt", "key_file": "/pki/etcd.key"}
    container.mount()
    container.start(
        etcd={
            "client_urls": ["https://0.0.0.0:2379"],
            "advertise_client_urls": ["https://etcd.example:2379"],
        },
        tls={"client": files | {"ca_file": "/pki/ca.crt"}, "agent": files},
    )
    assert container.json("backup", "now", "--full")["took_full"]
    container.run("cp /pki/other.crt /pki/ca.crt")
    assert "TLS with" in container.cli("backup", "now", check=False).stderr
