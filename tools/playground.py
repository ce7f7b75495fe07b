"""./dev run: the agent in the foreground on a scratch folder, with some things to try."""

import signal
import sys

from support import Agent


def main() -> int:
    with Agent() as agent:
        agent.configure(etcd={"log_file": agent.dir / "etcd.log"})
        print(
            f"""
etcd-agent is looking after etcd at {agent.url}, with its files and etcd's log in {agent.dir}.
In another terminal, try:

  alias etcd-agent='{" ".join(agent.command())}'
  alias etcdctl='{agent.binary.with_name("etcdctl")} --endpoints={agent.url}'

  etcdctl put greeting hello
  etcd-agent status
  kill -9 $(etcd-agent status --json | grep -oPm1 '"pid": *\\K[0-9]+')
  etcdctl get greeting
  etcd-agent events

Ctrl-C stops both and removes the folder.
""",
            flush=True,
        )
        daemon = agent.daemon = agent.spawn("run", log=False)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: daemon.terminate())
        return daemon.wait()


sys.exit(main())
