"""Who may use which path, seen from an address that is not loopback."""

PKI = "/etc/etcd-agent/pki"


def test_only_loopback_or_a_client_certificate_may_act(container):
    container.mount()
    container.run("ip address add 192.0.2.1/32 dev lo")
    container.start(etcd={"client_urls": ["https://192.0.2.1:2379"]}, http={"listen": "[::]:8080"})

    def status(url, *options):
        curl = ["curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "--cacert", f"{PKI}/ca.crt"]
        return int(container.run([*curl, *options, url], check=False).stdout)

    assert status("http://192.0.2.1:8080/metrics") == 200
    for path in ["snapshot/full", "snapshot/delta", "initialization/start", "initialization/status"]:
        assert status(f"http://192.0.2.1:8080/{path}") == 403
    assert status("http://127.0.0.1:8080/snapshot/full") == 200
    assert status("http://[::1]:8080/snapshot/delta") == 200

    files = {"cert_file": "server.crt", "key_file": "server.key", "ca_file": "ca.crt"}
    container.configure(http={key: f"{PKI}/{name}" for key, name in files.items()})
    container.cli("reload")
    container.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=stranger "
        "-keyout /root/stranger.key -out /root/stranger.crt"
    )
    full = "https://192.0.2.1:8080/snapshot/full"
    assert status("https://192.0.2.1:8080/livez") == 200
    assert status(full) == 403
    assert status(full, "--cert", "/root/stranger.crt", "--key", "/root/stranger.key") == 0
    assert status(full, "--cert", f"{PKI}/client.crt", "--key", f"{PKI}/client.key") == 200
