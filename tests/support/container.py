"""A throw-away Debian 12 host with real systemd, and no network but its own loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from .etcd import Client
from .host import Config, Host
from .process import Arg, Completed, run, wait_until
from .stage import etcd_layer, installed_files
from .tools import require_root, root_image
from .volume import Volume

CONFIG_PATH = "/etc/etcd-agent/config.toml"


def _own_cgroup() -> Path:
    top = run(["findmnt", "-nt", "cgroup2", "-o", "TARGET"]).stdout.split()[0]
    return Path(top + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())


class Container(Host):
    """Booted, with the build installed (unless `install` is false) but not configured or started.

    Its /usr/bin/etcd is that of Debian's etcd-server package, 3.4, unless `version` names another.
    `binds` maps paths in the container to the host's, read-only.
    """

    def __init__(
        self,
        name: str = "controller",
        *,
        version: str = "3.4",
        install: bool = True,
        binds: Mapping[str, Path] | None = None,
        nspawn: Sequence[str] = (),
    ) -> None:
        require_root("a container")
        self.name = name
        self.pid = 0  # of its systemd, as the host sees it
        self.config = {
            "data": {"software_version": "24.09", "volume": "mount"},
            "role": {"initial_primary": True},
        }
        self.client = Client("http://127.0.0.1:2379")
        self._mount_points: set[str] = set()
        self.volumes: list[Volume] = []  # those that mount() made
        self._cgroup = _own_cgroup() / f"etcd-agent-test-{uuid.uuid4().hex[:12]}"
        layers = [installed_files()] if install else []
        layers += [etcd_layer(version)] if version != "3.4" else []
        layers += [root_image()]
        options = [f"--bind-ro={source}:{target}" for target, source in (binds or {}).items()]
        self._console = tempfile.TemporaryFile()
        self._keeper = subprocess.Popen(
            ["bash", str(Path(__file__).with_suffix(".sh")), str(self._cgroup), name]
            + [":".join(map(str, layers)), *options, *nspawn],
            stdin=subprocess.PIPE,
            stdout=self._console,
            stderr=self._console,
            start_new_session=True,
        )
        try:
            self._wait_for_boot()
        except BaseException:
            print(os.pread(self._console.fileno(), 1 << 16, 0).decode(errors="replace"))
            self.close()
            raise

    def _wait_for_boot(self) -> None:
        def new_init() -> int | None:
            assert self._keeper.poll() is None, "the container did not start"
            try:
                pid = min(map(int, (self._cgroup / "payload/init.scope/cgroup.procs").read_text().split()))
                status = Path(f"/proc/{pid}/status").read_text()
                is_init = status.partition("NSpid:")[2].partition("\n")[0].split()[-1] == "1"
                listens = Path(f"/proc/{pid}/root/run/dbus/system_bus_socket").exists()
            except (OSError, ValueError):
                return None
            return pid if is_init and listens and pid != self.pid else None

        self.pid = wait_until(new_init, "the container to boot", 120)
        self.client.netns = Path(f"/proc/{self.pid}/ns/net")
        self.run(["systemctl", "is-system-running", "--wait"], check=False)

    def command(self, command: str | Sequence[Arg]) -> list[str]:
        """The host's command line that runs `command` inside: a list as it is, a string through `bash -e`."""
        argv = ["bash", "-ec", command] if isinstance(command, str) else [str(arg) for arg in command]
        path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
        return ["nsenter", f"--target={self.pid}", "--all", "/usr/bin/env", "-i", path, "HOME=/root", *argv]

    def run(
        self, command: str | Sequence[Arg], *, check: bool = True, input: str = "", timeout: float = 120
    ) -> Completed:
        return run(self.command(command), check=check, input=input, timeout=timeout)

    def out(self, command: str | Sequence[Arg]) -> str:
        return self.run(command).stdout.strip()

    def succeeds(self, command: str | Sequence[Arg]) -> bool:
        return self.run(command, check=False).returncode == 0

    def path(self, path: str | Path) -> Path:
        """A file of the container, as the host reaches it."""
        # Resolved inside, since from here an absolute link would lead to the host's own files.
        return Path(f"/proc/{self.pid}/root" + self.out(["realpath", "--canonicalize-missing", path]))

    def put(self, path: str | Path, content: str | bytes | Path, mode: int | None = None) -> None:
        """Writes text or bytes, or copies a file or folder of the host."""
        target = self.path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path) and content.is_dir():
            shutil.copytree(content, target, symlinks=True, dirs_exist_ok=True)
        elif isinstance(content, Path):
            shutil.copy(content, target)
        else:
            target.write_bytes(content.encode() if isinstance(content, str) else content)
        if mode is not None:
            target.chmod(mode)

    def read(self, path: str | Path) -> str:
        return self.run(["cat", path]).stdout

    def exists(self, path: str | Path) -> bool:
        return self.succeeds(["test", "-e", path])

    def attach(self, volume: Volume) -> str:
        """Makes the volume's device appear in the container, and returns its path."""
        if not self.exists(volume.device):
            self.run(["mknod", volume.device, "b", os.major(volume.number), os.minor(volume.number)])
        return volume.device

    def mount(self, volume: Volume | None = None, at: str = "/opt/etcd", options: str = "rw") -> Volume:
        """Mounts `volume`, or a new ext4 one that lasts as long as the container."""
        if volume is None:
            volume = Volume()
            self.volumes.append(volume)
        self._mount_points.add(at)
        self.run(["mount", "--mkdir", "-o", options, self.attach(volume), at])
        return volume

    def unmount(self, at: str = "/opt/etcd") -> None:
        self.run(["umount", at])

    def unit(self, name: str, unit: str = "etcd") -> str:
        """A property of a unit, such as ActiveState or MainPID."""
        return self.out(["systemctl", "show", "--value", "--property", name, unit])

    def journal(self, *units: str) -> str:
        self.run(["journalctl", "--sync"], check=False)
        return self.out(["journalctl", "--no-pager", "-o", "short-precise", *(f"-u{unit}" for unit in units)])

    def log(self) -> str:
        return self.journal("etcd", "etcd-agent")

    def cli(self, *args: Arg, check: bool = True, input: str = "", timeout: float = 120) -> Completed:
        return self.run(["etcd-agent", *args], check=check, input=input, timeout=timeout)

    def write_config(self, text: str) -> None:
        self.put(CONFIG_PATH, text)

    def start(self, state: str | None = "running", config: Config | None = None, **tables: Any) -> Self:
        """Configures, by default as an initial primary on a mount at /opt/etcd, and starts the daemon."""
        self.configure(config, **tables)
        self.run(["systemctl", "start", "etcd-agent"])
        if state:
            self.wait_state(state)
        return self

    def reboot(self) -> None:
        """An orderly reboot. Files stay; /run, mounts and links go."""
        self.run(["systemctl", "reboot"], check=False)
        self._wait_for_boot()

    def close(self) -> None:
        """Cuts the power."""
        if self._console.closed:
            return
        try:
            # Not even SIGKILL ends a process that waits on a frozen filesystem.
            for mount_point in self._mount_points:
                self.run(["fsfreeze", "--unfreeze", mount_point], check=False)
        finally:
            self._keeper.communicate(timeout=120)
            self._console.close()
            for volume in self.volumes:
                volume.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def link(*containers: Container) -> list[str]:
    """Joins containers by a bridge inside the first. Returns the address that each has on its eth0."""
    hub = containers[0]
    hub.run("ip link add br0 up type bridge")
    addresses = []
    for number, container in enumerate(containers, 1):
        pair = f"ip link add port{number} up master br0 type veth peer eth0 netns {container.pid}"
        run(["nsenter", f"--target={hub.pid}", "--net", *pair.split()])
        addresses.append(f"192.0.2.{number}")
        container.run(f"ip address add {addresses[-1]}/24 dev eth0; ip link set eth0 up")
    return addresses
