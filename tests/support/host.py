"""What a test does to the agent, whether it runs in a scratch folder or in a container."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from .etcd import Client, Json
from .process import Arg, Completed, wait_until

Config = dict[str, Any]


def merged(base: Config, changes: Config) -> Config:
    """Tables are merged, a value of None removes its key, and anything else replaces."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(result.get(key, {}), value)
        else:
            result[key] = value
    return result


def _toml_key(key: str) -> str:
    return key if key.replace("_", "").replace("-", "").isalnum() else json.dumps(key)


def _toml_value(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml_key(k)} = {_toml_value(v)}" for k, v in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(_toml_value, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def to_toml(config: Config, table: str = "") -> str:
    text = f"[{table}]\n" if table else ""
    for key, value in sorted(config.items(), key=lambda item: isinstance(item[1], dict)):
        if isinstance(value, dict):
            text += "\n" + to_toml(value, f"{table}.{_toml_key(key)}".lstrip("."))
        else:
            text += f"{_toml_key(key)} = {_toml_value(value)}\n"
    return text


class Host(ABC):
    config: Config
    client: Client

    @abstractmethod
    def cli(self, *args: Arg, check: bool = True, input: str = "", timeout: float = 120) -> Completed:
        """Runs `etcd-agent ARGS` on this host's configuration."""

    @abstractmethod
    def write_config(self, text: str) -> None:
        """Replaces the configuration file. It does not reload."""

    @abstractmethod
    def log(self) -> str:
        """What the agent and etcd have logged."""

    def configure(self, changes: Config | None = None, **tables: Any) -> None:
        """Merges into the configuration and writes it, as in `configure(restart={"policy": "never"})`."""
        self.config = merged(merged(self.config, changes or {}), tables)
        self.write_config(to_toml(self.config))

    def json(self, *args: Arg, check: bool = True) -> Any:
        return json.loads(self.cli(*args, "--json", check=check).stdout)

    def status(self) -> Json:
        """`status --json`, whatever its exit code; if it printed nothing, only `error`."""
        done = self.cli("status", "--json", check=False)
        return dict(json.loads(done.stdout)) if done.stdout else {"error": done.stderr}

    def wait_status(self, timeout: float = 60, *, other_than_pid: int | None = None, **fields: Any) -> Json:
        """The first status that has all these fields; a tuple means any of its values."""
        seen: Json = {}

        def matches() -> bool:
            nonlocal seen
            seen = self.status()
            return (other_than_pid is None or seen.get("pid") != other_than_pid) and all(
                seen.get(name) in (value if isinstance(value, tuple) else [value])
                for name, value in fields.items()
            )

        try:
            wait_until(matches, f"a status with {fields}", timeout, period=0.1)
        except AssertionError as error:
            raise AssertionError(f"{error}; the last was {seen}") from None
        return seen

    def wait_state(self, *states: str, timeout: float = 60) -> Json:
        return self.wait_status(timeout, state=states)

    def wait_restarted(self, old_pid: int, timeout: float = 60) -> Json:
        return self.wait_status(timeout, other_than_pid=old_pid, state="running")

    @property
    def etcd_pid(self) -> int:
        status = self.status()
        assert status.get("pid"), f"etcd has no process: {status}"
        return int(status["pid"])
