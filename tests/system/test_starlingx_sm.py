"""The init script as StarlingX's SM drives it, and the faults of the script that it replaces."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Container, EtcdError, holds_for, wait_until
from support.manual import documented
from support.sm import PID_FILE, TIMED_OUT, TOOL_LOG, ServiceManager

PAGE = "starlingx-sm.md"
FLOATING = {"client_urls": ["http://192.0.2.10:2379", "http://127.0.0.1:2379"], "allow_insecure": True}
ADD_ADDRESS = "ip address add 192.0.2.10/32 dev lo"


def manage(host: Container, snippet: str | None = None) -> ServiceManager:
    """Hands a serving controller over to SM, with one of the documented configurations."""
    manager = ServiceManager(host)
    manager.install_tools()
    host.cli("stop")
    if snippet:
        path = f"/etc/etcd-agent/config.d/{snippet}"
        host.put(path, documented(PAGE, path))
    host.run("etcd-agent install; systemctl restart etcd-agent")
    assert manager.enable()
    return manager


def etcd_pids(host: Container) -> list[str]:
    return host.run("pidof etcd", check=False).stdout.split()


def test_exit_codes_and_the_pid_file(controller: Container) -> None:
    manager = manage(controller)
    assert [manager.action(verb) for verb in ["status", "start", "status"]] == [0, 0, 0]
    # systemd and SM both follow etcd itself, not a wrapper.
    assert etcd_pids(controller) == [str(manager.watched_pid)] == [controller.unit("MainPID")]

    assert manager.action("force-reload") == 0 and manager.action("status") == 0
    assert manager.action("nonsense") == 2
    assert [manager.action(verb) for verb in ["stop", "status", "stop", "status"]] == [0, 3, 0, 3]
    assert not etcd_pids(controller) and not controller.exists(PID_FILE)
    assert not controller.succeeds("systemctl is-enabled etcd") and not controller.succeeds(
        "ls /etc/rc?.d/S*etcd"
    )

    # Neither an empty pid file nor a reused PID passes for etcd.
    for content in ["", "1\n"]:
        controller.put(PID_FILE, content)
        assert manager.action("status") == 3
    assert manager.enable() and controller.client.serves()
    assert etcd_pids(controller) == [str(manager.watched_pid)]


def test_a_hung_etcd_gives_4_so_that_sm_stops_it_before_starting(controller: Container) -> None:
    controller.configure(probes={"hang_after": "1s", "liveness": {"period": "200ms", "timeout": "500ms"}})
    manager = manage(controller, "sm-restarts.toml")
    hung = manager.watched_pid
    controller.run(f"kill -STOP {hung}")
    controller.wait_state("failed")
    manager.calls.clear()
    manager.audit()
    assert manager.calls == [("status", 4), ("status", 4), ("stop", 0), ("start", 0)]
    assert manager.failures == 1 and str(hung) not in etcd_pids(controller) and controller.client.serves()


def test_a_missing_mount_or_missing_data_never_becomes_an_empty_database(controller: Container) -> None:
    controller.configure(data={"wait": "200ms"})
    manager = manage(controller)
    assert manager.disable()
    controller.run("rm -r /opt/etcd/*")
    assert not manager.enable() and TIMED_OUT not in dict(manager.calls).values()
    assert controller.out("ls /opt/etcd") == ""

    assert manager.disable()
    controller.unmount()
    assert manager.action("status") == 3
    assert not manager.enable()
    assert controller.out("ls -A /opt/etcd") == "" and not etcd_pids(controller)
    # SM throws the output away, so the reason must be in the journal.
    assert "/opt/etcd is not mounted" in controller.journal()


def test_status_and_stop_need_no_configuration_and_no_daemon(controller: Container) -> None:
    manager = manage(controller)
    controller.run("systemctl stop etcd-agent; rm -r /etc/etcd-agent /var/lib/etcd-agent")
    assert [manager.action(verb) for verb in ["status", "stop", "status"]] == [0, 0, 3]
    assert not etcd_pids(controller)


def test_a_full_database_is_not_a_failure(controller: Container) -> None:
    controller.configure(
        etcd={"flags": {"quota-backend-bytes": 1 << 20}},
        space={"clear_nospace": False, "defrag": False},
        probes={"readiness": {"period": "200ms"}},
    )
    manager = manage(controller)
    with pytest.raises(EtcdError, match="space exceeded"):
        for number in range(1000):
            controller.client.put(str(number), "x" * 100_000)
    controller.wait_state("degraded")
    manager.audit()
    assert manager.failures == 0 and etcd_pids(controller) == [str(manager.watched_pid)]


def test_certificates_may_be_anywhere_and_an_expired_one_is_not_a_death(controller: Container) -> None:
    controller.run(
        """mkdir /srv/pki; cd /srv/pki
        key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $key -keyout ca.key -out ca.crt -subj /CN=ca -days 900
        sign() { openssl x509 -req -in $1.csr -CA ca.crt -CAkey ca.key -copy_extensions copy -days $2 -out $3; }
        openssl req $key -keyout server.key -out server.csr -subj /CN=server -addext subjectAltName=IP:127.0.0.1
        openssl req $key -keyout probe.key -out probe.csr -subj /CN=probe -addext extendedKeyUsage=clientAuth
        sign server 400 server.crt; sign probe 400 probe.crt; sign server -1 expired.crt
        chown etcd server.key"""
    )
    controller.configure(
        etcd={"client_urls": ["https://127.0.0.1:2379"]},
        tls={
            "client": {
                "cert_file": "/srv/pki/server.crt",
                "key_file": "/srv/pki/server.key",
                "ca_file": "/srv/pki/ca.crt",
            },
            "agent": {"cert_file": "/srv/pki/probe.crt", "key_file": "/srv/pki/probe.key"},
        },
    )
    manager = manage(controller)
    controller.wait_state("running")
    controller.run("cp /srv/pki/expired.crt /srv/pki/server.crt; systemctl restart etcd-agent")
    controller.wait_state("degraded")
    manager.audit()
    controller.run("systemctl stop etcd-agent")
    manager.audit()
    assert manager.failures == 0 and etcd_pids(controller) == [str(manager.watched_pid)]


def test_calls_that_overlap_leave_one_etcd_or_none(controller: Container) -> None:
    manager = manage(controller)
    with ThreadPoolExecutor(6) as pool:
        assert TIMED_OUT not in list(pool.map(manager.action, ["stop", "start"] * 3))
        assert list(pool.map(manager.action, ["start"] * 3)) == [0] * 3
        assert etcd_pids(controller) == [controller.read(PID_FILE).strip()]
        assert list(pool.map(manager.action, ["stop"] * 3)) == [0] * 3
    assert not etcd_pids(controller)


def test_new_settings_stop_nothing_and_a_new_release_copies_nothing_in_start(controller: Container) -> None:
    manager = manage(controller)
    wal_files = "find /opt/etcd -name '*.wal' -printf '%i\\n'"
    before = controller.out(wal_files)
    controller.configure(role={"initial_primary": False}, data={"software_version": "25.03"})
    controller.run("etcd-agent install; etcd-agent reload")
    manager.audit()
    assert manager.failures == 0
    assert manager.disable() and manager.enable()
    assert controller.out(wal_files) == before


def test_a_start_whose_script_was_killed_does_not_outlive_a_stop(controller: Container) -> None:
    manager = manage(controller)
    assert manager.disable()
    controller.configure(etcd=FLOATING, data={"wait": "60s"})
    controller.cli("reload")
    with ThreadPoolExecutor() as pool:
        starting = pool.submit(manager.action, "start")
        controller.wait_state("waiting")
        controller.run("kill -ALRM $(pidof timeout)")  # brings the deadline forward
        assert starting.result() == TIMED_OUT
    assert manager.disable()
    controller.run(ADD_ADDRESS)
    holds_for(lambda: not etcd_pids(controller), 1, "etcd stays down")


def test_a_late_floating_address_is_waited_for_and_costs_no_restart(controller: Container) -> None:
    manager = manage(controller)
    assert manager.disable()
    controller.configure(etcd=FLOATING, data={"wait": "60s"})
    controller.cli("reload")
    with ThreadPoolExecutor() as pool:
        starting = pool.submit(manager.action, "start")
        assert "192.0.2.10" in controller.wait_state("waiting")["reason"]
        controller.run(ADD_ADDRESS)
        assert starting.result() == 0
    assert controller.status()["restarts"] == 0


@pytest.mark.slow
def test_a_start_that_cannot_finish_gives_up_before_sm_does(controller: Container) -> None:
    manager = manage(controller)
    assert manager.disable()
    controller.configure(etcd=FLOATING, data={"wait": "60s"})
    controller.cli("reload")
    assert manager.action("start") == 1
    controller.run(ADD_ADDRESS)
    holds_for(lambda: not etcd_pids(controller), 1, "etcd stays down")


def restore(host: Container) -> None:
    host.client.put("kept", "yes")
    host.cli("backup", "now")
    host.cli("restore", "--yes")
    assert host.client.get("kept") == "yes"


def test_sm_counts_no_failure_when_the_agent_restarts_or_restores(controller: Container) -> None:
    manager = manage(controller, "agent-restarts.toml")
    with manager.supervising():
        pid = controller.etcd_pid
        controller.run(f"kill -9 {pid}")
        controller.wait_restarted(pid)
        controller.cli("restart")
        restore(controller)
    assert (manager.state, manager.failures) == ("enabled", 0), manager.calls


def test_a_planned_restart_goes_through_sm_when_sm_owns_restarts(controller: Container) -> None:
    manager = manage(controller, "sm-restarts.toml")
    pid = controller.etcd_pid
    with manager.supervising():
        controller.cli("restart")
        wait_until(lambda: manager.watched_pid not in (None, pid), "SM to see the new etcd")
        assert manager.failures == 0 and ("stop", 0) in manager.calls

        pid = controller.etcd_pid
        controller.run(f"kill -9 {pid}")
        wait_until(lambda: manager.watched_pid not in (None, pid), "SM to restart etcd")
    assert (manager.state, manager.failures) == ("enabled", 1), manager.calls


def test_a_restore_unmanages_the_service_while_etcd_is_down(controller: Container) -> None:
    controller.configure(agent={"pid_file": False})
    manager = manage(controller, "sm-restarts.toml")
    with manager.supervising():
        restore(controller)
    assert controller.read(TOOL_LOG).split() == ["sm-unmanage", "sm-manage"]
    assert (manager.state, manager.failures) == ("enabled", 0), manager.calls
