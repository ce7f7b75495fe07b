"""Each kind of damage to a data directory, and what a start, verify and repair make of it."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from support import Agent, Writer, run
from support import damage as files
from support.backups import wait_backed_up
from support.damage import PAGE, SECTOR, db_of, frames_of, segments_of, snaps_of

KEY, VALUE = b"/marked/key", b"the marked value"


class Case:
    """A stopped etcd with a full snapshot, raft snapshots and changes after that, and writes in no backup."""

    def __init__(self, agent: Agent, raft_snapshots: bool = True) -> None:
        self.agent, self.dir, client = agent, agent.data_dir, agent.client
        self.db = db_of(self.dir)
        agent.configure(etcd={"flags": {"snapshot-count": 20 if raft_snapshots else 100_000}})
        wait_backed_up(agent.start())
        self.old_db = self.db.read_bytes()
        client.put_many({f"/early/{number}": "e" * 300 for number in range(100)})
        client.put(KEY, VALUE)
        for number in range(60):
            client.put(f"/middle/{number % 40}", "m" * 300)
        agent.cli("backup", "now")
        self.backed_up = client.range()
        agent.configure(backup={"enabled": False})
        agent.cli("reload")
        agent.etcdctl("user", "add", "alice:secret")
        self.lease = client.grant(5000)
        client.put("/late", "l" * 2000, self.lease)
        self.everything, self.revision = client.range(), client.revision()
        # A clean stop that is sure to have committed the db.
        agent.etcdctl("snapshot", "save", agent.dir / "commit.db")
        agent.cli("stop")
        assert bool(snaps_of(self.dir)) == raft_snapshots
        self.wal = segments_of(self.dir)[-1]

    def kept(self) -> list[Path]:
        return sorted(self.dir.parent.glob("*.kept-*"))

    def fingerprint(self) -> dict[Path, tuple[int, int]]:
        found = (path for path in self.dir.rglob("*") if path.is_file())
        return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in found}

    def expect_everything(self, same_revision: bool = True) -> None:
        client = self.agent.client
        assert client.range() == self.everything
        assert client.revision() == self.revision if same_revision else client.revision() > 10**9
        assert int(client.call("lease/timetolive", {"ID": self.lease})["grantedTTL"]) == 5000
        assert [user for user in client.call("auth/user/list")["users"]] == ["alice"]
        self.expect_writable()

    def expect_writable(self) -> None:
        self.agent.client.put("/new", "write")
        assert self.agent.client.get("/new") == "write"
        self.agent.cli("verify")

    def expect_refusal(self, words: str) -> None:
        before = self.fingerprint()
        done = self.agent.cli("start", check=False)
        assert (
            done.returncode != 0 and words in done.stderr and "etcd-agent repair" in done.stderr
        ), done.stderr
        assert self.agent.cli("repair", check=False).returncode != 0  # without --yes
        assert self.fingerprint() == before and not self.kept()


Damage = Callable[[Case], object]


def each(table: dict[str, object], *quick: str) -> list[object]:
    """Every row on both versions. Those not named in `quick`, as "row-version", are among the slow tests."""
    rows = {f"{name}-{version}": (version, row) for name, row in table.items() for version in ["3.5", "3.4"]}
    assert set(quick) <= set(rows)
    return [
        pytest.param(*row, id=name.replace(" ", "_"), marks=[] if name in quick else [pytest.mark.slow])
        for name, row in rows.items()
    ]


def remove(paths: list[Path]) -> None:
    for path in paths:
        path.unlink()


def purge_first_segment(case: Case) -> None:
    """etcd goes by a segment's name for where it begins."""
    case.wal.rename(case.wal.with_name(f"{1:016x}-{5:016x}.wal"))


def all_harmless_things(case: Case) -> None:
    os.truncate(case.db, files.used_bytes(case.db))
    files.flip(snaps_of(case.dir)[-1], 100)
    case.dir.chmod(0o755)
    (case.dir / "lost+found").mkdir()


HARMLESS: dict[str, Damage] = {
    "torn WAL tail": lambda case: files.append_record(case.wal, 4 * SECTOR, written=100),
    "WAL cut inside a record": lambda case: (
        end := frames_of(case.wal)[-1],
        files.append_record(case.wal, 4 * SECTOR, written=100),
        os.truncate(case.wal, end + 100),
    ),
    "all snaps missing": lambda case: remove(snaps_of(case.dir)),
    "unused tail cut, newest snap corrupt, open mode, lost+found": all_harmless_things,
}


@pytest.mark.parametrize(("version", "damage"), each(HARMLESS, "torn WAL tail-3.4", "all snaps missing-3.5"))
def test_what_etcd_copes_with_is_left_to_it(make_agent, version, damage):
    case = Case(make_agent(version=version))
    damage(case)
    case.agent.cli("start")
    case.expect_everything()
    assert not case.kept()


@pytest.mark.parametrize(("version", "page"), each({"first": 0, "second": 1}, "first-3.5"))
def test_one_meta_page_is_enough(make_agent, version, page):
    # The other may be from before the newest raft snapshot, and the db is then an old copy.
    case = Case(make_agent(version=version), raft_snapshots=False)
    files.overwrite(case.db, page * PAGE, bytes(PAGE))
    case.agent.cli("start")
    case.expect_everything()
    assert not case.kept()


DESTROYED_DB: dict[str, Damage] = {
    "missing": lambda case: case.db.unlink(),
    "zero length": lambda case: os.truncate(case.db, 0),
    "old copy": lambda case: case.db.write_bytes(case.old_db),
    "cut below its high-water page": lambda case: os.truncate(case.db, 4 * PAGE),
    "cut to 100 bytes": lambda case: os.truncate(case.db, 100),
    "both meta pages zeroed": lambda case: files.overwrite(case.db, 0, bytes(2 * PAGE)),
    # These three pass the quick check. etcd dies of them, and the next launch looks closer.
    "protobuf tag flipped": lambda case: files.flip_in(case.db, b"\x0a\x0b" + KEY, mask=4),
    "page id flipped": lambda case: [
        files.flip(case.db, page, 0x40) for page in files.pages_with(case.db, KEY)
    ],
    "page zeroed": lambda case: [
        files.overwrite(case.db, page, bytes(PAGE)) for page in files.pages_with(case.db, KEY)
    ],
}


@pytest.mark.parametrize(
    ("version", "damage"),
    each(DESTROYED_DB, "missing-3.4", "old copy-3.5", "cut below its high-water page-3.5", "page zeroed-3.5"),
)
def test_a_destroyed_db_is_rebuilt_with_nothing_lost(make_agent, version, damage):
    case = Case(make_agent(version=version))
    damage(case)
    damaged = case.db.read_bytes() if case.db.exists() else None
    case.agent.cli("start")
    case.expect_everything()
    [kept] = case.kept()
    assert segments_of(kept) and db_of(kept).exists() == (damaged is not None)
    assert "No acknowledged write is lost" in case.agent.cli("events").stdout


@pytest.mark.parametrize(
    ("version", "damage"),
    each(
        {name: DESTROYED_DB[name] for name in ["missing", "old copy", "cut to 100 bytes"]},
        "cut to 100 bytes-3.5",
    ),
)
def test_a_log_that_goes_back_to_the_beginning_needs_no_backup(make_agent, version, damage):
    case = Case(make_agent(version=version), raft_snapshots=False)
    damage(case)
    shutil.rmtree(case.agent.backup_dir)
    case.agent.cli("start")
    case.expect_everything()


DISCARDS = "silently discard"
BAD_LOG: dict[str, tuple[Damage, str]] = {
    "WAL directory missing": (lambda case: shutil.rmtree(case.wal.parent), DISCARDS),
    "WAL files missing": (lambda case: remove(segments_of(case.dir)), DISCARDS),
    "last 100 records zeroed": (lambda case: files.zero_last_records(case.wal, 100), DISCARDS),
    "length field zeroed": (
        lambda case: files.overwrite(case.wal, frames_of(case.wal)[50], bytes(8)),
        DISCARDS,
    ),
    "garbage record at the tail": (lambda case: files.append_record(case.wal, 512, written=520), "checksum"),
    "byte flipped": (lambda case: files.flip_in(case.wal, VALUE), "checksum"),
    "no snap and first segment purged": (
        lambda case: (remove(snaps_of(case.dir)), purge_first_segment(case)),
        "no raft snapshot",
    ),
}


@pytest.mark.parametrize(
    ("version", "row"),
    each(BAD_LOG, "WAL directory missing-3.5", "last 100 records zeroed-3.4", "byte flipped-3.5"),
)
def test_a_bad_log_is_refused_and_repair_salvages_the_db(make_agent, version, row):
    case = Case(make_agent(version=version))
    damage, words = row
    damage(case)
    case.expect_refusal(words)
    done = case.agent.json("repair", "--yes")
    assert (done["way"], done["revision"]) == ("salvage", case.revision)
    case.expect_everything(same_revision=False)


@pytest.mark.parametrize(
    "offset", [1, pytest.param(len(KEY) + 12, marks=pytest.mark.slow)], ids=["key", "value"]
)
def test_a_flipped_bit_is_found_even_after_it_has_been_backed_up(agent, offset):
    case = Case(agent)
    files.flip_in(case.db, KEY, offset)
    complaint = f"key {KEY.decode()} at revision 3 differs from its backup"
    assert agent.json("verify", check=False)["problems"] == [complaint]

    agent.cli("start")
    assert agent.client.range() != case.everything
    agent.cli("backup", "now", "--full")
    live = agent.cli("verify", check=False)
    assert live.returncode != 0 and complaint in live.stderr

    assert agent.json("repair", "--yes")["way"] == "replay"
    case.expect_everything()
    assert "nothing to repair" in agent.cli("repair").stdout


def test_an_emptied_directory_is_refused_and_repair_says_what_is_lost(agent):
    case = Case(agent)
    shutil.rmtree(case.dir / "member")
    case.expect_refusal("gone")
    offer = agent.json("repair", "--dry-run")
    assert (offer["way"], offer["revision"]) == ("restore", case.revision - 1)
    agent.cli("repair", "--yes")
    assert agent.client.range() == case.backed_up
    case.expect_writable()


@pytest.mark.parametrize("raft_snapshots", [pytest.param(True, marks=pytest.mark.slow), False])
def test_a_log_that_falls_short_of_the_backups_proves_nothing(agent, raft_snapshots):
    case = Case(agent, raft_snapshots)
    case.db.unlink()
    files.zero_records_from(case.wal, b"/middle/15")
    (agent.state_dir / "host.json").unlink()
    case.expect_refusal("could lose writes")

    agent.configure(repair={"allow_loss": True})
    agent.cli("reload")
    agent.cli("start")
    assert agent.client.range() == case.backed_up
    assert len(case.kept()) == 1


def test_an_old_copy_of_the_whole_directory_is_refused(agent, etcd_version, scratch):
    agent.configure(backup={"enabled": False}, repair={"allow_loss": True})
    agent.start().client.put("key", "old")
    for _ in range(20):  # entries that make no revision
        agent.client.call("maintenance/alarm")
    agent.cli("stop")
    run(["cp", "-a", agent.data_dir / "member", scratch])
    agent.cli("start")
    agent.client.put("key", "acknowledged")
    agent.cli("backup", "now")
    agent.cli("stop")
    shutil.rmtree(agent.data_dir / "member")
    shutil.move(scratch / "member", agent.data_dir)

    refused = agent.cli("start", check=False)
    assert refused.returncode != 0 and "old copy" in refused.stderr and "etcd-agent repair" in refused.stderr
    agent.cli("repair", "--yes")
    assert agent.client.get("key") == "acknowledged"


def test_data_that_etcds_own_tool_has_restored_is_taken_as_chosen(agent, etcd_version, scratch):
    agent.configure(backup={"enabled": False})
    agent.start().client.put("key", "chosen")
    agent.etcdctl("snapshot", "save", scratch / "snapshot.db")
    for _ in range(20):
        agent.client.put("key", "later")
    agent.cli("backup", "now")
    agent.cli("stop")
    shutil.rmtree(agent.data_dir)
    member = [
        f"--initial-cluster=controller={agent.peer_url}",
        f"--initial-advertise-peer-urls={agent.peer_url}",
    ]
    place = ["--name=controller", f"--data-dir={agent.data_dir}"]
    agent.etcdctl("snapshot", "restore", scratch / "snapshot.db", *place, *member)

    for verb in ["start", "restart"]:
        agent.cli(verb)
        assert agent.client.get("key") == "chosen"


def test_a_power_cut_just_after_a_backup_is_no_old_copy(agent, etcd_version):
    # The db is then far behind the WAL and the manifest.
    agent.configure(etcd={"flags": {"backend-batch-interval": "1h"}}, backup={"enabled": False})
    agent.start().cli("backup", "now")
    client = agent.client
    client.put("leased", "value", lease := client.grant(5000))
    client.put_many({"a": "1", "b": "2"})
    client.revoke(lease)
    client.delete("a")
    revision = client.put("c", "3")
    agent.cli("backup", "now")
    agent.kill()
    assert agent.start().client.revision() == revision
    assert not list(agent.data_dir.parent.glob("*.kept-*"))


def test_changes_without_a_full_snapshot_count_as_a_record_of_lost_writes(agent):
    agent.configure(backup={"enabled": False})
    agent.start().client.put("key", "first")
    agent.cli("backup", "now")
    revision = agent.client.put("key", "second")
    agent.cli("backup", "now")
    agent.stop()
    remove([*agent.backup_dir.glob("*/full_*"), agent.state_dir / "host.json", db_of(agent.data_dir)])
    manifest = agent.base_dir / "etcd-agent.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"backed_up_revision": 0}))
    files.zero_records_from(segments_of(agent.data_dir)[-1], b"second")
    offer = agent.json("repair", "--dry-run")
    assert (offer["way"], offer["known_revision"]) == ("salvage", revision)


def test_a_log_that_lacks_only_a_new_user_proves_nothing(running):
    wait_backed_up(running)  # or the first full snapshot could note its older raft index last
    running.client.put("key", "value")
    running.etcdctl("user", "add", "alice:secret")
    running.cli("backup", "now")
    running.cli("stop")
    [wal] = segments_of(running.data_dir)
    files.zero_records_from(wal, b"alice")
    db_of(running.data_dir).unlink()
    assert "could lose writes" in running.cli("start", check=False).stderr


@pytest.mark.slow
def test_with_nothing_left_repair_makes_no_empty_database(agent):
    case = Case(agent)
    shutil.rmtree(case.dir / "member")
    shutil.rmtree(agent.backup_dir)
    done = agent.cli("repair", "--yes", check=False)
    assert done.returncode != 0 and "restore --from" in done.stderr
    assert not (case.dir / "member").exists()


def test_a_restored_db_is_not_rebuilt_from_its_log_alone(running):
    running.client.put("key", "value")
    running.cli("backup", "now")
    running.cli("stop")
    running.cli("restore", "--yes")
    remove([db_of(running.data_dir), *snaps_of(running.data_dir)])
    assert running.cli("start", check=False).returncode != 0


@pytest.mark.slow
def test_damage_in_an_older_segment_is_found_once_etcd_dies_of_it(running, etcd_version):
    running.client.put(KEY, VALUE)
    for _ in range(70):
        running.client.put("big", os.urandom(1_000_000))
    everything = running.client.range()
    running.cli("verify")
    running.cli("stop")
    first, _ = segments_of(running.data_dir)
    files.flip_in(first, VALUE)
    assert first.name in running.cli("verify", check=False).stderr
    assert first.name in running.cli("start", check=False).stderr
    running.cli("repair", "--yes")
    assert running.client.range() == everything


@pytest.mark.slow
def test_a_kill_at_any_moment_is_never_taken_for_damage(agent, etcd_version):
    agent.configure(etcd={"flags": {"snapshot-count": 7}}, restart={"budget": 1000, "max_backoff": "500ms"})
    with Writer(agent.start().client, period=0) as writer:
        for number in range(25):
            writer.wait_for_more(1 + 3 * number)
            agent.cli("verify")
            pid = agent.etcd_pid
            os.kill(pid, 9)
            agent.wait_restarted(pid)
    assert writer.lost() == []
    assert not list(agent.data_dir.parent.glob("*.kept-*"))
