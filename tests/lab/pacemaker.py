"""Switchovers, power cuts, a hang and a reboot under Pacemaker, and then an audit of all that happened."""

import statistics
import time
from collections import defaultdict

from support import wait_until
from support.pacemaker import Cluster, Resources

from .audit import HANG, audit
from .guest import Guest
from .pair import RELEASE_VOLUME, Pair
from .power import FENCE_DEVICE, serve_power_switch


class Trial:
    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self.cluster = Cluster(pair.guests, pair.patience)
        self.active = pair.n1
        self.handed_over = 0.0
        self.fenced: list[str] = []
        self.wrongly_fenced: list[str] = []
        self.outages: dict[str, list[float]] = defaultdict(list)

    @property
    def standby(self) -> Guest:
        return self.pair.other(self.active)

    def fence(self, name: str) -> None:
        guest = next(guest for guest in self.pair.guests if guest.name == name)
        if guest.powered():
            self.pair.say(f"Pacemaker fences {name}, which was alive")
            self.wrongly_fenced.append(name)
            self.pair.cut_power(guest)
        self.fenced.append(name)

    def hand_over(self) -> None:
        pair = self.pair
        pair.n1.run(f"etcd-agent stop; {RELEASE_VOLUME}")
        pair.on_both(lambda guest: guest.run("drbdadm down etcd"))
        self.handed_over = time.time()
        serve_power_switch(self.fence)
        self.cluster.start(fencing=True)
        resources = Resources(pair.patience)
        resources.add(FENCE_DEVICE)
        self.cluster.load(resources)
        pair.wait_for_writes()
        self.active = pair.n1 if self.cluster.wait_active() == "n1" else pair.n2
        pair.on_both(lambda guest: guest.run("sync"))
        self.wait_ready_to_move()
        reports = [guest.json("doctor") for guest in pair.guests]
        assert reports[0]["fingerprint"] == reports[1]["fingerprint"], reports
        pair.say(f"Pacemaker has etcd on {self.active.name}; doctor passes on both, with one fingerprint")

    def wait_ready_to_move(self) -> None:
        """Until DRBD is in sync and its fence handler has lifted the ban on the standby."""
        self.pair.wait_redundant(self.active)
        query = "cibadmin --query --scope constraints"
        wait_until(lambda: "drbd-fence" not in self.active.out(query), "unfencing", self.active.timeout, 1)

    def wait_started(self, guest: Guest, since: float) -> None:
        self.pair.journal.wait_for(guest, "Result of start operation for etcd on", since)
        self.active = guest

    def record(self, kind: str, since: float) -> None:
        """Ends a step, once the client writes again."""
        self.pair.wait_for_writes()
        self.outages[kind].append(self.pair.writer.longest_pause(since))
        self.pair.check_data()
        if self.standby.powered():
            assert self.standby.run("pidof etcd", check=False).returncode == 1, "etcd runs on the standby"
        count, outage = len(self.outages[kind]), self.outages[kind][-1]
        self.pair.say(f"{kind} {count}: etcd is on {self.active.name}; the client waited {outage:.1f} s")

    def switch_over(self) -> None:
        began, since = time.monotonic(), time.time()
        self.cluster.move_to(self.standby.name)
        self.wait_started(self.standby, since)
        self.cluster.release(self.active.name)
        self.record("switchover", began)

    def cut_power(self) -> None:
        victim, fencings = self.active, len(self.fenced)
        self.pair.journal.catch_up(victim)
        began, since = time.monotonic(), time.time()
        self.pair.cut_power(victim)
        wait_until(lambda: len(self.fenced) > fencings, f"{victim.name} to be fenced", victim.timeout)
        self.wait_started(self.standby, since)
        self.record("power cut", began)
        self.pair.power_on(victim)
        self.wait_ready_to_move()

    def hang(self) -> None:
        began, pid = time.monotonic(), self.active.etcd_pid
        self.pair.journal.note(self.active, HANG)
        self.active.run(f"kill -STOP {pid}")
        self.active.wait_restarted(pid, self.active.timeout)
        self.record("hang", began)

    def reboot_initial_primary(self) -> None:
        n1, began = self.pair.n1, time.monotonic()
        assert n1 is self.standby
        n1.run("systemctl --no-block poweroff")
        wait_until(lambda: not n1.powered(), "n1 to shut down", 2 * n1.timeout)
        self.pair.cut_power(n1)
        self.pair.power_on(n1)
        self.wait_ready_to_move()
        status = n1.status()
        assert status["state"] == "stopped" and n1.out("systemctl is-active etcd-agent") == "active", status
        self.record("standby reboot", began)

    def verdict(self) -> bool:
        pair = self.pair
        pair.writer.stop()
        pair.on_both(pair.journal.catch_up)
        found = audit(line for line in pair.journal.lines if line.time >= self.handed_over)
        switchovers, cuts = len(self.outages["switchover"]), len(self.outages["power cut"])
        # An audit that recognised no lines would find no faults.
        assert len(found.runs) >= 1 + switchovers + cuts, found
        assert min(found.unmounts, found.demotions) >= switchovers, found
        faults: dict[str, list[object]] = {
            f"acknowledged writes lost, of {len(pair.writer.acknowledged)}": [*pair.writer.lost()],
            "empty databases": [] if pair.client.get("/first") else ["the first key is gone"],
            f"times that two etcds ran, in {len(found.runs)} runs": [*found.overlaps],
            "starts that Pacemaker did not ask for": [*found.unasked_starts],
            f"failed operations, with {found.unmounts} unmounts and {found.demotions} demotions": [
                *found.failed_operations,
                *self.cluster.failures(),
            ],
            "live guests fenced": [*self.wrongly_fenced],
        }
        for name, cases in faults.items():
            print(f"{len(cases):5}    {name}", *cases[:10], sep="\n           ")
        for kind, seconds in self.outages.items():
            if seconds:
                print(
                    f"{kind}: the client waited {statistics.median(seconds):.1f} s (median of {len(seconds)})"
                )
        return not any(faults.values())


def run(pair: Pair, switchovers: int, power_cuts: int) -> bool:
    pair.set_up(fencing=True)
    trial = Trial(pair)
    trial.hand_over()
    trial.hang()
    # Spread evenly, so that both guests lose power and each kind of step follows the other.
    steps = [(number / switchovers, trial.switch_over) for number in range(switchovers)]
    steps += [((number + 0.75) / power_cuts, trial.cut_power) for number in range(power_cuts)]
    rebooted = False
    for _, step in sorted(steps, key=lambda step: step[0]):
        if trial.standby is pair.n1 and not rebooted:
            trial.reboot_initial_primary()
            rebooted = True
        step()
    if not rebooted:
        if trial.active is pair.n1:
            trial.switch_over()
        trial.reboot_initial_primary()
    return trial.verdict()
