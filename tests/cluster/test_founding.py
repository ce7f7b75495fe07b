"""Blank hosts found a cluster only when nothing says that there is one."""

import shutil

import pytest

from support import holds_for, wait_until

slow = pytest.mark.slow


def wait_reason(member, text):
    wait_until(lambda: text in member.status()["reason"], f"{member.name} to say: {text}")
    assert member.status()["state"] == "waiting"


def reinstall(member):
    member.kill()
    for folder in [member.base_dir, member.state_dir, member.runtime_dir, member.backup_dir]:
        shutil.rmtree(folder, ignore_errors=True)
    member.base_dir.mkdir()


@slow
def test_a_blank_majority_that_is_cut_off_waits(make_cluster):
    cluster = make_cluster().start()
    a, b, c = cluster.members
    cluster.network.cut_off("c")
    for member in [a, b]:
        reinstall(member)
    for member in [a, b]:
        wait_reason(member.start(None), f"{c.peer_url} cannot be reached")

    cluster.network.cut_off()
    wait_reason(a, "cannot join")
    c.kill()
    wait_reason(a, "has heard the cluster serve")


def test_init_founds_a_cluster_without_a_host_that_is_off(make_cluster):
    cluster = make_cluster()
    a, b, _ = cluster.members
    cluster.network.cut_off("c")
    for member in [a, b]:
        member.start(None)
    wait_reason(a, "cannot be reached")
    a.cli("init", "--yes")
    cluster.leader([a, b])


@slow
def test_backups_at_the_remote_forbid_a_second_founding(make_cluster, scratch):
    (scratch / "remote").mkdir()
    cluster = make_cluster(backup={"remote": scratch / "remote"}).start()
    # An upload is no backup while it is still in its hidden folder.
    wait_until(lambda: list((scratch / "remote").glob("[!.]*/*/full_*.zst")), "a backup at the remote")
    for member in cluster.members:
        member.kill()
    reinstall(cluster.members[0])
    wait_reason(cluster.members[0].start(None), "holds backups")


@slow
def test_a_member_keeps_its_data_from_a_second_founding(make_cluster):
    cluster = make_cluster().start()
    a, b, c = cluster.members
    c.client.put("only", "here")
    c.stop()
    for member in [a, b]:
        reinstall(member)
    for member in [a, b]:
        member.start(None)
    cluster.leader([a, b])
    wait_reason(c.start(None), "founded the cluster again")

    (c.state_dir / "host.json").write_text("damaged")
    a.cli("stop")  # b has no leader now, and c's vote would give it one
    holds_for(lambda: c.status()["state"] == "waiting", 6, "c keeps out")
    b.cli("stop")
    c.cli("restore", "--from", c.data_dir / "member/snap/db", "--yes")
    for member in [a, b]:
        member.cli("start")
        wait_until(member.client.serves, "a member to rejoin")
        assert member.client.items() == {"only": "here"}
