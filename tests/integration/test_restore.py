"""restore, backup export and backup drill."""

import contextlib
import json
import os
import random
import shutil
import time
from pathlib import Path

import pytest

from support import SOURCE, Agent, Client, KeyValue, run, wait_until
from support.backups import chains, wait_backed_up
from support.damage import db_of, flip, flip_in
from support.etcd import encode, prefix_range

BUMP = 1_000_000_000


def granted_ttl(client: Client, lease: int) -> int:
    return int(client.call("lease/timetolive", {"ID": lease}).get("grantedTTL", 0))


def kept_dirs(agent: Agent) -> list[Path]:
    return sorted(agent.data_dir.parent.glob("*.kept-*"))


def back_up(agent: Agent, *options: str) -> None:
    agent.cli("backup", "now", *options)


class Workload:
    """Random writes of every kind. `states` has etcd's own account of each revision."""

    def __init__(self, agent: Agent, seed: int) -> None:
        self.agent, self.client, self.chance = agent, agent.client, random.Random(seed)
        self.states: dict[int, list[KeyValue]] = {}
        self.ttls: dict[int, int] = {}
        self.leases: list[int] = []
        self.compacted = 0

    def key(self) -> bytes:
        return f"/{self.chance.choice('abcd')}/{self.chance.randrange(12)}".encode() + b"\xff\0"

    def put(self, key: bytes) -> dict[str, object]:
        value = self.chance.randbytes(self.chance.choice([0, 1, 40, 900, 9000]))
        lease = self.chance.choice([0, 0, *self.leases])
        return {"key": encode(key), "value": encode(value), "lease": lease}

    def step(self) -> None:
        chance, client = self.chance, self.client
        weights = {
            "put": 40,
            "delete": 12,
            "range": 3,
            "txn": 20,
            "grant": 5,
            "revoke": 3,
            "compact": 2,
            "full": 1,
        }
        [kind] = chance.choices(list(weights), list(weights.values()))
        if kind == "put":
            client.call("kv/put", self.put(self.key()))
        elif kind == "delete":
            client.delete(self.key())
        elif kind == "range":
            client.delete(self.key()[:3], prefix=True)
        elif kind == "txn":
            keys = sorted({self.key() for _ in range(6)})
            gone = self.key()[:3]
            ops = [{"request_put": self.put(key)} for key in keys if not key.startswith(gone)]
            ops.insert(chance.randrange(len(ops) + 1), {"request_delete_range": prefix_range(gone)})
            exists = {"key": encode(self.key()), "target": "VERSION", "result": "GREATER", "version": 0}
            client.call("kv/txn", {"compare": [exists], "success": ops, "failure": ops[:2]})
        elif kind == "grant":
            ttl = chance.randrange(5000, 9000)
            self.leases.append(client.grant(ttl))
            self.ttls[self.leases[-1]] = ttl
        elif kind == "revoke" and self.leases:
            client.revoke(self.leases.pop(chance.randrange(len(self.leases))))
        elif kind == "compact" and client.revision() > self.compacted:
            back_up(self.agent)
            self.compacted = client.revision()
            client.compact(self.compacted)
        elif kind == "full":
            back_up(self.agent, "--full")
        self.states[client.revision()] = client.range()


def check_random_restores(agent: Agent, seed: int, steps: int, restores: int) -> None:
    agent.configure(backup={"keep": 1000})
    wait_backed_up(agent.start())
    load = Workload(agent, seed)
    for _ in range(steps):
        load.step()
    back_up(agent)
    agent.stop()
    original = agent.dir / "original"
    shutil.copytree(agent.backup_dir, original)
    agent.configure(backup={"enabled": False})
    agent.start()

    for revision in [max(load.states), *load.chance.sample(sorted(load.states), restores - 1)]:
        bump = load.chance.random() < 0.5
        agent.cli(
            "restore", "--from", original, "--revision", revision, "--yes", *[] if bump else ["--no-bump"]
        )
        expected = load.states[revision]
        assert agent.client.range() == expected, f"seed {seed}, revision {revision}"
        assert agent.client.revision() > BUMP if bump else agent.client.revision() == revision
        for lease in {item.lease for item in expected} - {0}:
            ended = [] if lease in load.leases else [30]
            assert granted_ttl(agent.client, lease) in [load.ttls[lease], *ended]
        # etcd goes on from there as it would have.
        for item in expected[:2]:
            agent.client.put(item.key, "again")
            [now] = agent.client.range(item.key)
            assert (now.create_revision, now.version) == (item.create_revision, item.version + 1)
    agent.client.compact(agent.client.put("last", "write"))
    agent.etcdctl("defrag")
    agent.cli("verify")


def test_random_histories_come_back_exactly(agent, etcd_version):
    check_random_restores(agent, seed=int(etcd_version[-1]), steps=120, restores=3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [10, 11])
def test_long_random_histories_come_back_exactly(agent, etcd_version, seed):
    check_random_restores(agent, seed, steps=600, restores=20)


def test_a_restore_asks_first_keeps_the_old_data_and_makes_watchers_list_again(running, etcd_version):
    client = running.client
    wait_backed_up(running)
    wanted = client.put("key", "wanted")
    mistake = client.put("key", "mistake")
    back_up(running)
    running.etcdctl("snapshot", "save", running.dir / "commit.db")  # so that the db alone has the mistake
    pid = running.etcd_pid

    plan = running.json("restore", "--revision", wanted, "--dry-run")
    assert (plan["revision"], plan["replaced_revision"], plan["kept"]) == (wanted, mistake, None)
    refusal = running.cli("restore", "--revision", wanted, check=False)
    assert refusal.returncode != 0 and "is lost" in refusal.stderr and "--yes" in refusal.stderr
    assert (running.etcd_pid, client.get("key")) == (pid, "mistake")
    assert list(running.data_dir.parent.iterdir()) == [running.data_dir]

    kept = Path(running.json("restore", "--revision", wanted, "--yes")["kept"])
    assert (client.get("key"), client.revision()) == ("wanted", mistake + BUMP)
    with client.watch("key", mistake + 1) as watch:
        assert int(watch.next()["compact_revision"]) == mistake + BUMP

    # The new history is backed up apart from the old, and the kept db undoes the restore.
    wait_until(lambda: [chain["generation"] for chain in chains(running)][-1] == 2, "a new chain")
    running.cli("restore", "--from", db_of(kept), "--yes")
    assert client.get("key") == "mistake" and client.revision() > 2 * BUMP
    assert len(kept_dirs(running)) == 2


def test_restore_to_a_time(running):
    wait_backed_up(running)
    running.client.put("key", "before")
    back_up(running)
    moment = int(time.time()) + 1
    time.sleep(max(0, moment + 0.1 - time.time()))
    running.client.put("key", "after")
    back_up(running)

    def revision_at(text):
        return running.json("restore", "--time", text, "--dry-run")["revision"]

    assert revision_at(time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))) == 2
    assert revision_at("0s ago") == 3
    running.cli("restore", "--time", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment)), "--yes")
    assert running.client.get("key") == "before"


@pytest.mark.slow
def test_restore_to_a_time_after_a_failover_and_back(agent, scratch):
    def back_up_on(controller):
        agent.configure(backup={"enabled": False, "dir": str(scratch / "both" / controller)})
        back_up(agent)

    def plan(moment, source):
        return agent.json("restore", "--time", moment, "--from", scratch / source, "--dry-run")

    agent.configure(backup={"enabled": False})
    agent.start()
    back_up_on("a")
    on_b = agent.client.put("key", "on b")
    back_up_on("b")
    on_a = agent.client.put("key", "on a again")
    back_up_on("a")
    assert plan("0s ago", "both")["revision"] == on_a
    alone = plan("0s ago", "both/b")
    assert alone["revision"] == on_b and f"backed up to revision {on_a}" in " ".join(alone["consequences"])

    # Now b has that revision too, but with the time at which it caught up.
    moment = int(time.time()) + 1
    time.sleep(max(0, moment + 0.1 - time.time()))
    agent.client.put("key", "on b again")
    back_up_on("b")
    assert plan(f"@{moment}", "both")["revision"] == on_a


def test_the_bump_clears_this_hosts_backups_when_the_volume_is_lost(running, make_agent, scratch):
    running.etcdctl("snapshot", "save", scratch / "old.db")
    revision = running.client.put("key", "value")
    back_up(running)
    bare = make_agent(backup={"dir": str(running.backup_dir)})
    assert bare.json("restore", "--from", scratch / "old.db", "--dry-run")["resumes_at"] == revision + BUMP


def test_what_cannot_be_restored_is_refused(running, scratch):
    running.client.put("key", "value")
    back_up(running)
    (scratch / "text").write_text("not a snapshot\n")
    (scratch / "empty").mkdir()
    for options, message in [
        (["--revision", "999"], "revision 999 is in no backup"),
        (["--revision", "0"], "1 or more"),
        (["--revision", ""], "--revision"),
        (["--time", ""], "--time is empty"),
        (["--from", ""], "--from is empty"),
        (["--time", "10m ago"], "no backup from before"),
        (["--time", "2999-01-01T00:00:00Z"], "future"),
        (["--time", "1m ago", "--revision", "2"], "excludes"),
        (["--from", scratch / "text"], "cannot read"),
        (["--from", scratch / "empty"], "no backups"),
        (["--from", scratch / "absent"], "absent"),
    ]:
        done = running.cli("restore", *options, "--yes", check=False)
        assert done.returncode != 0 and message in done.stderr, (options, done.stderr)
    assert (running.client.revision(), kept_dirs(running)) == (2, [])


def test_a_new_host_needs_only_the_repository(running, make_agent):
    running.client.put("key", "value")
    running.etcdctl("user", "add", "alice:secret")
    back_up(running, "--full")
    running.client.put("later", "value", running.client.grant(7777))
    back_up(running)

    fresh = make_agent(etcd={"name": "other"})
    expected = running.client.range()
    running.stop()
    shutil.copytree(running.backup_dir, fresh.backup_dir)
    fresh.cli("restore", "--yes")
    fresh.start()
    assert fresh.client.range() == expected
    assert granted_ttl(fresh.client, fresh.client.range("later")[0].lease) == 7777
    assert fresh.etcdctl("user", "list").stdout.split() == ["alice"]
    assert f"other, {fresh.peer_url}" in fresh.etcdctl("member", "list").stdout


def test_a_snapshot_file_of_another_etcd(make_agent, make_etcd, scratch):
    source = make_etcd(version="3.4")
    early = source.client.put("key", "early")
    source.client.put("key", "late value")
    file = scratch / "snapshot.db"
    source.etcdctl("snapshot", "save", file)
    agent = make_agent().start()

    assert "made by etcd 3.4" in agent.cli("restore", "--from", file, "--yes").stdout
    assert agent.client.range() == source.client.range()
    agent.cli("restore", "--from", file, "--revision", early, "--no-bump", "--yes")
    assert (agent.client.get("key"), agent.client.revision()) == ("early", early)

    flip_in(file, b"late value")
    assert "SHA-256" in agent.cli("restore", "--from", file, "--yes", check=False).stderr
    assert agent.client.get("key") == "early"
    assert not list(agent.data_dir.parent.glob("*.staging"))


def test_damaged_missing_and_duplicate_backups(agent):
    # Segments close at a sixteenth of the repository's size.
    agent.configure(backup={"enabled": False, "max_size": "1MiB"})
    back_up(agent.start())
    chance = random.Random(1)
    for number in range(3):
        agent.client.put(f"key{number}", chance.randbytes(70_000))
        back_up(agent)
    expected = agent.client.range()
    agent.stop()
    original = agent.dir / "original"
    shutil.copytree(agent.backup_dir, original)

    def segments():
        shutil.rmtree(agent.backup_dir)
        shutil.copytree(original, agent.backup_dir)
        found = sorted(agent.backup_dir.glob("*/changes_*.zst"))
        assert len(found) == 3 and len(chains(agent)) == 1
        return found

    def refusal():
        done = agent.cli("restore", "--yes", check=False)
        assert done.returncode != 0
        return done.stderr

    second = segments()[1]
    flip(second, 5000)
    assert second.name in refusal() and "--revision 2" in refusal()
    assert agent.json("restore", "--revision", 2, "--dry-run")["revision"] == 2
    segments()[1].unlink()
    assert "revisions 3 to 3 is missing" in refusal() and "--revision 2" in refusal()
    # What the other controller would have.
    for segment in segments()[2:]:
        segment.unlink()
    assert "backed up to revision 4" in refusal() and "other controller" in refusal()

    second = segments()[1]
    shutil.copytree(original, agent.backup_dir / "second-copy")
    flip(second, 5000)
    agent.cli("restore", "--yes")
    assert agent.start().client.range() == expected


def test_an_older_full_snapshot_stands_in_for_a_damaged_one(running):
    wait_backed_up(running)
    running.client.put("first", "1")
    back_up(running, "--full")
    running.client.put("second", "2")
    back_up(running)
    newest = running.backup_dir / chains(running)[-1]["full"]
    flip(newest, newest.stat().st_size - 2)  # the checksum: elsewhere a flip may leave the content as it was

    assert f"{newest.name} is damaged" in running.cli("restore", "--yes").stdout
    assert running.client.items() == {"first": "1", "second": "2"}


def test_a_later_snapshots_history_stands_in_for_damage_before_it(make_agent):
    agent = make_agent(backup={"enabled": False}).start()
    back_up(agent)
    wanted = agent.client.put("key", "wanted")
    agent.client.put("key", "later")
    back_up(agent, "--full")
    [segment] = agent.backup_dir.glob("*/changes_*.zst")
    first = agent.backup_dir / chains(agent)[0]["full"]
    for damaged in [segment, first]:
        flip(damaged, damaged.stat().st_size - 2)
        agent.cli("restore", "--revision", wanted, "--yes")
        assert agent.client.get("key") == "wanted"
        flip(damaged, damaged.stat().st_size - 2)


def test_gardeners_backups_come_back_with_their_leases(running):
    samples = SOURCE / "tests/samples/gardener"
    done = running.cli("restore", "--from", samples / "gzip", "--no-bump", "--yes")
    expected = json.loads((samples / "gzip.expected.json").read_text())
    assert running.client.range() == [KeyValue.parse(item) for item in expected["kvs"]]
    assert running.client.revision() == 19 and "1 lease whose TTL is in no backup" in done.stdout


def test_an_export_is_a_snapshot_that_etcds_own_tool_restores(running, make_etcd, scratch, etcd_version):
    wait_backed_up(running)
    running.client.put_many({f"key{number}": "x" * 3000 for number in range(100)})
    revision = running.client.delete("key1", prefix=True)
    back_up(running)
    file = scratch / "export.db"
    running.cli("backup", "export", file)
    assert "exists" in running.cli("backup", "export", file, check=False).stderr

    tool = running.binary.with_name("etcdctl" if etcd_version == "3.4" else "etcdutl")
    run([tool, "snapshot", "status", file])
    run([tool, "snapshot", "restore", file, "--data-dir", scratch / "restored"])
    restored = make_etcd(scratch / "restored").client
    assert (restored.range(), restored.revision()) == (running.client.range(), revision)


def test_the_daemon_verifies_and_drills_on_a_schedule(agent):
    agent.configure(verify={"interval": "1s", "drill_interval": "1s"})
    wait_backed_up(agent.start())
    revision = agent.client.put("key", "value")

    def wait_for(condition, what):
        def hurry():
            """On a busy machine, idle priority may never get a turn."""
            for pid in agent.processes():
                with contextlib.suppress(OSError):
                    words = set(Path(f"/proc/{pid}/cmdline").read_text().split("\0"))
                    if words & {"verify", "drill", "--data-dir=."}:
                        for thread in Path(f"/proc/{pid}/task").iterdir():
                            os.setpriority(os.PRIO_PROCESS, int(thread.name), 0)
                        run(["ionice", "--class=best-effort", "--pid", pid], check=False)
            return condition()

        wait_until(hurry, what, timeout=120)

    wait_for(lambda: (agent.json("backup", "list")["proved"] or {}).get("revision") == revision, "a drill")
    wait_for(lambda: (agent.status()["verify"]["data"] or {}).get("ok"), "a verification")

    # In the newest record, which makes capture take the backups for another history's.
    agent.cli("stop")
    flip_in(db_of(agent.data_dir), b"\x2a\x05value", 4)
    agent.cli("start")
    wait_for(lambda: "differs from its backup" in agent.cli("status", check=False).stdout, "damage in status")

    agent.cli("repair", "--yes")
    assert agent.client.get("key") == "value"
    wait_for(lambda: "is damaged" not in agent.cli("status", check=False).stdout, "the warning to go")
    agent.cli("backup", "now")
    assert agent.json("verify")["records_compared"] == 1


def test_another_history_of_the_same_database_is_not_damage(running, scratch):
    """As after a split brain."""
    wait_backed_up(running)
    running.cli("stop")
    run(["cp", "-a", running.base_dir, scratch / "peer"])
    running.cli("start")
    running.client.put("key", "ours")
    back_up(running)
    running.cli("stop")
    shutil.rmtree(running.base_dir)
    shutil.move(scratch / "peer", running.base_dir)
    running.configure(backup={"enabled": False})
    running.cli("reload")
    running.cli("start")
    running.client.put("key", "oars")
    back_up(running)
    assert chains(running)[0]["abandoned"] and running.json("verify")["ok"]
