"""kill -9 at every step of a backup, restore or repair leaves the old state or the new."""

import os
import shutil

import pytest

from support import wait_until
from support.backups import wait_backed_up
from support.damage import db_of
from support.killing import RENAMES, Step, steps

SCOPES = ["the swap", pytest.param("everything", marks=pytest.mark.slow)]


def steps_of(scope, agent):
    if scope == "everything":
        return steps()
    members = [agent.data_dir / "member", f"{agent.data_dir}.staging/member"]
    return steps(RENAMES, [*members, agent.base_dir / "etcd-agent.json"])


def test_the_manager_gets_etcd_back_only_once_a_killed_restore_has_been_finished(agent):
    told = agent.dir / "told"
    agent.configure(restart={"after_maintenance": f"cat {agent.base_dir}/etcd-agent.json >> {told}"})
    agent.start().cli("backup", "now")
    step = Step(",".join(RENAMES), 1, [agent.data_dir / "member"])
    step.run(agent, "restore", "--yes")
    assert step.killed
    manifest = wait_until(lambda: told.exists() and told.read_text(), "the hook to run")
    assert '"intent": null' in manifest and '"swap"' not in manifest


def forget_kept(agent):
    for kept in agent.data_dir.parent.glob("*.kept-*"):
        shutil.rmtree(kept)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("scope", SCOPES)
def test_restore(running, scope):
    wait_backed_up(running)
    revision = running.client.put("key", "restored")
    running.cli("backup", "now")
    running.configure(backup={"enabled": False})
    running.cli("reload")
    outcomes = set()
    for step in steps_of(scope, running):
        running.client.put("key", "replaced")
        step.run(running, "restore", "--revision", revision, "--yes")
        running.cli("start")
        value = running.client.get("key")
        assert value == "restored" or (step.killed and value == "replaced"), step
        assert len(list(running.data_dir.parent.glob("*.kept-*/member"))) == (value == "restored"), step
        outcomes.add((step.killed, value))
        forget_kept(running)
    assert {(True, "restored"), (False, "restored")} <= outcomes
    assert list(running.data_dir.parent.iterdir()) == [running.data_dir]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_restore_on_a_new_host(running, make_agent):
    running.client.put("key", "restored")
    running.cli("backup", "now")
    for step in steps():
        with make_agent(backup={"enabled": False}) as fresh:
            step.run(fresh, "restore", "--from", running.backup_dir, "--yes")
            fresh.cli("restore", "--from", running.backup_dir, "--yes")
            assert fresh.start().client.items() == {"key": "restored"}, step


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("scope", SCOPES)
def test_repair(running, scope):
    running.cli("backup", "now")
    for step in steps_of(scope, running):
        revision = running.client.put("key", str(step))
        running.cli("stop")
        os.truncate(db_of(running.data_dir), 100)
        step.run(running, "repair", "--yes")
        running.cli("start")
        assert (running.client.get("key"), running.client.revision()) == (str(step), revision)
        [kept] = running.data_dir.parent.glob("*.kept-*/member/snap/db")
        assert kept.stat().st_size == 100, step
        forget_kept(running)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_backup(agent):
    agent.configure(backup={"enabled": False, "keep": 2})
    agent.start().cli("backup", "now")
    for step in steps():
        revision = agent.client.put("key", str(step))
        step.run(agent, "backup", "now", "--full")
        agent.cli("backup", "verify")
        agent.cli("backup", "now")
        assert agent.json("backup", "drill")["revision"] == revision, step
