"""Running commands, and waiting for conditions."""

import shlex
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Arg = str | int | Path
Completed = subprocess.CompletedProcess[str]


class CommandFailed(AssertionError):
    def __init__(self, done: Completed) -> None:
        super().__init__(f"exit {done.returncode}: {shlex.join(done.args)}\n{done.stdout}{done.stderr}")
        self.done = done


def run(
    argv: Sequence[Arg],
    *,
    check: bool = True,
    input: str = "",
    timeout: float | None = 120,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Completed:
    """Runs a command away from any terminal. With `check`, a failure raises with its output."""
    done = subprocess.run(
        [str(arg) for arg in argv],
        input=input,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        env=env,
        cwd=cwd,
    )
    if check and done.returncode != 0:
        raise CommandFailed(done)
    return done


def wait_until(
    condition: Callable[[], T | None], what: str = "a condition", timeout: float = 60, period: float = 0.05
) -> T:
    """The first true value of `condition`. The deadline is generous, since tests share a busy machine."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(period)
        period = min(period * 1.2, max(period, 0.25))
    return value


def holds_for(condition: Callable[[], object], seconds: float, what: str = "a condition") -> None:
    """For what must not happen: fails as soon as `condition` is false."""
    deadline = time.monotonic() + seconds
    while True:
        last = time.monotonic() > deadline
        assert condition(), f"no longer true: {what}"
        if last:
            return
        time.sleep(0.2)


def is_alive(pid: int) -> bool:
    """False for a zombie too."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
