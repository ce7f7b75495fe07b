"""Swift's proxy, account, container and object servers in one process: swift_server.py FOLDER PORT KEY."""

import sys
from array import array
from importlib import import_module
from pathlib import Path
from typing import Any


class TokenCache(dict[str, Any]):
    """Stands in for memcached, where tempauth keeps its tokens."""

    def get(self, key: str, *_: Any, **__: Any) -> Any:
        return super().get(key) if "token" in key or "/user/" in key else None

    def set(self, key: str, value: Any, *_: Any, **__: Any) -> None:
        self[key] = value

    def delete(self, key: str, *_: Any, **__: Any) -> None:
        self.pop(key, None)


def serve(folder: Path, port: int, key: str) -> None:
    # Imported by name, since they are on the path of this process alone.
    def swift(name: str) -> Any:
        return import_module(f"swift.{name}")

    eventlet, wsgi = import_module("eventlet"), import_module("eventlet.wsgi")
    swift("common.utils").eventlet_monkey_patch()
    swift("common.utils").HASH_PATH_SUFFIX = b"test"
    protocol = swift("common.wsgi").SwiftHttpProtocol
    (folder / "disk").mkdir(exist_ok=True)
    settings = {"devices": str(folder), "swift_dir": str(folder), "mount_check": "false"}
    settings |= {"log_address": str(folder / "no-syslog"), "log_level": "ERROR"}

    for kind, package in [("account", "account"), ("container", "container"), ("object", "obj")]:
        listener = eventlet.listen(("127.0.0.1", 0))
        device = {"id": 0, "region": 1, "zone": 1, "device": "disk", "ip": "127.0.0.1"}
        device["port"] = listener.getsockname()[1]
        swift("common.ring").RingData([array("H", [0, 0])], [device], 31).save(
            str(folder / f"{kind}.ring.gz")
        )
        server = getattr(swift(f"{package}.server"), f"{kind.title()}Controller")(dict(settings))
        eventlet.spawn(wsgi.server, listener, server, protocol=protocol)

    proxy = swift("proxy.server").Application(
        {**settings, "account_autocreate": "true", "node_timeout": "120", "conn_timeout": "60"}
    )
    proxy = swift("common.middleware.tempauth").filter_factory(settings, user_test_tester=f"{key} .admin")(
        proxy
    )
    proxy = swift("common.middleware.listing_formats").filter_factory(settings)(proxy)
    tokens = TokenCache(empty="would count as no cache")

    def application(environment: dict[str, Any], respond: Any) -> Any:
        return proxy({**environment, "swift.cache": tokens}, respond)

    wsgi.server(eventlet.listen(("127.0.0.1", port)), application, protocol=protocol)


if __name__ == "__main__":
    serve(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
