"""Where the data goes, and when a first database may be made."""

import json
import shutil
import stat


def refused_start(agent):
    done = agent.cli("start", check=False)
    assert done.returncode != 0
    assert agent.status()["state"] == "failed"
    return done.stderr


def files_under(folder):
    return sorted(folder.rglob("*"))


def test_a_first_database_is_private_and_in_the_manifest(running):
    assert stat.S_IMODE(running.data_dir.stat().st_mode) == 0o700
    assert (running.data_dir / "member/snap/db").is_file()
    assert json.loads((running.base_dir / "etcd-agent.json").read_text())["live"] == "24.09/controller.etcd"
    assert "--initial-cluster-state=existing" in running.cli("flags").stdout.split()

    done = running.cli("init", "--yes", check=False)
    assert done.returncode != 0
    assert "already holds a database" in done.stderr


def test_only_init_or_the_role_makes_a_database(agent):
    agent.configure(role={"mode": "initial-primary"})
    agent.start("stopped")
    assert "etcd-agent init" in refused_start(agent)
    agent.cli("init", "--dry-run")
    assert files_under(agent.base_dir) == []

    agent.cli("stop")
    assert agent.status()["state"] == "stopped"


def test_an_emptied_volume_is_refused_until_init_is_confirmed(running):
    running.cli("stop")
    running.stop()
    for folder in (running.base_dir, running.runtime_dir):
        shutil.rmtree(folder)
    running.base_dir.mkdir()

    running.start("failed")
    assert "this host has served" in running.status()["reason"]
    assert "--yes" in running.cli("init", check=False).stderr
    assert files_under(running.base_dir) == []

    running.cli("init", "--yes")
    running.cli("start")
    assert running.client.items() == {}


def test_existing_data_is_adopted_in_place(agent, make_etcd, etcd_version):
    etcd = make_etcd(agent.data_dir)
    etcd.client.put("from", "before")
    etcd.stop()
    inode = (agent.data_dir / "member/snap/db").stat().st_ino

    assert agent.start().client.get("from") == "before"
    assert (agent.data_dir / "member/snap/db").stat().st_ino == inode
    assert (agent.base_dir / "etcd-agent.json").exists()


def test_a_folder_that_is_no_mount_point_is_never_written(agent):
    agent.configure(data={"volume": "mount", "wait": "200ms"})
    agent.start("waiting")
    assert "is not mounted" in agent.status()["reason"]
    assert "is not mounted" in refused_start(agent)
    assert agent.cli("init", check=False).returncode != 0
    assert files_under(agent.base_dir) == []
