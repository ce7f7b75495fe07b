"""The outage for an upgrade of etcd, and the time from NOSPACE to the next accepted write."""

import contextlib
import time

from support import Agent, Writer, etcd_binary, wait_until
from support.alarms import accepts_writes, write_until_nospace

from .framework import MB, Bench, at_most, under
from .stores import QUOTA, store


def outage(agent: Agent, *verb: str) -> float:
    """The longest that a client writing every 5 ms goes without an answer, while the command runs."""
    with Writer(agent.client, period=0.005, timeout=30) as writer:
        agent.cli(*verb, timeout=1800)
        writer.wait_for_more()
    assert writer.lost() == []
    return writer.longest_pause()


def upgrades(bench: Bench) -> None:
    megabytes = bench.pick(250, smoke=5, large=2500)
    restarts: list[float] = []

    def once() -> float:
        with Agent(version="3.4", etcd={"flags": {"quota-backend-bytes": QUOTA}}) as agent:
            store(megabytes, "3.4").copy_to(agent.data_dir)
            agent.start().cli("backup", "now", timeout=1800)
            restarts.extend(outage(agent, "restart") for _ in range(2))
            agent.configure(etcd={"binary": etcd_binary("3.5")})
            agent.cli("reload")
            seconds = outage(agent, "upgrade", "--yes")
            assert agent.client.status()["version"].startswith("3.5.")
            return seconds

    bench.report(f"outage for an upgrade, {megabytes} MB", bench.sample(once, 3), restarts, at_most(1.5))
    bench.note(
        "The upgrade is from 3.4.23 to 3.5.30. Its baseline is `etcd-agent restart` of the same store on 3.4.23."
    )


def nospace(bench: Bench) -> None:
    megabytes = bench.pick(100, smoke=5, large=1000)
    with contextlib.closing(Agent(etcd={"flags": {"quota-backend-bytes": megabytes * MB * 3 // 2}})) as agent:
        store(megabytes).copy_to(agent.data_dir)
        agent.start().cli("backup", "now", timeout=1800)

        def once() -> float:
            time.sleep(2)  # the agent's least pause between two attempts
            write_until_nospace(agent.client, size=200_000)
            refused = time.perf_counter()
            wait_until(lambda: accepts_writes(agent.client), "NOSPACE to be cleared", 600, period=0.01)
            return time.perf_counter() - refused

        target = None if bench.large else under(5)
        bench.report(f"NOSPACE to the next write, {megabytes} MB", bench.sample(once, 3), "never", target)
    bench.note(
        "For NOSPACE, history half the size of the live data fills the quota. etcd alone never recovers."
    )


def run(bench: Bench) -> None:
    upgrades(bench)
    nospace(bench)
