"""What mutual TLS and a hook that never ends cost, against the same agent without them."""

import time
from functools import partial
from pathlib import Path

from support import Agent
from support.tls import use_https

from .framework import Bench, at_most, cpu_seconds, resident_mb, timed, under


def restart(agent: Agent) -> float:
    seconds = timed(lambda: agent.cli("restart"))
    agent.wait_state("running")
    return seconds


def measure_idle(bench: Bench, secure: Agent, plain: Agent) -> None:
    daemons = [Path(f"/proc/{agent.daemon.pid}") for agent in (secure, plain) if agent.daemon]
    seconds = bench.pick(60, smoke=1)  # the probes make a handshake each minute
    time.sleep(bench.pick(5, smoke=0))  # for the first backup to end
    before = [cpu_seconds(daemon) for daemon in daemons]
    time.sleep(seconds)
    ours, baseline = (100 * (cpu_seconds(daemon) - then) / seconds for daemon, then in zip(daemons, before))
    bench.report("idle agent under mutual TLS, CPU", ours, baseline, under(0.1, "%"), unit="%")
    bench.report(
        "idle agent under mutual TLS, RSS",
        resident_mb(daemons[0]),
        resident_mb(daemons[1]),
        under(16, "MB"),
        unit="MB",
    )


def run(bench: Bench) -> None:
    stuck = {"stuck": {"command": ["sleep", "3600"], "timeout": "1h"}}
    with Agent() as plain, Agent() as secure, Agent(hooks=stuck) as hooked:
        use_https(secure)
        agents = [agent.start() for agent in (plain, secure, hooked)]
        measure_idle(bench, secure, plain)
        baseline, with_tls, with_hook = bench.alternate(
            *(partial(restart, agent) for agent in agents), runs=15
        )
    bench.report("restart under mutual TLS", with_tls, baseline)
    bench.report("restart with a hook that never ends", with_hook, baseline, at_most(1.5))
    bench.note("The baseline is the agent on plain HTTP with no hooks. All use the process runner.")
