"""The mirror, and restores from it, with Debian's rclone against real stores."""

import json
import random
import shutil
import time
from pathlib import Path

import pytest

from support import SOURCE, Agent, free_port, holds_for, wait_until
from support.backups import wait_backed_up
from support.gardener import put_event, write_delta
from support.host import merged
from support.object_stores import BUCKET, S3, Azurite, OwnS3, Relay, Swift

REMOTE = f"offsite:{BUCKET}/site"
PROMPT = {"offsite": {"max_lag": "1s", "host": "a"}, "backup": {"durable_within": "50ms"}}


@pytest.fixture
def store(cleanup):
    return cleanup.enter_context(S3())


@pytest.fixture
def relay(cleanup, store):
    return cleanup.enter_context(Relay(store))


@pytest.fixture
def passphrase(scratch):
    (scratch / "passphrase").write_text("correct horse battery staple\r\n")
    return {"offsite": {"passphrase_file": scratch / "passphrase"}}


@pytest.fixture
def by_hand(running):
    """Makes `running` mirror only on command: the daemon is not told of the remote."""

    def configure(tables, **offsite):
        running.configure(merged(tables, {"offsite": {"host": "a", **offsite}}))
        return running

    return configure


def offsite(agent: Agent):
    return agent.status().get("offsite", {})


def wait_mirrored(agent: Agent):
    revision = agent.client.revision()
    wait_until(
        lambda: (status := offsite(agent)).get("up_to_date") and (status["revision"] or 0) >= revision,
        f"revision {revision} on the remote",
    )


def mirror(agent: Agent, *backup_options):
    agent.cli("backup", "now", *backup_options)
    return agent.json("backup", "mirror")


def refusal(agent: Agent, *command):
    done = agent.cli(*command, check=False)
    assert done.returncode != 0, done.stdout
    return done.stderr


def newest_verified(agent: Agent, remote=REMOTE):
    return agent.json("backup", "verify", "--from", remote)["chains"][-1]["verified_revision"]


def flip_a_byte(file: Path):
    content = bytearray(file.read_bytes())
    content[-2] ^= 1  # zstd's checksum, or ciphertext: elsewhere a flip may leave the content as it was
    file.write_bytes(content)


def recording_rclone(folder: Path):
    """An rclone that first notes its arguments in a file."""
    program, calls = folder / "rclone", folder / "calls"
    program.write_text(f'#!/bin/sh\necho "$@" >> {calls}\nexec rclone "$@"\n')
    program.chmod(0o755)
    return program, calls


@pytest.mark.parametrize(
    "kind",
    [S3, OwnS3, pytest.param(Azurite, marks=pytest.mark.slow), pytest.param(Swift, marks=pytest.mark.slow)],
)
@pytest.mark.timeout(1200)
def test_a_new_host_recovers_from_an_encrypted_remote(kind, make_agent, cleanup, passphrase, scratch):
    store = cleanup.enter_context(kind())
    program, calls = recording_rclone(scratch)
    tables = merged(merged(store.tables(), passphrase), {"offsite": {"rclone": program}})
    lost = make_agent(merged(tables, PROMPT)).start()
    wait_backed_up(lost)  # until there is a full snapshot, the remote is up to date without one
    lost.client.put("/leased", "x", lease=lost.client.grant(3600))
    wait_mirrored(lost)
    lost.client.put_many({f"/key/{n}": f"value {n}" for n in range(50)})
    wait_mirrored(lost)
    before = lost.client.range()
    said = lost.log() + str(lost.status())
    lost.close()

    store.rclone("copy", f"store:{BUCKET}", scratch / "seen")
    objects = [file.read_bytes() for file in (scratch / "seen").rglob("*") if file.is_file()]
    assert objects and all(content.startswith(b"RCLONE\0\0") for content in objects)

    new = make_agent(tables).start("failed")
    assert "holds backups" in new.status()["reason"] and not new.data_dir.exists()
    new.cli("restore", "--from", REMOTE, "--yes")
    new.cli("start")
    assert new.client.range() == before

    new.configure(store.tables(secret="d3Jvbmcgc2VjcmV0"))
    said += (wrong := refusal(new, "backup", "list", "--from", REMOTE))
    assert "Check the credentials" in wrong
    new.configure(store.tables())
    assert "no such bucket" in refusal(new, "backup", "list", "--from", "offsite:missing/site")
    for secret in [store.secret, "d3Jvbmcgc2VjcmV0", "correct horse"]:
        assert secret not in said + new.log() + calls.read_text()


def test_a_wrong_passphrase_is_told_from_a_damaged_object(by_hand, passphrase, scratch):
    remote = scratch / "share"
    remote.mkdir()
    agent = by_hand(merged(passphrase, {"backup": {"remote": remote}}))
    mirror(agent)
    agent.client.put("/a", "1")
    mirror(agent)

    flip_a_byte(remote / "a/passphrase-check.bin")
    flip_a_byte(segment := next(remote.rglob("changes_*")))
    assert f"{segment.stem} is damaged" in refusal(agent, "restore", "--from", remote, "--yes")

    (scratch / "passphrase").write_text("another\n")
    assert "wrong passphrase" in refusal(agent, "restore", "--from", remote, "--yes")
    assert "wrong passphrase" in refusal(agent, "backup", "mirror")
    agent.configure(offsite={"passphrase_file": None})
    assert "holds encrypted backups" in refusal(agent, "backup", "mirror")


def test_no_first_database_unless_the_remote_is_known_to_be_empty(make_agent, store):
    agent = make_agent(merged(store.tables(), {"backup": {"remote": "offsite:missing/site"}}))
    assert "no such bucket" in refusal(agent, "init")
    agent.configure(backup={"remote": REMOTE}, offsite={"endpoint": f"http://127.0.0.1:{free_port()}"})
    assert "connection refused" in refusal(agent, "init")

    agent.configure(role={"mode": "initial-primary", "initial_primary": True})
    agent.start(None)
    assert "connection refused" in agent.wait_state("failed", "waiting")["reason"]
    assert not any(agent.base_dir.iterdir())
    assert [bucket.name for bucket in store.bucket.parent.iterdir()] == [BUCKET]


def test_a_restore_joins_both_controllers(make_agent, scratch):
    (scratch / BUCKET).mkdir()
    (scratch / "rclone.conf").write_text(f"[offsite]\ntype = alias\nremote = {scratch}\n")
    tables = {"backup": {"remote": REMOTE}, "offsite": {"rclone_config": scratch / "rclone.conf"}}
    first = make_agent(merged(tables, PROMPT)).start()
    wait_backed_up(first)
    early = first.client.put("/who", "first")
    wait_mirrored(first)
    first.stop()

    second = make_agent(
        merged(tables, PROMPT), data={"base_dir": first.base_dir}, offsite={"host": "b"}
    ).start()
    second.cli("backup", "now")
    second.client.put("/who", "second")
    wait_mirrored(second)
    second.stop()
    assert [path.name for path in sorted((scratch / BUCKET / "site").glob("[!.]*"))] == ["a", "b"]

    new = make_agent(tables)
    new.cli("restore", "--from", REMOTE, "--yes")
    assert new.start().client.get("/who") == "second"
    new.cli("restore", "--from", REMOTE, "--revision", early, "--yes")
    assert new.client.get("/who") == "first"


def test_superseded_data_does_not_pass_for_the_latest(make_agent, scratch):
    """The site is lost after a restore, while the new timeline's full snapshot is still on its way."""
    lost = make_agent(backup={"enabled": False}).start()
    lost.configure(backup={"remote": scratch})
    wanted = lost.client.put("/key", "wanted")
    lost.cli("backup", "now")
    mistake = lost.client.put("/key", "mistake")
    mirror(lost)
    lost.cli("restore", "--revision", wanted, "--yes")
    lost.cli("backup", "now")
    seen = lost.client.put("/key", "after the restore")
    lost.cli("backup", "now")
    lost.cli("backup", "mirror", "--only", "changes")

    new = make_agent()
    for source in [scratch, f":local:{scratch}"]:
        said = refusal(new, "restore", "--from", source, "--yes")
        assert f"went on to revision {seen}" in said and f"--revision {mistake}" in said
    assert f"revision {seen}" in new.cli("backup", "list", "--from", scratch).stdout
    assert new.json("restore", "--from", scratch, "--revision", wanted, "--yes")["resumes_at"] > seen + 1000
    assert json.loads((new.base_dir / "etcd-agent.json").read_text())["identity"]["generation"] == 3


def test_a_silent_store_delays_nothing_and_is_caught_up(make_agent, store, relay):
    agent = make_agent(
        merged(store.tables(), PROMPT), offsite={"endpoint": relay.url, "timeout": "1h"}
    ).start()
    agent.cli("backup", "now")
    wait_mirrored(agent)

    def quiet():
        relay.requests.clear()
        time.sleep(1)
        return not relay.requests

    wait_until(quiet, "an idle mirror to make no requests")
    relay.silent = True
    revision = agent.client.put("/during", "the outage")
    wait_until(lambda: relay.requests and offsite(agent)["lag_seconds"] > 1, "the lag to show")
    assert "behind" in agent.cli("status").stdout
    assert agent.json("backup", "now")["revision"] == revision
    agent.cli("stop")
    agent.cli("start")

    store.kill()
    wait_until(lambda: offsite(agent)["error"], "the failure to show")
    relay.silent = False
    store.start()
    wait_mirrored(agent)
    assert offsite(agent)["lag_seconds"] == 0 and newest_verified(agent) == revision


@pytest.mark.slow
def test_a_full_snapshot_with_no_change_after_it_counts_for_the_remotes_revision(make_agent, store):
    agent = make_agent(merged(store.tables(), PROMPT), backup={"enabled": False}).start()
    agent.cli("backup", "now")
    wait_mirrored(agent)
    assert agent.json("backup", "mirror", "--only", "fulls")["revision"] == agent.client.revision()


def test_a_silent_store_meets_a_deadline(make_agent, store, relay):
    relay.silent = True
    agent = make_agent(store.tables(), offsite={"endpoint": relay.url, "timeout": "1s"})
    assert f"cannot list {REMOTE}" in refusal(agent, "backup", "list", "--from", REMOTE)


def test_an_upload_that_is_cut_off_leaves_no_object(by_hand, store, relay):
    agent = by_hand(store.tables(), endpoint=relay.url)
    mirror(agent)
    revision = agent.client.put("/large", random.Random(0).randbytes(600_000))
    agent.cli("backup", "now", "--full")
    whole = sorted(store.bucket.rglob("*.zst"))

    relay.cut_after = 200_000
    assert f"cannot write to {REMOTE}" in refusal(agent, "backup", "mirror")
    wait_until(lambda: sorted(store.bucket.rglob("*.zst")) == whole, "the store to drop the pieces")
    relay.cut_after = None
    agent.cli("backup", "mirror")
    assert newest_verified(agent) == revision


def test_on_a_filesystem_a_slow_upload_has_no_name_until_it_is_whole(by_hand, scratch):
    agent = by_hand({"backup": {"remote": scratch}}, bandwidth="16KiB")
    revision = agent.client.put("/large", random.Random(0).randbytes(1_000_000))
    agent.cli("backup", "now", "--full")
    others = set(agent.processes())
    upload = agent.spawn("backup", "mirror")
    wait_until(lambda: any(scratch.rglob("*.zst")), "the upload to begin")
    holds_for(lambda: upload.poll() is None, 1, "the bandwidth limit")
    upload.kill()
    upload.wait()
    wait_until(lambda: set(agent.processes()) <= others, "rclone to end with its parent")
    assert agent.json("backup", "list", "--from", scratch)["chains"] == []

    agent.configure(offsite={"bandwidth": None})
    agent.cli("backup", "mirror")
    assert newest_verified(agent, scratch) == revision
    assert not any((scratch / ".incoming").rglob("*.zst")) and not any(agent.state_dir.rglob("work-*"))


def test_retention_spares_the_last_good_chain(make_agent, store, relay):
    agent = make_agent(backup={"keep": 1, "enabled": False}).start()
    agent.configure(store.tables(), offsite={"endpoint": relay.url, "keep": 1, "host": "a"})

    def fulls():
        return sorted(store.bucket.rglob("full_*.zst"))

    relay.refused_methods = {"DELETE"}  # a write-once bucket
    for value in "123":
        agent.client.put("/key", value)
        outcome = mirror(agent, "--full")
    assert len(fulls()) == 3 and "offsite.min_age" in outcome["warnings"][0]
    uploads = [request for request in relay.requests if request.startswith("PUT")]
    assert len(set(uploads)) == len(uploads)

    relay.refused_methods = set()
    shutil.rmtree(agent.backup_dir)
    _, good, newest = fulls()
    flip_a_byte(newest)
    assert agent.json("backup", "mirror", "--dry-run")["deleted"] and len(fulls()) == 3
    assert f"{newest.name} is damaged" in agent.json("backup", "mirror")["warnings"][0]
    assert fulls() == [good, newest]
    assert f"{newest.name} is damaged" in refusal(agent, "backup", "verify", "--from", REMOTE)


def test_more_than_a_page_of_objects_takes_two_processes(make_agent, store, scratch):
    folder = shutil.copytree(SOURCE / "tests/samples/gardener/plain/v2", store.bucket / "site/v2")
    for revision in range(20, 1120):
        write_delta(folder, [put_event(revision, f"/key/{revision}", b"v", 1798803500)], 1798803500)
    store.restart()
    program, calls = recording_rclone(scratch)
    agent = make_agent(store.tables(), offsite={"rclone": program})
    assert newest_verified(agent) == 1119
    assert len(calls.read_text().splitlines()) == 2


def test_private_ca_proxy_and_credentials_from_the_environment(agent, store, relay, cleanup):
    secure = cleanup.enter_context(Relay(store, tls=True))
    agent.env |= {**store.variables(), "STORAGE_CONTAINER": BUCKET, "RCLONE_DRY_RUN": "true"}
    agent.configure(backup={"remote": "offsite:"}, offsite={"provider": "s3", "endpoint": secure.url})
    assert "offsite.ca_file" in refusal(agent, "backup", "list", "--from", "offsite:")
    agent.configure(offsite={"ca_file": secure.ca_file})
    assert agent.json("backup", "list", "--from", "offsite:")["source"] == f"offsite:{BUCKET}"

    # rclone never takes a proxy to 127.0.0.1. This spelling of the same store does.
    endpoint = f"http://0.0.0.0:{store.port}"
    agent.configure(offsite={"endpoint": endpoint}, proxy={"http": relay.url})
    agent.cli("backup", "list", "--from", "offsite:")
    assert relay.requests[0].startswith(f"GET {endpoint}/{BUCKET}")


def test_check_says_what_the_remote_lacks(agent, scratch):
    def said():
        done = agent.cli("check", check=False)
        return done.stdout + done.stderr

    agent.configure(backup={"remote": scratch}, offsite={"rclone": scratch / "missing"})
    assert "Install the rclone package" in said()
    (scratch / "empty").touch()
    agent.configure(backup={"remote": REMOTE}, offsite={"rclone": None, "provider": "s3"})
    agent.configure(offsite={"credentials": scratch / "empty", "endpoint": f"http://127.0.0.1:{free_port()}"})
    assert "AWS_SECRET_ACCESS_KEY" in said()
