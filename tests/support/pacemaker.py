"""The Pacemaker cluster of docs/pacemaker.md, on two containers or two guests."""

import re
import xml.etree.ElementTree as xml
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from .manual import documented
from .process import Completed, wait_until

PAGE = "pacemaker.md"
NODES = ["n1", "n2"]
FLOATING_ADDRESS = "192.0.2.10"


class Node(Protocol):
    def run(self, script: str, /, *, check: bool = True) -> Completed:
        ...

    def put(self, path: str, text: str, /) -> None:
        ...


def corosync_conf(patience: float) -> str:
    text = documented(PAGE, "/etc/corosync/corosync.conf")
    text = re.sub(r"token: (\d+)", lambda found: f"token: {round(int(found[1]) * patience)}", text)
    # A container may not raise its socket buffers or lock its memory.
    return text + "system {\n    allow_knet_handle_fallback: yes\n}\n"


def blank_cib(patience: float, fencing: bool) -> str:
    """What a node starts from. Without it, a new cluster looks for a coordinator for 20 s."""
    options = {"dc-deadtime": f"{round(2 * patience)}s", "stonith-enabled": str(fencing).lower()}
    pairs = "".join(f'<nvpair id="{name}" name="{name}" value="{value}"/>' for name, value in options.items())
    return f"""<cib validate-with="pacemaker-3.7" admin_epoch="0" epoch="1" num_updates="0"><configuration>
        <crm_config><cluster_property_set id="cib-bootstrap-options">{pairs}</cluster_property_set></crm_config>
        <nodes/><resources/><constraints/></configuration><status/></cib>"""


class Resources:
    """The documented etcd.xml, with every timeout multiplied by `patience`."""

    def __init__(self, patience: float) -> None:
        self.root = xml.fromstring(documented(PAGE, "etcd.xml"))
        for operation in self.root.iter("op"):
            operation.set("timeout", f"{round(int(operation.attrib['timeout'][:-1]) * patience)}s")

    def find(self, path: str) -> xml.Element:
        element = self.root.find(path)
        assert element is not None, f"etcd.xml has no {path}"
        return element

    def add(self, primitive: str) -> None:
        self.find("resources").insert(0, xml.fromstring(primitive))

    def share_folder(self, folder: str) -> None:
        """For containers, which have no DRBD: the volume is a bind mount of a folder that both see."""
        self.find("resources").remove(self.find("resources/clone"))
        self.find("constraints").clear()
        for name, value in {"device": folder, "type": "none", "options": "bind"}.items():
            self.find(f".//nvpair[@id='volume-{name}']").set("value", value)

    def use_systemd_unit(self) -> None:
        etcd = self.find(".//primitive[@id='etcd']")
        etcd.set("class", "systemd")
        del etcd.attrib["provider"]

    def text(self) -> str:
        return xml.tostring(self.root, encoding="unicode")


class Cluster:
    def __init__(self, nodes: Sequence[Node], patience: float = 1) -> None:
        self.nodes = dict(zip(NODES, nodes))
        self.patience = patience

    def start(self, fencing: bool = False) -> None:
        """Returns once both nodes have joined."""

        def start_one(node: Node) -> None:
            node.put("/etc/corosync/corosync.conf", corosync_conf(self.patience))
            node.put("/var/lib/pacemaker/cib/cib.xml", blank_cib(self.patience, fencing))
            node.run(
                "chown hacluster:haclient /var/lib/pacemaker/cib/cib.xml; systemctl enable --now pacemaker"
            )

        with ThreadPoolExecutor() as pool:
            list(pool.map(start_one, self.nodes.values()))
        query = "cibadmin --query --xpath \"//node_state[@join='member']\""
        wait_until(
            lambda: self.nodes["n1"].run(query, check=False).stdout.count("<node_state") == len(self.nodes),
            "both nodes to join the cluster",
            timeout=120 * self.patience,
            period=1,
        )

    def load(self, resources: Resources) -> None:
        self.nodes["n1"].put("/root/etcd.xml", resources.text())
        self.nodes["n1"].run("cibadmin --modify --scope configuration --xml-file /root/etcd.xml")

    def move_to(self, name: str) -> None:
        """Asks for a planned switchover. The preference stays until the next one, or `release`."""
        rule = f'<rsc_location id="moved" rsc="service" node="{name}" score="INFINITY"/>'
        self.nodes[name].run(f"cibadmin --modify --allow-create --scope constraints --xml-text '{rule}'")

    def release(self, name: str) -> None:
        self.nodes[name].run("cibadmin --delete --xml-text '<rsc_location id=\"moved\"/>'")

    def status(self, name: str = "n1") -> xml.Element:
        return xml.fromstring(self.nodes[name].run("crm_mon --output-as=xml --include=all").stdout)

    def active(self) -> str | None:
        """The node on which Pacemaker has etcd started, with nothing under way for it."""
        etcd = self.status().find(".//resource[@id='etcd'][@role='Started'][@failed='false']")
        # A monitor that met a systemd unit in mid-restart stays on record as pending.
        moving = etcd is not None and etcd.get("pending", "Monitoring") != "Monitoring"
        node = None if etcd is None or moving else etcd.find("node")
        return None if node is None else node.attrib["name"]

    def wait_active(self, name: str | None = None) -> str:
        def found() -> str | None:
            active = self.active()
            return active if name in (None, active) else None

        return wait_until(found, f"etcd to be started on {name or 'a node'}", 120 * self.patience, period=0.5)

    def failures(self) -> list[dict[str, str]]:
        return [failure.attrib for failure in self.status().iterfind("failures/failure")]
