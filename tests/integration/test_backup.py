"""Backups of real etcd, read back by an independent reader and by etcd's own tools."""

import contextlib
import json
import random
import shutil
import signal
import time

import pytest

from bench.load import encode_put, send_puts
from support import EtcdServer, Writer, free_port, holds_for, run, wait_until
from support.backups import Changes, backup_status, chains, unzstd, wait_backed_up


def newest_changes(agent):
    return Changes(agent.backup_dir / chains(agent)[-1]["timeline"])


def timelines(agent):
    return list(dict.fromkeys(chain["timeline"] for chain in chains(agent)))


def reconfigure(agent, **backup):
    agent.configure(backup=backup)
    agent.cli("reload")


@contextlib.contextmanager
def capture_away(agent):
    reconfigure(agent, enabled=False)
    wait_until(lambda: (agent.backup_dir / "capture.lock").read_text() == "", "capture to end")
    yield
    reconfigure(agent, enabled=True)


def full_revision_by_etcd(agent, chain, file):
    """Has etcd's own tool read a full snapshot."""
    file.write_bytes(unzstd((agent.backup_dir / chain["full"]).read_bytes()))
    return json.loads(agent.etcdctl("snapshot", "status", file, "-w", "json").stdout)["revision"]


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[-2] ^= 1  # the checksum: elsewhere a flip may leave the content as it was
    path.write_bytes(content)


def test_every_change_is_captured_unasked(running, etcd_version):
    client, chance = running.client, random.Random(5)
    wait_backed_up(running)
    leases = {client.grant(ttl): ttl for ttl in [600, 7000]}
    for lease in leases:
        client.put(f"/leased/{lease}", "", lease)
    began = time.time()
    for _ in range(150):
        key = f"/{chance.randrange(4)}/{chance.randrange(10)}"
        chance.choice(
            [
                lambda: client.put(
                    key, chance.randbytes(chance.randrange(3000)), chance.choice([0, *leases])
                ),
                lambda: client.put_many({f"{key}/{n}": str(n) for n in range(20)}),
                lambda: client.delete(key),
                lambda: client.delete(key[:3], prefix=True),
            ]
        )()
    client.put(b"\xff\x00binary", chance.randbytes(1_200_000))
    wait_backed_up(running)
    client.revoke(min(leases))
    wait_backed_up(running)

    changes = newest_changes(running)
    assert changes.applied_to([], 1) == client.range()
    assert changes.ttls == leases
    assert began - 0.01 <= changes.revisions[-1].time <= time.time()
    assert not changes.revisions[-1].late
    assert len(list(running.backup_dir.rglob("*.zst"))) == 2
    assert running.backup_dir.stat().st_mode & 0o077 == 0


def test_a_full_taken_under_writes_has_its_exact_revision_and_restores(running, etcd_version, scratch):
    running.client.put_many({f"/big/{n}": random.randbytes(8000) for n in range(100)})
    with Writer(running.client, period=0):
        taken = [running.json("backup", "now", "--full") for _ in range(3)]
    for result in taken:
        chain = result["chain"]
        assert full_revision_by_etcd(running, chain, scratch / "full.db") == chain["first_revision"]
        assert chain["first_revision"] <= result["revision"] <= chain["last_revision"]
    running.etcdctl("snapshot", "restore", scratch / "full.db", "--data-dir", scratch / "restored")
    with EtcdServer(scratch / "restored", etcd_version) as restored:
        assert restored.client.range() == running.client.range(revision=chain["first_revision"])

    # The newest revision is then in no key, only in the record of the compaction.
    last = running.client.delete("", prefix=True)
    running.client.compact(last)
    assert running.json("backup", "now", "--full")["chain"]["first_revision"] == last


def test_now_does_not_wait_for_the_next_flush_and_notes_the_manifest(make_agent):
    agent = make_agent(backup={"durable_within": "1h"}).start()
    wait_backed_up(agent)
    for value in "abc":
        revision = agent.client.put("key", value)
        assert agent.json("backup", "now")["revision"] == revision
        assert newest_changes(agent).revisions[-1].number == revision
    assert json.loads((agent.base_dir / "etcd-agent.json").read_text())["backed_up_revision"] == revision
    assert len(chains(agent)) == 1


def test_turned_off_it_does_only_what_it_is_asked(make_agent):
    agent = make_agent(backup={"enabled": False}).start()
    agent.client.put("a", "1")
    agent.cli("backup", "now", "--dry-run")
    assert backup_status(agent)["state"] == "off"
    assert not agent.backup_dir.exists()
    assert "no backups" in agent.cli("backup", "list").stdout
    assert agent.cli("backup", "verify", check=False).returncode != 0

    first = agent.json("backup", "now")
    start = agent.client.range()
    agent.client.put("b", "2")
    assert (first["took_full"], agent.json("backup", "now")["took_full"]) == (True, False)
    assert newest_changes(agent).applied_to(start, first["revision"]) == agent.client.range()

    agent.cli("stop")
    refused = agent.cli("backup", "now", check=False)
    assert refused.returncode != 0 and "not serving" in refused.stderr


def test_the_chain_goes_on_across_restarts_and_crashes(running):
    wait_backed_up(running)
    with Writer(running.client, period=0.005) as writer:
        running.cli("restart")
        writer.wait_for_more(20)
        running.kill()
        # What a power cut can leave at the end of the open segment.
        for segment in running.backup_dir.rglob("*_open.zst"):
            segment.write_bytes(segment.read_bytes()[:-5])
        running.start()
        writer.wait_for_more(20)
    with capture_away(running):
        missed = running.client.put("while", "away")
    wait_backed_up(running)
    changes = newest_changes(running)
    assert len(chains(running)) == 1
    assert changes.applied_to([], 1) == running.client.range()
    assert (changes.revisions[-1].number, changes.revisions[-1].late) == (missed, True)


@pytest.mark.parametrize("cause", ["compacted", "catch_up_limit"])
def test_a_gap_is_told_and_begins_a_new_chain(make_agent, cause):
    agent = make_agent(backup={"catch_up_limit": 5}).start()
    before = agent.client.put("a", "1")
    wait_backed_up(agent)
    with capture_away(agent):
        last = [agent.client.put("b", str(n)) for n in range(6)][-1]
        if cause == "compacted":
            agent.client.compact(last)
    assert cause in wait_backed_up(agent)["gap"]
    old, new = chains(agent)
    assert (old["last_revision"], new["first_revision"]) == (before, last)
    assert old["timeline"] != new["timeline"]
    assert f"revisions {before + 1} to {last - 1} are not here" in agent.cli("backup", "list").stdout
    assert cause in agent.cli("events").stdout


@pytest.mark.parametrize("other_writes", [1, 6])
def test_two_histories_of_one_database_are_never_mixed(running, scratch, other_writes):
    """As after a split brain: the volume comes back with other writes in place of those backed up."""
    running.client.put("shared", "1")
    running.stop()
    run(["cp", "-a", running.base_dir, scratch / "peer"])
    run(["cp", "-a", running.state_dir, scratch / "state"])
    running.start()
    for n in range(3):
        running.client.put("ours", str(n))
    wait_backed_up(running)
    running.stop()
    for copy, place in [(scratch / "peer", running.base_dir), (scratch / "state", running.state_dir)]:
        shutil.rmtree(place)
        shutil.move(copy, place)

    running.configure(backup={"dir": scratch / "elsewhere"})
    running.start()
    for n in range(other_writes):
        running.client.put("theirs", str(n))
    reconfigure(running, dir=running.dir / "backups")
    running.cli("backup", "now")
    *_, ours, theirs = chains(running)
    assert (ours["abandoned"], ours["last_revision"]) == (True, 5)
    assert (theirs["abandoned"], theirs["first_revision"]) == (False, running.client.revision())


def test_a_change_of_users_or_roles_brings_a_full(make_agent, etcd_version):
    agent = make_agent(backup={"auth_interval": "200ms"}).start()
    wait_backed_up(agent)
    steps = ["user add alice:secret", "role add reader", "role grant-permission reader read /a"]
    steps.append("user passwd alice --interactive=false")
    for count, step in enumerate(steps, 2):
        agent.etcdctl(*step.split(), input="changed\n")
        wait_until(lambda: len(chains(agent)) == count, f"a full after `{step}`")
    assert b"reader" in unzstd((agent.backup_dir / chains(agent)[-1]["full"]).read_bytes())
    holds_for(lambda: len(chains(agent)) == count, 1, "no further full")


def test_backups_go_on_when_auth_is_enabled_and_tokens_lapse(make_agent, etcd_version, scratch):
    (scratch / "password").write_bytes(b"p w\r\n")
    agent = make_agent(
        auth={"user": "root", "password_file": scratch / "password"}, etcd={"flags": {"bcrypt-cost": 4}}
    ).start()
    for step in [["user", "add", "root:p w"], ["user", "grant-role", "root", "root"], ["auth", "enable"]]:
        agent.etcdctl(*step)

    def put_with_lease(ttl):
        agent.client.token = None
        agent.client.token = agent.client.call("auth/authenticate", {"name": "root", "password": "p w"})[
            "token"
        ]
        return agent.client.put("key", "value", agent.client.grant(ttl))

    put_with_lease(500)
    wait_backed_up(agent)
    # Setting a password ends the user's tokens.
    agent.client.call("auth/user/changepw", {"name": "root", "password": "p w"})
    revision = put_with_lease(900)
    wait_backed_up(agent)
    assert agent.json("backup", "now", "--full")["revision"] == revision
    assert sorted(newest_changes(agent).ttls.values()) == [500, 900]

    (scratch / "password").write_text("wrong")
    refused = agent.cli("backup", "now", check=False)
    assert refused.returncode != 0 and "cannot log in to etcd as root" in refused.stderr


def test_a_member_that_has_lost_its_quorum_can_be_backed_up(running):
    revision = running.client.put("key", "value")
    running.client.call("cluster/member/add", {"peerURLs": [f"http://127.0.0.1:{free_port()}"]})
    wait_until(lambda: "leader" not in running.client.status(), "the leader to step down")
    taken = running.json("backup", "now", "--full")
    assert taken["chain"]["first_revision"] == revision
    assert "no leader" in taken["warnings"][0]


def test_fulls_follow_the_interval_and_old_chains_go(make_agent):
    agent = make_agent(backup={"full_interval": "1s", "keep": 2}).start()
    seen = set()

    def rotated():
        listed = chains(agent)
        seen.update(chain["full"] for chain in listed)
        return len(seen) >= 4 and len(listed) == 2

    with Writer(agent.client):
        wait_until(rotated, "four fulls, of which two are kept")
    agent.stop()
    assert agent.json("backup", "verify")["ok"]


def test_a_long_chain_brings_a_full_and_the_size_is_bounded(make_agent):
    agent = make_agent(backup={"max_size": "1MiB", "auth_interval": "200ms"}).start()
    wait_backed_up(agent)
    for _ in range(6):
        for _ in range(6):
            agent.client.compact(agent.client.put("key", random.randbytes(50_000)) - 1)
            agent.cli("backup", "now")
        agent.client.call("maintenance/defragment")
    wait_until(lambda: "the chain has grown" in agent.cli("events").stdout, "a full for the chain's size")

    def stored():
        with contextlib.suppress(FileNotFoundError):
            return sum(path.stat().st_size for path in agent.backup_dir.rglob("*.zst"))

    wait_until(lambda: (stored() or 1 << 30) <= 1.1 * (1 << 20), "the repository to fit its limit")
    assert agent.json("backup", "verify")["chains"][-1]["verified_revision"] == agent.client.revision()


def test_damage_is_named_and_a_good_chain_is_not_pruned_for_a_bad_one(running):
    wait_backed_up(running)
    running.client.put("key", "value")
    good = chains(running)[0]["full"]
    bad = running.json("backup", "now", "--full")["chain"]["full"]
    flip_a_byte(running.backup_dir / bad)
    failed = running.cli("backup", "verify", "--json", check=False)
    assert failed.returncode != 0 and bad in failed.stderr
    assert [chain["verified_revision"] for chain in json.loads(failed.stdout)["chains"]] == [2, None]

    reconfigure(running, keep=1)
    wait_until(lambda: len(chains(running)) == 1, "pruning")
    assert chains(running)[0]["full"] not in [good, bad]
    assert running.json("backup", "verify")["ok"]


def test_a_failing_directory_shows_in_status_and_spares_etcd(running):
    wait_backed_up(running)
    pid = running.etcd_pid
    running.backup_dir.rename(running.dir / "moved")
    running.backup_dir.write_text("not a directory")
    running.client.put("key", "value")
    wait_until(lambda: backup_status(running)["state"] == "failing", "the failure to show")
    assert "backups are failing" in running.cli("status", check=False).stdout
    assert str(running.backup_dir) in running.cli("backup", "now", check=False).stderr
    running.wait_status(state="running", pid=pid)

    running.backup_dir.unlink()
    assert wait_backed_up(running)["full_revision"] == 2
    assert running.json("backup", "verify")["ok"]


def test_a_backup_killed_at_any_moment_leaves_a_sound_repository(make_agent):
    agent = make_agent(backup={"enabled": False, "keep": 2}).start()
    for n in range(4):
        agent.client.put_many({f"/{n}/{m}": random.randbytes(8000) for m in range(100)})
    began = time.monotonic()
    agent.cli("backup", "now", "--full")
    duration = time.monotonic() - began
    for step in range(12):
        agent.client.put("step", str(step))
        process = agent.spawn("backup", "now", "--full")
        time.sleep(duration * step / 8)
        process.send_signal(signal.SIGKILL)
        process.wait()
        assert agent.json("backup", "verify")["ok"]
    assert agent.json("backup", "now", "--full")["revision"] == agent.client.revision()
    assert (len(chains(agent)), len(timelines(agent))) == (2, 1)
    assert not list(agent.backup_dir.glob("*/.full*"))


@pytest.mark.slow
def test_a_compaction_that_overtakes_a_live_watch_is_a_told_gap(running, etcd_version):
    wait_backed_up(running)
    running.daemon.send_signal(signal.SIGSTOP)
    try:
        send_puts(running.url, [encode_put("key", "x" * 15_000)] * 4000)  # more than every buffer on the way
        running.client.compact(running.client.revision())
    finally:
        running.daemon.send_signal(signal.SIGCONT)
    assert "compacted" in wait_backed_up(running)["gap"]
    old, new = chains(running)
    assert old["last_revision"] < new["first_revision"] == running.client.revision()
    assert running.json("backup", "verify")["ok"]


@pytest.mark.slow
def test_each_of_many_leases_has_its_ttl(running, etcd_version):
    wait_backed_up(running)
    leases = {running.client.grant(ttl): ttl for ttl in range(1000, 2500)}
    with capture_away(running):
        for lease in leases:
            running.client.put(f"/{lease}", "", lease)
    wait_backed_up(running)
    assert newest_changes(running).ttls == leases


@pytest.mark.slow
def test_the_daemon_notes_its_progress_in_the_manifest(running):
    wait_backed_up(running)
    revision = running.client.put("key", "value")
    manifest = running.base_dir / "etcd-agent.json"
    wait_until(lambda: json.loads(manifest.read_text())["backed_up_revision"] == revision, "the manifest")
