"""The daemon and the operator's verbs, on the process runner."""

import fcntl
import os
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from support import Writer, free_port, holds_for, is_alive, wait_until
from support.paths import ETCD_AGENT_SERVICE


def test_a_killed_etcd_comes_back_with_every_write(running, etcd_version):
    status = running.status()
    assert (status["goal"], status["restarts"], status["data_dir"]) == ("run", 0, str(running.data_dir))
    assert running.client.status()["version"].startswith(etcd_version)

    with Writer(running.client) as writer:
        os.kill(status["pid"], signal.SIGKILL)
        assert running.wait_restarted(status["pid"])["restarts"] == 1
        writer.wait_for_more()
    assert writer.lost() == []
    restarts = [event["text"] for event in running.json("events") if event["kind"] == "restart"]
    assert restarts == ["etcd was killed by SIGKILL; restarting at once"]


def test_each_verb_returns_when_it_has_happened(running, etcd_version):
    first = running.etcd_pid
    running.cli("start")
    assert running.etcd_pid == first

    with Writer(running.client) as writer, running.client.watch():
        running.cli("stop")
        assert not is_alive(first)
    status = running.status()
    assert (status["state"], status["goal"], status["pid"]) == ("stopped", "stop", None)
    running.cli("stop")

    running.cli("start")
    assert writer.lost() == []
    second = running.etcd_pid
    running.cli("restart")
    assert not is_alive(second)
    assert running.client.serves()
    assert running.status()["restarts"] == 0


def test_etcd_ends_with_the_daemon_and_the_goal_outlives_it(running):
    running.client.put("key", "value")
    pid = running.etcd_pid
    assert running.stop() == 0
    assert not is_alive(pid)

    pid = running.start().etcd_pid
    running.stop(signal.SIGKILL)
    wait_until(lambda: not is_alive(pid), "etcd to end with the daemon")
    assert running.start().client.get("key") == "value"

    running.cli("stop")
    running.stop()
    running.start("stopped")
    holds_for(lambda: running.status()["state"] == "stopped", 0.5, "etcd stays stopped")


def test_a_standby_waits_to_be_told(agent):
    agent.configure(role={"mode": "initial-primary"})
    agent.start("stopped")
    assert "HA manager" in agent.status()["reason"]
    agent.cli("init")
    assert agent.status()["state"] == "stopped"
    agent.cli("start")
    assert agent.client.serves()


def test_a_pause_suspends_restarts_until_resume(running):
    pid = running.etcd_pid
    running.cli("pause")
    assert running.status()["paused"]
    os.kill(pid, signal.SIGKILL)
    assert "resume" in running.wait_state("waiting")["reason"]
    assert not running.client.serves()
    running.cli("resume")
    running.wait_restarted(pid)


def test_one_daemon_owns_a_private_socket(running):
    assert stat.S_IMODE((running.runtime_dir / "control").stat().st_mode) == 0o600
    done = running.cli("run", check=False)
    assert done.returncode != 0
    assert "another etcd-agent" in done.stderr
    assert running.status()["daemon"]


def test_etcd_gets_its_flags_alone_and_logs_to_a_file(agent, etcd_version):
    log = agent.dir / "logs/etcd.log"
    # etcd exits if a variable repeats a flag.
    agent.env["ETCD_NAME"] = "other"
    agent.configure(etcd={"log_file": log}, service={"environment": {"GOMAXPROCS": "2"}})
    expected = agent.cli("flags").stdout.splitlines()
    process = Path(f"/proc/{agent.start().etcd_pid}")

    assert (process / "cmdline").read_text().split("\0")[1:-1] == expected
    assert "GOMAXPROCS=2" in (process / "environ").read_text().split("\0")
    assert (process / "fd/2").readlink() == log
    assert "listen-client-urls" in log.read_text()


def test_ipv6_is_served_and_probed(agent):
    agent.client.url = f"http://[::1]:{free_port()}"
    agent.configure(etcd={"client_urls": [agent.client.url], "peer_urls": [f"http://[::1]:{free_port()}"]})
    agent.start().client.put("key", "value")
    wait_until(lambda: agent.status()["probes"].get("readiness", {}).get("ok"), "a good probe")


def test_a_restart_says_that_edits_are_not_in_force(running):
    assert running.cli("restart").stderr == ""
    running.configure(etcd={"flags": {"max-txn-ops": 200}})
    assert "etcd-agent reload" in running.cli("restart").stderr


def test_a_restart_does_not_start_what_the_manager_has_stopped(agent):
    agent.configure(restart={"command": ["true"]})
    agent.start().cli("stop")
    assert "active controller" in agent.cli("restart", check=False).stderr
    assert agent.status()["state"] == "stopped"


@pytest.mark.slow
def test_a_managers_failed_start_does_not_take_back_a_later_one(agent):
    agent.configure(role={"mode": "initial-primary"})
    agent.cli("init")
    agent.configure(data={"volume": "mount", "wait": "10m"})
    agent.start("stopped")
    places = ["--runtime-dir", agent.runtime_dir, "--state-dir", agent.state_dir]
    manager = subprocess.Popen([ETCD_AGENT_SERVICE, *places, "--timeout", "10m", "start"])
    agent.wait_state("waiting")

    # It is let go only to see the stop, and is held again before it acts on that.
    manager.send_signal(signal.SIGSTOP)
    agent.cli("stop")
    with (agent.runtime_dir / "records.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        manager.send_signal(signal.SIGCONT)
        opened = Path(f"/proc/{manager.pid}/fd")
        wait_until(lambda: lock.name in map(os.path.realpath, opened.iterdir()), "it to want the lock")
        manager.send_signal(signal.SIGSTOP)
        wait_until(lambda: "T (stopped)" in (opened.parent / "status").read_text(), "it to be held")
    agent.configure(data={"volume": "none"})
    agent.cli("reload")
    agent.cli("start")
    manager.send_signal(signal.SIGCONT)

    assert manager.wait(60) != 0
    assert agent.status()["goal"] == "run"
