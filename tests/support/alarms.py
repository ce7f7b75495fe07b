"""Raising and reading etcd's alarms."""

import itertools

from .etcd import Client, EtcdError


def alarms(client: Client) -> list[str]:
    return [alarm["alarm"] for alarm in client.call("maintenance/alarm", {"action": "GET"}).get("alarms", [])]


def raise_alarm(client: Client, name: str) -> None:
    member = client.status()["header"]["member_id"]
    client.call("maintenance/alarm", {"action": "ACTIVATE", "memberID": member, "alarm": name})


def write_until_nospace(client: Client, size: int = 100_000) -> int:
    """Fills the quota with one key's history. Returns the last accepted revision."""
    revision = 0
    for number in itertools.count():
        try:
            revision = client.put("/filler/0", f"{number} ".ljust(size, "x"))
        except EtcdError as error:
            assert "space exceeded" in str(error), error
            break
    return revision


def accepts_writes(client: Client) -> bool:
    try:
        return client.put("/accepted", "yes") > 0
    except EtcdError:
        return False
