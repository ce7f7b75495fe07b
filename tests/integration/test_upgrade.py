"""Upgrades and rollbacks between real etcd 3.4.23, 3.5.16 and 3.5.30."""

import shutil
import urllib.request

import pytest

from support import Writer, etcd_binary, holds_for, wait_until
from support.alarms import raise_alarm
from support.etcd import prefix_range
from support.tls import etcdctl_flags, use_https
from support.versions import faulty_etcd, other_controller, serving_version, use_binary

slow = pytest.mark.slow


@pytest.fixture
def old(make_agent):
    """Serving on 3.4."""
    agent = make_agent(version="3.4").start()
    agent.client.put("/before", "the original value")
    return agent


@pytest.fixture
def upgraded(old):
    use_binary(old, "3.5")
    old.cli("upgrade", "--yes")
    return old


def refusal(agent, *verb):
    done = agent.cli(*verb, check=False)
    assert done.returncode != 0, done.stdout
    return done.stderr


def warnings(agent):
    return " ".join(agent.status().get("warnings", []))


def side_dirs(agent):
    return [path.name for path in agent.data_dir.parent.glob("controller.etcd.*")]


def version_file(agent):
    return (agent.data_dir / "version.txt").read_text()


def data_of_plain_etcd(agent, make_etcd, version="3.4"):
    etcd = make_etcd(agent.data_dir, version)
    etcd.client.put("/before", "the original value")
    etcd.stop()
    etcd.log_path.unlink()


@pytest.mark.parametrize("target, release", [("3.5", "3.5.30"), pytest.param("3.5.16", "3.5.16", marks=slow)])
def test_upgrade_write_roll_back_and_every_write_is_there(old, target, release):
    client = old.client
    client.put("/doomed", "x")
    inode = (old.data_dir / "member/snap/db").stat().st_ino
    use_binary(old, target)
    with Writer(client) as writer:
        assert old.json("upgrade", "--dry-run")["to"] == release
        assert "--yes" in refusal(old, "upgrade")
        assert serving_version(old) == "3.4.23"

        assert "compared equal" in old.cli("upgrade", "--yes").stdout
        assert serving_version(old) == release
        assert version_file(old) == f"{release}/etcd3"
        assert (old.data_dir / "member/snap/db").stat().st_ino == inode and side_dirs(old) == []
        assert "already" in old.cli("upgrade", "--yes").stdout

        lease = client.grant(3600)
        client.put("/leased", "x", lease)
        keyless_lease = client.grant(3600)
        client.put_many({"/together/a": "1", "/together/b": "2"})
        client.delete("/doomed")
        # Compacting what capture has yet to read would break the change stream.
        client.compact(old.json("backup", "now")["revision"])
        client.call("auth/role/add", {"name": "added"})
        expected = [item for item in client.range() if not item.key.startswith(b"/writer/")]
        cluster = client.status()["header"]["cluster_id"]

        done = old.cli("rollback", "--yes").stdout
        writer.wait_for_more()
    assert "and the changes since" in done
    assert serving_version(old) == "3.4.23" and version_file(old) == "3.4.23/etcd3"
    assert writer.lost() == []
    assert [item for item in client.range() if not item.key.startswith(b"/writer/")] == expected
    assert {int(item["ID"]) for item in client.call("lease/leases")["leases"]} == {lease, keyless_lease}
    assert client.call("auth/role/list")["roles"] == ["added"]
    assert client.status()["header"]["cluster_id"] == cluster
    assert len(side_dirs(old)) == 1
    assert "nothing to roll back" in refusal(old, "rollback", "--yes")


@slow
def test_a_store_that_is_read_in_several_ranges_has_each_key_compared_once(old):
    for batch in range(800):
        old.client.put_many({f"/many/{batch}/{number}": "v" for number in range(125)})
    old.client.call("kv/deleterange", prefix_range("/many/1"))  # some of the keys that the ranges end at
    use_binary(old, "3.5")
    assert f"{(800 - 111) * 125 + 1} keys compared equal" in old.cli("upgrade", "--yes").stdout.replace(
        ",", ""
    )


def test_a_package_that_replaces_the_binary_does_not_upgrade_the_data(make_agent):
    agent = make_agent()
    packaged = agent.dir / "etcd"
    shutil.copy(etcd_binary("3.4"), packaged)
    use_binary(agent, packaged)
    agent.start()
    packaged.unlink()
    packaged.symlink_to(etcd_binary("3.5"))
    agent.cli("restart")
    assert serving_version(agent) == "3.4.23"
    wait_until(lambda: "Run `etcd-agent upgrade`" in warnings(agent), "status to say what to run")


def test_without_a_matching_binary_the_start_is_refused_until_the_upgrade(agent, make_etcd):
    data_of_plain_etcd(agent, make_etcd)
    agent.start("failed")
    assert "etcd-agent upgrade" in agent.status()["reason"]
    agent.cli("upgrade", "--yes")
    assert serving_version(agent) == "3.5.30"
    assert agent.client.get("/before") == "the original value"

    assert "no etcd 3.4" in refusal(agent, "rollback", "--yes")
    stage = agent.dir / "releases/3.4.23/stage0/usr/bin"
    stage.mkdir(parents=True)
    (stage / "etcd").symlink_to(etcd_binary("3.4"))
    agent.configure(upgrade={"binaries": [agent.dir / "releases"]})
    agent.client.put("/after", "x")
    assert "from the present data" in agent.cli("rollback", "--yes").stdout
    assert serving_version(agent) == "3.4.23"
    assert agent.client.items() == {"/before": "the original value", "/after": "x"}


def test_patch_releases_just_start(running):
    running.client.put("/key", "value")
    use_binary(running, "3.5.16")
    running.cli("reload")
    running.cli("restart")
    assert serving_version(running) == "3.5.16" and version_file(running) == "3.5.16/etcd3"
    assert running.client.get("/key") == "value"


def test_consent_in_advance_upgrades_once_and_respects_a_rollback(old):
    use_binary(old, "3.5")
    old.configure(upgrade={"automatic": True})
    with Writer(old.client) as writer:
        old.cli("reload")
        wait_until(lambda: "upgraded from etcd 3.4" in old.cli("events").stdout, "the upgrade", 120)
        assert serving_version(old) == "3.5.30"
        old.cli("rollback", "--yes")
        wait_until(lambda: "been rolled back" in warnings(old), "status to say why it stays")
    assert serving_version(old) == "3.4.23"
    assert writer.lost() == []


@slow
def test_consent_in_advance_covers_a_start_with_only_the_new_binary(make_agent, make_etcd):
    agent = make_agent(upgrade={"automatic": True})
    data_of_plain_etcd(agent, make_etcd)
    agent.start()
    assert serving_version(agent) == "3.5.30"
    assert agent.client.get("/before") == "the original value"


@slow
def test_an_upgrade_of_a_stopped_etcd_leaves_it_stopped(old):
    old.cli("stop")
    use_binary(old, "3.5")
    old.cli("upgrade", "--yes")
    holds_for(lambda: old.status()["state"] == "stopped", 1, "etcd is stopped")
    old.cli("start")
    assert serving_version(old) == "3.5.30"
    assert old.client.get("/before") == "the original value"


def test_a_failed_rehearsal_does_not_touch_etcd(old):
    pid = old.etcd_pid
    use_binary(old, faulty_etcd(old, on_a_copy="echo 'panic: no good' >&2; exit 2"))
    message = refusal(old, "upgrade", "--yes")
    assert "rehearsal failed" in message and "no good" in message
    assert old.etcd_pid == pid and side_dirs(old) == []


GARBLE = "LC_ALL=C sed -i 's/the original value/THE GARBLED VALUES/g' \"$data/member/snap/db\""


@pytest.mark.parametrize(
    "fault, cause",
    [(GARBLE, "the data differs"), pytest.param("exit 1", "did not start", marks=slow)],
    ids=["garbles", "dies"],
)
def test_a_failure_after_the_switch_puts_everything_back(old, fault, cause):
    use_binary(old, faulty_etcd(old, on_live_data=fault))
    with Writer(old.client) as writer:
        message = refusal(old, "upgrade", "--yes")
        writer.wait_for_more()
    assert cause in message and "Everything is back at etcd 3.4" in message
    assert serving_version(old) == "3.4.23"
    assert old.client.get("/before") == "the original value"
    assert writer.lost() == []


def test_the_path_is_checked_before_anything_happens(running):
    future = running.dir / "etcd-3.6"
    future.write_text("#!/bin/sh\necho 'etcd Version: 3.6.14'\n")
    future.chmod(0o755)
    use_binary(running, future)
    assert "3.5.32 or a later 3.5 release, and this host has only 3.5.30" in refusal(
        running, "upgrade", "--yes"
    )
    use_binary(running, "3.4")
    assert "newer than 3.4.23" in refusal(running, "upgrade", "--yes")
    assert "nothing to roll back" in refusal(running, "rollback", "--yes")


@slow
def test_flags_and_alarms_are_checked_before_anything_happens(old):
    pid = old.etcd_pid
    use_binary(old, "3.5")
    old.configure(etcd={"flags": {"debug": False}})
    assert "removed this flag" in refusal(old, "upgrade", "--yes")
    old.configure(etcd={"flags": None})
    raise_alarm(old.client, "CORRUPT")
    assert "alarm" in refusal(old, "upgrade", "--yes")
    assert old.etcd_pid == pid


def v2(agent, method, key, body=None):
    request = urllib.request.Request(f"{agent.url}/v2/keys/{key}", body, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return response.read().decode()


def test_v2_keys_are_reported_and_dropped_only_on_request(make_agent):
    agent = make_agent(version="3.4", etcd={"flags": {"enable-v2": True, "snapshot-count": 20}}).start()
    v2(agent, "PUT", "flannel/config", b"value=in a raft snapshot")
    v2(agent, "PUT", "gone", b"value=x")
    for number in range(30):
        agent.client.put("/filler", str(number))
    v2(agent, "PUT", "late", b"value=in the WAL")
    v2(agent, "DELETE", "gone")

    use_binary(agent, "3.5")
    assert "2 keys (/flannel/config, /late)" in agent.cli("upgrade", "--yes").stderr
    assert "in the WAL" in v2(agent, "GET", "late")
    assert "would be lost: the v2 store has 2 keys" in refusal(agent, "rollback", "--yes")
    assert serving_version(agent) == "3.5.30"
    assert "not carried over" in agent.cli("rollback", "--yes", "--accept-loss").stdout
    assert agent.client.get("/filler") == "29"


@slow
def test_rollback_across_a_gap_in_the_change_stream_loses_nothing(upgraded, make_agent):
    other = other_controller(make_agent, upgraded)
    upgraded.stop()
    other.start()
    with Writer(other.client) as writer:
        writer.wait_for_more()
        other.client.compact(other.client.delete("/before"))
        other.stop()
        upgraded.start()
        assert "from the present data" in upgraded.cli("rollback", "--yes").stdout
    assert serving_version(upgraded) == "3.4.23"
    assert writer.lost() == [] and upgraded.client.get("/before") is None


@slow
def test_relabelled_data_keeps_users_and_leases_and_can_be_upgraded_again(upgraded):
    lease = upgraded.client.grant(3600)
    upgraded.client.put("/leased", "x", lease)
    upgraded.etcdctl("user", "add", "root:pass word")
    upgraded.etcdctl("user", "grant-role", "root", "root")
    for _ in range(3):  # a term that the new log does not reach
        upgraded.cli("restart")
    upgraded.configure(upgrade={"keep_backup_for": "1ms"})
    upgraded.cli("tend-upgrades")
    assert "from the present data" in upgraded.cli("rollback", "--yes").stdout
    assert "To stay, point etcd.binary" in upgraded.cli("tend-upgrades").stdout
    assert upgraded.client.range("/leased")[0].lease == lease
    upgraded.etcdctl("auth", "enable")
    upgraded.etcdctl("--user=root:pass word", "auth", "disable")

    upgraded.cli("upgrade", "--yes")
    revision = upgraded.client.put("/once", "x")
    upgraded.cli("restart")
    assert upgraded.client.revision() == revision, "no entry is applied twice"


@slow
def test_data_that_holds_something_unknown_is_not_relabelled(upgraded):
    upgraded.configure(upgrade={"keep_backup_for": "1ms"})
    upgraded.cli("tend-upgrades")
    upgraded.cli("stop")
    db = upgraded.data_dir / "member/snap/db"
    db.write_bytes(db.read_bytes().replace(b"members_removed", b"members_unknown"))
    assert 'holds "members_unknown"' in refusal(upgraded, "rollback", "--yes")
    assert side_dirs(upgraded) == []


@slow
def test_the_old_etcd_is_never_left_to_apply_a_password_of_the_new(old):
    use_binary(old, faulty_etcd(old))
    old.configure(upgrade={"keep_binaries": False, "binaries": [etcd_binary("3.4")]})
    old.cli("upgrade", "--yes")
    old.configure(etcd={"flags": {"backend-batch-interval": "1h"}}, backup={"enabled": False})
    old.cli("reload")
    old.cli("restart")
    old.client.compact(old.client.put("/commits", "the db"))
    old.client.call("auth/user/add", {"name": "root", "password": "pass word"})
    old.kill()
    faulty_etcd(old, on_a_copy="exit 1")
    assert "only etcd 3.5 can apply the password" in refusal(old, "rollback", "--yes")


@slow
def test_rollback_of_unreadable_data_says_what_would_be_lost(upgraded):
    revision = upgraded.client.put("/after", "x")
    upgraded.cli("backup", "now")
    upgraded.cli("stop")
    shutil.rmtree(upgraded.data_dir / "member/wal")
    assert f"would be lost: any write after revision {revision}" in refusal(upgraded, "rollback", "--yes")
    assert side_dirs(upgraded) == []
    upgraded.cli("rollback", "--yes", "--accept-loss")
    upgraded.cli("start")
    assert serving_version(upgraded) == "3.4.23"
    assert upgraded.client.get("/after") == "x" and upgraded.client.revision() > revision


@slow
def test_the_backup_from_before_an_upgrade_is_released_in_time(upgraded):
    def pins():
        return [pin for chain in upgraded.json("backup", "list")["chains"] for pin in chain["pins"]]

    upgraded.cli("tend-upgrades")
    assert pins() == ["last-of-etcd-3.4"]
    upgraded.configure(upgrade={"keep_backup_for": "1ms"})
    upgraded.cli("tend-upgrades")
    assert pins() == []


@slow
def test_data_that_kubernetes_marks_as_v2_is_refused(make_agent, make_etcd):
    agent = make_agent(version="3.4")
    data_of_plain_etcd(agent, make_etcd)
    (agent.data_dir / "version.txt").write_bytes(b"\xef\xbb\xbf3.4.23/etcd2\r\n")
    agent.start("failed")
    assert "v2 store" in agent.status()["reason"]
    (agent.data_dir / "version.txt").write_bytes(b"3.4.23/etcd3\r\n")
    agent.cli("start")
    assert agent.client.get("/before") == "the original value"


@slow
def test_upgrade_and_rollback_with_tls_and_passwords(make_agent, scratch):
    (scratch / "password").write_text("first")
    agent = make_agent(version="3.4", etcd={"flags": {"bcrypt-cost": 4}})
    tls = etcdctl_flags(use_https(agent, auth={"user": "root", "password_file": scratch / "password"}))
    agent.start()
    for step in [["user", "add", "root:first"], ["user", "grant-role", "root", "root"], ["auth", "enable"]]:
        agent.etcdctl(*tls, *step)
    use_binary(agent, "3.5")
    agent.cli("upgrade", "--yes")
    for step in [
        ["user", "add", "later:second"],
        ["user", "grant-role", "later", "root"],
        ["put", "key", "x"],
    ]:
        agent.etcdctl(*tls, "--user=root:first", *step)
    assert "and the changes since" in agent.cli("rollback", "--yes").stdout
    assert version_file(agent) == "3.4.23/etcd3"
    assert agent.etcdctl(*tls, "--user=later:second", "get", "key", "--print-value-only").stdout == "x\n"
