"""The packages, made from the build as it is, and Debian's etcd-server to set beside them."""

import hashlib
import os
import shutil
from pathlib import Path

from .cache import cached
from .paths import BUILD, SOURCE
from .process import run
from .stage import installed_files
from .tools import root_image


def package(kind: str) -> Path:
    """The "deb" or the binary "rpm". It is made again only when the build or the packaging has changed."""
    packaging = sorted(path for path in (SOURCE / "packaging").rglob("*") if path.is_file())
    stamp = hashlib.sha256(b"".join(map(Path.read_bytes, packaging)) + installed_files().name.encode())

    def make(folder: Path) -> None:
        quick = os.environ | {"DPKG_DEB_COMPRESSOR_TYPE": "gzip", "DPKG_DEB_COMPRESSOR_LEVEL": "1"}
        run([SOURCE / "packaging/build.sh", kind, folder, BUILD], timeout=900, env=quick)

    folder = cached(f"{kind}-{stamp.hexdigest()[:12]}", make, BUILD / "stages")
    folder.touch()
    return next(path for path in folder.glob(f"*.{kind}") if not path.name.endswith(".src.rpm"))


def next_etcd_server(into: Path) -> Path:
    """A later release of the root's etcd-server: its files and scripts, and a changed init script."""
    root, tree = root_image(), into / "etcd-server"
    info = root / "var/lib/dpkg/info"
    for name in (info / "etcd-server.list").read_text().splitlines():
        if (source := root / name[1:]).is_file() and not source.is_symlink():
            (tree / name[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, tree / name[1:])
    with (tree / "etc/init.d/etcd").open("a") as script:
        script.write("# the next release\n")

    (tree / "DEBIAN").mkdir()
    for name in ["conffiles", "preinst", "postinst", "prerm", "postrm"]:
        if (info / f"etcd-server.{name}").exists():
            shutil.copy(info / f"etcd-server.{name}", tree / "DEBIAN" / name)
    fields = "Package: etcd-server\nVersion: ${Version}+next\nArchitecture: ${Architecture}\n"
    fields += "Maintainer: ${Maintainer}\nDescription: ${binary:Summary}\n"
    control = run(["dpkg-query", f"--admindir={info.parent}", "-Wf", fields, "etcd-server"]).stdout
    (tree / "DEBIAN/control").write_text(control)
    run(["dpkg-deb", "-Znone", "--build", tree, into / "etcd-server.deb"])
    return into / "etcd-server.deb"
