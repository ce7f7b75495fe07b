"""Measuring, and comparing with a baseline from the same run."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from support import run
from support.process import Arg

T = TypeVar("T")
Samples = float | Sequence[float]
MB = 1_000_000


@dataclass(frozen=True)
class Target:
    text: str
    met: Callable[[float, float], bool]  # given our median and the baseline's
    as_speedup: bool = False


def faster(times: float) -> Target:
    return Target(f"{times:g}x faster", lambda ours, baseline: ours * times <= baseline, as_speedup=True)


def at_most(times: float) -> Target:
    return Target(f"at most {times:g}x", lambda ours, baseline: ours <= baseline * times)


def at_least(times: float) -> Target:
    return Target(f"at least {times:g}x", lambda ours, baseline: ours >= baseline * times)


def under(limit: float, unit: str = "s") -> Target:
    return Target(f"under {limit:g} {unit}", lambda ours, _: ours < limit, as_speedup=unit == "s")


def median(samples: Samples) -> float:
    return statistics.median(samples) if isinstance(samples, Sequence) else samples


def show(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


@dataclass(frozen=True)
class Row:
    name: str
    ours: Samples
    baseline: Samples | str | None
    target: Target | None
    unit: str

    @property
    def _baseline_median(self) -> float | None:
        return None if self.baseline is None or isinstance(self.baseline, str) else median(self.baseline)

    @property
    def missed(self) -> bool:
        baseline = self._baseline_median
        compared = float("nan") if baseline is None else baseline  # no ratio to nothing is met
        return self.target is not None and not self.target.met(median(self.ours), compared)

    def cells(self) -> list[str]:
        ours, baseline, ratio = median(self.ours), self._baseline_median, ""
        if baseline and ours:
            speedup = self.target and self.target.as_speedup
            ratio = f"{baseline / ours:.1f}x faster" if speedup else f"{ours / baseline:.2f}x"
        return [
            self.name,
            str(self.baseline or "") if baseline is None else show(baseline, self.unit),
            show(ours, self.unit),
            str(len(self.ours)) if isinstance(self.ours, Sequence) else "1",
            ratio,
            self.target.text if self.target else "",
            "" if not self.target else "MISSED" if self.missed else "met",
        ]


@dataclass
class Bench:
    """One suite's run. `scratch` is an empty folder that is removed afterwards."""

    scratch: Path
    smoke: bool = False
    large: bool = False
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def pick(self, usual: T, *, smoke: T, large: T | None = None) -> T:
        """A size or count for this run."""
        return smoke if self.smoke else large if self.large and large is not None else usual

    def sample(self, measure: Callable[[], float], runs: int = 9) -> list[float]:
        """The values that `measure` returns. A smoke run takes one."""
        return [measure() for _ in range(self.pick(runs, smoke=1))]

    def alternate(self, *measures: Callable[[], float], runs: int = 9) -> list[list[float]]:
        """Like `sample` for each measure, taking turns so that all meet the same noise."""
        rounds = [[measure() for measure in measures] for _ in range(self.pick(runs, smoke=1))]
        return [list(samples) for samples in zip(*rounds)]

    def report(
        self,
        name: str,
        ours: Samples,
        baseline: Samples | str | None = None,
        target: Target | None = None,
        unit: str = "s",
    ) -> None:
        """Adds a row of medians. A baseline with no figure may be a word, such as "never"."""
        self.rows.append(Row(name, ours, baseline, target, unit))

    def note(self, text: str) -> None:
        """A sentence under the table, to say what the baseline is."""
        self.notes.append(text)

    def markdown(self) -> str:
        head = ["", "baseline", "etcd-agent", "runs", "ratio", "target", "result"]
        table = [head, ["---"] * len(head), *(row.cells() for row in self.rows)]
        return "\n\n".join(["\n".join("| " + " | ".join(cells) + " |" for cells in table), *self.notes])


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def usage_of(argv: Sequence[Arg]) -> Usage:
    """Runs a command under GNU time; Python's own rusage would count the interpreter's memory in the peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        seconds = timed(lambda: run(["/usr/bin/time", "-f%U %S %M", "-o", report.name, *argv], timeout=None))
        user, system, peak_kib = map(float, report.read().split())
    return Usage(seconds, user + system, peak_kib / 1024)


def cpu_seconds(process: Path) -> float:
    """The time on a CPU so far of every living thread, given /proc/PID."""
    return sum(int(path.read_text().split()[0]) for path in process.glob("task/*/schedstat")) / 1e9


def resident_mb(process: Path) -> float:
    """The resident set, given /proc/PID."""
    return int((process / "smaps_rollup").read_text().partition("Rss:")[2].split()[0]) * 1024 / MB
