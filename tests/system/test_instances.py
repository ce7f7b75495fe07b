"""Two instances on one host, under real systemd."""

EVENTS = """
[etcd]
client_urls = ["http://127.0.0.1:{port}"]
peer_urls = ["http://127.0.0.1:2382"]
[data]
volume = "none"
[role]
initial_primary = true
"""


def test_each_instance_has_its_own_everything(make_container):
    host = make_container()
    host.mount()
    host.start()
    host.client.put("in", "main")
    main_pid = host.status()["pid"]

    host.put("/etc/etcd-agent/instances/events/config.toml", EVENTS.format(port=2379))
    for instance in [[], ["--instance", "events"]]:
        assert "http://127.0.0.1:2379 collides with" in host.cli(*instance, "check", check=False).stderr
    host.put("/etc/etcd-agent/instances/events/config.toml", EVENTS.format(port=2381))
    host.run("systemctl start etcd-agent@events; /etc/init.d/etcd-events start")

    status = host.json("--instance", "events", "status")
    assert status["data_dir"] == "/opt/etcd-events/db/controller.etcd"
    assert (
        str(status["pid"]) == host.unit("MainPID", "etcd@events") == host.read("/run/etcd-events.pid").strip()
    )
    assert host.out("etcdctl --endpoints=127.0.0.1:2381 get in") == ""
    assert "/var/backups/etcd-agent-events" in host.cli("--instance", "events", "backup", "now").stdout

    ocf = "OCF_RESKEY_instance=events /usr/lib/ocf/resource.d/etcd-agent/etcd"
    host.run(f"{ocf} monitor; {ocf} stop")
    assert host.run(f"{ocf} monitor", check=False).returncode == 7
    assert host.run("/etc/init.d/etcd-events status", check=False).returncode == 3
    assert host.status()["pid"] == main_pid
