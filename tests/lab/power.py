"""The power switch that Pacemaker's fence agent in a guest (root/usr/sbin/fence_lab) talks to."""

import socket
import threading
from collections.abc import Callable

from .guest import HOST_ADDRESS

FENCE_DEVICE = """<primitive id="power" class="stonith" type="fence_lab">
  <instance_attributes id="power-parameters">
    <nvpair id="power-hosts" name="pcmk_host_list" value="n1 n2"/>
  </instance_attributes></primitive>"""


def serve_power_switch(cut: Callable[[str], None]) -> None:
    """Calls `cut` with the name of each guest to be fenced, and then confirms. It never powers one on."""
    listener = socket.create_server((HOST_ADDRESS, 7001))

    def serve() -> None:
        while True:
            with listener.accept()[0] as caller, caller.makefile() as request:
                cut(request.readline().strip())
                caller.sendall(b"off\n")

    threading.Thread(target=serve, daemon=True).start()
