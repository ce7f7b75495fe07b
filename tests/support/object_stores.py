"""Real object stores on loopback, with made-up keys, and a relay that makes them misbehave."""

import base64
import contextlib
import os
import re
import select
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from .cache import cached
from .host import Config
from .paths import scratch_dir
from .ports import free_port
from .process import Arg, Completed, run, wait_until
from .tools import conda_tool, has_conda, unpack_debian

BUCKET = "backups"
OWN_S3_SERVER = Path(__file__).with_name("s3_server.py")


def s3_server_program() -> Path:
    """Debian's rclone, the client under test, cannot serve S3."""
    return conda_tool("rclone", "rclone=1.73") if has_conda() else OWN_S3_SERVER


def make_certificate(folder: Path) -> tuple[Path, Path]:
    """For 127.0.0.1, and its own CA."""
    certificate, key = folder / "store.crt", folder / "store.key"
    run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        + ["-subj", "/CN=store", "-addext", "subjectAltName=IP:127.0.0.1", "-days", "2"]
        + ["-out", str(certificate), "-keyout", str(key)]
    )
    return certificate, key


class ObjectStore(ABC):
    """Started, with one empty bucket."""

    secret = "made-up-secret-0123456789"

    def __init__(self) -> None:
        self.dir = scratch_dir()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def command(self) -> list[Arg]:
        """Runs the server."""

    @abstractmethod
    def variables(self) -> dict[str, str]:
        """The credentials, under their usual names."""

    @abstractmethod
    def settings(self) -> Config:
        """The [offsite] table, less the credentials."""

    @abstractmethod
    def rclone_options(self) -> dict[str, str]:
        """What defines it as a remote of rclone's."""

    def tables(self, prefix: str = "site", secret: str | None = None) -> Config:
        """The agent's configuration for a prefix of the bucket, with the credentials in a file."""
        file = self.dir / ("credentials" if secret is None else "other-credentials")
        text = "".join(f"{name}={value}\n" for name, value in self.variables().items())
        file.write_text(text.replace(self.secret, secret or self.secret))
        return {
            "backup": {"remote": f"offsite:{BUCKET}/{prefix}"},
            "offsite": {**self.settings(), "credentials": file},
        }

    def rclone(self, *args: Arg) -> Completed:
        """Debian's rclone, to which this is `store:`."""
        env = {f"RCLONE_CONFIG_STORE_{name.upper()}": value for name, value in self.rclone_options().items()}
        env |= {"PATH": os.environ["PATH"], "RCLONE_CONFIG": "/dev/null", "AWS_EC2_METADATA_DISABLED": "true"}
        if ca_file := self.settings().get("ca_file"):
            env["RCLONE_CA_CERT"] = str(ca_file)
        return run(["rclone", *args], env=env, timeout=600)

    def start(self) -> None:
        log = self.dir / "server.log"
        with log.open("ab") as file:
            process = self.process = subprocess.Popen(
                [str(word) for word in self.command()],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env={"PATH": os.environ["PATH"], "HOME": str(self.dir)},
            )

        def listens() -> bool:
            assert process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listens, "the object store", timeout=180)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self) -> Self:
        try:
            self.start()
            self.rclone("mkdir", f"store:{BUCKET}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.dir, ignore_errors=True)


class S3(ObjectStore):
    """Its objects are files under `bucket`, which a test may change."""

    @property
    def bucket(self) -> Path:
        return self.dir / "buckets" / BUCKET

    def program(self) -> Path:
        return s3_server_program()

    def command(self) -> list[Arg]:
        self.bucket.parent.mkdir(exist_ok=True)
        options = [
            f"--addr=127.0.0.1:{self.port}",
            f"--auth-key=MADEUPKEY,{self.secret}",
            "--dir-cache-time=1s",
        ]
        return [self.program(), "serve", "s3", self.bucket.parent, *options]

    def restart(self) -> None:
        """So that it sees at once what a test did to its files."""
        self.kill()
        self.start()

    def variables(self) -> dict[str, str]:
        return {"AWS_ACCESS_KEY_ID": "MADEUPKEY", "AWS_SECRET_ACCESS_KEY": self.secret, "AWS_REGION": "here"}

    def settings(self) -> Config:
        return {"provider": "s3", "endpoint": self.url}

    def rclone_options(self) -> dict[str, str]:
        keys = {"access_key_id": "MADEUPKEY", "secret_access_key": self.secret}
        return {"type": "s3", "provider": "Other", "endpoint": self.url, **keys}


class OwnS3(S3):
    """What `S3` is on a machine without micromamba."""

    def program(self) -> Path:
        return OWN_S3_SERVER


class Azurite(ObjectStore):
    """rclone 1.60 goes to https://ACCOUNT.ENDPOINT, so an account named 127 makes that a loopback address."""

    secret = base64.b64encode(ObjectStore.secret.encode()).decode()

    def command(self) -> list[Arg]:
        def install(folder: Path) -> None:
            run(["npm", "install", "--prefix", folder, "--ignore-scripts", "azurite@3.35.0"], timeout=900)

        program = cached("azurite-3.35.0", install) / "node_modules/.bin/azurite-blob"
        certificate, key = make_certificate(self.dir)
        return [
            *("env", f"AZURITE_ACCOUNTS=127:{self.secret}", program, "--inMemoryPersistence"),
            *("--disableTelemetry", "--skipApiVersionCheck", "--cert", certificate, "--key", key),
            *("--blobHost", "127.0.0.1", "--blobPort", self.port),
        ]

    def variables(self) -> dict[str, str]:
        return {"STORAGE_ACCOUNT": "127", "STORAGE_KEY": self.secret}

    def settings(self) -> Config:
        return {"provider": "azure", "endpoint": f"0.0.1:{self.port}/127", "ca_file": self.dir / "store.crt"}

    def rclone_options(self) -> dict[str, str]:
        endpoint = self.settings()["endpoint"]
        return {"type": "azureblob", "account": "127", "key": self.secret, "endpoint": endpoint}


class Swift(ObjectStore):
    """With Swift's own tempauth in place of Keystone."""

    def command(self) -> list[Arg]:
        def unpack(root: Path) -> None:
            plan = run(
                ["apt-get", "--simulate", "--no-install-recommends", "install", "python3-swift"]
            ).stdout
            unpack_debian("bookworm", ["python3-swift", *re.findall(r"^Inst (\S+)", plan, re.M)], root)

        root = cached("swift", unpack)
        libraries = ":".join(map(str, root.glob("usr/lib/*-linux-gnu")))
        return [
            *("env", f"PYTHONPATH={root}/usr/lib/python3/dist-packages", f"LD_LIBRARY_PATH={libraries}"),
            *(
                sys.executable,
                "-P",
                Path(__file__).with_name("swift_server.py"),
                self.dir,
                self.port,
                self.secret,
            ),
        ]

    def variables(self) -> dict[str, str]:
        return {
            "OS_AUTH_URL": f"{self.url}/auth/v1.0",
            "OS_USERNAME": "test:tester",
            "OS_PASSWORD": self.secret,
        }

    def settings(self) -> Config:
        return {"provider": "swift"}

    def rclone_options(self) -> dict[str, str]:
        return {"type": "swift", "auth": f"{self.url}/auth/v1.0", "user": "test:tester", "key": self.secret}


class Relay:
    """Stands before a store, as its endpoint or as an HTTP proxy, and notes each request's first line."""

    REFUSAL = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"

    def __init__(self, store: ObjectStore, tls: bool = False) -> None:
        self.requests: list[str] = []
        self.refused_methods: set[str] = set()
        self.silent = False  # takes requests and never answers
        self.cut_after: int | None = None  # bytes sent on one connection
        self._store_port = store.port
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if tls else None
        if self._tls:
            self.ca_file, key = make_certificate(store.dir)
            self._tls.load_cert_chain(self.ca_file, key)
        self._listener = socket.create_server(("127.0.0.1", free_port()))
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.enter_context(client)
            if self._tls:
                client = stack.enter_context(self._tls.wrap_socket(client, server_side=True))
            store = stack.enter_context(socket.create_connection(("127.0.0.1", self._store_port)))
            passed = 0
            while True:
                waiting = isinstance(client, ssl.SSLSocket) and client.pending()
                source = client if waiting else select.select([client, store], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                if source is store:
                    client.sendall(data)
                    continue
                if request := re.match(rb"([A-Z]+) \S+(?= HTTP/1)", data):
                    self.requests.append(request[0].decode())
                    if request[1].decode() in self.refused_methods:
                        return client.sendall(self.REFUSAL)
                passed += len(data)
                if self.cut_after is not None and passed > self.cut_after:
                    return
                if not self.silent:
                    store.sendall(data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
