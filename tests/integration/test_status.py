"""`status`, `events` and progress, as people see them."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess

from support import wait_until
from support.tls import client_of, use_https

AGE = r"(just now|[\dsm. ]+ ago)"


def lines_of(host):
    head, *rest = host.cli("status").stdout.splitlines()
    return {"state": head} | {line[:15].strip(): line[15:] for line in reversed(rest)}


def test_status_reads_at_a_glance_with_and_without_the_daemon(agent):
    assert "etcd-agent install" in agent.cli("status").stdout
    use_https(agent)
    revision = client_of(agent.start()).put("key", "value")
    agent.cli("backup", "now")
    lasting = {
        "role": "always running",
        "volume": re.escape(str(agent.base_dir)),
        "backup": rf"revision {revision} saved {AGE}; full snapshot {AGE}",
        "tls": r"\w+\.crt expires in 36\dd",
    }
    serving = {
        "state": "running: etcd answers and commits writes",
        "etcd": r"3\.5\.\d+ at .* started .* ago",
        "space": r"\d+ KiB of [\d.]+ .iB \(0%\)",
        "probes": r"liveness passed in [\d.]+ ms",
    }

    def wait_for(expected):
        seen = {}

        def shown():
            seen.update(lines_of(agent))
            return all(re.match(pattern, seen.get(label, "")) for label, pattern in expected.items())

        with contextlib.suppress(AssertionError):
            wait_until(shown)
        assert shown(), seen

    wait_for(lasting | serving)
    agent.cli("stop")
    agent.stop()
    wait_for(
        lasting | {"state": "stopped: ", "etcd": r"not running; 3\.5\.\d+", "warning": "the daemon is away"}
    )


def test_events_outlive_the_daemon_and_stay_bounded(agent):
    agent.start().cli("pause")
    agent.kill()
    assert "were paused" in agent.cli("events").stdout

    old = json.dumps({"format": 1, "time": 0, "kind": "old", "text": "x" * 1000}) + "\n"
    for _ in range(3):
        with (agent.state_dir / "events.jsonl").open("a") as file:
            file.write(old * 260)
        agent.cli("resume")
    assert sum(file.stat().st_size for file in agent.state_dir.glob("events*")) < 600_000
    assert "were paused" not in agent.cli("events").stdout
    assert [event["kind"] for event in agent.json("events", "--last", 2)] == ["old", "pause"]


def test_a_slow_command_shows_progress_at_a_terminal_and_clears_it(agent, cleanup):
    agent.configure(probes={"hang_after": "1h", "stall_after": "1h"})
    pid = agent.start().etcd_pid
    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    os.kill(pid, signal.SIGSTOP)
    command = subprocess.Popen(agent.command("backup", "now"), stdout=subprocess.PIPE, stderr=terminal)
    os.close(terminal)
    shown = b""
    while not re.search(rb"\([\d.]+s\)", shown):
        shown += os.read(screen, 4096)
    os.kill(pid, signal.SIGCONT)
    output, _ = command.communicate(timeout=120)
    with contextlib.suppress(OSError):  # at the end of a terminal's output
        while more := os.read(screen, 4096):
            shown += more
    assert b"\x1b" not in output and shown.rpartition(b"s)")[2].startswith(b"\r\r\x1b[K")
