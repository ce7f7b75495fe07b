"""The build's installed files, as a layer to lay over the Debian root."""

import hashlib
import json
import os
import shutil
import time
from pathlib import Path

from .cache import cached, locked
from .paths import BUILD, ETCD_AGENT, ETCD_AGENT_SERVICE
from .process import run
from .tools import etcd_binary


def installed_files() -> Path:
    """What `meson install` gives. The programs are never rebuilt, and nothing is copied while they are unchanged."""
    stages = BUILD / "stages"
    for program in (ETCD_AGENT, ETCD_AGENT_SERVICE):
        assert program.exists(), f"{program} is missing; run ./dev build"
    sources = [Path(name) for name in json.loads((BUILD / "meson-info/intro-installed.json").read_text())]
    with locked(stages / "lock"):
        if missing := [path.relative_to(BUILD) for path in sources if not path.exists()]:
            run(["ninja", "-C", BUILD, *missing], timeout=600)
    stamp = hashlib.sha256(repr([(path, path.stat().st_mtime_ns) for path in sources]).encode()).hexdigest()

    def make(stage: Path) -> None:
        for old in stages.iterdir():
            if old.is_dir() and old.stat().st_mtime < time.time() - 3600:
                shutil.rmtree(old)
        run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", stage])
        # In the root these are links into /usr, which a folder in a higher layer would hide.
        for name in ["bin", "lib", "sbin"]:
            if (stage / name).exists():
                shutil.copytree(stage / name, stage / "usr" / name, symlinks=True, dirs_exist_ok=True)
                shutil.rmtree(stage / name)

    stage = cached(stamp[:12], make, stages)
    stage.touch()
    return stage


def etcd_layer(version: str) -> Path:
    """A layer that puts another etcd in /usr/bin."""

    def make(layer: Path) -> None:
        (layer / "usr/bin").mkdir(parents=True)
        for program in etcd_binary(version).parent.iterdir():
            os.link(program, layer / "usr/bin" / program.name)

    return cached(f"layer-etcd-{version}", make)
