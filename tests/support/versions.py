"""Controllers that share a volume, and releases of etcd that misbehave."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .agent import Agent
from .host import Host
from .tools import etcd_binary


def serving_version(host: Host) -> str:
    return str(host.client.status()["version"])


def use_binary(agent: Agent, binary: str | Path) -> None:
    """Sets etcd.binary to a version of the cache or to a path, without a reload."""
    agent.configure(etcd={"binary": etcd_binary(binary) if isinstance(binary, str) else binary})


def other_controller(make_agent: Callable[..., Agent], first: Agent, **options: Any) -> Agent:
    """Has the volume and the addresses of `first`, and a memory and backups of its own. It is not started."""
    other = make_agent(**options)
    urls = {"client_urls": [first.url], "peer_urls": [first.peer_url]}
    other.configure(etcd=urls, data={"base_dir": first.base_dir})
    other.url, other.peer_url, other.client = first.url, first.peer_url, first.client
    return other


def faulty_etcd(agent: Agent, on_live_data: str = ":", on_a_copy: str = ":") -> Path:
    """etcd 3.5, behind a script that first runs one of these shell commands with $data set."""
    script = agent.dir / "faulty" / "etcd"
    script.parent.mkdir(exist_ok=True)
    script.write_text(
        f"""#!/bin/sh
for flag; do case $flag in --data-dir=*) data=${{flag#*=}};; --version) data=;; esac; done
case $data in
'') ;;
*.etcd) {on_live_data};;
*) {on_a_copy};;
esac
exec {shlex.quote(str(etcd_binary("3.5")))} "$@"
"""
    )
    script.chmod(0o755)
    return script
