"""The controller under test, and what its HA manager and its operator do to it."""

import os
import signal
import struct
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

from support import BUILD, Completed, Container, EtcdError, wait_until
from support.packages import package

from .ledger import BUMP, Ledger

DEB = "/root/etcd-agent.deb"
VOLUME = "/opt/etcd"
UNDER_VOLUME = "/mnt/opt/etcd"  # what the mount hides
DATA = f"{VOLUME}/24.09/controller.etcd"
BACKUPS = "/var/backups/etcd-agent"
STATE = "/var/lib/etcd-agent"
SHIFTED_CLOCK, CLOCK_OFFSET = "/usr/local/lib/libshifted-clock.so", "/etc/clock-offset"
OCF_AGENT = "/usr/lib/ocf/resource.d/etcd-agent/etcd"
INTERFACES = ["/etc/init.d/etcd {}", OCF_AGENT + " {}", "etcd-agent {}", "systemctl {} etcd"]

# Shorter than the defaults, which makes the campaign quicker and a needless restart likelier.
HANG_AFTER = 2
SETTINGS = {
    "probes": {
        "hang_after": f"{HANG_AFTER}s",
        "liveness": {"period": "250ms", "timeout": "500ms"},
        "readiness": {"period": "500ms", "timeout": "1s"},
    },
    "restart": {"budget": 1000, "backoff": "20ms", "max_backoff": "200ms"},
    "backup": {"keep": 3},
}


def kill(command: subprocess.Popen[str]) -> None:
    """One that `Site.under_way` has begun, with its children."""
    with suppress(ProcessLookupError):
        os.killpg(command.pid, signal.SIGKILL)


class Site(Container):
    """A container with the DEB installed. After `set_up`, etcd serves, and each directory that can fill up has a volume."""

    def __init__(self, version: str) -> None:
        self.ledgers: list[Ledger] = []
        self.refusals: list[Completed] = []
        binds = {DEB: package("deb"), SHIFTED_CLOCK: BUILD / "tests/soak/libshifted-clock.so"}
        super().__init__(version=version, install=False, binds=binds)

    def set_up(self) -> None:
        self.put(CLOCK_OFFSET, bytes(8))
        self.put("/etc/ld.so.preload", SHIFTED_CLOCK)
        self.mount(at=STATE)
        self.run(["dpkg", "-i", DEB])
        self.run("mount --mkdir --bind /opt /mnt/opt; mount --make-private /mnt/opt")
        self.run("ip rule add priority 2 table local; ip rule delete priority 0")  # room for a rule before it
        self.run("ip link add void up type bridge; ip route add default dev void table 9")
        self.run("echo 1 > /proc/sys/net/ipv4/conf/void/route_localnet")
        self.volume = self.mount()
        self.mount(at=BACKUPS)
        self.start(config=SETTINGS)

    def set_clock(self, offset: int) -> None:
        with self.file(CLOCK_OFFSET).open("r+b") as mapped:
            mapped.write(struct.pack("q", offset))

    def file(self, path: str) -> Path:
        """As `path`, for one that has no link in it."""
        return Path(f"/proc/{self.pid}/root{path}")

    def main_pid(self, unit: str) -> int:
        return int(self.unit("MainPID", unit))

    def send_signal(self, unit: str, name: str) -> None:
        """To the unit's main process, if it has one just now."""
        self.run(["systemctl", "kill", "--kill-whom=main", f"--signal={name}", unit], check=False)

    def etcd_processes(self) -> list[str]:
        """By its user too, since the OCF agent and the init script have the same name."""
        return self.run(["pgrep", "--exact", "--uid", "etcd", "etcd"], check=False).stdout.split()

    def attempt(self, command: str) -> bool:
        """Runs a command that may be refused, and keeps the refusal for the audit."""
        with self.under_way(command) as process:
            pass
        return process.returncode == 0

    @contextmanager
    def under_way(self, command: str) -> Iterator[subprocess.Popen[str]]:
        """As `attempt`, but the command runs beside the block."""
        argv = self.command(f"exec {command}")
        quiet, pipe = subprocess.DEVNULL, subprocess.PIPE
        process = subprocess.Popen(argv, stdin=quiet, stdout=quiet, stderr=pipe, text=True, process_group=0)
        try:
            yield process
            errors = process.communicate(timeout=120)[1]
        except BaseException:
            kill(process)
            raise
        assert (
            process.returncode >= 0 or process.returncode == -signal.SIGKILL
        ), f"{command} crashed: {errors}"
        if process.returncode > 0 and not command.startswith("systemctl"):
            self.refusals.append(Completed(command, process.returncode, "", errors))

    def expect_refusal(self, command: str, words: str) -> None:
        assert not self.attempt(command), f"{command} succeeded"
        said = self.status()["reason"] if command.startswith("systemctl") else self.refusals[-1].stderr
        assert words in said, f"{command} did not say {words!r} but {said!r}"

    def ask(self, verb: str, chance: Random) -> None:
        """A start or a stop that must succeed, through any interface."""
        self.run(chance.choice(INTERFACES).format(verb))

    def release_volume(self) -> None:
        """Promise 3: after a stop nothing is left of etcd, and DRBD could be demoted."""
        assert not self.etcd_processes(), "a stop succeeded, and etcd is still there"
        self.unmount()
        os.close(os.open(self.volume.device, os.O_RDONLY | os.O_EXCL))

    @contextmanager
    def stopped(self, chance: Random) -> Iterator[None]:
        """A switchover away and back, with the block before the start. Promise 2: nothing else starts etcd."""
        self.ask("stop", chance)
        self.release_volume()
        self.mount(self.volume)
        yield
        assert not self.etcd_processes(), "etcd came back after a stop"
        self.ask("start", chance)

    def switch_over(self, chance: Random) -> None:
        with self.stopped(chance):
            time.sleep(chance.choice([0, 0, 0.3]))

    def keeps_old_data(self) -> bool:
        return any(self.file(DATA).parent.glob("*.kept-*/member"))

    def back_up(self) -> int:
        """Returns a revision that a restore can go to."""
        return int(self.json("backup", "now")["revision"])

    @contextmanager
    def restoring(self, revision: int) -> Iterator[None]:
        """The block asks for a restore to `revision`, which must then happen wholly or not at all."""

        def served_revision() -> int | None:
            """An etcd that a killed restore has told to end counts as running until a probe finds otherwise."""
            self.wait_status(120, state="running", operation=None)
            with suppress(EtcdError):
                return self.client.revision()
            return None

        yield
        if wait_until(served_revision, "etcd to serve", 120) >= revision + BUMP:
            self.note_restore(revision)

    def note_restore(self, revision: int) -> None:
        for ledger in self.ledgers:
            ledger.note_restore(revision)

    def wait_for_daemon(self) -> None:
        wait_until(lambda: self.status().get("daemon"), "the daemon to answer")
