"""Quota, waste and NOSPACE, on real etcd."""

import datetime
import shutil

import pytest

from support import Writer, holds_for, wait_until
from support.alarms import accepts_writes, alarms, raise_alarm, write_until_nospace
from support.backups import wait_backed_up

MiB = 1 << 20
SMALL_QUOTA = {"flags": {"quota-backend-bytes": 4 * MiB}}
# A filling db has enough waste for an ordinary defragmentation, which would race with the alarm.
NO_DEFRAG = {"defrag": False}
NO_RELIEF = NO_DEFRAG | {"clear_nospace": False}


def db_size(agent):
    return int(agent.client.status()["dbSize"])


def make_waste(agent):
    for number in range(40):
        agent.client.put("/big", str(number).ljust(100_000, "x"))
    agent.client.compact(agent.client.put("/big", "small"))


def warns(agent, text):
    return any(text in warning for warning in agent.status().get("warnings", []))


def test_defrag_gives_the_waste_back_while_a_client_writes(running):
    make_waste(running)
    pid = running.etcd_pid
    with Writer(running.client) as writer:
        assert "would defragment" in running.cli("defrag", "--dry-run").stdout
        assert db_size(running) > 3 * MiB
        done = running.json("defrag")
        writer.wait_for_more()
    assert done["size_after"] < MiB < done["size_before"]
    assert writer.lost() == []
    assert running.etcd_pid == pid
    wait_until(
        lambda: running.status().get("space", {}).get("db_size", MiB) < MiB, "status to show the new size"
    )
    assert 16 * MiB <= running.status()["space"]["quota"] <= 2048 * MiB


def test_waste_is_given_back_unasked_but_only_within_the_window(make_agent):
    later = datetime.datetime.now() + datetime.timedelta(hours=6)
    window = f"{later:%H}:00-{later:%H}:30"
    agent = make_agent(
        space={"min_waste": "1MiB", "check_interval": "200ms", "defrag_window": window}
    ).start()
    make_waste(agent)
    with Writer(agent.client, period=0.1):  # etcd counts freed pages only at later commits
        wait_until(
            lambda: "window is closed" in agent.status().get("space", {}).get("defrag", ""), "the reason"
        )
    assert db_size(agent) > 3 * MiB
    agent.configure(space={"defrag_window": None})
    agent.cli("reload")
    wait_until(lambda: db_size(agent) < MiB, "a defragmentation")


def test_nospace_clears_itself_and_the_history_is_in_the_backup(make_agent, etcd_version):
    agent = make_agent(etcd=SMALL_QUOTA, space=NO_DEFRAG).start()
    pid = agent.etcd_pid
    wait_backed_up(agent)
    early = agent.client.put("/filler/0", "early")
    write_until_nospace(agent.client)
    wait_until(lambda: accepts_writes(agent.client), "NOSPACE to be cleared")
    assert db_size(agent) < MiB
    assert agent.wait_state("running")["pid"] == pid
    agent.cli("restore", "--revision", early, "--yes")
    assert agent.client.get("/filler/0") == "early"


def test_a_quota_full_of_live_data_is_reported_once_and_cleared_after_a_deletion(make_agent):
    agent = make_agent().start()
    for number in range(10):
        agent.client.put(f"/filler/{number}", "x" * 500_000)
    agent.stop()
    agent.configure(etcd=SMALL_QUOTA)
    agent.start()
    write_until_nospace(agent.client)
    wait_until(lambda: warns(agent, "live data alone fills"), "the warning")
    assert warns(agent, "% of its quota")
    holds_for(lambda: agent.cli("events").stdout.count("live data alone") == 1, 5, "no further attempt")
    assert alarms(agent.client) == ["NOSPACE"]

    agent.client.delete("/filler/", prefix=True)
    wait_until(lambda: accepts_writes(agent.client), "NOSPACE to be cleared")
    wait_until(lambda: not warns(agent, "quota"), "the warnings to go")


def test_corrupt_is_never_disarmed(running):
    raise_alarm(running.client, "CORRUPT")
    raise_alarm(running.client, "NOSPACE")
    refused = running.cli("defrag", check=False)
    assert refused.returncode != 0 and "CORRUPT" in refused.stderr
    assert sorted(alarms(running.client)) == ["CORRUPT", "NOSPACE"]


def test_history_that_is_not_backed_up_is_compacted_only_on_request(make_agent):
    agent = make_agent(etcd=SMALL_QUOTA, space=NO_RELIEF).start()
    agent.stop()
    shutil.rmtree(agent.backup_dir, ignore_errors=True)
    agent.backup_dir.write_text("not a directory")
    agent.start()
    early = agent.client.put("/filler/0", "early")
    write_until_nospace(agent.client)

    as_the_daemon = agent.cli("defrag", "--keep-nospace", "--without-backup", check=False)
    assert as_the_daemon.returncode != 0 and "clear_nospace is off" in as_the_daemon.stderr
    refused = agent.cli("defrag", check=False)
    assert refused.returncode != 0 and "--without-backup" in refused.stderr
    assert agent.client.get("/filler/0", revision=early) == "early"
    agent.cli("defrag", "--without-backup")
    assert accepts_writes(agent.client)


@pytest.mark.slow
def test_pause_leaves_nospace_alone_until_resume(make_agent):
    agent = make_agent(etcd=SMALL_QUOTA).start()
    agent.cli("pause")
    write_until_nospace(agent.client)
    holds_for(lambda: alarms(agent.client) == ["NOSPACE"], 4, "the alarm")
    agent.cli("resume")
    wait_until(lambda: accepts_writes(agent.client), "NOSPACE to be cleared")


@pytest.mark.slow
def test_a_larger_quota_clears_nospace_and_keeps_the_history(make_agent):
    agent = make_agent(etcd=SMALL_QUOTA, space=NO_RELIEF).start()
    early = agent.client.put("/filler/0", "early")
    write_until_nospace(agent.client)
    holds_for(lambda: alarms(agent.client) == ["NOSPACE"], 3, "the alarm")
    agent.stop()
    agent.configure(etcd={"flags": {"quota-backend-bytes": 64 * MiB}}, space={"clear_nospace": True})
    agent.start()
    wait_until(lambda: accepts_writes(agent.client), "NOSPACE to be cleared")
    assert agent.client.get("/filler/0", revision=early) == "early"
