"""Clients of the control socket and the HTTP port that hold up nothing but themselves."""

import contextlib
import os
import resource
import signal
import socket
import threading
import time

import pytest

from support import free_port, is_alive, wait_until
from support.web import fetch

QUICK = {"period": "100ms", "timeout": "2s", "failures": 2}
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: agent\r\n\r\n"
# What each connection sends to the socket and to the port. None ever reads.
HOLDERS = {
    "silent": (b"", b""),
    "half a request": (b'{"verb": "sta', b"GET /livez HTTP/1.1\r\nX-Slow: "),
    "never reading": (b'{"verb": "status"}', REQUEST),
    "oversized": (b"[" * 100_000, b"POST / HTTP/1.1\r\nX: " + b"x" * 100_000),
    "slow answers": (b'{"verb": "reload"}', b"GET /snapshot/latest HTTP/1.1\r\n\r\n"),
}
DESCRIPTORS = 384  # all that the daemon may open: fewer than its clients' connections


class Clients:
    def __init__(self, agent, port, cleanup):
        self.cleanup = cleanup
        self.targets = [
            (socket.AF_UNIX, socket.SOCK_SEQPACKET, str(agent.runtime_dir / "control")),
            (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", port)),
        ]

    def connect(self, target, message):
        family, kind, address = self.targets[target]
        connection = socket.socket(family, kind)
        connection.setblocking(True)
        with contextlib.suppress(ConnectionError):  # it has been shown the door already
            connection.connect(address)
            if message:
                connection.send(message, socket.MSG_DONTWAIT)
        return connection

    def hold(self, messages, count):
        for target, message in enumerate(messages):
            for _ in range(count):
                self.cleanup.enter_context(self.connect(target, message))

    def repeat(self, action):
        done = threading.Event()

        def until_done():
            while not done.is_set():
                with contextlib.suppress(OSError):
                    action()

        thread = threading.Thread(target=until_done)
        thread.start()
        self.cleanup.callback(thread.join)
        self.cleanup.callback(done.set)

    def flood(self):
        self.repeat(lambda: self.connect(0, b'{"verb": "status"}').close())
        self.repeat(lambda: (self.connect(1, REQUEST).close(), time.sleep(0.002)))

    def trickle(self):
        slow = self.cleanup.enter_context(self.connect(1, HOLDERS["half a request"][1]))
        self.repeat(lambda: (time.sleep(0.1), slow.send(b"x")))


def cases():
    everything = pytest.param([*HOLDERS, "flood"], 80, id="all_at_once")
    names = [*HOLDERS, "flood"]
    return [
        everything,
        *(pytest.param([n], 400, id=n.replace(" ", "_"), marks=pytest.mark.slow) for n in names),
    ]


@pytest.mark.parametrize(("kinds", "count"), cases())
def test_probes_the_cure_of_a_hang_and_a_stop_go_on(agent, cleanup, kinds, count):
    # A client that could hold the daemon up would do so for the ten minutes that it is given.
    port, beats = free_port(), agent.dir / "beats"
    agent.configure(
        http={"listen": f"127.0.0.1:{port}", "idle_timeout": "10m"},
        probes={
            "liveness": QUICK,
            "readiness": {"period": "200ms", "timeout": "1m", "command": ["sh", "-c", f"echo >> {beats}"]},
            "hang_after": "3s",
        },
    )
    pid = agent.start().etcd_pid
    resource.prlimit(agent.daemon.pid, resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
    clients = Clients(agent, port, cleanup)
    for kind in kinds:
        clients.flood() if kind == "flood" else clients.hold(HOLDERS[kind], count)
    clients.trickle()

    wait_until(beats.exists, "a probe")
    before = beats.stat().st_size
    wait_until(lambda: beats.stat().st_size >= before + 3, "more probes")
    assert len(os.listdir(f"/proc/{agent.daemon.pid}/fd")) < DESCRIPTORS - 64
    agent.wait_status(state="running", pid=pid, restarts=0, daemon=True)
    wait_until(lambda: fetch(f"http://127.0.0.1:{port}/livez").status == 200, "an answer on the port")

    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: not is_alive(pid), "the hung etcd to be killed")
    successor = agent.wait_restarted(pid)["pid"]
    agent.cli("stop")
    assert not is_alive(successor)
    assert agent.stop() == 0


@pytest.mark.slow
def test_a_flood_of_stops_and_reloads_is_bounded_and_each_is_answered(agent, cleanup):
    pid = agent.start().etcd_pid
    resource.prlimit(agent.daemon.pid, resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
    clients = Clients(agent, 0, cleanup)
    asked = [
        cleanup.enter_context(clients.connect(0, b'{"verb": "%s"}' % verb))
        for verb in [b"reload"] * 400 + [b"stop"] * 400
    ]
    answers = [connection.recv(4096) for connection in asked]
    assert all(answers) and answers[400] == b"{}" and not is_alive(pid)
    assert not any(b"open files" in answer for answer in answers)
    assert agent.stop() == 0
