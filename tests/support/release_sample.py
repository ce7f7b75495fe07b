"""What one release stores, kept small, so that every later release can be shown to open it.

From tests/: ETCD_AGENT_BUILD=<the release's build> python3 -m support.release_sample samples/release-<version>
"""

import json
import shutil
import sys
from pathlib import Path

from .agent import Agent
from .etcd import prefix_range
from .tools import etcd_binary
from .versions import use_binary

PASSPHRASE = "made for this sample, and guards nothing"
DOCUMENTS = ["volume/*.json", "state/*.json*", "state/offsite/*.json"]


def _places(agent: Agent) -> dict[str, str]:
    """Paths and addresses differ between runs, so a sample has names in their place."""
    return {
        "@dir@": str(agent.dir),
        "@url@": agent.url,
        "@peer@": agent.peer_url,
        **{f"@etcd-{version}@": str(etcd_binary(version)) for version in ["3.4", "3.5"]},
    }


def _copy(source: Path, target: Path, replacements: dict[str, str]) -> None:
    for folder in ["backups", "encrypted"]:
        shutil.copytree(source / folder, target / folder, ignore=shutil.ignore_patterns("*.lock", ".*"))
    for file in (file for pattern in DOCUMENTS for file in source.glob(pattern)):
        text = file.read_text()
        for old, new in replacements.items():
            text = text.replace(old, new)
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text)


def give_passphrase(agent: Agent) -> None:
    (agent.dir / "passphrase").write_text(PASSPHRASE)
    agent.configure(offsite={"passphrase_file": agent.dir / "passphrase", "host": "a"})


def lay_out(sample: Path, agent: Agent) -> None:
    """Gives `agent` the sample's manifest, host state and backups, and a remote at `encrypted`."""
    _copy(sample, agent.dir, _places(agent))
    give_passphrase(agent)


def make(sample: Path) -> None:
    with Agent(version="3.4", backup={"enabled": False}) as agent:
        client = agent.start().client
        client.put("/early", "on etcd 3.4")
        agent.etcdctl("user", "add", "alice", "--no-password")
        agent.cli("backup", "now")
        client.put_many({f"/pair/{number}": "one transaction" for number in range(2)})
        use_binary(agent, "3.5")
        agent.cli("upgrade", "--yes")
        agent.cli("backup", "now", "--full")
        client.put(b"/binary\xff\0", bytes(range(256)))
        client.put("/leased", "", client.grant(5000))
        agent.cli("backup", "now")
        client.delete("/early")
        agent.cli("backup", "now")
        agent.cli("verify")
        agent.cli("backup", "drill")

        (agent.dir / "encrypted").mkdir()
        give_passphrase(agent)
        agent.configure(backup={"remote": agent.dir / "encrypted"})
        agent.cli("backup", "mirror")
        expected = client.call("kv/range", prefix_range(""))
        agent.stop()
        _copy(agent.dir, sample, {path: name for name, path in _places(agent).items()})
        (sample / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
