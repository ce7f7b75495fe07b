"""TLS for tests: an agent on https, and a CA made by the openssl program, which shares no code with ours."""

import socket
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .agent import Agent
from .etcd import Client
from .process import Arg, run


def use_https(agent: Agent, **tables: Any) -> Path:
    """Puts both listeners on https, and gives the folder where the certificates will be."""
    agent.url = agent.client.url = agent.url.replace("http:", "https:")
    agent.peer_url = agent.peer_url.replace("http:", "https:")
    agent.configure({"etcd": {"client_urls": [agent.url], "peer_urls": [agent.peer_url]}}, **tables)
    return agent.dir / "pki"


def context_of(pki: Path, stem: str = "client") -> ssl.SSLContext:
    """What the files hold now: it does not follow later changes."""
    context = ssl.create_default_context(cafile=pki / "ca.crt")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.load_cert_chain(pki / f"{stem}.crt", pki / f"{stem}.key")
    return context


def client_of(agent: Agent, pki: Path | None = None, stem: str = "client") -> Client:
    return Client(agent.url, tls=context_of(pki or agent.dir / "pki", stem))


def etcdctl_flags(pki: Path, stem: str = "client") -> list[str]:
    return [f"--cacert={pki}/ca.crt", f"--cert={pki}/{stem}.crt", f"--key={pki}/{stem}.key"]


def served_certificate(client: Client) -> bytes:
    assert client.tls
    address = urlsplit(client.url)
    with socket.create_connection((address.hostname, address.port or 0), timeout=30) as plain:
        with client.tls.wrap_socket(plain, server_hostname=address.hostname) as secure:
            return secure.getpeercert(binary_form=True) or b""


class OutsideCa:
    NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self.cert, self.key = folder, folder / "ca.crt", folder / "ca.key"
        files: list[Arg] = ["-keyout", self.key, "-out", self.cert]
        usage = ["-addext", "keyUsage=critical,keyCertSign"]
        run(
            [
                "openssl",
                "req",
                "-x509",
                *self.NEW_KEY,
                *files,
                *usage,
                "-subj",
                f"/CN={folder.name}",
                "-days",
                60,
            ]
        )

    def sign_command(self, days: int = 30, extensions: str = "copy") -> list[str]:
        """Takes a request on standard input, and prints the certificate."""
        ca = ["-CA", str(self.cert), "-CAkey", str(self.key)]
        return ["openssl", "x509", "-req", *ca, "-days", str(days), "-copy_extensions", extensions]

    def sign(self, request: str, days: int = 30) -> str:
        return run(self.sign_command(days), input=request).stdout

    def issue(self, stem: str, days: int = 30, names: str = "IP:127.0.0.1") -> dict[str, Path]:
        """With negative `days`, an expired one. The key stays if there is one. Gives a [tls.*] table."""
        cert, key = self.folder / f"{stem}.crt", self.folder / f"{stem}.key"
        source: list[Arg] = ["-key", key] if key.exists() else [*self.NEW_KEY, "-keyout", key]
        wanted = ["-addext", f"subjectAltName={names}", "-addext", "extendedKeyUsage=serverAuth,clientAuth"]
        request = run(["openssl", "req", "-new", *source, "-subj", f"/CN={stem}", *wanted]).stdout
        cert.with_suffix(".new").write_text(self.sign(request, days))
        cert.with_suffix(".new").rename(cert)
        return {"cert_file": cert, "key_file": key, "ca_file": self.cert}
