"""Members with etcd's users switched on, by password and by client certificate."""

import json
import re
import shutil
import time

import pytest

from support import wait_until
from support.process import run
from support.tls import etcdctl_flags

pytestmark = pytest.mark.slow


def etcdctl(member, flags, *args):
    program = member.binary.with_name("etcdctl")
    return run([*member.namespace.enter, program, f"--endpoints={member.url}", *flags, *args]).stdout


def enable_auth(member, flags):
    etcdctl(member, flags, "user", "add", "root:pass word")
    etcdctl(member, flags, "user", "grant-role", "root", "root")
    etcdctl(member, flags, "auth", "enable")


def logins(members):
    """How many passwords their etcd has checked."""
    texts = [
        run([*m.namespace.enter, "curl", "-s", "--noproxy", "*", f"{m.url}/metrics"]).stdout for m in members
    ]
    counts = re.findall(r'^grpc_server_started_total.*"Authenticate".* (\d+)$', "".join(texts), re.MULTILINE)
    assert len(counts) == len(members)
    return sum(map(int, counts))


def wait_whole(members):
    """Through the agents alone, since the tests' own client has no credentials."""

    def whole():
        output = members[0].cli("member", "list", "--json", check=False).stdout
        listed = json.loads(output)["members"] if output else []
        return sum(m["healthy"] and m["role"] != "learner" for m in listed) == len(members)

    wait_until(whole, "every member to be a healthy voter", 60)
    for member in members:
        member.wait_state("running")


def password(member):
    (member.dir / "password").write_text("pass word")
    member.configure(auth={"user": "root", "password_file": member.dir / "password"})
    return ["--user=root:pass word"]


def certificate(member):
    member.url = f"https://{member.address}:2379"
    member.configure(etcd={"client_urls": [member.url, "https://127.0.0.1:2379"], "allow_insecure": None})
    return etcdctl_flags(member.dir / "pki")


@pytest.mark.parametrize("secure", [password, certificate])
def test_a_secured_cluster_heals_and_takes_turns(make_cluster, secure, etcd_version):
    cluster = make_cluster(version=etcd_version)
    a, b, c = cluster.members
    flags, _, _ = map(secure, cluster.members)
    for member in cluster.members:
        member.start(None)
    wait_whole(cluster.members)
    enable_auth(a, flags)
    etcdctl(a, flags, "put", "key", "value")

    c.kill()
    shutil.rmtree(c.data_dir)
    c.start(None)
    wait_until(lambda: any("is a voter" in event["text"] for event in c.json("events")), "a promotion", 60)
    wait_whole(cluster.members)
    assert etcdctl(c, flags, "get", "key", "--print-value-only") == "value\n"

    a.cli("member", "move-leader", "b")
    b.cli("restart")
    wait_whole(cluster.members)
    assert [member.status()["restarts"] for member in cluster.members] == [0, 0, 0]


def test_agents_log_in_once_and_not_at_every_look(make_cluster):
    cluster = make_cluster()
    a, b, c = cluster.members
    flags, _, _ = map(password, cluster.members)
    cluster.start()
    enable_auth(a, flags)
    a.cli("member", "remove", "c", "--yes")
    c.wait_state("waiting")

    def quiet():
        before = logins([a, b])
        time.sleep(7)
        return logins([a, b]) == before

    wait_until(quiet, "some looks with no login", 60)
    assert [member["healthy"] for member in a.status()["cluster"]["members"]] == [True, True]
