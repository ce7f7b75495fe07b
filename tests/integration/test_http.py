"""The HTTP server: health checks, Gardener's API, and its limits."""

import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import free_port, run, wait_until
from support.web import fetch


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def url(agent, port):
    agent.configure(http={"listen": f"127.0.0.1:{port}"})
    return f"http://127.0.0.1:{port}"


def initialize(url):
    """The outcome of one round of the loop that Gardener's users run before etcd."""
    assert fetch(f"{url}/initialization/status") == (200, "New")
    assert fetch(f"{url}/initialization/start?mode=sanity") == (200, "")

    def outcome():
        text = fetch(f"{url}/initialization/status").text
        return text != "Progress" and text

    return wait_until(outcome, "the check to end")


def test_health_and_initialization_follow_etcd_and_never_start_it(agent, url):
    agent.start().client.put("a", "1")
    wait_until(lambda: fetch(f"{url}/healthz") == (200, '{"health":true}'), "health")
    wait_until(lambda: fetch(f"{url}/readyz").status == 200, "readiness")
    assert initialize(url) == "Successful"

    agent.cli("stop")
    agent.wait_state("stopped")
    assert fetch(f"{url}/healthz") == (503, '{"health":false}')
    assert fetch(f"{url}/readyz").status == 503
    assert fetch(f"{url}/livez").status == 200
    assert fetch(f"{url}/livez", "HEAD") == (200, "")
    assert fetch(f"{url}/snapshot/full").status == 405
    assert initialize(url) == "Successful"
    assert agent.status()["state"] == "stopped"
    agent.cli("start")
    assert agent.client.get("a") == "1"

    agent.cli("stop")
    agent.data_dir.rename(agent.dir / "elsewhere")
    assert initialize(url) == "Failed"
    assert not agent.data_dir.exists()
    assert "holds no database" in agent.cli("events").stdout


def test_a_database_that_init_has_planned_passes(agent, url):
    agent.configure(role={"mode": "initial-primary"})
    agent.cli("init")
    agent.start("stopped")
    assert initialize(url) == "Successful"
    agent.cli("start")
    assert agent.client.serves()


def test_snapshots(agent, url):
    agent.start()
    first = agent.client.put("a", "1")
    full = json.loads(fetch(f"{url}/snapshot/full?final=false", "POST").text)
    assert (full["kind"], full["startRevision"], full["lastRevision"]) == ("Full", 0, first)
    assert (agent.backup_dir / full["snapDir"] / full["snapName"]).is_file()
    assert fetch(f"{url}/snapshot/delta") == (200, "null")

    last = [agent.client.put("b", str(number)) for number in range(3)][-1]
    with ThreadPoolExecutor() as pool:
        replies = sorted(pool.map(fetch, [f"{url}/snapshot/delta"] * 2))
    assert replies[0] == (200, "null")
    delta = json.loads(replies[1].text)
    assert (delta["kind"], delta["startRevision"], delta["lastRevision"]) == ("Incr", first + 1, last)

    latest = json.loads(fetch(f"{url}/snapshot/latest").text)
    reach = [each["lastRevision"] for each in [latest["fullSnapshot"], *latest["deltaSnapshots"]]]
    assert reach[0] >= first and max(reach) == last
    assert fetch(f"{url}/snapshot/full?final=maybe").status == 400
    assert fetch(f"{url}/snapshot/full", headers={"Origin": "http://page.example"}).status == 403


def test_clients_that_misbehave_lock_nobody_out(agent, url, port, cleanup):
    agent.configure(http={"max_connections": 4, "idle_timeout": "10m"})
    agent.start()

    def connect(sending):
        connection = cleanup.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60))
        connection.sendall(sending)
        return connection

    assert fetch(f"{url}/livez", headers={"X-Long": "x" * 20000}).status == 431
    assert b" 413 " in connect(b"POST /livez HTTP/1.1\r\nContent-Length: 5000\r\n\r\n").recv(100)
    assert b" 400 " in connect(b"\x16\x03\x01 not HTTP\r\n\r\n").recv(100)
    assert fetch(f"{url}/nothing").status == 404

    idlers = [connect(b"") for _ in range(10)]
    assert fetch(f"{url}/livez").status == 200
    assert idlers[0].recv(1) == b""
    agent.cli("stop")

    agent.configure(http={"idle_timeout": "2s"})
    agent.cli("reload")
    assert connect(b"GET /livez HTTP/1.1\r\n").recv(1) == b""


def test_a_taken_port_is_a_warning_until_it_is_free(agent, url, port):
    with socket.create_server(("127.0.0.1", port)):
        agent.start()
        assert any("cannot listen" in warning for warning in agent.status()["warnings"])
    wait_until(lambda: fetch(f"{url}/livez").status == 200, "the server to listen")

    agent.configure(http=None)
    agent.cli("reload")
    assert fetch(f"{url}/livez").status == 0


def test_https_takes_up_a_renewed_certificate(agent, port):
    cert, key = agent.dir / "http.crt", agent.dir / "http.key"

    def renew():
        options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=agent"
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        run(["openssl", "req", *options.split(), *names, "-keyout", key, "-out", cert])
        return ssl.create_default_context(cafile=cert)

    first = renew()
    agent.configure(http={"listen": f"127.0.0.1:{port}", "cert_file": cert, "key_file": key})
    agent.start()
    assert fetch(f"https://127.0.0.1:{port}/livez", tls=first).status == 200
    second = renew()
    assert fetch(f"https://127.0.0.1:{port}/livez", tls=second).status == 200
