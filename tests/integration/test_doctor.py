"""`doctor` and its fingerprint. Host files are in tests/system, and DRBD in the lab."""

import shutil
from collections.abc import Callable
from typing import Any

import pytest

from support import Agent, etcd_binary
from support.diagnosis import diagnose, expect_healthy, finding


def problems(agent: Agent) -> dict[str, str]:
    done = agent.cli("doctor", check=False)
    report = agent.json("doctor", check=False)
    found = {check["check"]: check["text"] for check in report["checks"] if check["result"] == "problem"}
    assert done.returncode == (1 if found else 0) and report["could_take_over"] == (not found)
    assert all(text in done.stdout for text in found.values())
    return found


def test_names_what_would_keep_a_standby_from_taking_over(running: Agent) -> None:
    agent = running
    agent.cli("stop")
    assert problems(agent) == {}

    agent.configure(restart={"budget": 9})
    assert "etcd-agent reload" in problems(agent)["configuration"]
    agent.cli("reload")
    assert problems(agent) == {}

    agent.configure(etcd={"client_urls": [agent.url.replace("http", "https")]})
    assert "certificates" in problems(agent)

    agent.write_config("[etcd]\nnmae = 1\n")
    assert "nmae" in problems(agent)["configuration"]


def test_checks_the_binary_against_the_data_last_seen(make_agent: Callable[..., Agent]) -> None:
    agent = make_agent(upgrade={"keep_binaries": False})
    link = agent.dir / "etcd"
    shutil.copy(etcd_binary("3.5"), link)
    agent.configure(etcd={"binary": link})
    agent.start().cli("stop")
    link.unlink()
    assert "no etcd" in problems(agent)["binary"]
    link.symlink_to(etcd_binary("3.4"))
    assert "the data is etcd 3.5's" in problems(agent)["binary"]


def test_a_known_bug_is_a_warning_that_strict_counts(make_agent: Callable[..., Agent]) -> None:
    agent = make_agent(version="3.5.16").start()
    bug = finding(expect_healthy(agent), "known-bug")
    assert "Install 3.5.23 or later" in bug["text"] and bug["next"] == "etcd-agent upgrade"
    assert agent.cli("doctor", "--quick", "--strict", check=False).returncode == 1


@pytest.mark.slow
def test_a_manager_that_is_still_held_off_is_a_warning(agent: Agent) -> None:
    agent.configure(restart={"before_maintenance": ["true"], "after_maintenance": ["false"]})
    agent.start().cli("backup", "now")
    agent.cli("restore", "--yes", check=False)
    agent.stop()
    assert finding(diagnose(agent), "manager-held-off")["result"] == "warning"


def test_the_fingerprint_follows_only_what_must_match(agent: Agent) -> None:
    def changed_by(**tables: Any) -> set[str]:
        before = agent.json("doctor", check=False)
        agent.configure(**tables)
        after = agent.json("doctor", check=False)
        parts = {name for name, _ in before["fingerprint_parts"].items() ^ after["fingerprint_parts"].items()}
        assert bool(parts) == (before["fingerprint"] != after["fingerprint"])
        return parts

    assert changed_by(role={"initial_primary": True}, data={"software_version": "25.03"}) == set()
    assert changed_by(etcd={"name": "other"}) == {"flags"}
    assert changed_by(restart={"policy": "never"}) == {"settings"}
    assert "etcd" in changed_by(etcd={"binary": etcd_binary("3.4")})
    agent.configure(etcd={"client_urls": [agent.url.replace("http", "https")]})
    untrusting = agent.json("doctor", check=False)["fingerprint_parts"]["trust"]
    agent.cli("certs", "init")
    assert agent.json("doctor", check=False)["fingerprint_parts"]["trust"] != untrusting
