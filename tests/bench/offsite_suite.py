"""The mirror and a disaster restore, against a bare rclone copy through the same S3 server."""

import shutil
from collections.abc import Callable
from itertools import count, islice
from pathlib import Path

from support import Agent
from support.backups import write_segments
from support.object_stores import BUCKET, S3

from .framework import Bench, at_most, timed, under
from .stores import QUOTA, objects, store


def upload(bench: Bench, bucket: S3, agent: Agent) -> None:
    numbers = count()

    def ours() -> float:
        agent.configure(bucket.tables(f"upload-{next(numbers)}"))
        return timed(lambda: agent.cli("backup", "mirror", timeout=1200))

    def bare() -> float:
        target = f"store:{BUCKET}/upload-{next(numbers)}"
        return timed(lambda: bucket.rclone("copy", agent.backup_dir, target, "--include", "*.zst"))

    mirrored, copied = bench.alternate(ours, bare, runs=bench.pick(9, smoke=1, large=2))
    bench.report("upload of a full backup", mirrored, copied, at_most(1.5))


def disaster_restore(bench: Bench, bucket: S3, name: str, prefix: str, runs: int) -> None:
    def on_a_new_host(action: Callable[[Agent], object]) -> float:
        with Agent(bucket.tables(prefix)) as agent:
            return timed(lambda: action(agent))

    def ours(agent: Agent) -> None:
        agent.cli("restore", "--from", f"offsite:{BUCKET}/{prefix}", "--yes", timeout=1200)

    def bare(agent: Agent) -> None:
        bucket.rclone("copy", f"store:{BUCKET}/{prefix}", agent.dir / "fetched")
        agent.cli("restore", "--from", agent.dir / "fetched", "--yes", timeout=1200)

    restored, copied = bench.alternate(lambda: on_a_new_host(ours), lambda: on_a_new_host(bare), runs=runs)
    bench.report(name, restored, copied, at_most(1.5))


def count_processes(bench: Bench, bucket: S3, prefix: str, revision: int) -> int:
    program, calls = bench.scratch / "rclone", bench.scratch / "calls"
    program.write_text(f'#!/bin/sh\necho >> {calls}\nexec rclone "$@"\n')
    program.chmod(0o755)
    with Agent(bucket.tables(prefix), offsite={"rclone": program}) as agent:
        agent.cli(
            "restore", "--from", f"offsite:{BUCKET}/{prefix}", "--revision", revision, "--yes", timeout=1200
        )
    return len(calls.read_text())


def run(bench: Bench) -> None:
    segments = bench.pick(5000, smoke=50)
    settings = {"etcd": {"flags": {"quota-backend-bytes": QUOTA}}, "backup": {"enabled": False}}
    with S3() as bucket, Agent(settings) as agent:
        store(bench.pick(250, smoke=2, large=2500)).copy_to(agent.data_dir)
        agent.start()
        revision = agent.json("backup", "now", "--full")["revision"]
        agent.stop()
        upload(bench, bucket, agent)
        disaster_restore(
            bench, bucket, "disaster restore of a full", "upload-0", bench.pick(9, smoke=1, large=1)
        )

        long_chain = Path(shutil.copytree(bucket.bucket / "upload-0", bucket.bucket / "long"))
        write_segments(
            next(long_chain.rglob("full_*")).parent, revision + 1, islice(objects(seed=2), segments)
        )
        bucket.restart()
        disaster_restore(bench, bucket, f"the same plus {segments:,} segments", "long", 1)
        processes = count_processes(bench, bucket, "long", revision + segments)
        bench.report("rclone processes for that restore", processes, None, under(5, "runs"), "runs")
    bench.note(
        "The baseline is `rclone copy` of the same files, followed for a restore by `restore --from` the copy."
        " The store is `rclone serve s3` on loopback, and nothing is encrypted."
    )
