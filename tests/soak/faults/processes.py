"""Kills and hangs of etcd and of the agent."""

import time
from random import Random

from ..fault import Fate, fault
from ..site import DEB, HANG_AFTER, Site


def end_etcd(site: Site, signal: str = "KILL") -> None:
    pid = site.main_pid("etcd")
    site.run(f"kill -{signal} {pid}")
    site.wait_restarted(pid)


def goes_on_without_daemon(site: Site) -> None:
    """Promise 6."""
    site.ledgers[0].wait_for_write()
    site.run("/etc/init.d/etcd status")


@fault(Fate.KILLED, weight=4)
def etcd_killed(site: Site, chance: Random) -> None:
    end_etcd(site, chance.choice(["KILL", "KILL", "ABRT", "HUP"]))


@fault(Fate.KILLED)
def etcd_terminated(site: Site, chance: Random) -> None:
    end_etcd(site, chance.choice(["TERM", "INT"]))


@fault(Fate.CRASHES, weight=2)
def etcd_killed_again_and_again(site: Site, chance: Random) -> None:
    for _ in range(chance.randint(2, 5)):
        site.send_signal("etcd", "KILL")
        time.sleep(chance.uniform(0, 0.4))


@fault(Fate.HUNG, weight=2)
def etcd_hung(site: Site, chance: Random) -> None:
    end_etcd(site, "STOP")


@fault(Fate.KEPT, weight=2)
def etcd_stutters(site: Site, chance: Random) -> None:
    pause, pid = chance.uniform(0.1, HANG_AFTER / 3), site.main_pid("etcd")
    site.run(
        ["nice", "-20", "bash", "-ec", f"kill -STOP {pid}; read -rt {pause:.2f} <> <(:) || kill -CONT {pid}"]
    )


@fault(Fate.KEPT)
def etcd_behind_a_firewall(site: Site, chance: Random) -> None:
    # Table 9 leads to a device that drops everything.
    verdict = chance.choice(["prohibit", "table 9"])
    site.run(f"ip rule add priority 1 iif lo ipproto 6 dport 2379 {verdict}")
    site.wait_state("degraded")
    time.sleep(HANG_AFTER + 0.5)
    site.run("ip rule delete priority 1")


@fault(Fate.STOPPED)
def etcd_hung_at_a_stop(site: Site, chance: Random) -> None:
    site.cli("pause")  # or the daemon might cure the hang first
    site.send_signal("etcd", "STOP")
    with site.stopped(chance):
        site.cli("resume")


@fault(Fate.KEPT, weight=3, ends_daemon=True)
def agent_killed(site: Site, chance: Random) -> None:
    for _ in range(chance.randint(1, 3)):
        site.send_signal("etcd-agent", chance.choice(["KILL", "SEGV", "TERM"]))
        time.sleep(chance.uniform(0, 0.4))
    goes_on_without_daemon(site)


@fault(Fate.KEPT)
def agent_hung(site: Site, chance: Random) -> None:
    site.send_signal("etcd-agent", "STOP")
    goes_on_without_daemon(site)
    site.send_signal("etcd-agent", "CONT")


@fault(Fate.STOPPED)
def agent_hung_at_a_switchover(site: Site, chance: Random) -> None:
    site.send_signal("etcd-agent", "STOP")
    site.switch_over(chance)
    site.send_signal("etcd-agent", "CONT")


@fault(Fate.KILLED, weight=2, ends_daemon=True)
def etcd_killed_with_agent_away(site: Site, chance: Random) -> None:
    site.run("systemctl stop etcd-agent")
    goes_on_without_daemon(site)
    end_etcd(site)
    site.run("systemctl start etcd-agent")


@fault(Fate.STOPPED, weight=2, ends_daemon=True)
def agent_killed_on_standby(site: Site, chance: Random) -> None:
    with site.stopped(chance):
        pid = site.main_pid("etcd-agent")
        site.run(f"kill -9 {pid}; tail --pid={pid} -s 0.02 -f /dev/null")
        site.wait_for_daemon()
        time.sleep(0.3)


@fault(Fate.KEPT, ends_daemon=True)
def package_upgraded(site: Site, chance: Random) -> None:
    site.run(["dpkg", "-i", DEB])
