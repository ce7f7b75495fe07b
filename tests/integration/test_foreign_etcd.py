"""An etcd that runs on the agent's data without the agent's knowledge."""

from support import EtcdServer


def test_its_data_is_not_swapped_under_it(agent, scratch):
    with EtcdServer(agent.data_dir) as etcd:
        etcd.etcdctl("snapshot", "save", scratch / "snapshot.db")
        etcd.client.put("later", "write")
        refused = agent.cli("restore", "--from", scratch / "snapshot.db", "--yes", check=False)
        assert "has not adopted" in refused.stderr
    assert agent.start().client.get("later") == "write"
