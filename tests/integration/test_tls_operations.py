"""Probes and operations under each way of securing etcd."""

import pytest

from support import wait_until
from support.tls import etcdctl_flags, use_https
from support.versions import use_binary


def enable_auth(agent, flags):
    agent.etcdctl(*flags, "user", "add", "root:pass word")
    agent.etcdctl(*flags, "user", "grant-role", "root", "root")
    agent.etcdctl(*flags, "auth", "enable")


def mutual_tls(agent):
    flags = etcdctl_flags(use_https(agent))
    agent.start()
    return flags


def auto_tls(agent):
    use_https(agent, tls={"client": {"auto_tls": True}, "peer": {"auto_tls": True}})
    agent.start()
    return ["--insecure-transport=false", "--insecure-skip-tls-verify"]


def password(agent):
    (agent.dir / "password").write_text("pass word\r\n")
    agent.configure(auth={"user": "root", "password_file": agent.dir / "password"})
    enable_auth(agent.start(), [])
    return ["--user=root:pass word"]


def certificate_as_user(agent):
    flags = mutual_tls(agent)
    enable_auth(agent, flags)
    return flags


WAYS = [mutual_tls, auto_tls, password, certificate_as_user]


def cases(*quick):
    """Each way on each version; the `quick` ones run every time."""
    return [
        pytest.param(way, version, marks=[] if (way, version) in quick else [pytest.mark.slow])
        for way in WAYS
        for version in ["3.4", "3.5"]
    ]


@pytest.mark.parametrize(
    "secure, version", cases((auto_tls, "3.4"), (password, "3.5"), (certificate_as_user, "3.5"))
)
def test_probes_backup_restore_and_defrag_work(make_agent, secure, version):
    agent = make_agent(version=version)
    flags = secure(agent)
    agent.etcdctl(*flags, "put", "key", "first")
    agent.cli("backup", "now", "--full")
    agent.etcdctl(*flags, "put", "key", "second")
    agent.cli("backup", "now")
    agent.etcdctl(*flags, "put", "key", "third")
    agent.cli("defrag")
    agent.cli("restore", "--revision", 3, "--yes")
    assert agent.etcdctl(*flags, "get", "key", "--print-value-only").stdout == "second\n"
    agent.cli("backup", "now")
    agent.cli("verify")
    agent.cli("backup", "drill")
    agent.wait_state("running")


def test_a_wrong_password_degrades_until_the_file_is_mended(agent):
    agent.configure(probes={"readiness": {"period": "300ms"}})
    enable_auth(agent.start(), [])
    pid = agent.wait_state("degraded")["pid"]
    (agent.dir / "password").write_text("mistaken")
    agent.configure(auth={"user": "root", "password_file": agent.dir / "password"})
    agent.cli("reload")
    wait_until(lambda: "cannot log in" in agent.status()["reason"], "the reason")
    (agent.dir / "password").write_text("pass word \n")
    assert "a space around the password" in agent.cli("backup", "now", check=False).stderr
    (agent.dir / "password").write_text("pass word")
    assert agent.wait_state("running")["pid"] == pid
    assert "mistaken" not in agent.log() and "pass word" not in agent.log()


@pytest.mark.slow
@pytest.mark.parametrize("secure", WAYS)
def test_upgrade_and_rollback_work(make_agent, secure):
    agent = make_agent(version="3.4")
    flags = secure(agent)
    use_binary(agent, "3.5")
    for verb, version in [("upgrade", "3.5"), ("rollback", "3.4")]:
        agent.etcdctl(*flags, "put", "key", verb)
        agent.cli(verb, "--yes")
        assert agent.etcdctl(*flags, "get", "key", "--print-value-only").stdout == f"{verb}\n"
        assert f'"version":"{version}' in agent.etcdctl(*flags, "endpoint", "status", "-wjson").stdout
        agent.wait_state("running")
