"""Members of a cluster under real systemd: three instances on one host's loopback."""

import pytest

from support import wait_until

MEMBER = """
[etcd]
name = "{name}"
client_urls = ["http://127.0.0.1:{port}"]
[cluster.members]
a = "http://127.0.0.1:3380"
b = "http://127.0.0.1:3382"
c = "http://127.0.0.1:3384"
[data]
volume = "none"
[role]
mode = "always"
"""


@pytest.mark.slow
def test_members_wait_for_quorum_stop_and_heal(make_container):
    host = make_container()
    for name, port in zip("abc", [3379, 3381, 3383]):
        host.put(f"/etc/etcd-agent/instances/{name}/config.toml", MEMBER.format(name=name, port=port))

    def status(name):
        return host.json("--instance", name, "status")

    def wait_whole():
        for name in "abc":
            wait_until(lambda: status(name)["state"] == "running", f"{name} to run")

    host.run("systemctl start etcd-agent@a")
    wait_until(lambda: "unreachable: b, c" in status("a")["reason"], "the missing members to be named")
    host.run("systemctl stop etcd@a")
    assert status("a")["state"] == "stopped"
    host.run("systemctl start --no-block etcd@a; systemctl start etcd-agent@b etcd-agent@c")
    wait_whole()
    host.run("etcdctl --endpoints=127.0.0.1:3379 put key value")

    host.cli("--instance", "c", "member", "move-leader", "c")
    host.run("systemctl stop etcd@c")
    assert "leader" in [
        member["role"] for member in host.json("--instance", "a", "member", "list")["members"]
    ]
    host.run(f"rm -r {status('c')['data_dir']}; systemctl start etcd@c")
    wait_whole()
    assert host.out("etcdctl --endpoints=127.0.0.1:3383 get key --print-value-only") == "value"
    host.cli("--instance", "b", "restart")
    wait_whole()
    assert [status(name)["restarts"] for name in "abc"] == [0, 0, 0]
