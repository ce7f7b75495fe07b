"""TLS and provisioning under systemd, where etcd has a user of its own and the daemon a sandbox."""

from support import wait_until
from support.tls import context_of

PKI = "/etc/etcd-agent/pki"
HTTPS = {"client_urls": ["https://0.0.0.0:2379"], "advertise_client_urls": ["https://127.0.0.1:2379"]}


def connect(container):
    container.client.url = "https://127.0.0.1:2379"
    container.client.tls = context_of(container.path(PKI))
    return container.client


def test_a_first_boot_waits_for_its_volume_and_comes_up_secure(container):
    container.start(
        "waiting",
        etcd=HTTPS,
        data={"wait": "100ms"},
        ready={"command": "echo $AGENT_READY >> /var/lib/etcd-agent/told"},
    )
    assert not container.exists("/var/lib/etcd-agent/told") and not container.exists("/opt/etcd/24.09")
    container.mount()
    wait_until(lambda: container.exists("/var/lib/etcd-agent/told"), "the ready signal")
    connect(container).put("key", "value")
    assert container.read("/var/lib/etcd-agent/told") == "SUCCESS\n"
    modes = container.out(f"cd {PKI}; stat -c '%n %U %a' *.key").splitlines()
    assert modes == ["ca.key root 600", "client.key root 600", "peer.key etcd 600", "server.key etcd 600"]

    # From inside its sandbox, the daemon issues a certificate that etcd can read.
    pid = container.etcd_pid
    container.configure(tls={"extra_names": ["floating.example"]})
    container.cli("reload")
    wait_until(lambda: "floating.example" in container.cli("certs", "status").stdout, "the renewal")
    assert container.client.get("key") == "value" and container.etcd_pid == pid

    container.configure(restart={"command": "touch /run/asked; /etc/init.d/etcd restart"})
    container.cli("reload")
    container.cli("certs", "rotate", "begin", "--yes")
    assert container.exists("/run/asked") and container.client.get("key") == "value"
    container.wait_restarted(pid)

    # A new daemon does not announce an etcd that was serving all along.
    container.configure(hooks={"all": {"command": "echo $AGENT_STATE >> /var/lib/etcd-agent/heard"}})
    container.run("systemctl restart etcd-agent")
    container.wait_state("running")
    container.cli("stop")
    wait_until(lambda: container.succeeds("grep -q stopped /var/lib/etcd-agent/heard"), "the hook")
    assert set(container.read("/var/lib/etcd-agent/heard").split()) <= {"stopping", "stopped"}

    # A key that was copied in by hand is made readable, and not left to fail each start.
    container.run(f"chown root: {PKI}/server.key; /etc/init.d/etcd start")
    assert container.client.get("key") == "value"
