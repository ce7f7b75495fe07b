"""Runs benchmark suites, and prints a Markdown table for each."""

import argparse
import importlib
import os
import shutil
import sys
import time
import traceback
from pathlib import Path

from support import scratch_dir

from .framework import Bench

SUITES = sorted(path.name.removesuffix("_suite.py") for path in Path(__file__).parent.glob("*_suite.py"))


def run_suite(name: str, smoke: bool, large: bool) -> bool:
    """False if the suite broke, or missed a target at a size where targets hold."""
    bench = Bench(scratch_dir(), smoke, large)
    started, finished = time.monotonic(), False
    try:
        importlib.import_module(f"bench.{name}_suite").run(bench)
        finished = True
    except Exception:
        traceback.print_exc()
    finally:
        shutil.rmtree(bench.scratch, ignore_errors=True)
    outcome = "took" if finished else "BROKE after"
    print(f"\n## {name}\n\n{bench.markdown()}\n\nThe suite {outcome} {time.monotonic() - started:.0f} s.")
    sys.stdout.flush()
    return finished and (smoke or not any(row.missed for row in bench.rows))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; all by default")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--large", action="store_true", help="ten times the data")
    size.add_argument("--smoke", action="store_true", help="tiny and once, only to see that a suite works")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite is called {unknown.pop()}; there are {', '.join(SUITES)}")

    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t :")
    print(
        f"Medians, on {os.cpu_count()} cores of {model or 'unknown model'} at load {os.getloadavg()[0]:.1f}."
    )
    results = [run_suite(name, options.smoke, options.large) for name in options.suites or SUITES]
    return 0 if all(results) else 1


sys.exit(main())
