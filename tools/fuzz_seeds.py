"""Writes a few real files for each fuzzer to start from, under the given folder."""

import sys
from pathlib import Path

from support import Agent
from support.backups import LABEL, unzstd, wait_backed_up
from support.damage import db_of, frames_of, segments_of, snaps_of, used_bytes


def make_seeds(agent: Agent) -> dict[str, list[bytes]]:
    client = agent.start().client
    wait_backed_up(agent)
    client.put_many({f"/key/{number}": "value" * number for number in range(60)})
    agent.cli("backup", "now")
    client.put("/leased", "x" * 5000, client.grant(600))
    client.delete("/key/1", prefix=True)
    agent.cli("backup", "now")
    agent.etcdctl("user", "add", "alice:secret")
    agent.etcdctl("defrag")
    agent.stop()

    db, [wal] = db_of(agent.data_dir), segments_of(agent.data_dir)
    segment = min(agent.backup_dir.glob("*/changes_*.zst")).read_bytes()
    first_block = segment[: LABEL.size + LABEL.unpack_from(segment)[9]]
    return {
        "bolt": [db.read_bytes()[: used_bytes(db)]],
        "wal": [wal.read_bytes()[: frames_of(wal)[-1] + 600], snaps_of(agent.data_dir)[-1].read_bytes()],
        "segment": [segment, unzstd(first_block), unzstd(segment)],
    }


def main(corpus: Path) -> None:
    for version in ["3.4", "3.5"]:
        with Agent(version=version, etcd={"flags": {"snapshot-count": 5}}) as agent:
            for fuzzer, seeds in make_seeds(agent).items():
                (corpus / fuzzer).mkdir(parents=True, exist_ok=True)
                for number, seed in enumerate(seeds):
                    (corpus / fuzzer / f"seed-{version}-{number}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
