"""The daemon's unit, as systemd rates it. The other system tests show that its work fits inside."""

import re

from support import SOURCE


def test_the_score_is_the_documented_one(container):
    manual = (SOURCE / "docs/security.md").read_text()
    documented = re.search(r"exposure of \*\*([\d.]+)\*\*", manual)[1]
    for unit in ["etcd-agent.service", "etcd-agent@events.service"]:
        rating = container.out(["systemd-analyze", "security", "--no-pager", unit])
        assert re.search(r"exposure level for \S+ ([\d.]+)", rating)[1] == documented, rating
