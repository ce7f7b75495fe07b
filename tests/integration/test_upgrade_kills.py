"""A host that fails during an upgrade or a rollback, and the other controller that takes the volume."""

import json
import signal

import pytest

from support import Agent, Writer, etcd_binary, wait_until
from support.killing import RENAMES, steps
from support.versions import faulty_etcd, other_controller, serving_version, use_binary

slow = pytest.mark.slow


def manifest(agent):
    return json.loads((agent.base_dir / "etcd-agent.json").read_text())


@pytest.mark.parametrize(
    "new_etcd_ran, other_has, expected",
    [
        (False, "3.5", "3.5.30"),
        (True, "3.4", "3.4.23"),
        pytest.param(False, "3.4", "3.4.23", marks=slow),
        pytest.param(True, "3.5", "3.5.30", marks=slow),
    ],
)
def test_the_other_controller_finishes_an_upgrade_or_undoes_it(make_agent, new_etcd_ran, other_has, expected):
    first = make_agent(version="3.4").start()
    other = other_controller(make_agent, first, version=other_has)
    # Either way the new etcd never says that it is ready, so the upgrade stands still at the switch.
    reached = first.dir / "reached"
    stall = "unset NOTIFY_SOCKET" if new_etcd_ran else "while sleep 0.1; do :; done"
    use_binary(first, faulty_etcd(first, on_live_data=f"touch {reached}; {stall}"))
    with Writer(first.client) as writer:
        upgrade = first.spawn("upgrade", "--yes")
        wait_until(reached.exists, "the switch", 120)
        if new_etcd_ran:
            wait_until(
                lambda: b"clusterVersion3.5.0" in (first.data_dir / "member/snap/db").read_bytes(), "3.5"
            )
            writer.wait_for_more()
        upgrade.send_signal(signal.SIGSTOP)  # so that it does not react to the deaths around it
        first.kill()
        upgrade.wait()
        assert manifest(first)["intent"]["kind"] == "upgrade"
        other.start()
        writer.wait_for_more()
    assert serving_version(other) == expected
    assert manifest(other)["intent"] is None
    assert writer.lost() == []


def kill_at(step, verb):
    """Gives the version that the other controller then serves."""
    with Agent(version="3.4") as first:
        first.start()
        use_binary(first, "3.5")
        with other_controller(Agent, first, upgrade={"binaries": [etcd_binary("3.4")]}) as other:
            with Writer(first.client) as writer:
                if verb == "rollback":
                    first.cli("upgrade", "--yes")
                step.run(first, verb, "--yes")
                first.kill()
                other.start()
                writer.wait_for_more()
            assert writer.lost() == [], step
            assert manifest(other)["intent"] is None, step
            return serving_version(other)


@slow
@pytest.mark.parametrize("verb", ["upgrade", "rollback"])
def test_a_kill_at_every_step_leaves_the_old_version_or_the_new(verb):
    """Each step ends in a rename: of a record, the manifest, a backup or the data."""
    assert {kill_at(step, verb) for step in steps(RENAMES)} == {"3.4.23", "3.5.30"}
