"""`import` on real files, and its output on real etcd."""

import json
import os
import tomllib

import pytest

from support import SOURCE, Client

SAMPLES = SOURCE / "tests/samples"


def import_onto(agent, server, data_dir):
    """Configures the agent from the environment file that would have run `server`."""
    file = agent.dir / "etcd.env"
    file.write_text(
        f'export ETCD_NAME="controller"\r\nETCD_DATA_DIR={data_dir}\r\nETCD_ENABLE_V2=true\r\n'
        f"ETCD_LISTEN_CLIENT_URLS={server.url}\r\nETCD_LISTEN_PEER_URLS={server.peer_url}\r\n"
        "ETCD_MAX_TXN_OPS=200 # more\r\n"
    )
    imported = tomllib.loads(agent.cli("import", file).stdout)
    agent.config.pop("data")
    agent.configure(imported)
    agent.client = Client(server.url)


def plain(base, real):
    return real


def linked_release(base, real):
    (base / "25.03").symlink_to("24.09")
    return base / "25.03/controller.etcd"


def db_link_with_flag_files(base, real):
    (base / "db").symlink_to("24.09")
    (base / ".upgrade").touch()
    (base / ".rollback").touch()
    (base / ".upgrade_etcd").write_text("from_release: '24.09'\nto_release: '25.03'\n")
    return base / "db/controller.etcd"


def hard_linked_twin(base, real):
    twin = base / "db/controller.etcd"
    for folder, _, names in os.walk(real):
        (twin / os.path.relpath(folder, real)).mkdir(parents=True)
        for name in names:
            os.link(f"{folder}/{name}", twin / os.path.relpath(folder, real) / name)
    return twin


@pytest.mark.parametrize(
    "made_in, arrange",
    [
        ("24.10/controller.etcd", plain),
        ("db/controller.etcd", plain),
        ("anywhere/else", plain),
        ("24.09/controller.etcd", linked_release),
        ("24.09/controller.etcd", db_link_with_flag_files),
        ("24.09/controller.etcd", hard_linked_twin),
    ],
)
def test_every_layout_is_imported_and_serves_the_same_data(agent, make_etcd, made_in, arrange):
    base = agent.base_dir
    server = make_etcd(base / made_in)
    revision = server.client.put("a", "1")
    server.stop()
    named = arrange(base, server.data_dir)

    import_onto(agent, server, named)
    agent.start()
    assert (agent.client.get("a"), agent.client.revision()) == ("1", revision)
    assert agent.status()["data_dir"] == str(named.resolve())


@pytest.mark.parametrize("sample", ["starlingx.env", "etcd.conf.yml", "kubeadm-etcd.yaml"])
def test_the_output_gives_flags_that_etcd_takes(agent, etcd_version, sample):
    done = agent.cli("import", SAMPLES / sample, "--json")
    report = json.loads(done.stdout)
    assert len(done.stderr.splitlines()) == len(report["notes"]) > 0

    kept = tomllib.loads(report["toml"])["etcd"]["flags"]
    agent.configure(etcd={"flags": kept})
    agent.cli("check")
    assert "--snapshot-count=10000" in agent.cli("flags").stdout


def test_nothing_in_the_file_is_run(agent):
    file = agent.dir / "etcd.env"
    file.write_text(f"touch {agent.dir}/ran\nETCD_NAME=$(touch {agent.dir}/ran)\n")
    done = agent.cli("import", file, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"{file}:2: ETCD_NAME" in done.stderr
    assert not (agent.dir / "ran").exists()


def test_the_diff_shows_what_goes_what_comes_and_what_stays(agent):
    unit = agent.dir / "other.service"
    flags = f"--name n1 --data-dir {agent.base_dir}/data --enable-v2 --election-timeout 1000"
    unit.write_text(f"[Service]\nExecStart={agent.binary} {flags}\n")
    diff = agent.cli("import", unit, "--diff").stdout.splitlines()
    assert {"  --name=n1", "- --enable-v2=true", "+ --logger=zap"} <= set(diff)
    assert diff[diff.index("- --election-timeout=1000") + 1] == "+ --election-timeout=50"
