"""User-Mode Linux guests on a bridge. The caller has network and mount namespaces of its own."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from support import Client, Host
from support.cache import cached
from support.container import CONFIG_PATH
from support.process import Arg, CommandFailed, Completed, run, wait_until
from support.tools import root_image, unpack_debian

HOST_ADDRESS = "192.0.2.254"
DATA_DISK = "/dev/ubdb"
SHELL_PORT = 7000
OVERLAY = Path(__file__).parent / "root"
NEEDLESS_UNITS = """
    getty.target timers.target logd.service e2scrub_reap.service ldconfig.service systemd-logind.service
    systemd-udevd.service systemd-udev-trigger.service systemd-udevd-control.socket systemd-udevd-kernel.socket
    systemd-pstore.service systemd-journal-catalog-update.service systemd-update-utmp.service
""".split()


def kernel_package() -> Path:
    return cached("user-mode-linux", lambda folder: unpack_debian("bookworm", ["user-mode-linux"], folder))


def make_root_disk(disk: Path, *layers: Path) -> None:
    """The shared Debian root, the kernel's modules, the lab's own files and `layers`, as one ext4 image."""
    run(["mke2fs", "-qF", "-t", "ext4", "-d", root_image(), disk, "1536M"], timeout=600)
    root = disk.with_suffix(".mounted")
    root.mkdir()
    run(["mount", "-o", "loop", disk, root])
    try:
        shutil.copytree(kernel_package() / "usr/lib/uml/modules", root / "lib/modules", symlinks=True)
        for layer in [OVERLAY, *layers]:
            # tar, because /lib is a link in the root and a folder in a layer.
            pack = f"tar -C {shlex.quote(str(layer))} -c ."
            run(["sh", "-ec", f"{pack} | tar -x --no-same-owner --keep-directory-symlink"], cwd=root)
        run(["systemctl", f"--root={root}", "enable", "lab-shell"])
        run(["systemctl", f"--root={root}", "mask", *NEEDLESS_UNITS])
    finally:
        run(["umount", root])


def make_bridge() -> None:
    run(["ip", "link", "set", "lo", "up"])
    run(["ip", "link", "add", "bridge", "up", "type", "bridge"])
    run(["ip", "address", "add", f"{HOST_ADDRESS}/24", "dev", "bridge"])


class Guest(Host):
    """Both disks outlive a power cut; whatever the guest had not yet written to them does not."""

    def __init__(self, number: int, root_disk: Path, logs: Path, patience: float) -> None:
        self.number = number
        self.name = f"n{number}"
        self.address = f"192.0.2.{number}"
        self.folder = root_disk.parent / self.name
        self.console = logs / f"{self.name}.console"
        self.timeout = 120 * patience
        self.kernel: subprocess.Popen[bytes] | None = None
        self.config = {}
        self.client = Client(f"http://{self.address}:2379")
        self.folder.mkdir()
        run(["cp", "--sparse=always", root_disk, self.folder / "root"])
        run(["truncate", "--size=1G", self.folder / "data"])
        run(["ip", "tuntap", "add", self.name, "mode", "tap"])
        run(["ip", "link", "set", self.name, "master", "bridge", "up"])

    def power_on(self) -> None:
        # A guest has one CPU, and each system call is a switch between two of its host processes.
        # That is several times cheaper when both stay on one core.
        cores = sorted(os.sched_getaffinity(0))
        command = ["taskset", "--cpu-list", str(cores[self.number % len(cores)])]
        command += [str(kernel_package() / "usr/bin/linux.uml"), "mem=1G", f"uml_dir={self.folder}", "quiet"]
        command += [f"ubd0={self.folder}/root", f"ubd1={self.folder}/data", "root=/dev/ubda", "rw"]
        command += [f"vec0:transport=tap,ifname={self.name},mac=02:00:00:00:00:0{self.number},gro=1"]
        command += ["con=null", "con0=null,fd:1", "ssl=null", f"systemd.hostname={self.name}"]
        with self.console.open("ab") as console:
            # In a session of its own, since a guest that exits signals its whole process group.
            self.kernel = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                env={**os.environ, "TMPDIR": str(self.folder)},
                start_new_session=True,
            )
        wait_until(self.answers, f"{self.name} to boot (see {self.console})", self.timeout, period=0.5)

    def answers(self) -> bool:
        assert self.powered(), f"{self.name} is off; see {self.console}"
        try:
            socket.create_connection((self.address, SHELL_PORT), timeout=1).close()
        except OSError:
            return False
        return True

    def powered(self) -> bool:
        return self.kernel is not None and self.kernel.poll() is None

    def cut_power(self) -> None:
        kernel, self.kernel = self.kernel, None
        if kernel is not None:
            try:
                os.killpg(kernel.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
            kernel.wait()

    @contextlib.contextmanager
    def throttled(self, rate: str) -> Iterator[None]:
        """Limits what the guest receives."""
        run(f"tc qdisc add dev {self.name} root tbf rate {rate} burst 128k latency 50ms".split())
        try:
            yield
        finally:
            run(f"tc qdisc delete dev {self.name} root".split())

    def open_shell(self, script: str) -> socket.socket:
        """Starts a script. The socket carries its output, and then a line with its exit status."""
        shell = socket.create_connection((self.address, SHELL_PORT), timeout=self.timeout)
        shell.sendall(script.encode() + b"\0")
        return shell

    def run(self, script: str, *, check: bool = True) -> Completed:
        """Runs a script under `bash -e`. Its standard error is mixed into its output."""
        with self.open_shell(script) as shell, shell.makefile(errors="replace") as reply:
            text = reply.read()
        found = re.fullmatch(r"(.*)\nexit (\d+)\n", text, re.S)
        assert found, f"{self.name} went away during {script!r}: {text}"
        done = subprocess.CompletedProcess([self.name, script], int(found[2]), found[1], "")
        if check and done.returncode != 0:
            raise CommandFailed(done)
        return done

    def out(self, script: str) -> str:
        return self.run(script).stdout.strip()

    def put(self, path: str, text: str) -> None:
        self.run(f"mkdir -p {os.path.dirname(path)}; printf %s {shlex.quote(text)} >{path}")

    def cli(self, *args: Arg, check: bool = True, input: str = "", timeout: float = 120) -> Completed:
        return self.run(f"etcd-agent {shlex.join(map(str, args))} <<<{shlex.quote(input)}", check=check)

    def write_config(self, text: str) -> None:
        self.put(CONFIG_PATH, text)

    def log(self) -> str:
        return self.out("journalctl --no-pager -u etcd -u etcd-agent")
