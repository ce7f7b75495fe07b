"""Kills a command from outside, just before each system call that changes a file."""

import itertools
import signal
from collections.abc import Iterator, Sequence

from .agent import Agent
from .process import Arg, run

# strace counts each call by itself. The "?" lets a name be absent on an architecture.
RENAMES = ["?rename", "?renameat", "?renameat2"]
CHANGES = [*RENAMES, "fsync", "fdatasync", "linkat", "?mkdir", "?mkdirat", "?unlink", "unlinkat", "?rmdir"]


class Step:
    def __init__(self, call: str, number: int) -> None:
        self.call, self.number = call, number
        self.killed = False

    def __repr__(self) -> str:
        return f"{self.call.lstrip('?')} number {self.number}"

    def run(self, agent: Agent, *args: Arg) -> None:
        """Runs `etcd-agent ARGS`, which must succeed if it ends before this step."""
        kill = [f"-etrace={self.call}", f"-einject={self.call}:signal=KILL:when={self.number}"]
        # The leak checker needs ptrace for itself.
        env = agent.env | {"ASAN_OPTIONS": agent.env.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
        done = run(["strace", "-qq", *kill, *agent.command(*args)], check=False, env=env)
        self.killed = done.returncode == -signal.SIGKILL
        assert self.killed or done.returncode == 0, f"{self}: {done.stdout}{done.stderr}"


def steps(calls: Sequence[str] = CHANGES) -> Iterator[Step]:
    """Call `run` on each. A kind of call is done with once the command has got through alive."""
    kills = 0
    for call in calls:
        for number in itertools.count(1):
            step = Step(call, number)
            yield step
            if not step.killed:
                break
            kills += 1
    assert kills > 0, "nothing was killed"
