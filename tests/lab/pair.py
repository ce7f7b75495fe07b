"""Two controllers that share a DRBD volume, set up as docs/pacemaker.md says."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import Client, Writer, run, wait_until
from support.manual import documented, replaced
from support.pacemaker import FLOATING_ADDRESS, PAGE
from support.stage import etcd_layer, installed_files

from .guest import DATA_DISK, Guest, make_bridge, make_root_disk
from .journal import Journal


RELEASE_VOLUME = f"ip address del {FLOATING_ADDRESS}/24 dev vec0; umount /opt/etcd; drbdadm secondary etcd"


def drbd_resource(patience: float, fencing: bool) -> str:
    def scaled(found: re.Match[str]) -> str:
        return f"{found[1]} {min(round(int(found[2]) * patience), 120 if found[1] == 'ping-int' else 300)};"

    text = replaced(documented(PAGE, "/etc/drbd.d/etcd.res"), "/dev/vg0/etcd", DATA_DISK)
    text = re.sub(r"(?<= )(timeout|ping-int|ping-timeout|connect-int) (\d+);", scaled, text)
    return text if fencing else re.sub(r"fencing \S+;|\w*fence-peer \S+;", "", text)


class Pair:
    def __init__(self, work: Path, logs: Path, patience: float, etcd: str) -> None:
        self.patience = patience
        self.began = time.monotonic()
        self.journal = Journal(logs / "journal.log")
        self.client = Client(f"http://{FLOATING_ADDRESS}:2379", timeout=30 * patience)
        self.writer = Writer(self.client, period=0.1, timeout=patience)
        make_bridge()
        make_root_disk(work / "root", installed_files(), *([] if etcd == "3.4" else [etcd_layer(etcd)]))
        self.n1, self.n2 = self.guests = [Guest(number, work / "root", logs, patience) for number in (1, 2)]

    def say(self, text: str) -> None:
        print(f"{time.monotonic() - self.began:5.0f} s  {text}", flush=True)

    def on_both(self, action: Callable[[Guest], object]) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(action, self.guests))

    def other(self, guest: Guest) -> Guest:
        return self.n2 if guest is self.n1 else self.n1

    def power_on(self, guest: Guest) -> None:
        guest.power_on()
        self.journal.follow(guest)

    def cut_power(self, guest: Guest) -> None:
        guest.cut_power()
        self.journal.note_power_off(guest)

    def take_volume(self, guest: Guest) -> None:
        guest.run("drbdadm primary etcd; mount -o noatime /dev/drbd0 /opt/etcd")
        guest.run(f"ip address add {FLOATING_ADDRESS}/24 dev vec0")
        run(["ip", "neighbour", "flush", "dev", "bridge"])

    def set_up(self, fencing: bool) -> None:
        """Leaves n1 serving a first database, with no HA manager yet."""
        config = documented(PAGE, "/etc/etcd-agent/config.toml")
        # The guests are slower than any controller, so the agent's deadlines grow with the others.
        config += (
            f'[probes]\nhang_after = "{5 * self.patience:g}s"\nstall_after = "{60 * self.patience:g}s"\n'
        )

        def prepare(guest: Guest) -> None:
            self.power_on(guest)
            guest.write_config(
                config if guest is self.n1 else replaced(config, "primary = true", "primary = false")
            )
            guest.put("/etc/drbd.d/etcd.res", drbd_resource(self.patience, fencing))
            guest.run("mkdir /opt/etcd; modprobe drbd; drbdadm create-md --force etcd; drbdadm up etcd")

        self.on_both(prepare)
        self.n1.run(
            """drbdadm wait-connect etcd; drbdadm new-current-uuid --clear-bitmap etcd/0
            drbdadm primary etcd; mkfs.ext4 -q -E nodiscard /dev/drbd0"""
        )
        self.take_volume(self.n1)
        self.on_both(lambda guest: guest.run("etcd-agent install; systemctl enable --now etcd-agent; sync"))
        self.n1.wait_state("running", timeout=self.n1.timeout)
        self.client.put("/first", "made at set-up")
        self.writer.start()
        self.say("n1 serves a first database on DRBD")

    def wait_redundant(self, guest: Guest) -> None:
        def in_sync() -> bool:
            return bool(re.search("cs:Connected .* ds:UpToDate/UpToDate", guest.out("cat /proc/drbd")))

        wait_until(in_sync, "DRBD to be in sync", 2 * guest.timeout, period=1)

    def wait_for_writes(self) -> None:
        self.writer.wait_for_more(3, self.n1.timeout)

    def check_data(self) -> None:
        assert self.client.get("/first") == "made at set-up", "etcd serves an empty database"
        lost = self.writer.lost()
        assert not lost, f"{len(lost)} acknowledged writes are lost, from {lost[0]}"
