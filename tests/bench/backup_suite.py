"""A full backup, the cost of capture, and the idle daemon."""

import os
import time
from itertools import cycle, islice
from pathlib import Path

from support import Agent, wait_until
from support.backups import backup_status, wait_backed_up

from .framework import MB, Bench, at_least, at_most, cpu_seconds, resident_mb, timed, under, usage_of
from .load import discarded_watch, encode_put, send_puts
from .stores import QUOTA, objects, store


def daemon_of(agent: Agent) -> Path:
    assert agent.daemon
    return Path(f"/proc/{agent.daemon.pid}")


def cpu_with_children(process: Path) -> float:
    """Counts threads and children that have ended, but not etcd, which has not."""
    ticks = (process / "stat").read_text().rpartition(") ")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def full_backup(bench: Bench, agent: Agent) -> None:
    peaks = []

    def ours() -> float:
        usage = usage_of(agent.command("backup", "now", "--full"))
        peaks.append(usage.peak_mib)
        return usage.seconds

    def theirs() -> float:
        file = bench.scratch / "snapshot.db"
        seconds = timed(lambda: agent.etcdctl("snapshot", "save", file))
        file.unlink()
        return seconds

    backup, snapshot_save = bench.alternate(ours, theirs, runs=bench.pick(7, smoke=1, large=3))
    bench.report("compressed, verified full backup", backup, snapshot_save, at_most(1.3))
    bench.report("peak memory of a full backup", max(peaks), None, under(40, "MiB"), "MiB")


def set_backups(agent: Agent, enabled: bool) -> None:
    agent.configure(backup={"enabled": enabled})
    agent.cli("reload")


def begin_round(agent: Agent, capturing: bool) -> int:
    """Every round, of either side, begins alike: compacted to the same size, and backed up in full."""
    set_backups(agent, False)
    revision = agent.client.put("round", "next")
    agent.client.compact(revision)
    set_backups(agent, True)
    wait_backed_up(agent, timeout=600)
    time.sleep(0.3)  # for pruning to end
    set_backups(agent, capturing)
    os.sync()
    return revision


def capture(bench: Bench, agent: Agent) -> None:
    counted_rounds = bench.pick(5, smoke=1)
    count = bench.pick(100_000, smoke=2000) // counted_rounds
    some = [encode_put(key, value) for key, value in islice(objects(seed=1), 2000)]
    flood = list(islice(cycle(some), count))
    spent: list[float] = []

    def rate(before: int, puts: list[bytes], at_once: int) -> float:
        seconds = timed(lambda: send_puts(agent.url, puts, at_once))
        assert agent.client.revision() == before + len(puts)
        return len(puts) / seconds

    def alone(puts: list[bytes] = flood, at_once: int = 64) -> float:
        return rate(begin_round(agent, False), puts, at_once)

    def captured(puts: list[bytes] = flood, at_once: int = 64) -> float:
        before = begin_round(agent, True)
        cpu = cpu_with_children(daemon_of(agent))
        measured = rate(before, puts, at_once)
        assert wait_backed_up(agent)["full_revision"] == before
        spent.append(cpu_with_children(daemon_of(agent)) - cpu)
        return measured

    def watched() -> float:
        before = begin_round(agent, False)
        with discarded_watch(agent.url, sum(map(len, flood))):
            return rate(before, flood, 64)

    # One round is under a second, and rounds differ by more than the target allows.
    off, floor, on = bench.alternate(alone, watched, captured, runs=bench.pick(21, smoke=1, large=5))
    peak = int((daemon_of(agent) / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    cpu = sum(spent[:counted_rounds])
    bench.report(f"CPU to capture {count * counted_rounds:,} revisions", cpu, None, under(2.5))
    bench.report("peak memory of the daemon while capturing", peak, None, under(40, "MiB"), "MiB")
    bench.report("etcd's write throughput with capture on, 64 writers", on, off, at_least(0.9), "puts/s")
    bench.report("the same with, instead of capture, a watch that is discarded", floor, off, None, "puts/s")
    few = flood[: count // 8]
    off, on = bench.alternate(lambda: alone(few, 1), lambda: captured(few, 1), runs=counted_rounds)
    bench.report("etcd's write throughput with capture on, one writer", on, off, at_least(0.9), "puts/s")


def durability(bench: Bench, agent: Agent) -> None:
    def delay() -> float:
        revision = agent.client.put("key", "value")
        head = agent.backup_dir / "capture.lock"  # rewritten after each flush
        began = time.perf_counter()
        while int(head.read_text().split()[2]) < revision:
            assert time.perf_counter() - began < 60
            time.sleep(0.002)
        return time.perf_counter() - began

    bench.report("longest wait until a write is durable", max(bench.sample(delay, 7)), None, under(1))


def idle(bench: Bench, agent: Agent) -> None:
    time.sleep(bench.pick(4, smoke=1))
    seconds, before = bench.pick(10, smoke=1), cpu_seconds(daemon_of(agent))
    time.sleep(seconds)
    percent = 100 * (cpu_seconds(daemon_of(agent)) - before) / seconds
    assert backup_status(agent)["state"] == "capturing"
    bench.report(
        "idle daemon with backups on, after all that",
        resident_mb(daemon_of(agent)),
        None,
        under(16, "MB"),
        "MB",
    )
    bench.report("its CPU", percent, None, None, "%")


def run(bench: Bench) -> None:
    data = store(bench.pick(250, smoke=5, large=2500))
    with Agent(etcd={"flags": {"quota-backend-bytes": QUOTA}}, backup={"keep": 2}) as agent:
        data.copy_to(agent.data_dir)
        agent.start()
        wait_backed_up(agent, timeout=600)
        wait_until(lambda: "full snapshot" in agent.cli("events").stdout, "the first full to end")
        full_backup(bench, agent)
        capture(bench, agent)
        durability(bench, agent)
        idle(bench, agent)
    bench.note(
        f"On a store of {data.snapshot.stat().st_size // MB} MB. The baselines are `etcdctl snapshot save`, and the "
        "same etcd with backups off. Each put is one revision of a Kubernetes-like value."
    )
