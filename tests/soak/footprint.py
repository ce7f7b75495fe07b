"""What the daemon holds, and whether it grows."""

import re
import statistics
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from .site import Site


@dataclass(frozen=True)
class Footprint:
    private_kib: float
    descriptors: float
    threads: float
    children: float
    runtime_files: float

    @classmethod
    def of(cls, site: Site, daemon: int) -> Self:
        process = site.file(f"/proc/{daemon}")
        numbers = dict(re.findall(r"(\w+):\s+(\d+)", (process / "status").read_text()))
        return cls(
            private_kib=int(numbers["RssAnon"]),
            descriptors=count(process / "fd", "*"),
            threads=int(numbers["Threads"]),
            children=len((process / f"task/{daemon}/children").read_text().split()),
            runtime_files=count(site.file("/run/etcd-agent"), "**/*"),
        )

    @classmethod
    def median(cls, samples: list[Self]) -> Self:
        return cls(*(statistics.median(getattr(one, field.name) for one in samples) for field in fields(cls)))

    def growth_over(self, earlier: Self) -> list[str]:
        """The medians wander by a page or a child in flight; a leak for each fault is far more."""
        slack = Footprint(private_kib=256, descriptors=2, threads=1, children=1, runtime_files=2)
        names = (field.name for field in fields(self))
        return [name for name in names if getattr(self, name) > getattr(earlier, name) + getattr(slack, name)]


def count(folder: Path, pattern: str) -> int:
    return sum(1 for _ in folder.glob(pattern))
