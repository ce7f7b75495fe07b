"""Real members in network namespaces, with peer TLS and a writer at each."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import holds_for, wait_until
from support.tools import etcd_binary

slow = pytest.mark.slow


def kept_dirs(member):
    return list(member.data_dir.parent.glob("*.kept-*/member"))


def test_members_start_in_any_order_and_a_wiped_leader_heals(make_cluster):
    cluster = make_cluster()
    a, b, c = cluster.members
    c.start("degraded")
    waiting = c.status()
    assert "unreachable: a, b" in waiting["reason"]
    assert "--election-timeout" not in c.cli("flags").stdout
    a.start(None)
    b.start(None)
    cluster.wait_whole()
    assert c.status()["pid"] == waiting["pid"]
    assert len({member.status()["database"] for member in cluster.members}) == 1

    writers = cluster.writers()
    leader = cluster.leader()
    old_id = leader.client.status()["header"]["member_id"]
    leader.kill()
    shutil.rmtree(leader.data_dir)
    leader.start(None)
    cluster.wait_whole()
    assert leader.client.status()["header"]["member_id"] != old_id
    cluster.assert_nothing_lost(writers)


def test_lost_quorum_is_named_and_recovered_only_on_command(make_cluster):
    cluster = make_cluster(probes={"hang_after": "2s", "stall_after": "3s"}).start()
    a, b, c = cluster.members
    assert "has a quorum" in a.cli("member", "recover", "--yes", check=False).stderr
    a.client.put("before", "the loss")
    pid = a.status()["pid"]
    b.kill()
    c.kill()
    wait_until(lambda: "unreachable: b, c" in a.status()["reason"], "the lost members to be named")
    assert "no leader" in a.cli("member", "remove", "b", "--yes", check=False).stderr
    assert a.cli("member", "recover", check=False).returncode != 0
    assert (a.status()["state"], a.status()["pid"]) == ("degraded", pid)

    a.cli("member", "recover", "--yes")
    a.client.put("after", "the recovery")
    b.start(None)
    c.start(None)
    cluster.wait_whole()
    for member in [b, c]:
        assert member.client.items() == {"before": "the loss", "after": "the recovery"}
        assert kept_dirs(member)


@slow
def test_a_partition_and_a_killed_leader_lose_nothing(make_cluster, etcd_version):
    cluster = make_cluster("abcde", etcd_version).start()
    writers = cluster.writers()
    leader = cluster.leader()
    minority = [leader, cluster.others(leader)[0]]
    cluster.network.cut_off(*(member.name for member in minority))
    cluster.leader(cluster.others(*minority))
    assert "unreachable" in leader.wait_state("degraded")["reason"]
    cluster.network.cut_off()
    cluster.wait_whole()
    assert [member.status()["restarts"] for member in cluster.members] == [0] * 5

    os.kill(cluster.leader().status()["pid"], signal.SIGKILL)
    cluster.wait_whole()
    cluster.assert_nothing_lost(writers)


@slow
def test_everything_loses_power_at_once(make_cluster, etcd_version):
    cluster = make_cluster(
        version=etcd_version, probes={"startup": {"failures": 2}, "hang_after": "1s"}
    ).start()
    writers = cluster.writers()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda member: member.kill(), cluster.members))
    first, *rest = cluster.members
    pid = first.start("degraded").status()["pid"]
    with pytest.raises(AssertionError):
        first.wait_status(timeout=8, other_than_pid=pid)
    for member in rest:
        member.start(None)
    cluster.wait_whole()
    cluster.assert_nothing_lost(writers)


@slow
def test_a_damaged_member_waits_for_the_others_and_keeps_its_files(make_cluster, etcd_version):
    cluster = make_cluster(version=etcd_version).start()
    a, b, c = cluster.members
    a.client.put("key", "value")
    c.cli("backup", "now")
    for member in cluster.members:
        member.stop()
    shutil.rmtree(c.data_dir / "member/wal")
    assert "no other member answers" in c.start("waiting").status()["reason"]
    a.start(None)
    b.start(None)
    cluster.wait_whole()
    assert c.client.get("key") == "value"
    assert kept_dirs(c)


@slow
def test_a_lone_member_grows_to_three_and_shrinks(make_cluster, etcd_version):
    cluster = make_cluster(version=etcd_version)
    a, b, c = cluster.members
    table = a.config["cluster"]
    a.configure(cluster=None)
    a.start()
    assert "--election-timeout=50" in a.cli("flags").stdout
    writers = cluster.writers([a])
    a.configure(cluster=table)
    a.cli("reload")
    a.cli("restart")
    for member in [b, c]:
        member.configure(cluster={"bootstrap": False})
        member.start(None)
    cluster.wait_whole()
    assert any("is a voter" in event["text"] for event in c.json("events"))

    b.cli("stop")
    assert "no quorum" in a.cli("member", "remove", "c", "--yes", check=False).stderr
    b.cli("start")
    cluster.wait_whole()
    a.cli("member", "move-leader", "c")
    assert c.leads()
    a.cli("member", "remove", "c", "--yes")
    assert "was removed" in c.wait_state("waiting")["reason"]
    cluster.wait_whole([a, b])
    a.cli("member", "add", "c")
    cluster.wait_whole()
    a.cli("member", "replace", "b", "--yes")
    cluster.wait_whole()
    assert kept_dirs(b)
    cluster.assert_nothing_lost(writers)


@slow
def test_a_changed_peer_url_is_applied(make_cluster):
    cluster = make_cluster().start()
    c = cluster.members[2]
    moved = c.peer_url.replace("2380", "2381")
    for member in cluster.members:
        member.configure(cluster={"members": {"c": moved}})
        member.cli("reload")
    c.cli("restart")
    wait_until(lambda: c.json("member", "list")["members"][2]["peer_url"] == moved, "the new URL")
    cluster.wait_whole()


@slow
def test_old_members_that_ran_on_elsewhere_join_the_recovered_cluster(make_cluster):
    cluster = make_cluster().start()
    a, b, c = cluster.members
    cluster.network.cut_off("a")
    a.wait_state("degraded")
    a.cli("member", "recover", "--yes")
    a.client.put("recovered", "yes")
    cluster.network.cut_off()
    cluster.wait_whole()
    assert b.client.get("recovered") == c.client.get("recovered") == "yes"


@slow
def test_restarts_and_defragmentations_take_turns(make_cluster):
    cluster = make_cluster().start()
    writers = cluster.writers()
    for verb in ["restart", "defrag"]:
        with ThreadPoolExecutor() as pool:
            commands = [pool.submit(member.cli, verb) for member in cluster.members]
            while not all(command.done() for command in commands):
                ended = [member for member in cluster.members if not member.json("status")["pid"]]
                assert len(ended) <= 1 or any(member.json("status")["pid"] for member in ended)
            for command in commands:
                command.result()
    cluster.wait_whole()
    cluster.assert_nothing_lost(writers)

    leader = cluster.leader()
    rest = cluster.others(leader)
    leader.cli("stop")
    assert any(member.leads() for member in rest), "it hands over, with no wait for an election"
    assert f"{leader.name} must be healthy first" in rest[0].cli("restart", check=False).stderr


@slow
def test_only_the_leader_takes_backups(make_cluster):
    cluster = make_cluster().start()

    def takers():
        return [member for member in cluster.members if member.status()["backup"]["state"] == "capturing"]

    wait_until(lambda: takers() == [cluster.leader()], "the leader alone to capture")
    successor = cluster.others(cluster.leader())[0]
    successor.cli("member", "move-leader", successor.name)
    wait_until(lambda: takers() == [successor], "the backups to move with the lead")


@slow
def test_a_follower_takes_the_backups_while_the_leaders_daemon_does_not(make_cluster, etcd_version):
    cluster = make_cluster(version=etcd_version).start()
    leader = cluster.leader()
    first, second = cluster.others(leader)

    def state(member):
        return member.status()["backup"]["state"]

    holds_for(lambda: state(first) == state(second) == "idle", 8)
    os.kill(leader.daemon.pid, signal.SIGSTOP)
    try:
        revision = leader.client.put("written", "while its daemon is away")
        wait_until(lambda: first.status()["backup"].get("revision") == revision, "a stand-in", 120)
        assert state(second) == "idle" and leader.leads()
    finally:
        os.kill(leader.daemon.pid, signal.SIGCONT)
    wait_until(lambda: (state(leader), state(first)) == ("capturing", "idle"), "the leader to take over", 120)


@slow
def test_a_removed_member_stays_out_while_there_is_no_leader(make_cluster, etcd_version):
    cluster = make_cluster("abcd", etcd_version).start()
    a, b, told, untold = cluster.members
    untold.stop()
    for member in [untold, told]:
        a.cli("member", "remove", member.name, "--yes")
    told.wait_state("waiting")
    told.stop()
    b.kill()
    wait_until(lambda: not a.leads() and a.status()["state"] == "degraded", "the quorum to be lost")

    assert "was removed" in untold.start("waiting").status()["reason"]
    a.kill()
    assert "was removed" in told.start("waiting").status()["reason"]
    assert untold.status()["restarts"] == 0


@slow
def test_recovery_finds_the_furthest_among_restarted_survivors(make_cluster, etcd_version):
    cluster = make_cluster("abcde", etcd_version).start()
    behind, ahead, *lost = cluster.members
    behind.stop()
    cluster.leader(cluster.others(behind)).client.put("last", "write")
    assert ahead.client.get("last") == "write"
    for member in [*lost, ahead]:
        member.stop()
    for member in [behind, ahead]:
        member.start("degraded")
    assert "b has later data" in behind.cli("member", "recover", "--yes", check=False).stderr
    ahead.cli("member", "recover", "--yes")
    cluster.wait_whole([behind, ahead])
    assert behind.client.get("last") == "write"


@slow
def test_a_rolling_upgrade_from_3_4_to_3_5(make_cluster):
    cluster = make_cluster(version="3.4").start()
    writers = cluster.writers()
    for member in cluster.members:
        member.configure(etcd={"binary": etcd_binary("3.5")})
        member.cli("reload")
    first = cluster.others(cluster.leader())[0]
    first.cli("upgrade", "--yes")
    first.cli("restart")
    assert first.status()["version"].startswith("3.5")
    first.cli("rollback", "--yes")
    assert first.status()["version"].startswith("3.4")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda member: member.cli("upgrade", "--yes", timeout=300), cluster.members))
    cluster.wait_whole()
    assert {member["version"][:3] for member in first.json("member", "list")["members"]} == {"3.5"}
    cluster.assert_nothing_lost(writers)


@slow
def test_a_host_with_a_database_of_its_own_is_named_and_left_alone(make_cluster):
    cluster = make_cluster()
    a, b, c = cluster.members
    table = c.config["cluster"]
    c.configure(cluster=None)
    c.start().client.put("own", "data")
    c.stop()
    for member in [a, b]:
        member.start(None)
    cluster.leader([a, b])
    c.configure(cluster=table)
    c.start()
    for member in cluster.members:
        wait_until(lambda: "in different clusters" in str(member.status()["warnings"]), "a warning")
    assert c.client.get("own") == "data"
    assert not any(c.status()["restarts_by_cause"].get(cause) for cause in ["crash", "hang"])
