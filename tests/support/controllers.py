"""Two containers under the documented Pacemaker cluster. A folder that both see stands for DRBD."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Self

from .container import Container, link
from .manual import documented, replaced
from .pacemaker import FLOATING_ADDRESS, NODES, PAGE, Cluster, Resources

SHARED = "/srv/shared"
STOCK_SETTINGS = f"""ETCD_NAME=controller
ETCD_DATA_DIR=/opt/etcd/controller.etcd
ETCD_LISTEN_CLIENT_URLS=http://{FLOATING_ADDRESS}:2379
ETCD_ADVERTISE_CLIENT_URLS=http://{FLOATING_ADDRESS}:2379
"""


class Controllers:
    """Without `agent`, they have only Debian's etcd.service. Change `resources`, then `start`."""

    def __init__(self, folder: Path, agent: bool = True, version: str = "3.5", patience: float = 1) -> None:
        folder.mkdir()
        self.agent = agent
        with contextlib.ExitStack() as stack:
            self.nodes = {
                name: stack.enter_context(
                    Container(name, version=version, install=agent, nspawn=[f"--bind={folder}:{SHARED}"])
                )
                for name in NODES
            }
            link(*self.nodes.values())
            self._stack = stack.pop_all()
        self.client = dataclasses.replace(self.nodes["n1"].client, url=f"http://{FLOATING_ADDRESS}:2379")
        self.cluster = Cluster(list(self.nodes.values()), patience)
        self.resources = Resources(patience)
        self.resources.share_folder(SHARED)

    def _set_up_agent(self) -> None:
        config = replaced(documented(PAGE, "/etc/etcd-agent/config.toml"), '"drbd"', '"mount"')
        first, second = self.nodes.values()
        first.write_config(config)
        second.write_config(replaced(config, "primary = true", "primary = false"))
        first.run(f"mount --bind {SHARED} /opt/etcd; ip address add {FLOATING_ADDRESS}/24 dev eth0")
        for node in self.nodes.values():
            node.run("etcd-agent install; systemctl enable --now etcd-agent")
        first.wait_state("running")
        first.run(f"etcd-agent stop; ip address del {FLOATING_ADDRESS}/24 dev eth0; umount /opt/etcd")

    def start(self) -> Self:
        """Returns once Pacemaker has started etcd."""
        for node in self.nodes.values():
            node.run("mkdir -p /opt/etcd")
            if not self.agent:
                node.put("/etc/default/etcd", STOCK_SETTINGS)
                node.run(f"chown etcd: {SHARED}")
        if self.agent:
            self._set_up_agent()
        self.cluster.start()
        self.cluster.load(self.resources)
        self.cluster.wait_active()
        return self

    @property
    def active(self) -> Container:
        return self.nodes[self.cluster.wait_active()]

    def other(self, node: Container) -> Container:
        return next(other for other in self.nodes.values() if other is not node)

    def switch_over(self) -> Container:
        """Returns the node that now has etcd."""
        target = self.other(self.active)
        self.cluster.move_to(target.name)
        self.cluster.wait_active(target.name)
        self.cluster.release(target.name)
        return target

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
