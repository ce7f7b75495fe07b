"""Boots two guests with real DRBD and fails etcd over between them. See docs/lab.md."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from support import run
from support.paths import BUILD
from support.stage import etcd_layer, installed_files
from support.tools import ETCD_SUITES, require_root, root_image

from . import drbd, pacemaker
from .guest import kernel_package
from .pair import Pair


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev lab", description=__doc__)
    parser.add_argument("trial", nargs="?", choices=["pacemaker", "drbd"], default="pacemaker")
    parser.add_argument("--switchovers", type=int, default=20, metavar="N")
    parser.add_argument("--power-cuts", type=int, default=10, metavar="N")
    parser.add_argument("--etcd", choices=list(ETCD_SUITES), default="3.5")
    parser.add_argument(
        "--patience", type=float, default=2, metavar="FACTOR", help="multiplies every timeout (default: 2)"
    )
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def isolate(etcd: str) -> None:
    """Fetches what the lab needs, and then runs it again in namespaces whose end removes all it made."""
    require_root("the lab")
    root_image(), kernel_package(), installed_files(), etcd_layer(etcd)
    unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    os.execvp("unshare", [*unshare, sys.executable, "-m", "lab", "--isolated", *sys.argv[1:]])


def main() -> int:
    options = parse_options()
    if not options.isolated:
        isolate(options.etcd)
    logs = BUILD / "lab" / options.trial
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    print(f"The guests' logs go to {logs}", flush=True)
    with tempfile.TemporaryDirectory(prefix="etcd-agent-lab-") as work:
        run(["mount", "-t", "tmpfs", "-o", "size=8G", "tmpfs", work])
        try:
            pair = Pair(Path(work), logs, options.patience, options.etcd)
            if options.trial == "drbd":
                drbd.run(pair)
            elif not pacemaker.run(pair, options.switchovers, options.power_cuts):
                print("FAILED")
                return 1
        finally:
            run(["umount", "--lazy", work])
    print("passed")
    return 0


sys.exit(main())
