"""Real programs to test against, unpacked into the cache. Nothing is installed on the host or started."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from .cache import cached, locked
from .paths import CACHE
from .process import run

# etcd 3.4.23, 3.5.16 and 3.5.30, by the Debian suite that carries each.
ETCD_SUITES = {"3.4": "bookworm", "3.5.16": "trixie", "3.5": "forky"}

ROOT_PACKAGES = """
    systemd systemd-sysv dbus udev kmod iproute2 procps psmisc e2fsprogs socat curl openssl
    etcd-server etcd-client
    drbd-utils pacemaker pacemaker-cli-utils corosync resource-agents libxml2-utils rpm
    libcurl4 libfmt9 libmount1 libspdlog1.10 libssl3 libsystemd0 libtomlplusplus3 libyaml-cpp0.7 libzstd1 zlib1g
""".split()


def debian_mirror() -> str:
    """The one that this machine's apt is set up with."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)"]
    # Other vendors' sources are called bookworm too, but only fetched lists tell whose a source is.
    known = run([*query, "Origin: Debian", "Codename: bookworm"]).stdout.splitlines()
    known += run([*query, "--no-release-info", "Release: bookworm", "Component: main"]).stdout.splitlines()
    known = [address for address in known if not address.startswith("cdrom:")]
    assert known, "apt has no source for Debian 12 (bookworm)"
    return known[0]


def unpack_debian(suite: str, packages: list[str], into: Path) -> None:
    """Unpacks packages of any suite, without their dependencies, using an apt state of its own."""
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        work.chmod(0o777)  # apt downloads as the user _apt
        (work / "lists/partial").mkdir(parents=True)
        (work / "cache").mkdir()
        (work / "sources.list").write_text(f"deb [signed-by={keyring}] {debian_mirror()} {suite} main\n")
        apt = ["apt-get", "-qq"]
        for option in [
            f"Dir::Etc::SourceList={work}/sources.list",
            "Dir::Etc::SourceParts=/dev/null",
            f"Dir::State::Lists={work}/lists",
            f"Dir::Cache={work}/cache",
            "Dir::State::Status=/dev/null",
            "Acquire::Languages=none",
            "Acquire::Retries=3",
        ]:
            apt += ["-o", option]
        run([*apt, "update"], timeout=600)
        run([*apt, "download", *packages], cwd=work, timeout=600)
        for package in work.glob("*.deb"):
            run(["dpkg-deb", "-x", package, into], timeout=600)


def etcd_binary(version: str = "3.5") -> Path:
    """etcd of a version in ETCD_SUITES. etcdctl, and from 3.5 etcdutl, are beside it."""

    def make(folder: Path) -> None:
        unpack_debian(ETCD_SUITES[version], ["etcd-server", "etcd-client"], folder / "root")
        for program in (folder / "root/usr/bin").glob("etcd*"):
            program.rename(folder / program.name)
        shutil.rmtree(folder / "root")

    return cached(f"etcd-{version}", make) / "etcd"


def prometheus_tool(program: str) -> Path:
    """Debian's prometheus or promtool."""
    return (
        cached("prometheus", lambda root: unpack_debian("bookworm", ["prometheus"], root))
        / "usr/bin"
        / program
    )


def has_conda() -> bool:
    """Debian has no client for conda-forge, so the usual tests make do without one where they must."""
    return shutil.which("micromamba") is not None


def conda_tool(program: str, *packages: str) -> Path:
    """A program that Debian lacks, from conda-forge packages such as "kubernetes-server=1.34"."""
    prefix = CACHE / ("conda-" + "+".join(packages).replace("=", "-"))
    complete = prefix / "complete"
    # Made in place, since conda writes the prefix into the files it installs.
    with locked(Path(f"{prefix}.lock")):
        if not complete.exists():
            if not has_conda():
                raise RuntimeError(
                    f"{program} comes from conda-forge, which needs micromamba on PATH; "
                    "install it from https://mamba.readthedocs.io and run this again"
                )
            shutil.rmtree(prefix, ignore_errors=True)
            create = ["micromamba", "create", "-qy", "-r", str(CACHE / "mamba"), "-p", str(prefix)]
            run([*create, "--override-channels", "-c", "conda-forge", *packages], timeout=900)
            complete.touch()
    return prefix / "bin" / program


def kube_apiserver() -> Path:
    return conda_tool("kube-apiserver", "kubernetes-server=1.34")


def root_image() -> Path:
    """The Debian 12 root that containers and guests boot from. Its etcd is 3.4, and is not enabled."""

    def make(root: Path) -> None:
        require_root("building the Debian root")
        skipped = ["man", "locale", "info"]
        # In its own mount namespace, so that an interruption leaves nothing mounted.
        run(
            ["unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=apt"]
            + ["--dpkgopt=force-unsafe-io", '--aptopt=Acquire::Retries "3"']
            + [f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in skipped]
            + [f"--include={','.join(ROOT_PACKAGES)}", "bookworm", str(root)]
            + [f"deb {debian_mirror()} bookworm main"],
            timeout=1500,
        )
        run(["systemctl", f"--root={root}", "disable", "etcd", "corosync", "pacemaker"])
        for name in ["hostname", "resolv.conf"]:
            (root / "etc" / name).unlink(missing_ok=True)
        (root / "etc/machine-id").write_text("")
        (root / "etc/hosts").write_text("127.0.0.1 localhost\n")

    return cached("root-" + hashlib.sha256(" ".join(ROOT_PACKAGES).encode()).hexdigest()[:8], make)


def require_root(what: str) -> None:
    if os.geteuid() != 0:
        raise RuntimeError(f"{what} needs root; run this again with sudo")
