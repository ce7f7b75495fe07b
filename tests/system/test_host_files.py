"""install and uninstall, beside Debian's etcd-server and without it."""

OVERRIDE = "/etc/systemd/system/etcd.service.d/etcd-override.conf"
DATA = "/opt/etcd/24.09/controller.etcd"


def reloads(host):
    return host.journal("init.scope").count("Reloading")


def start_stock_etcd(host, data_dir):
    host.put(
        "/etc/default/etcd", f"ETCD_NAME=controller\nETCD_DATA_DIR={data_dir}\nETCD_ELECTION_TIMEOUT=500\n"
    )
    host.run(f"install -d -o etcd {data_dir}; systemctl start etcd")
    return int(host.unit("MainPID"))


def test_install_changes_only_what_differs_and_uninstall_puts_it_back(container):
    theirs = "[Service]\nNice=-5\n"
    container.put(OVERRIDE, theirs)
    container.run("systemctl enable etcd")
    script = container.read("/etc/init.d/etcd")
    container.mount()
    container.configure()

    assert f"write {OVERRIDE}" in container.json("install", "--dry-run")["changes"]
    assert container.read(OVERRIDE) == theirs
    before = reloads(container)
    container.cli("install")
    assert reloads(container) > before
    assert "etcd-agent-service" in container.read("/etc/init.d/etcd")
    assert "etcd-agent.service" in container.unit("Wants")
    assert (container.unit("UnitFileState"), container.unit("ActiveState")) == ("disabled", "inactive")

    before = reloads(container)
    assert container.json("install")["changes"] == []
    assert reloads(container) == before

    container.cli("uninstall", "--yes")
    assert container.read(OVERRIDE) == theirs
    assert container.read("/etc/init.d/etcd") == script
    assert container.unit("UnitFileState") == "enabled"


def test_the_override_carries_the_service_settings_as_text(container):
    odd = 'a "b" 100% $HOME \\n;'
    container.mount()
    container.run("useradd keeper")
    service = {"user": "keeper", "nice": 3, "io_class": "idle", "oom_score_adjust": 100, "slice": "platform"}
    service |= {"cpu_weight": 200, "memory_max": "1GiB", "environment": {"ODD": odd}}
    pid = container.start(service=service).etcd_pid

    assert container.out(f"ps -o user=,nice= -p {pid}; ionice -p {pid}").split() == ["keeper", "3", "idle"]
    assert container.read(f"/proc/{pid}/oom_score_adj") == "100\n"
    assert f"ODD={odd}" in container.read(f"/proc/{pid}/environ").split("\0")
    settings = [container.unit(name) for name in ["Slice", "CPUWeight", "MemoryMax"]]
    assert settings == ["platform.slice", "200", str(1 << 30)]
    assert container.out(f"stat -c %U {DATA}") == "keeper"


def test_a_host_with_no_etcd_unit_gets_one(container):
    container.run("rm /lib/systemd/system/etcd.service /etc/init.d/etcd; systemctl daemon-reload")
    container.mount()
    container.start().client.put("key", "value")
    assert container.unit("FragmentPath") == "/etc/systemd/system/etcd.service"


def test_after_uninstall_the_unit_serves_the_same_data_and_only_from_the_mount(controller):
    controller.client.put("key", "value")
    pid = controller.etcd_pid
    controller.cli("uninstall", "--yes")
    assert controller.unit("MainPID") == str(pid)
    controller.run("rm /usr/bin/etcd-agent*; systemctl restart etcd")
    assert controller.client.get("key") == "value"

    controller.run("systemctl stop etcd")
    controller.unmount()
    assert not controller.succeeds("systemctl start etcd")
    assert controller.out("ls -A /opt/etcd") == ""


def test_a_running_etcd_is_adopted_with_its_pid(container):
    container.mount()
    pid = start_stock_etcd(container, DATA)
    container.client.put("key", "value")
    assert container.start(role={"initial_primary": False}).etcd_pid == pid

    container.run(f"kill -9 {pid}")
    container.wait_restarted(pid)
    assert container.client.get("key") == "value"


def test_an_etcd_on_other_data_is_stopped_only_if_never_written(container):
    container.mount()
    pid = start_stock_etcd(container, "/var/lib/etcd/used")
    container.client.put("key", "value")
    container.start("failed")
    assert "other data" in container.status()["reason"]
    assert container.unit("MainPID") == str(pid)
    assert not container.exists(OVERRIDE)

    container.run("systemctl stop etcd-agent etcd")
    start_stock_etcd(container, "/var/lib/etcd/unused")
    assert container.start().status()["data_dir"] == DATA
    assert container.exists("/var/lib/etcd/unused/member")
