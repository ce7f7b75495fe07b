"""Where the sources, the build and the download cache are."""

import os
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = SOURCE / os.environ.get("ETCD_AGENT_BUILD", "build")
CACHE = Path(os.environ.get("ETCD_AGENT_CACHE", Path.home() / ".cache/etcd-agent")).resolve()

ETCD_AGENT = BUILD / "etcd-agent"
ETCD_AGENT_SERVICE = BUILD / "etcd-agent-service"


def scratch_dir() -> Path:
    """A new folder that the caller removes. Its path is short, since a socket's is limited to 107 bytes."""
    folder = Path(tempfile.mkdtemp(prefix="etcd-agent-"))
    folder.chmod(0o755)
    return folder
