"""The backups of a cluster's members, read together."""

import shutil

import pytest

from support.backups import chains, wait_backed_up
from support.cluster import Cluster


@pytest.mark.slow
def test_revisions_between_two_members_backups_can_be_restored(cleanup, scratch):
    cluster = cleanup.enter_context(Cluster(backup={"enabled": False})).start()
    first = cluster.leader()
    first.client.put("early", "saved by the first")
    first.cli("backup", "now")
    first.kill()

    second = cluster.leader(cluster.others(first))
    second.client.compact(second.client.revision())
    between = second.client.put("between", "nobody was capturing")
    second.client.put("later", "only in the next full")
    second.client.put("last", "likewise")
    second.configure(backup={"enabled": True})
    second.cli("reload")
    wait_backed_up(second)
    assert chains(second)[0]["first_revision"] == between + 2
    second.cli("backup", "now", "--full")  # which prunes

    for member in [first, second]:
        shutil.copytree(member.backup_dir, scratch / "joined" / member.name)
    second.cli("backup", "verify", "--from", scratch / "joined")
    second.cli("backup", "export", scratch / "at.db", "--from", scratch / "joined", "--revision", between)
    exported = (scratch / "at.db").read_bytes()
    assert b"saved by the first" in exported and b"nobody was capturing" in exported
    assert b"only in the next full" not in exported
