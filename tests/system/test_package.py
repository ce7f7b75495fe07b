"""The packages, from the first install to the purge, and taking over a site that is running."""

import json
import ssl

import pytest

from support import SOURCE, Writer, kube_apiserver, run, to_toml, wait_until
from support.packages import next_etcd_server, package

SAMPLES = SOURCE / "tests/samples"
DEB = "/root/etcd-agent.deb"


@pytest.fixture
def fresh(make_container):
    """Makes a container with no agent, and the DEB waiting in it."""
    return lambda **options: make_container(install=False, binds={DEB: package("deb")} | options)


def assert_idle(host):
    for unit in ["etcd-agent", "etcd"]:
        assert host.unit("ActiveState", unit) == "inactive"
        assert host.unit("UnitFileState", unit) == "disabled"


def do_the_main_job(host):
    host.mount()
    host.start().client.put("a", "1")
    pid = host.etcd_pid
    host.run(f"kill -9 {pid}")
    host.wait_restarted(pid)
    assert host.client.get("a") == "1"


def assert_upgrade_restarts_only_the_daemon(host, command):
    etcd, daemon = host.etcd_pid, host.unit("MainPID", "etcd-agent")
    configuration = host.read("/etc/etcd-agent/config.toml")
    host.run(command)
    assert host.unit("MainPID", "etcd-agent") not in (daemon, "0")
    assert host.wait_state("running")["pid"] == etcd
    assert host.read("/etc/etcd-agent/config.toml") == configuration


def assert_removal_leaves_etcd_serving(host, command):
    revision, pid = host.client.revision(), host.unit("MainPID")
    host.run(command)
    assert not host.exists("/usr/bin/etcd-agent")
    assert host.unit("ActiveState", "etcd-agent") == "inactive"
    assert host.unit("MainPID") == pid
    host.run("systemctl stop etcd; systemctl start etcd")
    assert (host.client.get("a"), host.client.revision()) == ("1", revision)


def test_the_deb_from_install_to_purge(fresh, scratch):
    host = fresh()
    host.run(["dpkg", "-i", DEB])
    assert_idle(host)
    assert host.read("/etc/etcd-agent/config.toml") == (SOURCE / "packaging/config.toml").read_text()
    assert "config.toml" not in host.out("dpkg-query -Wf '${Conffiles}' etcd-agent")
    do_the_main_job(host)
    assert_upgrade_restarts_only_the_daemon(host, ["dpkg", "-i", DEB])

    host.put("/root/next.deb", next_etcd_server(scratch))
    host.run("dpkg -i /root/next.deb")
    host.wait_state("running")
    assert host.client.get("a") == "1"
    assert "etcd-agent" in host.read("/etc/init.d/etcd")
    assert host.unit("UnitFileState") == "disabled"

    host.run("/etc/init.d/etcd stop; dpkg -i /root/next.deb")
    assert host.unit("ActiveState") == "inactive", "an upgrade started etcd on a standby"
    host.cli("start")

    host.cli("backup", "now")
    assert_removal_leaves_etcd_serving(host, "dpkg --remove etcd-agent")
    assert "# the next release" in host.read("/etc/init.d/etcd")
    assert_removal_leaves_etcd_serving(host, "dpkg --purge etcd-agent")
    assert not host.exists("/etc/etcd-agent/config.toml")
    assert host.out("find /var/backups/etcd-agent -name '*.zst'")

    host.run("systemctl stop etcd")
    host.unmount()
    assert not host.succeeds("systemctl start etcd")
    assert host.out("ls -A /opt/etcd") == ""


def test_debians_own_etcd_is_left_alone_until_it_is_imported(fresh):
    host = fresh()
    host.run("systemctl enable --now etcd")
    host.client.put("a", "1")
    pid = int(host.unit("MainPID"))
    host.run(f"dpkg -i {DEB}; dpkg --purge etcd-agent; dpkg -i {DEB}")
    assert host.unit("UnitFileState") == "enabled"

    host.run(
        "etcd-agent import /etc/default/etcd > /etc/etcd-agent/config.toml; systemctl enable --now etcd-agent"
    )
    assert host.wait_state("running")["pid"] == pid
    host.reboot()
    assert host.wait_state("running")["data_dir"] == "/var/lib/etcd/default"
    assert host.client.get("a") == "1"

    assert_removal_leaves_etcd_serving(host, "dpkg --purge etcd-agent")
    assert host.unit("UnitFileState") == "enabled"


def test_upgrade_and_removal_cover_an_instance(fresh):
    host = fresh()
    host.run(["dpkg", "-i", DEB])
    host.client.url = "http://127.0.0.1:2381"
    urls = {"client_urls": [host.client.url], "peer_urls": ["http://127.0.0.1:2382"]}
    settings = {"etcd": urls, "data": {"volume": "none"}, "role": {"mode": "always"}}
    host.put("/etc/etcd-agent/instances/events/config.toml", to_toml(settings))
    host.run("systemctl enable --now etcd-agent@events")
    host.client.wait()
    host.client.put("a", "1")
    etcd, daemon = host.unit("MainPID", "etcd@events"), host.unit("MainPID", "etcd-agent@events")

    host.run(["dpkg", "-i", DEB])
    assert host.unit("MainPID", "etcd-agent@events") not in (daemon, "0")
    assert host.unit("ActiveState", "etcd-agent") == "inactive"
    host.run("dpkg --purge etcd-agent")
    assert host.unit("ActiveState", "etcd-agent@events") == "inactive"
    assert host.unit("MainPID", "etcd@events") == etcd
    host.run("systemctl restart etcd@events")
    assert host.client.get("a") == "1"


def set_up_like_starlingx(host):
    host.mount()
    host.put("/etc/default/etcd", SAMPLES / "starlingx.env")
    host.put("/etc/systemd/system/etcd.service.d/etcd-override.conf", SAMPLES / "starlingx-override.conf")
    host.run(
        """
        ip address add 2001:db8:206::1/128 dev lo nodad
        mkdir -p /etc/etcd /opt/etcd/db; cd /etc/etcd
        new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc'
        $new -subj /CN=ca -keyout ca.key -out ca.crt
        for name in etcd-server etcd-client; do
          $new -subj /CN=$name -keyout $name.key -out $name.crt -CA ca.crt -CAkey ca.key \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,IP:2001:db8:206::1
        done
        chmod 400 *.key
        systemctl daemon-reload; systemctl start etcd
        """
    )
    host.client.url = "https://127.0.0.1:2379"
    host.client.tls = ssl.create_default_context(cafile=host.path("/etc/etcd/ca.crt"))
    host.client.tls.load_cert_chain(*(host.path(f"/etc/etcd/etcd-client.{end}") for end in ["crt", "key"]))


def test_a_starlingx_etcd_under_load_is_adopted_with_no_failed_write(fresh):
    host = fresh()
    set_up_like_starlingx(host)
    pid = int(host.unit("MainPID"))
    files = "cat /etc/default/etcd /etc/init.d/etcd /etc/systemd/system/etcd.service.d/*"
    before = host.out(files)

    with Writer(host.client, timeout=60) as writer:
        host.run(["dpkg", "-i", DEB])
        host.run("etcd-agent import /etc/default/etcd > /etc/etcd-agent/config.toml")
        host.run("etcd-agent check; systemctl start etcd-agent")
        assert host.wait_state("running")["pid"] == pid
        host.run("/etc/init.d/etcd status")
        assert host.read("/run/etcd.pid").strip() == str(pid)
        writer.wait_for_more(20)
    assert list(writer.acknowledged.values()) == [str(number) for number in range(len(writer.acknowledged))]
    assert host.read("/etc/default/etcd") == (SAMPLES / "starlingx.env").read_text()

    host.run(f"kill -9 {pid}")
    pid = host.wait_restarted(pid)["pid"]
    assert host.out(f"ps -o user= -p {pid}") == "root"
    assert writer.lost() == []

    host.run("systemctl stop etcd-agent; etcd-agent uninstall")
    assert host.out(files) == before
    assert host.unit("MainPID") == str(pid)
    host.run("systemctl restart etcd")
    assert writer.lost() == []


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_kube_apiserver_works_over_mutual_tls_after_two_commands(fresh):
    host = fresh(**{"/usr/local/bin/kube-apiserver": kube_apiserver()})
    host.mount()
    host.run(["dpkg", "-i", DEB])
    host.start(etcd={"client_urls": ["https://127.0.0.1:2379"]}, tls={"clients": ["kube-apiserver"]})
    pki = "/etc/etcd-agent/pki"
    assert not host.succeeds(f"curl -sf --cacert {pki}/ca.crt https://127.0.0.1:2379/version")
    host.run(
        f"""
        openssl genrsa -out /root/sa.key 2048
        echo token,admin,1,system:masters > /root/tokens
        systemd-run --unit=apiserver kube-apiserver --etcd-servers=https://127.0.0.1:2379 \
          --etcd-cafile={pki}/ca.crt --etcd-certfile={pki}/clients/kube-apiserver.crt \
          --etcd-keyfile={pki}/clients/kube-apiserver.key --token-auth-file=/root/tokens --cert-dir=/root/api \
          --service-account-key-file=/root/sa.key --service-account-signing-key-file=/root/sa.key \
          --service-account-issuer=https://issuer.example --service-cluster-ip-range=198.51.100.0/24 \
          --bind-address=127.0.0.1 --advertise-address=192.0.2.1
        """
    )

    def api(path, *options):
        headers = ["-H", "Authorization: Bearer token", "-H", "Content-Type: application/json"]
        url = f"https://127.0.0.1:6443/api/v1/namespaces/default/{path}"
        return host.run(["curl", "-skf", *headers, *options, url], check=False).stdout

    body = json.dumps({"metadata": {"name": "greeting"}, "data": {"text": "hello"}})
    wait_until(lambda: api("configmaps", "-d", body), "the API server to store an object", 600, period=1)
    pid = host.etcd_pid
    host.run(f"kill -9 {pid}")
    host.wait_restarted(pid)
    stored = wait_until(lambda: api("configmaps/greeting"), "the API server to read it back", 300, period=1)
    assert json.loads(stored)["data"] == {"text": "hello"}


@pytest.mark.slow
def test_the_rpms_scripts_on_debian(make_container):
    host = make_container(install=False, binds={"/root/agent.rpm": package("rpm")})
    rpm = "rpm --force-debian --nodeps"
    host.run(f"{rpm} --install /root/agent.rpm")
    assert_idle(host)
    do_the_main_job(host)
    assert_upgrade_restarts_only_the_daemon(host, f"{rpm} --upgrade --replacepkgs /root/agent.rpm")
    assert_removal_leaves_etcd_serving(host, f"{rpm} --erase etcd-agent")


@pytest.mark.slow
def test_lintian_and_rpmlint_find_nothing():
    run(["lintian", "--allow-root", "--fail-on", "error,warning", package("deb")], timeout=280)
    run(["rpmlint", "--strict", "--config", SOURCE / "packaging/rpmlint.toml", package("rpm")], timeout=280)


@pytest.mark.slow
@pytest.mark.timeout(7200)
def test_an_install_from_a_clone_needs_no_checkout(make_container, scratch):
    clone, stage = scratch / "clone", scratch / "stage"
    run(["git", "clone", SOURCE.as_uri(), clone])
    run(["meson", "setup", "build", "-Dtests=disabled"], cwd=clone)
    run(["meson", "install", "-C", "build", "--destdir", stage], cwd=clone, timeout=None)
    host = make_container(install=False, binds={"/root/stage": stage})
    host.run("cp -a /root/stage/* /; systemd-sysusers; systemctl daemon-reload")
    do_the_main_job(host)


@pytest.mark.slow
@pytest.mark.timeout(7200)
@pytest.mark.parametrize("kind", ["deb", "rpm"])
def test_the_packaging_compiles_from_the_sources(kind, scratch):
    run([SOURCE / "packaging/build.sh", kind, scratch], timeout=None)
    assert list(scratch.glob(f"etcd-agent*.{kind}"))
