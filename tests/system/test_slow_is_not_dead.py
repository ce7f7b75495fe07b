"""A frozen volume and a starved CPU. DRBD's suspend-io and resync are in `./dev lab drbd`."""

from collections.abc import Callable

import pytest

from support import Container, holds_for, wait_until
from support.sm import PID_FILE, ServiceManager

QUICK = {
    "hang_after": "1s",
    "liveness": {"period": "200ms", "timeout": "500ms"},
    "readiness": {"period": "200ms", "timeout": "500ms"},
}


def serving(host: Container, **probes: str) -> int:
    host.mount()
    host.start(probes=QUICK | probes)
    host.client.put("kept", "yes")
    return host.etcd_pid


def stays_degraded(host: Container, pid: int) -> None:
    def unchanged() -> bool:
        status = host.status()
        return (status["state"], status["pid"]) == ("degraded", pid) and ServiceManager(host).action(
            "status"
        ) == 0

    holds_for(unchanged, 3, "degraded, well past the deadline for a hang")


def carries_on(host: Container, pid: int) -> None:
    status = host.wait_state("running")
    assert (status["pid"], status["restarts"]) == (pid, 0)
    host.client.put("after", "yes")


def wait_for_cause(host: Container, word: str) -> None:
    wait_until(lambda: word in host.wait_state("degraded")["reason"], f"a reason that names the {word}")


@pytest.mark.parametrize("version", [pytest.param("3.4", marks=pytest.mark.slow), "3.5"])
def test_a_frozen_volume_degrades_an_idle_etcd(
    make_container: Callable[..., Container], version: str
) -> None:
    host = make_container(version=version)
    pid = serving(host)
    host.run("fsfreeze --freeze /opt/etcd")
    wait_for_cause(host, "disk")
    stays_degraded(host, pid)
    host.run("fsfreeze --unfreeze /opt/etcd")
    carries_on(host, pid)


def test_a_long_stall_is_a_failure_and_a_stop_that_cannot_finish_says_so(container: Container) -> None:
    pid = serving(container, stall_after="2s")
    manager = ServiceManager(container)
    container.run("fsfreeze --freeze /opt/etcd")
    assert "disk" in container.wait_state("failed")["reason"]
    assert manager.action("status") == 4

    stop = container.run(
        "OCF_RESKEY_CRM_meta_timeout=2000 /usr/lib/ocf/resource.d/etcd-agent/etcd stop", check=False
    )
    assert stop.returncode == 1 and "disk" in stop.stderr
    assert manager.action("status") == 4 and container.read(PID_FILE).strip() == str(pid)

    container.run("fsfreeze --unfreeze /opt/etcd")
    assert manager.disable()
    container.run(
        "mount -o remount,ro /opt/etcd; mount -o remount,rw /opt/etcd"
    )  # no file is open for writing
    assert manager.enable() and container.client.get("kept") == "yes"


@pytest.mark.slow
def test_a_stop_on_a_frozen_volume_fails_before_sm_gives_up(container: Container) -> None:
    serving(container)
    container.run("fsfreeze --freeze /opt/etcd")
    wait_for_cause(container, "disk")
    assert ServiceManager(container).action("stop") == 1


# The loop shares etcd's session, so that the kernel's autogroup does not shield etcd from it, and does
# shield the other tests.
WITH_A_HOG = """#!/bin/sh
case "$*" in *--version*) ;; *) sh -c 'kill -STOP $$; while :; do :; done' & ;; esac
exec /usr/bin/etcd "$@"
"""


def starve(container: Container, **probes: str) -> tuple[int, str]:
    """Starts etcd, and takes its CPU away until the agent says so. Returns its pid and the hog's."""
    container.put("/usr/local/bin/etcd", WITH_A_HOG, 0o755)
    container.configure(etcd={"binary": "/usr/local/bin/etcd"})
    pid = serving(container, **probes)
    hog = container.out(f"pgrep --parent {pid}")
    container.run(
        f"""core=$(awk '/Cpus_allowed_list/ {{ print $2 + 0 }}' /proc/self/status)
        for process in {hog} {pid}; do taskset --all-tasks --cpu-list --pid $core $process; done
        chrt --all-tasks --idle --pid 0 {pid}; renice -20 {hog}; kill -CONT {hog}"""
    )
    wait_for_cause(container, "CPU")
    return pid, hog


def test_a_starved_etcd_is_degraded_and_not_restarted(container: Container) -> None:
    pid, hog = starve(container)
    holds_for(lambda: container.etcd_pid == pid, 3, "etcd is left alone")
    container.run(f"kill -9 {hog}; chrt --all-tasks --other --pid 0 {pid}")
    carries_on(container, pid)
