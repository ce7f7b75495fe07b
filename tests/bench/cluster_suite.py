"""A cluster of three, beside three stock members that get SIGTERM and are started again."""

import contextlib
import shutil
import subprocess
import time
from collections.abc import Callable

from support import wait_until
from support.cluster import Cluster, Member
from support.writer import Writer

from .framework import Bench, at_most, faster, timed, under


class StockMembers:
    """etcd alone, on the hosts and with the flags and certificates that the agents would use."""

    def __init__(self, cluster: Cluster, stack: contextlib.ExitStack) -> None:
        self._flags = {member: member.cli("flags").stdout.split() for member in cluster.members}
        self._processes: dict[Member, subprocess.Popen[bytes]] = {}
        stack.callback(self._kill_all)
        for member in cluster.members:
            self._spawn(member)
        for member in cluster.members:
            member.client.wait()

    def _spawn(self, member: Member) -> None:
        command = [*member.namespace.enter, str(member.binary), *self._flags[member]]
        self._processes[member] = subprocess.Popen(command, stderr=subprocess.DEVNULL, env=member.env)

    def _kill_all(self) -> None:
        for process in self._processes.values():
            process.kill()
            process.wait()

    def restart(self, member: Member) -> None:
        self._processes[member].terminate()
        self._processes[member].wait()
        self._spawn(member)
        member.client.wait()


def stop_and_start(member: Member) -> None:
    member.cli("stop")
    member.cli("start")


def pause_at_leader_restart(cluster: Cluster, restart: Callable[[Member], object], at_leader: bool) -> float:
    leader = cluster.leader()
    member = leader if at_leader else cluster.others(leader)[0]
    # A write that is forwarded during a handover is dropped, and its client waits for its own timeout.
    with Writer(member.client, period=0.01, timeout=0.25) as writer:
        restart(leader)
        writer.wait_for_more()
    assert not writer.lost()
    return writer.longest_pause()


def rolling_restart(cluster: Cluster, restart: Callable[[Member], object]) -> float:
    leader = cluster.leader()
    with contextlib.ExitStack() as watches:
        for member in cluster.members:
            watches.enter_context(member.client.watch("/watched/"))
        seconds = sum(timed(lambda: restart(member)) for member in [*cluster.others(leader), leader])
    return seconds


def healing(cluster: Cluster) -> float:
    time.sleep(5)  # etcd takes no new member until all have been connected for that long
    member = cluster.others(cluster.leader())[0]
    witness = cluster.others(member)[0]
    old_id = member.client.status()["header"]["member_id"]
    member.kill()
    shutil.rmtree(member.data_dir)

    def votes() -> bool:
        listed = witness.client.call("cluster/member/list")["members"]
        return any(
            m.get("name") == member.name and m["ID"] != old_id and not m.get("isLearner") for m in listed
        )

    return timed(lambda: member.start(None)) + timed(lambda: wait_until(votes, "the wiped member to vote"))


def run(bench: Bench) -> None:
    # Both clusters are up throughout, so that the two sides can take turns and meet the same noise.
    with Cluster() as plain, Cluster() as cluster, contextlib.ExitStack() as stack:
        stock = StockMembers(plain, stack)
        cluster.start()

        def pauses(at_leader: bool, runs: int) -> list[list[float]]:
            return bench.alternate(
                lambda: pause_at_leader_restart(cluster, stop_and_start, at_leader),
                lambda: pause_at_leader_restart(plain, stock.restart, at_leader),
                runs=runs,
            )

        pause, stock_pause = pauses(at_leader=False, runs=41)
        own_pause, stock_own_pause = pauses(at_leader=True, runs=9)
        rolling, stock_rolling = bench.alternate(
            lambda: rolling_restart(cluster, lambda member: member.cli("restart")),
            lambda: rolling_restart(plain, stock.restart),
            runs=3,
        )
        healed = bench.sample(lambda: healing(cluster), runs=3)
    bench.report("longest write pause, leader stopped and started", pause, stock_pause, at_most(1))
    bench.report("the same for a client of the leader alone", own_pause, stock_own_pause, at_most(1))
    bench.report("rolling restart with watches open", rolling, stock_rolling, faster(4))
    bench.report("wiped member to voter", healed, "never", under(10))
    bench.note("The baseline is three stock members of etcd 3.5 with the same flags, restarted by SIGTERM.")
    bench.note(
        "The writer rests for 10 ms after each write, which every pause includes. In the first row it writes to "
        "a follower, and both sides move the lead by etcd's own transfer."
    )
