"""A site's life as its operator lives it: the installed DEB, the manual's commands, two controllers under SM."""

import json
import re

import pytest

from support import SOURCE, etcd_binary, holds_for, link, wait_until
from support.manual import documented
from support.packages import package
from support.sm import TOOL_LOG, ServiceManager
from support.tls import OutsideCa

SAMPLES = SOURCE / "tests/samples"
CONFIG = "/etc/etcd-agent/config.toml"
DROP_INS = "/etc/etcd-agent/config.d"
DATA = "/opt/etcd/db/controller.etcd"
FLOATING_ADDRESS = "2001:db8:206::1"


def commands_in(page):
    """The blocks of shell commands on a page of the manual."""
    return re.findall(r"^```sh\n(.*?)^```$", (SOURCE / "docs" / page).read_text(), re.M | re.S)


class Site:
    """Two controllers as Puppet leaves them, with etcd serving on the first and no agent."""

    def __init__(self, hosts, volume, ca):
        self.hosts = self.active, self.standby = hosts
        self.volume = volume
        self.pki = "/etc/etcd/ca.crt", "/etc/etcd/etcd-client.crt", "/etc/etcd/etcd-client.key"
        link(*hosts)
        for name in ["etcd-server", "etcd-client"]:
            ca.issue(name, days=365, names=f"IP:127.0.0.1,IP:{FLOATING_ADDRESS}")
        for host in hosts:
            host.put("/etc/etcd", ca.folder)
            host.put("/etc/default/etcd", SAMPLES / "starlingx.env")
            host.put(
                "/etc/systemd/system/etcd.service.d/etcd-override.conf", SAMPLES / "starlingx-override.conf"
            )
            host.run("mkdir /opt/etcd; systemctl daemon-reload")
            ServiceManager(host).install_tools()
        self.bring_volume_and_address()
        self.active.run("mkdir /opt/etcd/db; systemctl start etcd")
        self.sm = ServiceManager(self.active)

    def bring_volume_and_address(self):
        self.active.mount(self.volume)
        self.active.run(f"ip address add {FLOATING_ADDRESS}/64 dev eth0 nodad")

    def swact(self):
        assert self.sm.disable()
        self.active.run(f"umount /opt/etcd; ip address del {FLOATING_ADDRESS}/64 dev eth0")
        self.active, self.standby = self.standby, self.active
        self.bring_volume_and_address()
        self.sm = ServiceManager(self.active)
        assert self.sm.enable() and self.sm.calls == [("start", 0)]

    def etcdctl(self, *args, **options):
        tls = [f"--{flag}={file}" for flag, file in zip(["cacert", "cert", "key"], self.pki)]
        endpoint = f"--endpoints=https://[{FLOATING_ADDRESS}]:2379"
        return self.active.run(["etcdctl", endpoint, "--command-timeout=60s", *tls, *args], **options)

    def get(self, key):
        return self.etcdctl("get", key, "--print-value-only").stdout.strip()

    def edit(self, name, text, hosts=None):
        for host in hosts or self.hosts:
            host.put(f"{DROP_INS}/{name}.toml", text)
            host.cli("reload")

    def calls_to_sm(self):
        """Since this was last asked."""
        return self.active.out(f"touch {TOOL_LOG}; cat {TOOL_LOG}; rm {TOOL_LOG}").split()

    def with_sm_listening(self, *args):
        with self.sm.supervising():
            done = self.active.cli(*args)
        assert (self.sm.state, self.sm.failures) == ("enabled", 0)
        return done


def install_offline(site):
    site.etcdctl("put", "before", "the agent")
    pid = site.active.unit("MainPID")
    for host in site.hosts:
        host.run("apt install /root/etcd-agent.deb")
        assert host.unit("ActiveState", "etcd-agent") == "inactive"
        assert host.unit("UnitFileState", "etcd-agent") == "disabled"
    assert (site.active.unit("MainPID"), site.standby.unit("MainPID")) == (pid, "0")


def import_adopt_and_undo(site):
    adopt, undo = commands_in("import.md")
    pid = int(site.active.unit("MainPID"))
    puppets = "cat /etc/default/etcd /etc/init.d/etcd /etc/systemd/system/etcd.service.d/*"
    before = site.active.out(puppets)

    done = site.active.run(adopt)
    assert "\n- --enable-v2=true\n" in done.stdout and "dropped ETCD_ENABLE_V2" in done.stderr
    assert site.active.wait_state("running")["pid"] == pid

    assert len(undo.splitlines()) == 1
    site.active.run(undo)
    assert site.active.unit("ActiveState", "etcd-agent") == "inactive"
    assert (site.active.out(puppets), int(site.active.unit("MainPID"))) == (before, pid)

    site.active.run(adopt)
    site.standby.put(CONFIG, site.active.read(CONFIG))
    site.standby.run("systemctl enable --now etcd-agent")


def register_and_check_both(site):
    site.edit("sm-restarts", documented("starlingx-sm.md", f"{DROP_INS}/sm-restarts.toml"))
    assert [ServiceManager(host).action("status") for host in site.hosts] == [0, 3]
    site.sm.audit()
    assert site.sm.state == "enabled"

    def fingerprints_agree():
        return len({json.dumps(host.json("doctor", check=False)["fingerprint"]) for host in site.hosts}) == 1

    for host in site.hosts:
        host.cli("doctor")
    assert fingerprints_agree()
    site.edit("drift", "restart.budget = 6", [site.standby])
    assert not fingerprints_agree()
    site.edit("drift", "", [site.standby])


def swact_and_back(site):
    site.swact()
    site.etcdctl("put", "on", "the second controller")
    site.swact()
    assert (site.get("before"), site.get("on")) == ("the agent", "the second controller")
    scheduling = [site.active.unit(name) for name in ["Nice", "IOWeight", "Slice"]]
    assert scheduling == ["-19", "1000", "k8splatform.slice"]


def change_a_setting_and_the_ca(site):
    site.active.cli("certs", "import", "/etc/etcd/ca.crt", "/etc/etcd/ca.key")
    for host in site.hosts:
        host.put(CONFIG, re.sub(r"\[tls\.(client|agent)\]\n(.+\n)+", "", host.read(CONFIG)))

    def share_the_ca():
        site.standby.cli("certs", "import", "-", input=site.active.cli("certs", "export", "-").stdout)

    share_the_ca()
    site.edit("quota", 'etcd.flags.quota-backend-bytes = "8MiB"')
    assert "active controller" in site.standby.cli("restart", check=False).stderr
    assert site.standby.status()["state"] == "stopped"
    site.with_sm_listening("restart")
    assert site.calls_to_sm() == ["sm-restart-safe"]
    assert "--quota-backend-bytes=8388608" in site.active.read(f"/proc/{site.active.etcd_pid}/cmdline")

    for step, restarts in [("begin", 1), ("switch", 0), ("finish", 1)]:
        site.with_sm_listening("certs", "rotate", step, "--yes")
        assert site.calls_to_sm() == ["sm-restart-safe"] * restarts
        share_the_ca()
    site.pki = [f"/etc/etcd-agent/pki/{name}" for name in ["ca.crt", "client.crt", "client.key"]]
    assert site.get("before") == "the agent"


def take_verified_backups(site):
    site.active.cli("backup", "now", "--full")
    site.active.cli("backup", "verify")
    site.active.cli("backup", "drill")
    listed = site.active.json("backup", "list")
    assert listed["source"] == "/var/backups/etcd-agent"
    assert listed["proved"]["revision"] == listed["chains"][-1]["last_revision"]


def upgrade_the_platform_and_abort(site):
    site.edit("release", 'data.software_version = "25.03"', [site.standby])
    site.swact()
    site.etcdctl("put", "under", "25.03")
    assert site.active.out("realpath /opt/etcd/25.03/controller.etcd") == DATA
    site.swact()
    site.edit("release", "", [site.standby])
    assert site.get("under") == "25.03"
    assert site.active.out("find /opt/etcd -name member") == f"{DATA}/member"


def upgrade_etcd_and_go_back(site):
    _, upgrade, roll_back = commands_in("upgrades.md")
    site.edit("binary", 'etcd.binary = "/opt/etcd-3.5/etcd"')
    site.active.run(upgrade)
    assert '"version":"3.5.' in site.etcdctl("endpoint", "status", "-wjson").stdout
    site.etcdctl("put", "written by", "3.5")
    site.active.run(roll_back)
    assert '"version":"3.4.' in site.etcdctl("endpoint", "status", "-wjson").stdout
    assert site.get("written by") == "3.5"
    assert site.calls_to_sm() == ["sm-unmanage", "sm-manage"] * 2
    site.edit("binary", "")


def sit_through_a_stall_but_not_a_hang(site):
    pid = site.active.wait_state("running")["pid"]
    site.active.run("fsfreeze --freeze /opt/etcd")
    wait_until(lambda: "waiting for its disk" in site.active.status()["reason"], "the stall to be seen")
    holds_for(lambda: site.sm.action("status") == 0, 7, "SM to see no failure")
    site.active.run("fsfreeze --unfreeze /opt/etcd")
    assert site.active.wait_state("running")["pid"] == pid

    site.active.run(f"kill -STOP {pid}")
    assert "hung" in site.active.wait_state("failed")["reason"]
    assert site.sm.action("status") == 4
    assert site.sm.disable() and site.sm.enable()


def learn_why_and_clear_nospace(site):
    site.active.cli("pause")  # or the agent would clear it first
    while site.etcdctl("put", "big", input="x" * 900_000, check=False).returncode == 0:
        pass
    wait_until(lambda: "NOSPACE" in site.active.status()["reason"], "the alarm")
    wait_until(lambda: site.active.status().get("space"), "the database's size")
    shown = site.active.cli("status", check=False).stdout
    for fact in ["NOSPACE", "role", "volume", f"pid {site.active.etcd_pid}", "probes", "8.0 MiB", "expir"]:
        assert fact in shown
    diagnosis = site.active.cli("doctor", check=False)
    assert diagnosis.returncode == 1 and "etcd-agent defrag" in diagnosis.stdout

    site.active.run(commands_in("space.md")[0])
    site.active.cli("resume")
    site.etcdctl("put", "after", "the alarm")


def restore_after_corruption(site):
    site.active.cli("backup", "now")
    assert site.sm.disable()
    site.active.run(f"shred {DATA}/member/snap/db; rm {DATA}/member/wal/*")
    assert not site.sm.enable()
    assert "etcd-agent repair" in site.active.status()["reason"]

    kept = site.active.out(f"ls -d {DATA}.kept-*").split()
    site.active.cli("restore", "--yes")
    assert site.sm.enable()
    assert site.get("after") == "the alarm"
    assert json.loads(site.etcdctl("get", "after", "-wjson").stdout)["header"]["revision"] > 10**9
    assert "compacted" in site.etcdctl("get", "after", "--rev=2", check=False).stderr
    assert len(site.active.out(f"ls -d {DATA}.kept-*").split()) == len(kept) + 1


@pytest.fixture
def with_deb(make_container):
    binds = {"/root/etcd-agent.deb": package("deb"), "/opt/etcd-3.5": etcd_binary("3.5").parent}
    return lambda name: make_container(name, install=False, binds=binds)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_running_site_from_day_0_to_3_am(with_deb, make_volume, scratch):
    volume = make_volume()
    site = Site([with_deb("controller-0"), with_deb("controller-1")], volume, OutsideCa(scratch / "ca"))
    install_offline(site)
    import_adopt_and_undo(site)
    register_and_check_both(site)
    swact_and_back(site)
    change_a_setting_and_the_ca(site)
    take_verified_backups(site)
    upgrade_the_platform_and_abort(site)
    upgrade_etcd_and_go_back(site)
    sit_through_a_stall_but_not_a_hang(site)
    learn_why_and_clear_nospace(site)
    restore_after_corruption(site)


@pytest.mark.slow
def test_every_example_in_the_help_is_a_command_line_that_is_taken(controller):
    """Some are refused on this host, for want of a cluster or a remote, but none as wrong usage."""
    page = controller.cli("manual").stdout.replace("\\-", "-").replace("\\(aq", "'")
    examples = "".join(re.findall(r"^\.EX\n(.*?)^\.EE$", page, re.M | re.S)).splitlines()
    assert len(examples) > 40
    controller.put("/usr/local/bin/ssh", '#!/bin/sh\nshift\nexec "$@"\n', 0o755)
    controller.run("ip address add 192.0.2.0/24 dev lo")  # the examples' other hosts
    for example in examples:
        patience = "3" if "--watch" in example else "100"
        done = controller.run(["timeout", patience, "bash", "-eo", "pipefail", "-c", example], check=False)

        assert done.returncode in ((124,) if "--watch" in example else (0, 1)), (example, done.stderr)
        controller.start(None)  # undoes `import`, `stop` and `uninstall`
        controller.run("etcd-agent resume; etcd-agent start")


@pytest.mark.slow
def test_a_new_site_gets_its_database_once_and_only_when_told(with_deb):
    host = with_deb("controller-0")
    host.run("apt install /root/etcd-agent.deb")
    host.put(CONFIG, 'data.volume = "mount"\ndata.wait = "0s"')
    host.run("systemctl enable --now etcd-agent")
    assert "not mounted" in host.cli("init", check=False).stderr
    volume = host.mount()
    assert "etcd-agent init" in host.run("/etc/init.d/etcd start", check=False).stderr

    host.run("etcd-agent init && etcd-agent start")
    host.client.put("a", "1")
    assert "already holds a database" in host.cli("init", "--yes", check=False).stderr

    host.reboot()
    host.mount(volume)
    holds_for(lambda: host.unit("MainPID") == "0", 2, "etcd to wait for its manager")
    host.run("/etc/init.d/etcd start")
    assert host.client.get("a") == "1"
