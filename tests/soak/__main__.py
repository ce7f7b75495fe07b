"""Injects faults into a controller that serves Kubernetes, and checks the seven promises after each."""

import argparse
import random
import sys
import time
from collections import Counter

from support.tools import ETCD_SUITES

from .campaign import Campaign, Step, campaign_on, plan
from .fault import CATALOGUE
from .footprint import Footprint

FEWEST_TO_SHOW_A_LEAK = 100


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--faults", type=int, default=1000, metavar="N", help="how many (default: 1000)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), metavar="N")
    parser.add_argument("--from", type=int, default=1, metavar="N", dest="first", help="begin at that fault")
    names = sorted(fault.name for fault in CATALOGUE)
    parser.add_argument("--only", nargs="+", choices=names, metavar="NAME", help="of: " + ", ".join(names))
    parser.add_argument("--etcd", choices=list(ETCD_SUITES), default="3.5")
    return parser.parse_args()


def report_faults(campaign: Campaign, steps: list[Step]) -> None:
    kinds = Counter(step.fault.inject.__module__.rpartition(".")[2] for step in steps)
    print("faults:", ", ".join(f"{count} of {kind}" for kind, count in sorted(kinds.items())))
    print("restarts, none needless:", dict(campaign.standing.restarts))
    for ledger in campaign.site.ledgers:
        print(
            f"writes through {ledger.name}: {ledger.count}, {ledger.given_up} undone by restores, none lost"
        )


def is_flat(footprints: list[Footprint]) -> bool:
    """Compares the second fifth of the last daemon's life, when it has met most faults, with the last fifth."""
    if len(footprints) < FEWEST_TO_SHOW_A_LEAK:
        print(f"one daemon met only {len(footprints)} faults, too few to show a leak")
        return True
    fifth = len(footprints) // 5
    early, late = Footprint.median(footprints[fifth:][:fifth]), Footprint.median(footprints[-fifth:])
    print(f"one daemon met {len(footprints)} faults\n  early: {early}\n  late:  {late}")
    if growing := late.growth_over(early):
        print("growing:", ", ".join(growing))
    return not growing


def main() -> int:
    options = parse_options()
    catalogue = [fault for fault in CATALOGUE if fault.name in (options.only or [fault.name])]
    steps = [step for step in plan(options.seed, options.faults, catalogue) if step.number >= options.first]
    print(
        f"{len(steps)} faults on etcd {options.etcd}; --seed {options.seed} draws the same again", flush=True
    )
    began = time.monotonic()
    with campaign_on(options.etcd) as campaign:
        for step in steps:
            campaign.take(step)
        campaign.check_ledgers(whole=True)
    report_faults(campaign, steps)
    flat = is_flat(campaign.footprints)
    print(f"{'passed' if flat else 'FAILED'} in {time.monotonic() - began:.0f} s")
    return 0 if flat else 1


sys.exit(main())
