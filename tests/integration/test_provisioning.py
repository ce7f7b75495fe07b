"""Parameter files, outside signers, the ready signal and hooks, against small servers on loopback."""

import json
import shlex
import ssl

import pytest

from support import holds_for, wait_until
from support.cloud import Cloud, Receiver
from support.tls import OutsideCa, client_of, use_https

MAGNUM = {
    "url": "${MAGNUM_URL}",
    "cluster_uuid": "${CLUSTER_UUID}",
    "ca_cert_type": "etcd",
    "auth_url": "${AUTH_URL}",
    "user_id": "${TRUSTEE_USER_ID}",
    "password": "${TRUSTEE_PASSWORD}",
    "trust_id": "${TRUST_ID}",
}
STANDBY = {"mode": "initial-primary"}


@pytest.fixture
def agent(make_agent):
    """With none of the caller's proxy settings, so that every request stays on loopback."""
    made = make_agent()
    made.env = {name: value for name, value in made.env.items() if not name.lower().endswith("_proxy")}
    return made


@pytest.fixture
def ca(scratch):
    return OutsideCa(scratch / "outside")


@pytest.fixture
def cloud(cleanup, ca, agent):
    made = cleanup.enter_context(Cloud(ca))
    (agent.dir / "heat-params").write_text(made.heat_params())
    agent.configure(parameters={"files": [agent.dir / "heat-params"]})
    return made


@pytest.fixture
def make_receiver(cleanup):
    return lambda *args: cleanup.enter_context(Receiver(*args))


def wait_for_field(host, *path):
    def value():
        found = host.status()
        for name in path:
            found = (found or {}).get(name)
        return found

    return wait_until(value, ".".join(path))


def test_a_first_boot_gets_certificates_from_magnum_and_signals_heat_once(agent, cloud):
    pki = use_https(agent, tls={"magnum": MAGNUM, "disabled": "${TLS_DISABLED}"})
    agent.configure(
        etcd={"client_urls": [agent.url.replace("127.0.0.1", "${KUBE_NODE_IP}")]},
        ready={"heat": "${WAIT_CURL}"},
        proxy={"http": "${HTTP_PROXY}"},
    )
    cloud.outages = 2
    agent.start(None)
    wait_until(lambda: cloud.signals, "the signal")
    assert cloud.signals[0]["status"] == "SUCCESS"
    assert client_of(agent).serves()
    assert (pki / "ca.crt").read_text() == cloud.ca.cert.read_text() and not (pki / "ca.key").exists()
    assert not any("PRIVATE KEY" in request.text for request in cloud.requests)

    wait_for_field(agent, "ready", "sent")
    agent.stop()
    agent.start()
    holds_for(lambda: len(cloud.signals) == 1, 0.5, "one signal")
    shown = agent.log() + "".join(agent.cli(verb, "--json").stdout for verb in ["status", "events", "check"])
    assert not any(secret in shown for secret in [cloud.PASSWORD, cloud.TOKEN, cloud.HANDLE_TOKEN])


def test_a_refused_login_is_not_retried_and_fails_the_stack(agent, cloud):
    pki = use_https(agent, tls={"magnum": MAGNUM | {"password": "stale"}}, ready={"heat": "${WAIT_CURL}"})
    assert "Keystone" in agent.cli("certs", "init", check=False).stderr
    assert len(cloud.requests) == 1 and not list(pki.glob("*.key"))
    agent.start("failed")
    [signal] = wait_until(lambda: cloud.signals, "the signal")
    assert signal["status"] == "FAILURE" and "401" in signal["reason"]


def test_one_file_serves_both_controllers(agent):
    info = agent.dir / "build.info"
    info.write_text('OS="debian"\n')
    agent.configure(
        parameters={"files": [info], "environment": ["INITIAL_CONFIG_PRIMARY"]},
        data={"software_version": "${SW_VERSION}"},
        role=STANDBY | {"initial_primary": "${INITIAL_CONFIG_PRIMARY:-false}"},
    )
    assert f"SW_VERSION is not set in {info}" in agent.cli("check", check=False).stderr
    info.write_text('###\r\nSW_VERSION="26.10"\r\n')
    agent.start("stopped").stop()
    agent.env["INITIAL_CONFIG_PRIMARY"] = "true"
    assert agent.start().status()["data_dir"] == f"{agent.base_dir}/26.10/controller.etcd"


def signer(ca, **options):
    return {
        "signer": {"command": f"{shlex.join(ca.sign_command(**options))} && cat {ca.cert}", "retry_for": "0s"}
    }


def test_a_command_signs_and_its_mistakes_replace_nothing(agent, ca, scratch):
    pki = use_https(agent, tls=signer(ca))
    agent.cli("certs", "init")
    good = (pki / "server.crt").read_text()
    for table, complaint in [
        (signer(ca, extensions="none"), "does not name 127.0.0.1"),
        (signer(ca, days=-1), "expired"),
        (signer(OutsideCa(scratch / "another")), "ca-offered.crt"),
        ({"signer": {"command": f"cat {ca.cert}"}}, "another key"),
        ({"signer": {"command": "echo the vault is sealed >&2; exit 3"}}, "the vault is sealed"),
        ({"signer": {"command": "sleep 600", "timeout": "200ms"}}, "tls.signer.command"),
    ]:
        agent.configure(tls=table)
        assert complaint in agent.cli("certs", "renew", check=False).stderr
        assert (pki / "server.crt").read_text() == good
    agent.start()
    assert client_of(agent).serves()


def test_a_standby_keeps_asking_a_signer_that_is_down(agent, ca):
    table = signer(ca)
    table["signer"]["command"] = f"test -e {agent.dir}/up && {table['signer']['command']}"
    pki = use_https(agent, tls=table, role=STANDBY)
    agent.start("stopped")
    assert "tls.signer.command" in wait_for_field(agent, "tls", "renewal_error")
    (agent.dir / "up").touch()
    wait_until(
        lambda: (pki / "client.crt").exists() and not agent.status()["tls"]["renewal_error"], "renewal"
    )
    assert agent.json("certs", "status")["problems"] == []


def test_the_ready_signal_is_retried_and_checks_its_server(agent, make_receiver, ca):
    files = ca.issue("receiver")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files["cert_file"], files["key_file"])
    receiver = make_receiver(context)
    receiver.outages = 1
    agent.configure(ready={"url": f"{receiver.url}/secret-path", "headers": {"Authorization": "Bearer x"}})
    agent.start()
    assert "TLS" in wait_for_field(agent, "ready", "error") and not receiver.requests
    agent.configure(ready={"ca_file": ca.cert})
    agent.cli("reload")
    assert wait_for_field(agent, "ready", "sent") == "SUCCESS"
    first, second = receiver.requests
    assert first.json == second.json and second.headers["Authorization"] == "Bearer x"
    assert "secret-path" not in agent.log()


def test_a_late_etcd_signals_failure_and_then_success(agent):
    told = agent.dir / "told"
    agent.configure(role=STANDBY, ready={"command": f"echo $AGENT_READY >> {told}", "fail_after": "300ms"})
    agent.start("stopped")
    assert wait_for_field(agent, "ready", "sent") == "FAILURE"
    agent.cli("init", "--yes")
    agent.cli("start")
    wait_until(lambda: told.read_text() == "FAILURE\nSUCCESS\n", "both signals")


def test_requests_obey_the_proxy_settings_and_probes_do_not(agent, make_receiver):
    from_environment, configured, target = make_receiver(), make_receiver(), make_receiver()
    agent.env["http_proxy"] = from_environment.url
    agent.configure(hooks={"up": {"url": f"{target.url}/up", "on": ["running"]}})
    agent.start()
    from_environment.wait_for(1)
    for proxy, receiver in [({"http": configured.url}, configured), ({"no_proxy": ["127.0.0.0/8"]}, target)]:
        agent.configure(proxy=proxy)
        agent.cli("reload")
        agent.cli("stop")
        agent.wait_state("stopped")
        agent.cli("start")
        receiver.wait_for(1)
    assert {request.path for request in from_environment.requests + configured.requests} == {
        f"{target.url}/up"
    }
    assert target.requests[0].path == "/up"


def test_hooks_hear_each_change_and_a_slow_or_failing_one_delays_nothing(agent, make_receiver):
    prompt, stuck, heard = make_receiver(), make_receiver(), agent.dir / "heard"
    stuck.awake.clear()
    agent.configure(
        hooks={
            "a-stuck-url": {"url": stuck.url, "timeout": "1h"},
            "a-stuck-command": {"command": ["sleep", "3600"], "timeout": "1h"},
            "cut-short": {"command": ["sleep", "3600"], "timeout": "100ms"},
            "missing": {"command": [agent.dir / "no-such-program"]},
            "command": {"command": f'echo "$AGENT_STATE" "$(cat)" >> {heard}', "on": ["stopped"]},
            "webhook": {"url": prompt.url},
        }
    )
    agent.start().cli("stop")
    wait_until(lambda: prompt.requests and prompt.requests[-1].json["state"] == "stopped", "the stop")
    changes = [request.json for request in prompt.requests]
    states = [change["state"] for change in changes]
    assert "running" in states and all(change["reason"] for change in changes)
    assert [change["previous_state"] for change in changes] == ["stopped", *states[:-1]]
    line = wait_until(lambda: heard.exists() and heard.read_text(), "the command")
    assert line.startswith("stopped ") and json.loads(line.partition(" ")[2]) == changes[-1]
    assert "no-such-program" in wait_for_field(agent, "hooks", "missing", "error")
    wait_for_field(agent, "hooks", "cut-short", "error")
    assert len(stuck.wait_for(1)) == 1
    assert agent.stop() == 0
