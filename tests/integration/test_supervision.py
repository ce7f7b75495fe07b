"""Probes and the restart policy."""

import os
import signal
import socket
import sys
from urllib.parse import urlsplit

import pytest

from support import free_port, holds_for, is_alive, wait_until

QUICK = {"period": "100ms", "timeout": "500ms", "failures": 2}


def probed(agent, kind):
    return wait_until(lambda: agent.status()["probes"].get(kind, {}).get("ok"), f"a good {kind} probe")


def etcd_behind(agent, prologue):
    """Configures an etcd that first runs some Python, in the same process."""
    wrapper = agent.dir / "etcd"
    wrapper.write_text(
        f"#!{sys.executable}\nimport os, sys, time\nbegan = time.monotonic()\n"
        f"if not {{'--version', '--help'}} & set(sys.argv):\n    {prologue}\n"
        f"os.execv('{agent.binary}', sys.argv)\n"
    )
    wrapper.chmod(0o755)
    agent.configure(etcd={"binary": wrapper})


def test_a_hung_etcd_is_replaced(agent, etcd_version):
    agent.configure(probes={"liveness": QUICK, "hang_after": "1s"})
    pid = agent.start().etcd_pid
    agent.client.put("key", "value")
    os.kill(pid, signal.SIGSTOP)
    agent.wait_restarted(pid)
    assert not is_alive(pid)
    assert agent.client.get("key") == "value"
    assert any("hung" in event["text"] for event in agent.json("events") if event["kind"] == "restart")


def test_an_etcd_that_lingers_after_a_sigterm_is_ended_and_not_taken_for_hung(agent):
    # It would wait for twice its election timeout and 5 s more.
    agent.configure(probes={"liveness": QUICK}, etcd={"flags": {"election-timeout": 1000}})
    pid = agent.start().etcd_pid
    with agent.client.watch():
        os.kill(pid, signal.SIGTERM)
        assert agent.wait_restarted(pid)["restarts_by_cause"] == {"exit": 1}
    assert any("from outside" in event["text"] for event in agent.json("events"))


def test_the_manager_is_let_go_on_after_a_killed_operation(agent):
    told, works = agent.dir / "told", agent.dir / "works"
    agent.configure(
        restart={
            "before_maintenance": f"echo before >> {told}; kill -9 $PPID",
            "after_maintenance": f"echo after >> {told}; test -e {works}",
        }
    )
    agent.start().cli("backup", "now")
    assert agent.cli("restore", "--yes", check=False).returncode == -signal.SIGKILL
    wait_until(lambda: "after_maintenance fails" in str(agent.status()["warnings"]), "the hook's failure")
    works.touch()
    agent.cli("defrag")
    assert "after_maintenance" not in str(agent.status()["warnings"])
    assert told.read_text().split()[:3] == ["before", "after", "after"]


def test_a_short_silence_is_forgiven(agent):
    agent.configure(probes={"liveness": QUICK, "hang_after": "2min"})
    pid = agent.start().etcd_pid
    os.kill(pid, signal.SIGSTOP)
    agent.wait_state("degraded")
    os.kill(pid, signal.SIGCONT)
    agent.wait_status(state="running", pid=pid, restarts=0)


def test_probes_change_no_key_and_ignore_proxies(agent, etcd_version):
    nowhere = f"http://127.0.0.1:{free_port()}"
    agent.env |= {name: nowhere for name in ["http_proxy", "https_proxy", "all_proxy", "ALL_PROXY"]}
    agent.env |= {"no_proxy": "", "NO_PROXY": ""}
    agent.configure(probes={"liveness": {"http": "/health"}})
    agent.start()
    probed(agent, "liveness")
    probed(agent, "readiness")
    assert agent.client.revision() == 1


def test_a_command_decides_readiness(agent):
    ready = agent.dir / "ready"
    agent.configure(probes={"readiness": {"period": "100ms", "command": ["test", "-e", ready]}})
    pid = agent.start("degraded").etcd_pid
    ready.touch()
    agent.wait_status(state="running", pid=pid)


def test_an_alarm_degrades_and_is_no_cause_for_a_restart(agent, etcd_version):
    agent.configure(probes={"readiness": {"period": "100ms"}}, space={"clear_nospace": False})
    pid = agent.start().etcd_pid
    alarm = {"memberID": agent.client.status()["header"]["member_id"], "alarm": "NOSPACE"}
    agent.client.call("maintenance/alarm", alarm | {"action": "ACTIVATE"})
    wait_until(lambda: "NOSPACE" in agent.wait_state("degraded")["reason"], "the alarm as the reason")
    agent.client.call("maintenance/alarm", alarm | {"action": "DEACTIVATE"})
    agent.wait_status(state="running", pid=pid)


def test_a_slow_start_that_makes_progress_is_not_killed(agent):
    etcd_behind(agent, "while time.monotonic() - began < 3: pass")
    agent.configure(probes={"startup": {"period": "200ms", "timeout": "200ms", "failures": 8}})
    assert agent.start().status()["restarts"] == 0


def test_a_start_that_makes_no_progress_is_killed(agent):
    once = agent.dir / "once"
    etcd_behind(agent, f"os.path.exists('{once}') or os.mkdir('{once}') or time.sleep(600)")
    agent.configure(probes={"startup": {"period": "200ms", "timeout": "200ms", "failures": 8}})
    agent.start()
    assert any("no progress" in event["text"] for event in agent.json("events") if event["kind"] == "restart")


@pytest.mark.parametrize(
    "restart, restarted_after, left_after, rule",
    [
        ({"policy": "on-failure"}, [signal.SIGKILL], signal.SIGTERM, "restart.policy"),
        ({"policy": "never"}, [], signal.SIGKILL, "restart.policy"),
        ({"owner": "manager"}, [], signal.SIGKILL, "restart.owner"),
        ({"budget": 2, "backoff": "10ms"}, [signal.SIGTERM, signal.SIGKILL], signal.SIGKILL, "budget"),
    ],
)
def test_the_policy_decides_what_is_restarted(agent, restart, restarted_after, left_after, rule):
    agent.configure(restart=restart)
    pid = agent.start().etcd_pid
    for number in restarted_after:
        os.kill(pid, number)
        pid = agent.wait_restarted(pid)["pid"]

    os.kill(pid, left_after)
    assert rule in agent.wait_state("failed")["reason"]
    assert not agent.client.serves()
    agent.cli("start")
    assert agent.client.serves()


def test_a_hung_etcd_is_left_to_the_manager_that_owns_restarts(agent):
    agent.configure(probes={"liveness": QUICK, "hang_after": "1s"}, restart={"owner": "manager"})
    pid = agent.start().etcd_pid
    os.kill(pid, signal.SIGSTOP)
    assert "hung" in agent.wait_state("failed")["reason"]
    holds_for(lambda: is_alive(pid), 0.5, "etcd is left alone")
    agent.cli("stop")
    assert not is_alive(pid)


def test_a_crash_loop_backs_off_and_fails_with_etcds_own_error(agent, etcd_version):
    agent.configure(etcd={"log_file": agent.dir / "etcd.log"}, restart={"budget": 3, "backoff": "50ms"})
    with socket.create_server(("127.0.0.1", urlsplit(agent.peer_url).port)):
        status = agent.start("failed").status()
    assert "address already in use" in status["reason"]
    assert status["restarts"] == 3
    delays = [e["text"].rpartition("restarting ")[2] for e in agent.json("events") if e["kind"] == "restart"]
    assert delays == ["at once", "in 50ms", "in 100ms"]

    agent.cli("start")
    assert agent.client.serves()
