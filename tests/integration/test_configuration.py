"""check, flags and reload."""

import signal

import pytest

from support import to_toml, wait_until


def drop_in(agent, name, text):
    path = agent.dir / "config.d" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def refusal(agent):
    done = agent.cli("check", check=False)
    assert done.returncode != 0
    assert done.stdout == ""
    return done.stderr


def flags_of(agent):
    lines = agent.cli("flags").stdout.splitlines()
    assert all(line.startswith("--") for line in lines)
    return dict(line[2:].split("=", 1) for line in lines)


def test_every_problem_is_reported_with_file_line_key_and_fix(agent):
    path = drop_in(
        agent, "10-site.toml", '[restart]\npolcy = "never"\n\n[probes.liveness]\nperiod = "soon"\n'
    )
    problems = refusal(agent).splitlines()
    assert len(problems) == 2
    assert f"{path}:2: restart.polcy: unknown key. Did you mean restart.policy?" in problems
    assert any(line.startswith(f"{path}:5: probes.liveness.period: ") for line in problems)
    assert agent.json("check", check=False) == {"valid": False, "problems": problems}


def test_an_unquoted_version_is_never_shortened(agent):
    drop_in(agent, "release.toml", "[data]\nsoftware_version = 24.10\n")
    assert 'software_version = "24.10"' in refusal(agent)


def test_drop_ins_are_merged_in_name_order(agent):
    drop_in(agent, "20-b.toml", '[etcd]\nname = "second"\n')
    drop_in(agent, "10-a.toml", '[etcd]\nname = "first"\n[data]\nsoftware_version = "26.10"\n')
    drop_in(agent, "30-c.toml.dpkg-old", "not TOML")
    assert flags_of(agent)["data-dir"] == f"{agent.base_dir}/26.10/second.etcd"


def test_a_file_saved_on_windows_means_the_same(agent):
    before = flags_of(agent)
    agent.config_path.write_bytes(to_toml(agent.config).replace("\n", "\r\n").encode("utf-8-sig"))
    assert flags_of(agent) == before


def test_check_and_flags_need_no_volume_and_make_none(agent):
    agent.configure(data={"volume": "drbd", "base_dir": agent.dir / "absent"})
    assert agent.json("check")["valid"]
    assert flags_of(agent)["data-dir"] == str(agent.data_dir)
    assert not agent.base_dir.exists()


def test_flags_suit_the_binary(agent, etcd_version):
    chosen = {"quota-backend-bytes": "4GiB", "experimental-backend-bbolt-freelist-type": "map"}
    agent.configure(etcd={"client_urls": ["http://[::1]:2379"], "flags": chosen})
    flags = flags_of(agent)
    assert flags["listen-client-urls"] == flags["advertise-client-urls"] == "http://[::1]:2379"
    assert flags["quota-backend-bytes"] == str(4 << 30)
    assert flags[{"3.4": "experimental-", "3.5": ""}[etcd_version] + "backend-bbolt-freelist-type"] == "map"
    assert int(flags["election-timeout"]) <= 100


@pytest.mark.parametrize(
    "version, flag",
    [("3.4", "socket-reuse-port"), ("3.5", "debug"), ("3.5", "no-such-flag"), ("3.5", "data-dir")],
)
def test_a_flag_that_etcd_lacks_or_the_agent_owns_is_refused(make_agent, version, flag):
    agent = make_agent(version=version, etcd={"flags": {flag: True}})
    assert f"etcd.flags.{flag}: " in refusal(agent)


def test_serving_the_network_without_certificates_needs_consent(agent):
    agent.configure(etcd={"client_urls": ["http://192.0.2.1:2379"]})
    assert "allow_insecure" in refusal(agent)
    agent.configure(etcd={"allow_insecure": True})
    assert agent.json("check")["valid"]


def test_the_daemon_does_not_start_on_a_bad_configuration(agent):
    agent.configure(role={"mode": "sometimes"})
    done = agent.cli("run", check=False)
    assert done.returncode != 0
    assert "role.mode" in done.stderr
    assert list(agent.base_dir.iterdir()) == []


def test_a_bad_edit_leaves_the_old_configuration_in_force(running):
    pid = running.etcd_pid
    running.configure(etcd={"flags": {"no-such-flag": 1}})
    running.daemon.send_signal(signal.SIGHUP)
    assert "no-such-flag" in wait_until(lambda: running.status()["config_error"], "the error in status")

    running.write_config(to_toml(running.config) + "\n[etcd\n")
    done = running.cli("reload", check=False)
    assert done.returncode != 0
    assert "old configuration" in done.stderr
    assert running.etcd_pid == pid

    running.cli("restart")
    assert running.etcd_pid != pid
    running.client.put("still", "serving")


def test_status_says_when_a_change_awaits_a_restart(running):
    pid = running.etcd_pid
    running.configure(probes={"liveness": {"period": "2s"}})
    running.cli("reload")
    assert running.status()["pending_restart"] == []

    running.configure(etcd={"flags": {"max-txn-ops": 200}})
    running.daemon.send_signal(signal.SIGHUP)
    running.wait_status(pending_restart=["etcd.flags.max-txn-ops"], pid=pid)
    assert "await a restart" in running.cli("status").stdout

    running.cli("restart")
    assert running.status()["pending_restart"] == []
    running.client.put_many({f"key-{n}": "" for n in range(200)})
