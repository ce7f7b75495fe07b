"""Platform upgrades: one writable copy of the data whatever software_version says, and clean-up."""

import os
import shutil
from pathlib import Path

from support import Writer
from support.versions import other_controller


def databases(agent):
    return sorted(Path(root) for root, _, files in os.walk(agent.base_dir) if "db" in files)


def move_to_release(agent, release):
    agent.stop()
    agent.configure(data={"software_version": release})
    agent.start()


def test_controllers_on_different_releases_fail_over_back_and_forth(running, make_agent):
    old = running
    new = other_controller(make_agent, old, data={"software_version": "25.03"})
    with Writer(old.client) as writer:
        for leaving, arriving in [(old, new), (new, old), (old, new)]:
            leaving.stop()
            arriving.start()
            writer.wait_for_more()
    assert writer.lost() == []
    assert os.readlink(old.base_dir / "25.03") == "24.09"
    assert databases(old) == [old.data_dir / "member/snap"]


def test_an_aborted_upgrade_keeps_its_writes_and_clean_takes_only_the_link(running):
    (running.base_dir / "25.03/controller.etcd").mkdir(parents=True)  # as Puppet does
    move_to_release(running, "25.03")
    assert running.data_dir.resolve() == running.base_dir / "24.09/controller.etcd"
    running.client.put("/written", "on the new release")
    assert running.json("clean", "--yes")["remove"] == []

    move_to_release(running, "24.09")
    running.cli("clean", "--yes")
    assert not (running.base_dir / "25.03").exists()
    assert running.client.get("/written") == "on the new release"
    assert databases(running) == [running.data_dir / "member/snap"]


def test_clean_removes_what_it_knows_and_nothing_that_is_live_or_linked(running):
    base, live = running.base_dir, running.data_dir
    running.client.put("/key", "value")
    running.cli("backup", "now")
    running.cli("restore", "--yes")
    (kept,) = live.parent.glob("*.kept-*")
    for stale in ["22.12", "23.09", "26.03"]:
        shutil.copytree(live / "member/snap", base / stale / "controller.etcd/member/snap")
    (base / "previous").symlink_to("23.09")
    (base / "25.03").symlink_to("24.09")
    (base / "25.09").symlink_to("24.09")
    (base / "db").symlink_to("25.09")
    (base / "notes").mkdir()
    move_to_release(running, "26.03")
    assert running.status()["data_dir"] == str(live)
    before = sorted(base.rglob("*"))

    assert running.json("clean", "--older-than", "1h", "--yes")["remove"] == []
    assert "--older-than" in running.cli("clean", "--older-than", "", "--yes", check=False).stderr
    assert "--yes" in running.cli("clean", check=False).stderr
    planned = running.json("clean", "--dry-run")
    assert sorted(base.rglob("*")) == before
    stale_copies = [base / "22.12/controller.etcd", base / "26.03/controller.etcd"]
    assert {Path(item["path"]) for item in planned["remove"]} == {kept, base / "25.03", *stale_copies}

    running.cli("clean", "--yes")
    assert sorted(path.name for path in base.iterdir() if path.is_dir()) == [
        "23.09",
        "24.09",
        "25.09",
        "db",
        "notes",
        "previous",
    ]
    assert databases(running) == [base / "23.09/controller.etcd/member/snap", live / "member/snap"]
    running.cli("restart")
    assert running.data_dir.resolve() == live
    assert running.client.get("/key") == "value"


def test_clean_refuses_while_the_live_data_is_gone(running):
    running.stop()
    kept = running.data_dir.with_name("controller.etcd.kept-20270101T000000Z")
    running.data_dir.rename(kept)
    refused = running.cli("clean", "--yes", check=False)
    assert refused.returncode != 0 and "missing or damaged" in refused.stderr
    assert (kept / "member").exists()
