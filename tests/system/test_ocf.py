"""The OCF agent, called as Pacemaker calls it."""

import re

from support import Completed, Container, holds_for

AGENT = "/usr/lib/ocf/resource.d/etcd-agent/etcd"
NOT_RUNNING = 7


def ocf(host: Container, action: str, **parameters: object) -> Completed:
    variables = [f"OCF_RESKEY_{name}={value}" for name, value in parameters.items()]
    return host.run(["env", "OCF_ROOT=/usr/lib/ocf", *variables, AGENT, action], check=False)


def exit_reason(done: Completed) -> str:
    (line,) = done.stderr.splitlines()
    assert line.startswith("ocf-exit-reason:")
    return line


def test_passes_ocf_tester(controller: Container) -> None:
    assert "passed all tests" in controller.out(["ocf-tester", "-n", "etcd", AGENT])
    assert ocf(controller, "reload-agent").returncode == 0
    assert ocf(controller, "promote").returncode == 3


def test_a_probe_and_a_stop_on_the_standby_do_not_touch_the_mount_point(container: Container) -> None:
    container.run("mkdir -p /opt/etcd; touch -d @1000 /opt/etcd")
    for step in ["unconfigured", "with the daemon"]:
        assert [ocf(container, action).returncode for action in ["monitor", "stop", "monitor"]] == [
            7,
            0,
            7,
        ], step
        container.start("stopped", role={"initial_primary": False})
    assert container.out("stat -c '%X %Y' /opt/etcd; ls -A /opt/etcd") == "1000 1000"


def test_a_start_gives_up_within_the_managers_timeout_and_says_why(controller: Container) -> None:
    assert ocf(controller, "stop").returncode == 0
    controller.configure(data={"wait": "10m"})
    controller.cli("reload")
    controller.unmount()
    spy = '#!/bin/sh\necho "$@" >/run/asked\nexec /usr/bin/etcd-agent-service "$@"\n'
    controller.put("/usr/local/bin/etcd-agent-service", spy, 0o755)
    failed = ocf(controller, "start", CRM_meta_timeout=2000)
    assert failed.returncode == 1 and "--timeout 1600ms start" in controller.read("/run/asked")
    # On a busy machine the deadline may come before the look at the volume.
    assert re.search("/opt/etcd is not mounted|deadline|etcd.service", exit_reason(failed))
    controller.run("mount -t tmpfs tmpfs /opt/etcd")
    holds_for(lambda: controller.unit("MainPID") == "0", 1, "the start stays withdrawn")
    assert [ocf(controller, action).returncode for action in ["stop", "monitor"]] == [0, NOT_RUNNING]


def test_monitor_fails_with_the_reason_once_the_agent_gives_up(controller: Container) -> None:
    controller.configure(restart={"policy": "never"})
    controller.cli("reload")
    controller.run(f"kill -9 {controller.etcd_pid}")
    reason = controller.wait_state("failed")["reason"]
    failed = ocf(controller, "monitor")
    assert failed.returncode == 1 and reason in exit_reason(failed)
    assert [ocf(controller, action).returncode for action in ["stop", "monitor", "start", "monitor"]] == [
        0,
        7,
        0,
        0,
    ]


def test_a_bad_file_bans_one_host_and_a_bad_parameter_all(container: Container) -> None:
    container.write_config('[etcd]\nnmae = "x"\n[data]\nvolume = 7\n')
    refused = ocf(container, "validate-all")
    assert refused.returncode == 2 and "nmae" in exit_reason(refused)
    assert ocf(container, "start", runtime_dir="run").returncode == 6
    assert ocf(container, "stop", runtime_dir="run").returncode == 0
    container.run("rm /usr/bin/etcd-agent-service")
    assert ocf(container, "monitor").returncode == 5
