"""A stand-in for StarlingX's service manager (SM), with its deadlines, retries, audits and failure count."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal

from .pacemaker import Node

PID_FILE = "/var/run/etcd.pid"
UNMANAGED = "/var/run/sm/services/etcd.unmanaged"
RESTART_REQUEST = "/var/run/sm/restart"
TOOL_LOG = "/var/run/sm/tools.log"
DEADLINE = 15
TIMED_OUT = 137
MAX_FAILURES = 2

# Like SM's own, these only leave a request and return.
TOOLS = {
    "sm-unmanage": f"touch {UNMANAGED}",
    "sm-manage": f"rm -f {UNMANAGED}",
    "sm-restart-safe": f"touch {RESTART_REQUEST}",
}


class ServiceManager:
    """`failed` is the state in which SM gives up on this controller and switches over."""

    def __init__(self, host: Node) -> None:
        self.host = host
        self.state: Literal["disabled", "enabled", "failed"] = "disabled"
        self.failures = 0
        self.calls: list[tuple[str, int]] = []
        self.watched_pid: int | None = None

    def install_tools(self) -> None:
        for name, body in TOOLS.items():
            script = f'#!/bin/sh\necho {name} >>{TOOL_LOG}\n[ "$*" = "service etcd" ] && {body}\n'
            self.host.put(f"/usr/bin/{name}", script)
        self.host.run("chmod +x /usr/bin/sm-*; mkdir -p /var/run/sm/services")

    def action(self, argument: str) -> int:
        """In a new process group, with no terminal and its output thrown away. At the deadline,
        SIGKILL goes to the script alone, so its children live on."""
        script = f"timeout --foreground --signal=KILL {DEADLINE} nice -n -1 /etc/init.d/etcd {argument}"
        script = f"SYSTEMCTL_SKIP_REDIRECT=1 setsid --wait {script} </dev/null >/dev/null 2>&1"
        code = self.host.run(f"test -e {UNMANAGED} || {script}", check=False).returncode
        self.calls.append((argument, code))
        return code

    def _is_alive(self, pid: int) -> bool:
        return self.host.run(f"kill -0 {pid}", check=False).returncode == 0

    def _read_pid_file(self) -> None:
        done = self.host.run(f"head -n1 {PID_FILE}", check=False)
        self.watched_pid = int(done.stdout) if done.stdout.strip().isdigit() else None
        if done.returncode == 0 and self.watched_pid is None:
            self.host.run(f"rm -f {PID_FILE}")

    def enable(self) -> bool:
        started = self.action("start") == 0 or self.action("start") == 0
        self.state = "enabled" if started else "failed"
        if started:
            self._read_pid_file()
        return started

    def disable(self) -> bool:
        self.watched_pid = None
        stopped = self.action("stop") == 0
        self.state = "disabled" if stopped else "failed"
        return stopped

    def _recover(self, stop_first: bool) -> None:
        self.failures += 1
        if stop_first and not self.disable():
            return
        if self.failures >= MAX_FAILURES:
            self.state = "failed"
        else:
            self.enable()

    def watch_process(self) -> None:
        """What SM does when the kernel tells it of a death. It does so for an unmanaged service too."""
        if self.state == "enabled" and self.watched_pid and not self._is_alive(self.watched_pid):
            self._recover(stop_first=False)

    def audit(self) -> None:
        self.watch_process()
        code = self.action("status")
        if self.state != "enabled":
            if code == 0 and self.state == "disabled":
                self.state = "enabled"
            return
        if code > 3:
            code = self.action("status")
        if code == 0:
            self._read_pid_file()
            self.watch_process()
        else:
            self._recover(stop_first=code > 3)

    def obey_requests(self) -> None:
        if self.host.run(f"rm {RESTART_REQUEST}", check=False).returncode == 0 and self.disable():
            self.enable()

    @contextmanager
    def supervising(self, period: float = 0.2) -> Iterator[None]:
        """Audits in the background, far more often than SM's 40 s, so that no short state goes unseen."""
        done = threading.Event()

        def loop() -> None:
            while not done.wait(period):
                self.obey_requests()
                self.audit()

        with ThreadPoolExecutor(1) as pool:
            looping = pool.submit(loop)
            try:
                yield
            finally:
                done.set()
                looping.result()
