"""What each release stored still opens whole. support/release_sample.py makes the samples."""

import json

import pytest

from support import SOURCE, KeyValue, run
from support.backups import chains
from support.paths import ETCD_AGENT
from support.release_sample import lay_out
from support.tools import etcd_binary


@pytest.fixture(params=sorted((SOURCE / "tests/samples").glob("release-*")), ids=lambda path: path.name)
def sample(request, agent):
    lay_out(request.param, agent)
    return json.loads((request.param / "expected.json").read_text())


def manifest_of(agent):
    return json.loads((agent.base_dir / "etcd-agent.json").read_text())


def expect_restored(agent, sample):
    client = agent.start().client
    assert client.range() == [KeyValue.parse(item) for item in sample["kvs"]]
    lease = client.range("/leased")[0].lease
    assert int(client.call("lease/timetolive", {"ID": lease})["grantedTTL"]) == 5000
    assert client.call("auth/user/list")["users"] == ["alice"]


def test_the_manifest_the_host_state_and_the_repository(agent, sample):
    revision, identity = int(sample["header"]["revision"]), manifest_of(agent)["identity"]
    assert "--name=controller" in run([ETCD_AGENT, "--accepted", agent.state_dir, "flags"]).stdout
    assert "upgrade" in agent.cli("events").stdout
    listed = agent.json("backup", "list")
    assert listed["proved"]["revision"] == revision and any(chain["pins"] for chain in listed["chains"])
    assert agent.json("backup", "verify")["chains"][-1]["verified_revision"] == revision
    # No revision is lost in the reading, and the manifest's is known to be the last.
    assert agent.json("repair", "--dry-run")["known_revision"] == revision

    agent.cli("restore", "--yes")
    expect_restored(agent, sample)
    assert manifest_of(agent)["identity"] == {"uuid": identity["uuid"], "generation": 2}
    assert agent.status()["verify"]["drill"]["ok"]
    agent.configure(upgrade={"binaries": [etcd_binary("3.4")]})
    assert "3.4" in agent.cli("rollback", "--dry-run").stdout

    agent.cli("restore", "--revision", chains(agent)[0]["first_revision"], "--yes")
    assert agent.client.items() == {"/early": "on etcd 3.4"}


def test_the_encrypted_remote_and_the_hosts_memory(agent, sample):
    remembered = manifest_of(agent)["identity"]["uuid"]
    (agent.base_dir / "etcd-agent.json").unlink()
    agent.configure(backup={"dir": agent.dir / "empty"})
    assert remembered in agent.start("failed").status()["reason"]
    agent.stop()

    agent.cli("restore", "--from", agent.dir / "encrypted", "--yes")
    expect_restored(agent, sample)
