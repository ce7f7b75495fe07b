"""The OCF agent beside Pacemaker's own `systemd:etcd`, on two containers each, with watches open."""

import contextlib
import time
import xml.etree.ElementTree as xml
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from support import Container, Writer
from support.controllers import Controllers

from .framework import Bench, faster, under

WATCHES = 10
MONITOR_INTERVAL = 10


def last_operation_seconds(node: Container, expected: str) -> float:
    path = f"//node_state[@uname='{node.name}']//lrm_rsc_op[@id='etcd_last_0']"
    operation = xml.fromstring(node.out(["cibadmin", "--query", "--xpath", path]))
    assert (operation.get("operation"), operation.get("rc-code")) == (expected, "0"), operation.attrib
    return int(operation.attrib["exec-time"]) / 1000


class Subject:
    def __init__(self, controllers: Controllers) -> None:
        self.controllers = controllers
        self.seconds: dict[str, list[float]] = defaultdict(list)

    @contextlib.contextmanager
    def clients(self, outage_name: str) -> Iterator[Writer]:
        client = self.controllers.client
        client.wait()
        with contextlib.ExitStack() as stack:
            for _ in range(WATCHES):
                stack.enter_context(client.watch("/watched/"))
            writer = stack.enter_context(Writer(client, period=0.005, timeout=0.25))
            yield writer
            writer.wait_for_more()
        assert not writer.lost()
        self.seconds[outage_name].append(writer.longest_pause())

    def switch_over(self) -> None:
        with self.clients("switchover"):
            new = self.controllers.switch_over()
        old = self.controllers.other(new)
        self.seconds["share"].append(
            last_operation_seconds(old, "stop") + last_operation_seconds(new, "start")
        )

    def send(self, signal: str) -> None:
        node = self.controllers.active
        with self.clients(signal):
            node.run(f"kill -{signal} {node.unit('MainPID')}")
        self.controllers.cluster.wait_active()


def run(bench: Bench) -> None:
    patience = bench.pick(1, smoke=4)
    with (
        Controllers(bench.scratch / "stock", agent=False, patience=patience) as plain,
        Controllers(bench.scratch / "agent", patience=patience) as guarded,
    ):
        plain.resources.use_systemd_unit()
        # With Pacemaker's default, a dead etcd is restarted in place, which is the quicker way.
        plain.resources.find(".//nvpair[@id='etcd-threshold']").set("value", "INFINITY")
        with ThreadPoolExecutor() as pool:
            stock, ours = map(Subject, pool.map(Controllers.start, [plain, guarded]))

        rounds = bench.pick(3, smoke=1)
        for number in range(rounds):
            stock.switch_over()
            # The deaths are spread evenly over the monitor's interval, which begins at the start.
            time.sleep(MONITOR_INTERVAL * (number + 0.5) / rounds)
            stock.send("KILL")

        hung = plain.active
        hung_pid, hung_since = hung.unit("MainPID"), time.monotonic()
        hung.run(f"kill -STOP {hung_pid}")
        for _ in range(bench.pick(5, smoke=1)):
            # A switchover before each fault, since a second restart in a row would be backed off.
            for signal in ["KILL", "STOP"]:
                ours.switch_over()
                ours.send(signal)
        assert hung.unit("MainPID") == hung_pid and plain.cluster.active() == hung.name
        never = f"still hung after {time.monotonic() - hung_since:.0f} s"

    def compare(name: str, key: str, speedup: float | None = None) -> None:
        bench.report(name, ours.seconds[key], stock.seconds[key], faster(speedup) if speedup else None)

    compare("switchover: etcd's stop plus start", "share", 5)
    compare("switchover: the client's whole outage", "switchover")
    compare("kill -9: the client's whole outage", "KILL", 20)
    bench.report("SIGSTOP: the client's whole outage", ours.seconds["STOP"], never, under(7))
    bench.note(
        f"The baseline is Debian's etcd.service as `systemd:etcd` (median of {rounds}). Both have etcd 3.5.30, a "
        f"{MONITOR_INTERVAL} s monitor and {WATCHES} open watches, and move a bind mount and an address; there is "
        "no DRBD. Stop plus start is as Pacemaker records it, which for a systemd resource includes its "
        "polling of the unit every 2 s."
    )
