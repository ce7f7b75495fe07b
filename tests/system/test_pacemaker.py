"""Real Pacemaker on two containers, with the OCF agent and with plain `systemd:etcd`."""

from pathlib import Path

import pytest

from support import Writer, holds_for, wait_until
from support.controllers import Controllers


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("standard", ["ocf", "systemd"])
def test_the_agent_restarts_in_place_and_pacemaker_moves_what_has_failed(
    scratch: Path, standard: str
) -> None:
    with Controllers(scratch / "volume", patience=3) as controllers:
        if standard == "systemd":
            controllers.resources.use_systemd_unit()
        controllers.resources.find(".//op[@id='etcd-monitor']").set("interval", "500ms")
        cluster = controllers.start().cluster
        with Writer(controllers.client) as writer:
            first = controllers.active
            second = controllers.switch_over()
            assert first.status()["state"] == "stopped" and second.unit("Restart") == "always"

            for signal in ["KILL", "STOP"]:
                pid = second.etcd_pid
                second.run(f"kill -{signal} {pid}")
                second.wait_restarted(pid)
            second.cli("restart")
            writer.stop()
            second.cli("backup", "now")
            second.cli("restore", "--yes")
            pid = second.etcd_pid
            holds_for(
                lambda: second.etcd_pid == pid and not cluster.failures(), 3, "Pacemaker leaves it alone"
            )

            second.put("/etc/etcd-agent/config.d/never.toml", '[restart]\npolicy = "never"\n')
            second.cli("reload")
            second.run(f"kill -9 {second.etcd_pid}")
            cluster.wait_active(first.name)
            assert [failure["node"] for failure in cluster.failures()] == [second.name]
            wait_until(lambda: second.unit("MainPID") == "0", "etcd to stay down on the failed node")
            controllers.client.put("after", "the move")
        assert not writer.lost()
