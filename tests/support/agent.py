"""The agent with the process runner, in a scratch folder, on loopback."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any, Self

from .etcd import Client, Json, etcdctl
from .host import Config, Host
from .paths import ETCD_AGENT, scratch_dir
from .ports import free_port
from .process import Arg, Completed, run, wait_until
from .tools import etcd_binary


class Agent(Host):
    """Configured but not started. By default its role is `always`, so `start()` makes a first database."""

    def __init__(self, config: Config | None = None, version: str = "3.5", **tables: Any) -> None:
        self.binary = etcd_binary(version)
        self.dir = scratch_dir()
        self.config_path = self.dir / "config.toml"
        self.log_path = self.dir / "agent.log"
        self.url = f"http://127.0.0.1:{free_port()}"
        self.peer_url = f"http://127.0.0.1:{free_port()}"
        self.client = Client(self.url)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("ETCD")}
        self.daemon: subprocess.Popen[bytes] | None = None
        self.config = {
            "etcd": {
                "name": "controller",
                "binary": self.binary,
                "client_urls": [self.url],
                "peer_urls": [self.peer_url],
            },
            "data": {"base_dir": self.dir / "volume", "software_version": "24.09", "volume": "none"},
            "role": {"mode": "always"},
            "agent": {"runner": "process", "state_dir": self.dir / "state", "runtime_dir": self.dir / "run"},
            "backup": {"dir": self.dir / "backups"},
        }
        self.base_dir.mkdir()
        self.log_path.touch()
        self.configure(config, **tables)

    @property
    def base_dir(self) -> Path:
        return Path(self.config["data"]["base_dir"])

    @property
    def data_dir(self) -> Path:
        """As configured. After an upgrade, `status()["data_dir"]` is the live one."""
        return self.base_dir / f"{self.config['data']['software_version']}/{self.config['etcd']['name']}.etcd"

    @property
    def state_dir(self) -> Path:
        return Path(self.config["agent"]["state_dir"])

    @property
    def runtime_dir(self) -> Path:
        return Path(self.config["agent"]["runtime_dir"])

    @property
    def backup_dir(self) -> Path:
        return Path(self.config["backup"]["dir"])

    def command(self, *args: Arg) -> list[str]:
        return [str(arg) for arg in (ETCD_AGENT, "--config", self.config_path, *args)]

    def cli(self, *args: Arg, check: bool = True, input: str = "", timeout: float = 120) -> Completed:
        return run(self.command(*args), check=check, input=input, timeout=timeout, env=self.env)

    def status(self) -> Json:
        """On a busy machine the daemon can miss the command's deadline, and the report then lacks its part."""
        report = super().status()
        for _ in range(3):
            if report.get("daemon") is False and self.daemon and self.daemon.poll() is None:
                report = super().status()
        return report

    def spawn(self, *args: Arg, log: bool = True) -> "subprocess.Popen[bytes]":
        """Runs a verb in the background, in a session of its own, with its output in the log."""
        with self.log_path.open("ab") as file:
            return subprocess.Popen(
                self.command(*args),
                stdin=subprocess.DEVNULL,
                stdout=file if log else None,
                stderr=file if log else None,
                env=self.env,
                start_new_session=True,
            )

    def etcdctl(self, *args: Arg, check: bool = True, input: str = "") -> Completed:
        return etcdctl(Path(self.config["etcd"]["binary"]), self.client.url, *args, check=check, input=input)

    def write_config(self, text: str) -> None:
        self.config_path.write_text(text)

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def start(self, state: str | None = "running") -> Self:
        """Starts the daemon, and waits until it listens and, unless None, for `state`."""
        assert not self.daemon, "the daemon is already running"
        daemon = self.daemon = self.spawn("run")
        wait_until(lambda: daemon.poll() is not None or self._listens(), "the daemon's socket")
        assert daemon.poll() is None, f"the daemon exited with {daemon.returncode}:\n{self.log()[-3000:]}"
        if state:
            self.wait_state(state)
        return self

    def _listens(self) -> bool:
        return f" {self.runtime_dir}/" in Path("/proc/net/unix").read_text(errors="replace")

    def stop(self, signal_number: int = signal.SIGTERM) -> int:
        """Ends the daemon, and etcd with it. Returns the daemon's exit code."""
        assert self.daemon, "the daemon is not running"
        self.daemon.send_signal(signal_number)
        code = self.daemon.wait(60)
        self.daemon = None
        return code

    def kill(self) -> None:
        """Like a power cut: SIGKILL to the daemon, etcd and every operation."""
        if self.daemon:
            self.stop(signal.SIGKILL)

        def none_left() -> bool:
            pids = self.processes()
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids

        wait_until(none_left, "the agent's processes to end")

    def processes(self) -> list[int]:
        """Those whose command line names something in this agent's own folder."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"{self.dir}/".encode() in (process / "cmdline").read_bytes():
                    found.append(int(process.name))
        return found

    def close(self) -> None:
        try:
            if self.daemon:
                self.stop()
        finally:
            self.kill()
            shutil.rmtree(self.dir, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
