"""Seeded bursts of overlapping requests and faults. Whatever came before, the last word must hold."""

import random
import subprocess
import time

import pytest

from support import Writer, holds_for

STARTS = ["/etc/init.d/etcd start", "etcd-agent start", "systemctl start etcd"]
STOPS = ["/etc/init.d/etcd stop", "etcd-agent stop", "systemctl stop etcd"]
OTHERS = [
    "/etc/init.d/etcd restart",
    "/etc/init.d/etcd try-restart",
    "etcd-agent restart",
    "etcd-agent reload",
    "systemctl restart etcd",
    "systemctl restart etcd-agent",
    "systemctl kill --kill-who=main --signal=KILL etcd",
    "systemctl kill --kill-who=main --signal=KILL etcd-agent",
]


def burst(host, chance):
    children = []
    for command in chance.choices(STARTS + STOPS + OTHERS, k=3):
        print("  ", command)
        children.append(subprocess.Popen(host.command(command), stdout=subprocess.DEVNULL))
        time.sleep(chance.choice([0, 0.01, 0.05, 0.2]))
    for child in children:
        child.wait(60)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", range(3))
def test_the_last_start_or_stop_holds(container, seed):
    chance = random.Random(seed)
    container.mount()
    host = container.start(restart={"budget": 1000, "backoff": "20ms", "max_backoff": "100ms"})
    with Writer(host.client, period=0.1) as writer:
        for _ in range(25):
            burst(host, chance)
            last = chance.choice(STARTS + STOPS)
            print(last)
            host.run(last)
            if last in STARTS:
                assert host.client.serves()
                pid = host.wait_status(state="running", goal="run")["pid"]
                assert host.out("pgrep -u etcd") == host.read("/run/etcd.pid").strip() == str(pid)
            else:
                holds_for(lambda: not host.succeeds("pgrep -u etcd"), 0.3, "no etcd runs")
                host.wait_status(state="stopped", goal="stop")
                assert not host.exists("/run/etcd.pid")
    host.cli("start")
    assert writer.lost() == []
