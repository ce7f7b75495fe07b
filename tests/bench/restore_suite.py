"""Restores, against `etcdutl snapshot restore`."""

import shutil
from itertools import islice

from support import Agent
from support import run as run_command
from support.backups import wait_backed_up

from .framework import MB, Bench, at_most, timed, under, usage_of
from .load import encode_put, send_puts
from .stores import QUOTA, Store, objects, store


def rewrite_keys(agent: Agent, count: int) -> None:
    """Each revision gives a new value to a key of the store, as most of Kubernetes' writes do."""
    keys = agent.etcdctl("get", "--prefix", "--keys-only", "").stdout.split()
    values = [value for _, value in islice(objects(seed=1), 2000)]
    before = agent.client.revision()
    for first in range(0, count, 20_000):
        numbers = range(first, min(count, first + 20_000))
        send_puts(
            agent.url, (encode_put(keys[n * 7919 % len(keys)], values[n % len(values)]) for n in numbers)
        )
        wait_backed_up(agent, timeout=600)
    assert agent.client.revision() == before + count


def measure(bench: Bench, agent: Agent, data: Store, revisions: list[int]) -> tuple[list[list[float]], float]:
    """The baseline's seconds and those for each revision, and the peak memory of the last."""
    peaks: dict[int, float] = {}

    def settle() -> None:
        for leftover in [bench.scratch / "restored", *agent.data_dir.parent.glob("*.kept-*")]:
            shutil.rmtree(leftover, ignore_errors=True)
        run_command(["sync", "--file-system", bench.scratch], timeout=None)

    def theirs() -> float:
        settle()
        tool = agent.binary.with_name("etcdutl")
        return usage_of(
            [tool, "snapshot", "restore", data.snapshot, "--data-dir", bench.scratch / "restored"]
        ).seconds

    def ours(revision: int) -> float:
        settle()
        usage = usage_of(agent.command("restore", "--revision", revision, "--yes"))
        peaks[revision] = max(usage.peak_mib, peaks.get(revision, 0))
        return usage.seconds

    full, changed = revisions
    runs = bench.pick(5, smoke=1, large=3)
    return bench.alternate(theirs, lambda: ours(full), lambda: ours(changed), runs=runs), peaks[changed]


def run(bench: Bench) -> None:
    data = store(bench.pick(250, smoke=5, large=2500))
    count = bench.pick(100_000, smoke=2000)
    with Agent(etcd={"flags": {"quota-backend-bytes": QUOTA}}, backup={"chain_size": "4GiB"}) as agent:
        data.copy_to(agent.data_dir)
        full = int(wait_backed_up(agent.start(), timeout=600)["full_revision"])
        rewrite_keys(agent, count)
        assert wait_backed_up(agent)["full_revision"] == full
        agent.stop()
        verifying = timed(lambda: agent.cli("verify", timeout=3600))
        (baseline, plain, merged), peak = measure(bench, agent, data, [full, full + count])

    bench.report("restore of a full, until the directory is ready", plain, baseline, at_most(1.8))
    bench.report(f"the same plus {count:,} revisions", merged, baseline, at_most(6))
    bench.report("peak memory of that restore", peak, None, under(128, "MiB"), "MiB")
    bench.report("verify of the store with those revisions, etcd stopped", verifying)
    bench.note(
        f"On a store of {data.snapshot.stat().st_size // MB} MB. The baseline is `etcdutl snapshot restore` of the "
        "uncompressed snapshot. Each revision overwrites one key with a Kubernetes-like value."
    )
