"""Fixtures for every test. Each `make_` fixture is a constructor whose objects are closed after the test."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from support import Agent, Container, EtcdServer, Host, Volume, scratch_dir

FAILED = pytest.StashKey[bool]()


@pytest.hookimpl(tryfirst=True)  # type: ignore[misc]
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    if call.excinfo:
        item.stash[FAILED] = True


def show_log_if_failed(request: pytest.FixtureRequest, host: Host) -> None:
    if request.node.stash.get(FAILED, False):
        with contextlib.suppress(Exception):
            lines = [line[:300] for line in host.log().splitlines() if '"level":"info"' not in line]
            print("\n".join(lines[-60:]))


@pytest.fixture(autouse=True)
def no_sanitizer_reports(monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """Fails the test if any process of a sanitized build reported, even one whose exit code nobody saw."""
    reports = scratch_dir()
    for name in ["ASAN_OPTIONS", "UBSAN_OPTIONS"]:
        monkeypatch.setenv(name, f"{os.environ.get(name, '')}:log_path={reports}/report")
    yield
    text = "".join(path.read_text(errors="replace") for path in reports.iterdir())
    shutil.rmtree(reports)
    # A process that a test kills during its leak check leaves a note that is no finding.
    assert "SUMMARY: " not in text and "runtime error: " not in text, text


@pytest.fixture
def cleanup(no_sanitizer_reports: None) -> Iterator[contextlib.ExitStack]:
    """Unwinds after the test, newest first."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def scratch(cleanup: contextlib.ExitStack) -> Path:
    """Like tmp_path, but short, and removed at once: each etcd allocates 128 MB."""
    folder = scratch_dir()
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    return folder


@pytest.fixture(params=["3.4", "3.5"])
def etcd_version(request: pytest.FixtureRequest) -> str:
    """A test that names this runs on each version, and its `agent` and `etcd` follow."""
    return str(request.param)


def version_for(request: pytest.FixtureRequest) -> str:
    return str(request.getfixturevalue("etcd_version")) if "etcd_version" in request.fixturenames else "3.5"


@pytest.fixture
def make_agent(request: pytest.FixtureRequest, cleanup: contextlib.ExitStack) -> Callable[..., Agent]:
    def make(*args: Any, **options: Any) -> Agent:
        options.setdefault("version", version_for(request))
        made = cleanup.enter_context(Agent(*args, **options))
        cleanup.callback(show_log_if_failed, request, made)
        return made

    return make


@pytest.fixture
def agent(make_agent: Callable[..., Agent]) -> Agent:
    """Configured, but not started."""
    return make_agent()


@pytest.fixture
def running(agent: Agent) -> Agent:
    """`agent`, with etcd serving a new database."""
    return agent.start()


@pytest.fixture
def make_etcd(
    request: pytest.FixtureRequest, cleanup: contextlib.ExitStack, scratch: Path
) -> Callable[..., EtcdServer]:
    """Starts an etcd with no agent."""

    def make(data_dir: Path | None = None, version: str | None = None, **options: Any) -> EtcdServer:
        server = EtcdServer(data_dir or scratch / "etcd", version or version_for(request), **options)
        cleanup.callback(server.kill)
        return server.start()

    return make


@pytest.fixture
def etcd(make_etcd: Callable[..., EtcdServer]) -> EtcdServer:
    return make_etcd()


@pytest.fixture
def make_volume(cleanup: contextlib.ExitStack) -> Callable[..., Volume]:
    return lambda *args, **options: cleanup.enter_context(Volume(*args, **options))


@pytest.fixture
def make_container(request: pytest.FixtureRequest, cleanup: contextlib.ExitStack) -> Callable[..., Container]:
    def make(*args: Any, **options: Any) -> Container:
        made = cleanup.enter_context(Container(*args, **options))
        cleanup.callback(show_log_if_failed, request, made)
        return made

    return make


@pytest.fixture
def container(make_container: Callable[..., Container]) -> Container:
    """Booted, with the build installed; nothing is mounted, configured or started."""
    return make_container()


@pytest.fixture
def controller(container: Container) -> Container:
    """`container` as an initial primary: a volume at /opt/etcd, the daemon running and etcd serving."""
    container.mount()
    return container.start()
