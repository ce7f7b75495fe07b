"""Every command and every action of an HA manager, on a host with a usual store, repository and event log."""

import contextlib
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from support import ETCD_AGENT, SOURCE, Container, Volume, etcd_binary, wait_until
from support import run as run_program
from support.cluster import Cluster, Member

from .framework import Bench, timed
from .stores import QUOTA, objects, store

DATA = "/opt/etcd/24.09/controller.etcd"
OCF = "/usr/lib/ocf/resource.d/etcd-agent/etcd"
PATIENCE = 1800
STOCK_UNIT = f"""[Service]
Type=notify
TimeoutStartSec=infinity
ExecStart=/opt/etcd-3.5/etcd --name=controller --data-dir={DATA} --quota-backend-bytes={QUOTA}
"""


class Stopwatch:
    """Times shell commands inside a container, so that the cost of entering it is left out."""

    def __init__(self, bench: Bench, host: Container) -> None:
        self.bench, self.host = bench, host

    def seconds(self, command: str, runs: int = 1, before: str = ":") -> list[float]:
        once = f"{before} >&2; a=$EPOCHREALTIME; {{ {command}; }} >/dev/null; echo $a $EPOCHREALTIME"
        loop = f"for _ in $(seq {self.bench.pick(runs, smoke=1)}); do {once}; done"
        times = self.host.run(f"PATH=/opt/etcd-3.5:$PATH; {loop}", timeout=PATIENCE).stdout
        return [float(b) - float(a) for a, b in map(str.split, times.splitlines())]

    def row(self, command: str, peer: str = "", runs: int = 11, before: str = ":") -> None:
        """`command` is a verb of etcd-agent, or a whole path. `peer` is what one would run without the agent."""
        baseline = self.seconds(peer, runs) if peer else None
        self.against(command, peer, baseline, runs, before)

    def against(
        self, command: str, peer: str, baseline: Sequence[float] | None, runs: int, before: str = ":"
    ) -> None:
        ours = self.seconds(command if command.startswith("/") else f"etcd-agent {command}", runs, before)
        name = f"`{command.replace(OCF, 'ocf:etcd-agent:etcd')}`"
        program_and_verb = " ".join(re.findall(r"(?:^| )([a-z]+)(?= |$)", peer))
        self.bench.report(name + (f", against `{program_and_verb}`" if peer else ""), ours, baseline)


def boot(stack: contextlib.ExitStack, version: str, megabytes: int) -> Container:
    """With an empty volume, and a disk of its own for backups."""
    volumes = {at: stack.enter_context(Volume(1024 + 7 * megabytes)) for at in ["/opt/etcd", "/var/backups"]}
    binds = {
        "/opt/etcd-3.5": etcd_binary("3.5").parent,
        "/root/samples": SOURCE / "tests/samples",
        "/usr/bin/rclone": Path("/usr/bin/rclone"),
    }
    host = stack.enter_context(Container(version=version, binds=binds))
    for at, volume in volumes.items():
        host.mount(volume, at)
    host.run("systemd-tmpfiles --create etcd-agent.conf")
    host.configure(etcd={"flags": {"quota-backend-bytes": QUOTA}}, backup={"max_size": "64GiB"})
    return host


def add_store(host: Container, version: str, megabytes: int) -> None:
    store(megabytes, version).copy_to(host.path(DATA))
    host.run(f"chown -R etcd {DATA}; chmod 755 {DATA}/..")


def start_agent(host: Container) -> None:
    """The first backup happens once in a database's life, so it is no part of any command."""
    host.start(None).wait_state("running", timeout=PATIENCE)
    host.cli("backup", "now", timeout=PATIENCE)


def add_history(bench: Bench, host: Container) -> None:
    """Changes since the first full snapshot, and a well-filled event log."""
    source = objects(seed=1)
    for _ in range(bench.pick(200, smoke=2, large=2000)):
        host.client.put_many(dict(islice(source, 10)))
    log = host.path("/var/lib/etcd-agent/events.jsonl")
    recorded = log.read_text().splitlines()
    log.write_text(
        "".join(recorded[n % len(recorded)] + "\n" for n in range(bench.pick(300, smoke=9, large=3000)))
    )


def time_starts_and_stops(watch: Stopwatch, stock: dict[str, list[float]]) -> None:
    for program in ["", "/etc/init.d/etcd ", f"{OCF} "]:
        watch.against(f"{program}stop", "systemctl stop", stock["stop"], 3, before="etcd-agent start")
        watch.against(f"{program}start", "systemctl start", stock["start"], 3, before="etcd-agent stop")
    for command in ["restart", "/etc/init.d/etcd restart", "/etc/init.d/etcd try-restart"]:
        watch.against(command, "systemctl restart", stock["restart"], 3)
    watch.row("/etc/init.d/etcd force-reload", runs=3)


def time_questions(watch: Stopwatch) -> None:
    watch.row("/etc/init.d/etcd status", "etcdctl endpoint health")
    watch.row(f"{OCF} monitor", "etcdctl endpoint health")
    for action in ["validate-all", "reload-agent", "meta-data"]:
        watch.row(f"{OCF} {action}")
    watch.row("--version", "etcdctl version")
    watch.row("status", "etcdctl endpoint status")
    watch.row("member list", "etcdctl member list")
    watch.row("doctor --quick", runs=3)
    watch.row("doctor", runs=1)
    for command in ["events", "check", "flags", "backup list", "completions bash"]:
        watch.row(command)
    watch.row("import /root/samples/starlingx.env")
    for command in ["reload", "install", "pause", "resume"]:
        watch.row(command, runs=5)


def time_certificates(watch: Stopwatch) -> None:
    watch.row("certs init", runs=1)
    for command in ["status", "renew", "export -"]:
        watch.row(f"certs {command}", runs=5)
    watch.row("certs import /root/ca.pem", runs=5, before="etcd-agent certs export --yes /root/ca.pem")
    for step in ["begin", "switch", "finish"]:
        watch.row(f"certs rotate {step} --no-restart --yes", runs=1)


def time_backups(watch: Stopwatch) -> None:
    watch.row("backup now", runs=5, before="etcdctl put key value")
    watch.row("backup export /opt/etcd/exported.db --yes", "etcdctl snapshot save /opt/etcd/saved.db", 1)
    watch.row("backup verify", "etcdutl snapshot status /opt/etcd/saved.db", 1)
    watch.row("verify", runs=1)
    watch.row("repair --yes", runs=1)
    watch.row("backup drill", runs=1)
    watch.row("restore --yes", "etcdutl snapshot restore /opt/etcd/saved.db --data-dir=/opt/etcd/restored", 1)
    watch.host.run("rm -r /opt/etcd/*.db /opt/etcd/restored")
    watch.row("clean --yes", runs=1)
    watch.host.cli("backup", "now", timeout=PATIENCE)  # the restore calls for a full snapshot
    watch.row("backup now --full", "etcdctl snapshot save /opt/etcd/saved.db", 1)
    watch.row("defrag", "etcdctl defrag --command-timeout=30m", 1)

    watch.host.run("systemctl stop etcd-agent; mkdir /var/backups/remote")  # or the daemon would mirror first
    watch.host.configure(backup={"remote": "/var/backups/remote"})
    watch.row("backup mirror", "rclone copy /var/backups/etcd-agent /var/backups/copy", 1)


def time_one_host(bench: Bench, megabytes: int) -> None:
    with contextlib.ExitStack() as stack:
        host = boot(stack, "3.5", megabytes)
        watch = Stopwatch(bench, host)
        watch.row("init", runs=1)
        host.run("rm -r /opt/etcd/* /var/lib/etcd-agent/*")
        add_store(host, "3.5", megabytes)
        host.put("/etc/systemd/system/stock.service", STOCK_UNIT)
        host.run("systemctl daemon-reload; systemctl start stock", timeout=PATIENCE)
        stock = {
            "start": watch.seconds("systemctl start stock", 3, before="systemctl stop stock"),
            "restart": watch.seconds("systemctl restart stock", 3),
            "stop": watch.seconds("systemctl stop stock", 3, before="systemctl start stock"),
        }
        start_agent(host)
        add_history(bench, host)
        time_questions(watch)
        time_starts_and_stops(watch, stock)
        time_certificates(watch)
        time_backups(watch)
        watch.row("uninstall", runs=1)


def time_versions(bench: Bench, megabytes: int) -> None:
    with contextlib.ExitStack() as stack:
        host = boot(stack, "3.4", megabytes)
        add_store(host, "3.4", megabytes)
        start_agent(host)
        host.configure(etcd={"binary": "/opt/etcd-3.5/etcd"})
        for command in ["upgrade --yes", "rollback --yes"]:
            Stopwatch(bench, host).row(command, runs=1)


def time_membership(bench: Bench) -> None:
    def row(member: Member, command: str) -> None:
        bench.report(f"`{command}`", timed(lambda: member.cli(*command.split(), timeout=PATIENCE)))

    with Cluster() as cluster:
        a, b, c = cluster.start().members
        row(a, "member move-leader")
        row(a, "member replace c --yes")
        cluster.wait_whole()
        row(a, "member remove c --yes")
        row(a, "member add c")
        cluster.wait_whole()
        b.kill()
        c.kill()
        wait_until(lambda: "quorum" in a.status()["reason"], "the quorum to be lost")
        row(a, "member recover --yes")


def untimed_commands(bench: Bench) -> list[str]:
    page = run_program([ETCD_AGENT, "manual"]).stdout.replace("\\-", "-")
    commands = set(re.findall(r"^\.SS (.*)", page, re.MULTILINE)) - {"run"}
    return sorted(name for name in commands if not any(row.name.startswith(f"`{name}") for row in bench.rows))


def run(bench: Bench) -> None:
    megabytes = bench.pick(250, smoke=5, large=2500)
    time_one_host(bench, megabytes)
    time_versions(bench, megabytes)
    time_membership(bench)
    bench.note(
        f"The store has {megabytes} MB, except for the changes of membership, which run on an empty cluster of "
        "three. `systemctl` acts on a plain unit with etcd's default flags and the same store."
    )
    if missing := untimed_commands(bench):
        bench.note(f"Not timed: {', '.join(missing)}.")
