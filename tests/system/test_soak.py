"""A short campaign, and proof that its audit can fail. `./dev soak` is the long one."""

from dataclasses import replace

import pytest

from soak.campaign import Step, campaign_on, plan
from soak.fault import CATALOGUE, Fate, Fault
from soak.site import UNDER_VOLUME
from support.tools import has_conda


# Some of each kind. None sets a manager's deadline, which a busy machine could miss.
SHORT = """
    etcd-killed etcd-hung agent-killed agent-killed-on-standby volume-frozen volume-full volume-loses-power
    volume-vanishes-and-etcd-ends db-destroyed wal-torn backup-garbled bad-reload clock-jumps
    starts-and-stops-race work-races-with-work restore-of-the-latest restore-killed restore-races
""".split()


def each_once(names):
    faults = {fault.name: replace(fault, weight=1) for fault in CATALOGUE}
    return plan(1, 2 * len(names), [faults[name] for name in names])[: len(names)]


def test_a_seed_draws_the_same_faults_and_a_long_campaign_draws_them_all():
    steps = plan(1, 1000, CATALOGUE)
    assert steps == plan(1, 1000, CATALOGUE) != plan(2, 1000, CATALOGUE)
    assert {step.fault.name for step in steps} == {fault.name for fault in CATALOGUE}
    assert not any(step.fault.ends_daemon for step in steps[500:])


def lose_writes(site, chance):
    site.client.delete("/ledger/", prefix=True)


def restart_etcd(site, chance):
    site.cli("restart")


def write_beneath_the_mount(site, chance):
    site.put(f"{UNDER_VOLUME}/stray", "")


@pytest.mark.timeout(900)
def test_a_short_campaign_and_then_breaches_that_it_must_notice():
    with campaign_on("3.5", kubernetes=has_conda()) as campaign:
        for step in each_once(SHORT):
            campaign.take(step)
        campaign.check_ledgers(whole=True)

        for breach, finding in [
            (restart_etcd, "restarted needlessly"),
            (lose_writes, "acknowledged at revision"),
            (write_beneath_the_mount, "beneath the mount"),
        ]:
            with pytest.raises(AssertionError, match=finding):
                campaign.take(Step(1, Fault(breach, Fate.KEPT, 1, False), ""))
