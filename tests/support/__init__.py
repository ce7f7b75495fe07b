"""What the integration, system and lab tests and the benchmarks share."""

from .agent import Agent
from .cache import cached
from .container import Container, link
from .etcd import Client, EtcdError, EtcdServer, KeyValue, Watch
from .host import Config, Host, to_toml
from .paths import BUILD, CACHE, ETCD_AGENT, ETCD_AGENT_SERVICE, SOURCE, scratch_dir
from .ports import free_port
from .process import CommandFailed, Completed, holds_for, is_alive, run, wait_until
from .tools import conda_tool, etcd_binary, kube_apiserver, root_image, unpack_debian
from .volume import Volume
from .writer import Writer

__all__ = [
    "Agent",
    "BUILD",
    "CACHE",
    "Client",
    "CommandFailed",
    "Completed",
    "Config",
    "Container",
    "ETCD_AGENT",
    "ETCD_AGENT_SERVICE",
    "EtcdError",
    "EtcdServer",
    "Host",
    "KeyValue",
    "SOURCE",
    "Volume",
    "Watch",
    "Writer",
    "cached",
    "conda_tool",
    "etcd_binary",
    "free_port",
    "holds_for",
    "is_alive",
    "kube_apiserver",
    "link",
    "root_image",
    "run",
    "scratch_dir",
    "to_toml",
    "unpack_debian",
    "wait_until",
]
