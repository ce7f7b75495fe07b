"""Starts, stops and recovery, beside stock etcd 3.5 under systemd with Restart=always."""

import contextlib
import dataclasses
import itertools
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import Container, EtcdError, Volume, Writer

from .framework import Bench, cpu_seconds, faster, resident_mb, timed, under
from .stores import QUOTA, Store, store

DATA = "/opt/etcd/24.09/controller.etcd"
STOCK_OVERRIDE = f"""
[Service]
Environment=ETCD_NAME=controller ETCD_DATA_DIR={DATA} ETCD_QUOTA_BACKEND_BYTES={QUOTA}
Restart=always
TimeoutStartSec=infinity
[Unit]
StartLimitIntervalSec=0
"""
PATIENCE = 20  # seconds without a write that count as never


class Side:
    """A container with etcd stopped, on `data` or on a new database; under the agent, or not."""

    def __init__(
        self, stack: contextlib.ExitStack, with_agent: bool, data: Store | None, megabytes: int
    ) -> None:
        self.control = "/etc/init.d/etcd {}" if with_agent else "systemctl {} etcd"
        volume = stack.enter_context(Volume(1024 + 4 * megabytes))
        self.host = host = stack.enter_context(Container(version="3.5", install=with_agent))
        host.mount(volume)
        if data:
            data.copy_to(host.path(DATA))
        host.run(f"mkdir -p {DATA}; chown -R etcd {DATA}; chmod 755 {DATA}/..")
        if with_agent:
            host.start(etcd={"flags": {"quota-backend-bytes": QUOTA}})
            # The first backup happens once in a database's life, so it is no part of a usual start.
            host.cli("backup", "now", timeout=900)
        else:
            host.put("/etc/systemd/system/etcd.service.d/stock.conf", STOCK_OVERRIDE)
            host.run("systemctl daemon-reload; systemctl start etcd")
        self.do("stop")

    def do(self, verb: str) -> None:
        self.host.run(self.control.format(verb).split())

    def process_of(self, unit: str) -> Path:
        return self.host.path(f"/proc/{self.host.unit('MainPID', unit)}")

    def time_to_write(self, action: Callable[[], object], patience: float = 300) -> float:
        """From the beginning of `action` to the next acknowledged write."""
        client = dataclasses.replace(self.host.client, timeout=0.25)
        began = time.perf_counter()
        action()
        while time.perf_counter() - began < patience:
            try:
                client.put("bench", "value")
                return time.perf_counter() - began
            except EtcdError:
                time.sleep(0.004)
        return float("inf")

    def start(self) -> float:
        self.do("stop")
        command = self.host.command(self.control.format("start").split())
        with contextlib.ExitStack() as stack:
            seconds = self.time_to_write(lambda: stack.enter_context(subprocess.Popen(command)))
        return seconds

    def recover_from(self, number: signal.Signals, patience: float = 300) -> float:
        """Each time from a start of its own, so that this is a first restart and meets no back-off."""
        self.do("stop")
        self.do("start")
        process = os.open(self.process_of("etcd"), os.O_RDONLY)
        try:
            return self.time_to_write(lambda: signal.pidfd_send_signal(process, number), patience)
        finally:
            os.close(process)

    def stop_with_watches(self) -> float:
        self.do("start")
        with contextlib.ExitStack() as stack:
            for number in range(100):
                stack.enter_context(self.host.client.watch(f"/watched/{number}"))
            writer = stack.enter_context(Writer(self.host.client, period=0.005))
            seconds = timed(lambda: self.do("stop"))
        self.do("start")
        assert writer.lost() == [], "a stop lost acknowledged writes"
        return seconds

    def time_command(self, command: str, runs: int) -> list[float]:
        """Timed inside the container, so that the cost of entering it is left out."""
        loop = f"for _ in $(seq {runs}); do a=$EPOCHREALTIME; {command} &>/dev/null; echo $a $EPOCHREALTIME; done"
        return [float(b) - float(a) for a, b in map(str.split, self.host.out(loop).splitlines())]


@contextlib.contextmanager
def sides(data: Store | None, megabytes: int = 0) -> Iterator[tuple[Side, Side]]:
    with contextlib.ExitStack() as stack:
        yield Side(stack, True, data, megabytes), Side(stack, False, data, megabytes)


def compare(
    bench: Bench, name: str, pair: tuple[Side, Side], measure: Callable[[Side], float], times: float
) -> None:
    ours, stock = bench.alternate(lambda: measure(pair[0]), lambda: measure(pair[1]))
    bench.report(name, ours, stock, faster(times))


def after_kill(side: Side) -> float:
    return side.recover_from(signal.SIGKILL)


def measure_idle(bench: Bench, side: Side, seconds: float) -> None:
    daemon = side.process_of("etcd-agent")
    before = cpu_seconds(daemon)
    time.sleep(seconds)
    bench.report(
        "idle agent, CPU", 100 * (cpu_seconds(daemon) - before) / seconds, None, under(0.1, "%"), "%"
    )
    bench.report("idle agent, RSS", resident_mb(daemon), None, under(16, "MB"), "MB")


def measure_waits(bench: Bench) -> None:
    """What is nearly all waiting is measured side by side, in several containers."""
    copies, runs = bench.pick((3, 3), smoke=(1, 1))
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(2 * copies + 1) as pool:
        pairs = [stack.enter_context(sides(None)) for _ in range(copies)]
        abandoned = Side(stack, False, None, 0)

        def repeat(side: Side, measure: Callable[[Side], float]) -> list[float]:
            return [measure(side) for _ in range(runs)]

        our_stops = [seconds for ours, _ in pairs for seconds in repeat(ours, Side.stop_with_watches)]
        stock_hang = pool.submit(abandoned.recover_from, signal.SIGSTOP, bench.pick(PATIENCE, smoke=1))
        hangs = [pool.submit(repeat, ours, lambda s: s.recover_from(signal.SIGSTOP)) for ours, _ in pairs]
        stops = [pool.submit(repeat, stock, Side.stop_with_watches) for _, stock in pairs]
        our_hangs, stock_stops = (
            list(itertools.chain(*(f.result() for f in jobs))) for jobs in (hangs, stops)
        )
        never = stock_hang.result() == float("inf")
    bench.report("stop with 100 watches open, no write lost", our_stops, stock_stops, under(1))
    baseline: str | float = f"not in {PATIENCE} s" if never else stock_hang.result()
    bench.report("SIGSTOP to next write", our_hangs, baseline, under(7))


def run(bench: Bench) -> None:
    with sides(store(1)) as pair:
        compare(bench, "start to first write, small store", pair, Side.start, 4)
        compare(bench, "`kill -9` to next write, small store", pair, after_kill, 4)
    with sides(None) as pair:
        compare(bench, "`kill -9` to next write, new store with no raft snapshot", pair, after_kill, 4)
    megabytes = bench.pick(250, smoke=5, large=2500)
    with sides(store(megabytes), megabytes) as pair:
        compare(bench, f"start to first write, {megabytes} MB store, checks included", pair, Side.start, 2)
    with sides(None) as (ours, stock):
        for side in (ours, stock):
            side.do("start")
        runs = bench.pick(51, smoke=3)
        status = ours.time_command("/etc/init.d/etcd status", runs)
        health = stock.time_command("etcdctl endpoint health", runs)
        bench.report(
            "`/etc/init.d/etcd status`, against `etcdctl endpoint health`", status, health, faster(5)
        )
        measure_idle(bench, ours, bench.pick(15, smoke=1))
    measure_waits(bench)
    bench.note(
        "The baseline is etcd 3.5.30 under Debian's unit with `Restart=always`. Both run in containers."
    )
