"""etcd over TLS: the agent's own CA, other people's, and what goes wrong with them."""

import ssl

from support import Client, Writer, holds_for, wait_until
from support.tls import OutsideCa, client_of, context_of, etcdctl_flags, served_certificate, use_https


def test_a_new_site_comes_up_with_mutual_tls_and_renews_without_a_restart(agent, etcd_version):
    pki = use_https(agent, tls={"clients": ["kube-apiserver"]})
    pid = agent.start().etcd_pid
    client = client_of(agent, stem="clients/kube-apiserver")
    client.put("key", "value")
    assert not Client(agent.url, tls=ssl.create_default_context(cafile=pki / "ca.crt")).serves()
    assert {key.stat().st_mode & 0o777 for key in pki.rglob("*.key")} == {0o600}

    report = agent.json("certs", "status")
    assert [entry["role"] for entry in report["certificates"]] == ["ca", "server", "agent", "peer", "client"]
    assert report["problems"] == []
    assert agent.status()["tls"]["expires"] == min(entry["expires"] for entry in report["certificates"])

    before = served_certificate(client)
    with Writer(client, timeout=60) as writer:
        agent.cli("certs", "renew")
        writer.wait_for_more()
    assert list(writer.acknowledged.values()) == [
        str(number) for number in range(len(writer.times))
    ], "none failed"
    assert served_certificate(client) != before
    agent.cli("certs", "renew", "--new-keys")
    assert client.get("key") == "value"
    assert agent.wait_state("running")["pid"] == pid


def test_a_standby_shares_the_ca_and_renews_by_itself(make_agent):
    active, standby = make_agent(), make_agent(role={"mode": "initial-primary"})
    use_https(active)
    pki = use_https(standby, tls={"validity": "1h", "renew_before": "59m 58s"})
    active.cli("certs", "init")
    assert "certs import" in standby.cli("certs", "renew", check=False).stderr
    standby.cli("certs", "import", "-", input=active.cli("certs", "export", "-").stdout)
    assert (pki / "ca.crt").read_text() == (active.dir / "pki/ca.crt").read_text()

    standby.start("stopped")
    for _ in range(2):
        before = (pki / "server.crt").read_text()
        wait_until(lambda: (pki / "server.crt").read_text() != before, "a renewal")
    assert standby.status()["state"] == "stopped"
    active.start()
    assert client_of(active, pki).serves()


def test_a_ca_change_locks_no_client_out(agent):
    pki = use_https(agent)
    pid = agent.start().etcd_pid
    old = client_of(agent)
    old.put("key", "value")
    assert agent.cli("certs", "rotate", "begin", check=False).returncode != 0, "a restart needs --yes"
    agent.cli("certs", "rotate", "begin", "--dry-run")
    assert not (pki / "ca-next.key").exists()

    agent.cli("certs", "rotate", "begin", "--yes", "--no-restart")
    assert "etcd-agent restart" in agent.cli("certs", "rotate", "switch", check=False).stderr
    assert agent.etcd_pid == pid
    agent.cli("restart")
    pid = agent.wait_restarted(pid)["pid"]
    assert old.serves()

    agent.cli("certs", "rotate", "switch")
    new = client_of(agent)
    assert old.serves() and new.serves()
    assert agent.etcdctl(*etcdctl_flags(pki), "get", "key", "--print-value-only").stdout == "value\n"
    assert agent.status()["tls"]["ca_change"] == "switched" and agent.etcd_pid == pid

    agent.cli("certs", "rotate", "finish", "--yes")
    assert new.get("key") == "value"
    assert not old.serves()
    old.tls.load_verify_locations(pki / "ca.crt")
    assert not old.serves(), "etcd itself refuses the old CA"
    agent.wait_restarted(pid)


def test_a_ca_change_does_not_lock_the_agent_out(agent, scratch):
    ca = OutsideCa(scratch / "ca")
    named = ca.issue("server")
    use_https(agent, tls={"client": named, "peer": named, "agent": ca.issue("agent")})
    assert "maintained by something else" in agent.cli("certs", "renew", check=False).stderr
    agent.cli("certs", "import", ca.cert, ca.key)
    agent.configure(tls={"client": None, "peer": None})
    for step in ["begin", "switch"]:
        agent.cli("certs", "rotate", step, "--yes")
    assert f"Replace {ca.cert}" in agent.cli("certs", "rotate", "finish", "--yes", check=False).stderr
    agent.configure(tls={"agent": {"ca_file": None}})
    assert "agent.crt would not" in agent.cli("certs", "rotate", "finish", "--yes", check=False).stderr
    agent.configure(tls={"agent": None})
    agent.cli("certs", "rotate", "finish", "--yes")


def test_an_import_over_another_ca_needs_consent(make_agent, scratch):
    agent = make_agent(probes={"readiness": {"period": "300ms"}})
    pki = use_https(agent)
    agent.cli("certs", "init")
    agent.cli("certs", "export", scratch / "export")
    assert (scratch / "export").stat().st_mode & 0o777 == 0o600
    own, other = (pki / "ca.crt").read_text(), OutsideCa(scratch / "other")
    refused = agent.cli("certs", "import", other.cert, other.key, check=False)
    assert refused.returncode != 0 and "--yes" in refused.stderr
    assert (pki / "ca.crt").read_text() == own

    agent.start()
    assert "etcd-agent restart" in agent.cli("certs", "import", other.cert, other.key, "--yes").stdout
    assert (pki / "ca.crt").read_text() == other.cert.read_text()
    wait_until(lambda: "ca.crt has changed" in agent.status()["reason"], "the reason")
    agent.cli("restart")
    agent.wait_state("running")
    assert client_of(agent).serves()


def test_bad_certificates_degrade_and_never_restart(agent, scratch):
    ca = OutsideCa(scratch / "site")
    files = ca.issue("etcd", days=-1)
    use_https(agent, tls={"client": files, "peer": ca.issue("peer")})
    agent.configure(probes={"hang_after": "2s", "readiness": {"period": "300ms"}})
    pid = agent.start("degraded").etcd_pid
    wait_until(lambda: f"{files['cert_file']} expired" in agent.status()["reason"], "the reason")
    assert agent.cli("certs", "status", check=False).returncode == 1
    holds_for(lambda: agent.status()["state"] == "degraded", 3, "degraded")

    ca.issue("etcd")
    agent.wait_state("running")
    key = files["key_file"].read_text()
    files["key_file"].write_text(ca.key.read_text())
    wait_until(lambda: f"{files['cert_file']} does not match" in agent.status()["reason"], "the reason")
    status = agent.wait_state("degraded")
    assert (status["pid"], status["restarts"]) == (pid, 0)

    assert "does not match" in "".join(agent.json("check")["warnings"])
    agent.cli("stop")
    assert f"{files['cert_file']} does not match" in agent.cli("start", check=False).stderr
    assert agent.wait_state("failed")["restarts"] == 0
    files["key_file"].write_text(key)
    agent.cli("start")
    assert Client(agent.url, tls=context_of(ca.folder, "etcd")).serves()


def test_an_expiry_under_a_running_etcd_is_noticed(agent):
    pki = use_https(agent, tls={"renew": False}, probes={"readiness": {"period": "300ms"}})
    pid = agent.start().etcd_pid
    agent.configure(tls={"validity": "3s"})
    agent.cli("certs", "renew")
    wait_until(lambda: f"{pki}/server.crt expired" in agent.status()["reason"], "the reason", timeout=45)
    agent.configure(tls={"validity": None, "renew": True})
    agent.cli("reload")
    assert agent.wait_state("running")["pid"] == pid


def test_a_certificate_with_no_ca_is_expected_as_it_is(agent, scratch):
    files = OutsideCa(scratch / "site").issue("etcd") | {"ca_file": None}
    use_https(agent, tls={"client": files, "peer": {"auto_tls": True}})
    agent.start()
    assert agent.json("certs", "status")["problems"] == []
