"""Role, goal, restarts and refusals under real systemd."""

import re

import pytest

from support import Writer, holds_for, wait_until

DATA = "/opt/etcd/24.09/controller.etcd"
STANDBY = {"initial_primary": False}


def init_script(host, verb):
    return host.run(["/etc/init.d/etcd", verb], check=False).returncode


def stays_stopped(host, seconds=1.5):
    host.wait_status(state="stopped", goal="stop")
    holds_for(lambda: not host.succeeds("pgrep -u etcd"), seconds, "no etcd runs")
    assert host.unit("ActiveState") in ("inactive", "failed")
    assert not host.exists("/run/etcd.pid")
    assert init_script(host, "status") == 3


def volume_listing(host):
    return host.out("find /opt/etcd -mindepth 1 ! -name lost+found | sort")


@pytest.mark.parametrize("version", ["3.4", "3.5"])
def test_an_initial_primary_serves_from_its_first_boot_and_survives_a_kill(make_container, version):
    host = make_container(version=version)
    host.mount()
    pid = host.start().etcd_pid
    assert host.unit("MainPID") == host.read("/run/etcd.pid").strip() == str(pid)
    assert host.out(f"stat -c '%U %a' {DATA}; ps -o user= -p {pid}").split() == ["etcd", "700", "etcd"]

    with Writer(host.client) as writer:
        host.run(f"kill -9 {pid}")
        status = host.wait_restarted(pid)
        writer.wait_for_more()
    assert writer.lost() == []
    assert status["restarts"] == 1
    assert host.read("/run/etcd.pid") == f"{status['pid']}\n"
    assert "listen-client-urls" in host.journal("etcd")


def test_a_standby_stays_stopped_until_the_volume_and_a_start_come_to_it(controller, make_container):
    standby = make_container("standby").start("stopped", role=STANDBY)
    stays_stopped(standby)
    assert not standby.exists("/opt/etcd")

    controller.client.put("key", "value")
    assert init_script(controller, "stop") == 0
    controller.unmount()
    standby.mount(controller.volumes[0])
    assert standby.status()["state"] == "stopped"
    assert init_script(standby, "start") == 0
    assert standby.client.get("key") == "value"


def test_after_a_reboot_etcd_waits_for_the_manager_whose_start_brings_the_daemon(controller):
    controller.client.put("key", "value")
    controller.reboot()
    controller.mount(controller.volumes[0])
    assert controller.unit("ActiveState", "etcd-agent") == "inactive"
    assert init_script(controller, "status") == 3

    assert init_script(controller, "start") == 0
    assert controller.client.get("key") == "value"
    controller.wait_status(state="running", daemon=True)

    controller.reboot()
    controller.mount(controller.volumes[0])
    controller.run("systemctl start etcd-agent")
    stays_stopped(controller)


def test_a_stopped_process_is_replaced(controller):
    pid = controller.etcd_pid
    controller.client.put("key", "value")
    controller.run(f"kill -STOP {pid}")
    controller.wait_restarted(pid)
    assert controller.client.get("key") == "value"


def test_etcd_does_not_depend_on_the_daemon(controller):
    pid = controller.etcd_pid
    daemon = controller.unit("MainPID", "etcd-agent")
    controller.write_config("[etcd\n")
    controller.run(f"kill -9 {daemon}")
    wait_until(lambda: controller.status().get("config_error"), "a new daemon")
    assert controller.unit("MainPID", "etcd-agent") != daemon
    controller.wait_status(state="running", pid=pid)

    controller.run("systemctl stop etcd-agent")
    controller.wait_status(state="running", pid=pid, daemon=False)
    controller.run(f"kill -9 {pid}")
    controller.wait_restarted(pid)


def test_systemctl_is_obeyed_even_during_back_off(container):
    container.mount()
    host = container.start(restart={"backoff": "10min", "max_backoff": "10min"})
    host.run("systemctl stop etcd")
    host.run("systemctl restart etcd-agent")
    stays_stopped(host)

    host.run("systemctl start etcd; systemctl restart etcd")
    assert host.client.serves()
    pid = host.wait_status(state="running", goal="run", restarts=0)["pid"]

    host.run(f"kill -9 {pid}")
    host.run(f"kill -9 {host.wait_restarted(pid)['pid']}")
    wait_until(lambda: "restarting in" in host.status()["reason"], "the back-off")
    host.run("systemctl stop etcd")
    stays_stopped(host)

    assert init_script(host, "start") == 0
    assert host.client.serves()


def test_a_missing_volume_is_waited_for_by_the_role_and_refused_to_others(container):
    container.run("mkdir /opt/etcd")
    host = container.start("waiting", data={"wait": "300ms"})
    assert init_script(host, "status") == 3
    volume = host.mount()
    host.wait_state("running")
    assert init_script(host, "stop") == 0
    host.unmount()

    for start in ["/etc/init.d/etcd start", "systemctl start etcd", "etcd-agent start"]:
        assert not host.succeeds(start)
        assert "/opt/etcd is not mounted" in host.wait_state("failed")["reason"]
    assert init_script(host, "status") == 4
    assert volume_listing(host) == ""

    host.mount(volume, options="ro")
    assert "read-only" in host.run("/etc/init.d/etcd start", check=False).stderr
    host.run("mount -o remount,rw /opt/etcd")
    host.configure(data={"volume": "drbd"})
    host.cli("reload")
    assert "not a DRBD device" in host.run("/etc/init.d/etcd start", check=False).stderr
    assert init_script(host, "stop") == 0
    stays_stopped(host, 0)


def test_missing_data_is_refused_and_nothing_is_created(controller):
    controller.client.put("key", "value")
    assert init_script(controller, "stop") == 0
    for loss in [f"rm -r {DATA}", "rm -r /opt/etcd/*"]:
        controller.run(loss)
        before = volume_listing(controller)
        for start in ["/etc/init.d/etcd start", "systemctl start etcd"]:
            assert not controller.succeeds(start)
            assert re.search("etcd-agent (repair|restore)", controller.wait_state("failed")["reason"])
        assert volume_listing(controller) == before


def test_a_crash_loop_ends_in_failed_with_etcds_own_error(container):
    container.mount()
    container.run("systemd-run --unit squatter socat TCP-LISTEN:2380,bind=127.0.0.1,fork /dev/null")
    wait_until(lambda: container.out("ss -Hltn sport = 2380"), "the port to be taken")
    host = container.start("failed", restart={"budget": 2, "backoff": "50ms"})
    status = host.status()
    assert "address already in use" in status["reason"]
    assert status["restarts"] == 2
    assert init_script(host, "status") == 4

    host.run("systemctl stop squatter")
    assert init_script(host, "start") == 0
    assert host.client.serves()


@pytest.mark.parametrize("daemon", ["with the daemon", "without it"])
def test_the_init_script(controller, daemon):
    if daemon == "without it":
        controller.run("systemctl mask --now etcd-agent")
    assert controller.out("/etc/init.d/etcd status") == "running: etcd answers and commits writes"
    for verb, replaces in [
        ("start", False),
        ("restart", True),
        ("try-restart", True),
        ("force-reload", True),
    ]:
        pid = controller.unit("MainPID")
        assert init_script(controller, verb) == 0
        assert controller.client.serves()
        assert (controller.unit("MainPID") != pid) == replaces, verb

    for verb in ["stop", "stop", "try-restart", "force-reload"]:
        assert init_script(controller, verb) == 0
        stays_stopped(controller, 0)
    assert init_script(controller, "restart") == 0
    assert controller.client.serves()
    assert init_script(controller, "dance") == 2


def test_the_daemon_has_systemd_manners_and_a_guarded_socket(container):
    container.mount()
    container.run("groupadd operators; useradd -G operators member; useradd stranger")
    host = container.start(agent={"group": "operators"})
    assert host.unit("Type", "etcd-agent") == "notify"
    assert host.unit("StatusText", "etcd-agent").startswith("running: ")
    wait_until(lambda: host.out("journalctl -q ETCD_AGENT_STATE=running"), "a journal entry with the state")
    assert host.unit("WatchdogUSec", "etcd-agent") == "30s"
    host.run("systemctl reload etcd-agent")

    def as_user(user, verb):
        return host.run(f"setpriv --reuid {user} --regid {user} --init-groups etcd-agent {verb}", check=False)

    assert "only root" in as_user("stranger", "stop").stderr
    assert as_user("stranger", "status").returncode != 0
    assert as_user("member", "status").stdout.startswith("running: ")
    assert as_user("member", "stop").returncode == 0
    stays_stopped(host, 0)


def test_the_process_runner_needs_no_root_and_installs_nothing(container):
    container.run("useradd -m laptop")
    script = container.read("/etc/init.d/etcd")
    container.configure(
        agent={"runner": "process", "state_dir": "/home/laptop/state", "runtime_dir": "/home/laptop/run"},
        data={"base_dir": "/home/laptop/data", "volume": "none"},
        backup={"dir": "/home/laptop/backups"},
    )
    container.run("systemd-run --uid laptop etcd-agent run")
    pid = container.wait_state("running")["pid"]
    assert container.out(f"ps -o user= -p {pid}") == "laptop"
    container.run("setpriv --reuid laptop --regid laptop --init-groups etcd-agent restart")
    assert container.etcd_pid != pid
    assert container.read("/etc/init.d/etcd") == script


@pytest.mark.slow
def test_a_stop_before_the_unit_is_active_does_not_wait_for_watches(make_container):
    host = make_container(version="3.5")
    host.put("/etc/systemd/system/etcd.service.d/zz.conf", "[Service]\nExecStartPost=/bin/sleep infinity\n")
    host.mount()
    host.start()
    assert host.unit("ActiveState") == "activating"
    with host.client.watch("/watched"):
        assert init_script(host, "stop") == 0
    assert not re.search("closed etcd server|stop-sigterm. timed out", host.journal("etcd")), "etcd lingered"
    assert host.unit("ActiveState") == "inactive"


def test_the_watchdog_replaces_a_hung_daemon(container):
    container.put("/etc/systemd/system/etcd-agent.service.d/quick.conf", "[Service]\nWatchdogSec=3s\n")
    container.run("systemctl daemon-reload")
    container.mount()
    pid = container.start().etcd_pid
    daemon = container.unit("MainPID", "etcd-agent")
    fed = container.unit("WatchdogTimestampMonotonic", "etcd-agent")
    wait_until(lambda: container.unit("WatchdogTimestampMonotonic", "etcd-agent") != fed, "a sign of life")

    container.run(f"kill -STOP {daemon}")
    assert init_script(container, "status") == 0
    wait_until(lambda: container.unit("MainPID", "etcd-agent") not in (daemon, "0"), "a new daemon")
    container.wait_status(state="running", pid=pid, daemon=True)
