"""Kills a command from outside, just before each system call that changes a file."""

import itertools
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from .agent import Agent
from .process import Arg, run

# strace counts each call by itself. The "?" lets a name be absent on an architecture.
RENAMES = ["?rename", "?renameat", "?renameat2"]
CHANGES = [*RENAMES, "fsync", "fdatasync", "linkat", "?mkdir", "?mkdirat", "?unlink", "unlinkat", "?rmdir"]


class Step:
    def __init__(self, call: str, number: int, paths: Sequence[Path] = ()) -> None:
        self.call, self.number, self.paths = call, number, paths
        self.killed = False

    def __repr__(self) -> str:
        return f"{self.call.lstrip('?')} number {self.number}"

    def run(self, agent: Agent, *args: Arg) -> None:
        """Runs `etcd-agent ARGS`, which must succeed if it ends before this step."""
        kill = [f"-etrace={self.call}", f"-einject={self.call}:signal=KILL:when={self.number}"]
        kill += [f"--trace-path={path}" for path in self.paths]
        # The leak checker needs ptrace for itself.
        env = agent.env | {"ASAN_OPTIONS": agent.env.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
        done = run(["strace", "-qq", *kill, *agent.command(*args)], check=False, env=env)
        self.killed = done.returncode == -signal.SIGKILL
        assert self.killed or done.returncode == 0, f"{self}: {done.stdout}{done.stderr}"


def steps(calls: Sequence[str] = CHANGES, paths: Sequence[Path] = ()) -> Iterator[Step]:
    """Call `run` on each. A kind of call is done with once the command has got through alive.

    With `paths`, only the calls that name one of them count.
    """
    kills = 0
    for call in calls:
        for number in itertools.count(1):
            step = Step(call, number, paths)
            yield step
            if not step.killed:
                break
            kills += 1
    assert kills > 0, "nothing was killed"
