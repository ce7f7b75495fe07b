"""Restoring from backups that Gardener's etcd-backup-restore wrote."""

import json
import random
import shutil
from pathlib import Path

import pytest

from support import SOURCE, Agent, KeyValue
from support.gardener import COMPRESS, put_event, read_delta, write_delta
from support.object_stores import BUCKET, S3

SAMPLES = SOURCE / "tests/samples/gardener"
FULL = "Full-00000000-00000011-1798803472"
AFTERWARDS = 1798803500


def expected(sample="plain"):
    return [
        KeyValue.parse(item) for item in json.loads((SAMPLES / f"{sample}.expected.json").read_text())["kvs"]
    ]


def restored(agent: Agent, source, *options):
    agent.cli("restore", "--from", source, "--yes", *options)
    return agent.start().client.range()


def verified_revision(agent: Agent, source):
    return agent.json("backup", "verify", "--from", source)["chains"][-1]["verified_revision"]


@pytest.fixture
def folder(scratch) -> Path:
    """A copy of the plain sample's v2 folder."""
    return shutil.copytree(SAMPLES / "plain/v2", scratch / "store/v2")


def test_keys_come_back_with_their_leases(agent):
    assert restored(agent, SAMPLES / "gzip") == expected("gzip")

    def granted(key):
        lease = agent.client.range(f"/registry/events/{key}")[0].lease
        return int(agent.client.call("lease/timetolive", {"ID": lease})["grantedTTL"])

    assert granted("old-lease-rewritten") == 86400
    assert granted("new-lease") == 3600


@pytest.mark.slow
def test_restores_to_a_revision(agent):
    keys = {item.key for item in restored(agent, SAMPLES / "plain", "--revision", 16, "--no-bump")}
    assert agent.client.revision() == 16
    assert {b"/registry/t/a", b"/registry/t/b", b"/registry/pods/default/p5"} <= keys
    assert b"/registry/pods/default/p2" not in keys


def test_restores_to_a_time(agent):
    restored(agent, SAMPLES / "plain", "--time", "2027-01-01T11:37:53.8Z", "--no-bump")
    assert agent.client.revision() == 15


def test_the_histories_that_gardener_cannot_restore(agent, folder):
    """A full that is newer than its name, duplicate and overlapping deltas, and a huge transaction."""
    (folder / FULL).rename(folder / FULL.replace("00000011", "00000009"))
    events = [event for delta in sorted(folder.glob("Incr-*")) for event in read_delta(delta)]
    write_delta(folder, events[:3], AFTERWARDS)
    write_delta(folder, events[1:-1], AFTERWARDS, ".zlib")
    write_delta(
        folder, [put_event(20, f"/z/{n:05}", b"v" * 1000, AFTERWARDS) for n in range(11_000)], AFTERWARDS
    )
    assert verified_revision(agent, folder.parent) == 20

    agent.cli("restore", "--from", folder.parent, "--revision", 20, "--no-bump", "--yes")
    assert agent.start().client.range("/registry") == expected()
    assert agent.client.call("kv/range", {"key": "AA==", "range_end": "AA==", "count_only": True})[
        "count"
    ] == str(len(expected()) + 11_000)


def test_a_revision_between_a_fulls_name_and_its_content(agent, folder):
    (folder / FULL).rename(folder / FULL.replace("00000011", "00000009"))
    keys = restored(agent, folder, "--revision", 10, "--no-bump")
    assert max(item.mod_revision for item in keys) == agent.client.revision() == 10


@pytest.mark.parametrize("suffix", COMPRESS)
def test_each_compression_in_the_v1_layout(agent, scratch, suffix):
    old = scratch / "prefix/v1/Backup-1798803472"
    old.mkdir(parents=True)
    for file in (SAMPLES / "plain/v2").iterdir():
        (old / f"{file.name}{suffix}").write_bytes(COMPRESS[suffix](file.read_bytes()))
    write_delta(
        old, [put_event(20, "/noise", random.Random(0).randbytes(200_000), AFTERWARDS)], AFTERWARDS, suffix
    )
    assert verified_revision(agent, scratch) == 20


def test_a_damaged_delta_is_named(agent, folder):
    delta = next(folder.glob("Incr-00000015-*"))
    delta.write_bytes(delta.read_bytes().replace(b"MQ==", b"Mw=="))
    for command in [("backup", "verify"), ("restore", "--yes")]:
        done = agent.cli(*command, "--from", folder, check=False)
        assert done.returncode != 0 and f"{delta.name} is damaged" in done.stderr
    assert not agent.data_dir.exists()


def test_restores_from_a_bucket_and_then_mirrors_beside_it(make_agent, cleanup):
    store = cleanup.enter_context(S3())
    store.rclone("copy", SAMPLES / "gzip", f"store:{BUCKET}/site")
    agent = make_agent(store.tables())
    assert "holds backups" in agent.cli("init", check=False).stderr
    assert restored(agent, f"offsite:{BUCKET}/site") == expected("gzip")

    agent.cli("backup", "now")
    agent.cli("backup", "mirror")
    assert all(
        chain["database"]
        for chain in agent.json("backup", "list", "--from", f"offsite:{BUCKET}/site")["chains"]
    )
    assert verified_revision(agent, f"offsite:{BUCKET}/site/v2") == 19
