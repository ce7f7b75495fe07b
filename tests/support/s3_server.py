#!/usr/bin/python3
"""A small S3 server that keeps objects as files, for a machine that cannot have rclone's.

It takes the arguments of `rclone serve s3`, and checks each request's signature.
"""

import argparse
import hashlib
import hmac
import os
import re
import shutil
import tempfile
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.sax.saxutils import escape


def element(name: str, *children: str, **fields: object) -> str:
    leaves = "".join(f"<{field}>{escape(str(value))}</{field}>" for field, value in fields.items())
    return f"<{name}>{leaves}{''.join(children)}</{name}>"


def tag_of(content: bytes) -> str:
    return f'"{hashlib.md5(content).hexdigest()}"'


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, root: Path, address: str, secret: str) -> None:
        host, _, port = address.rpartition(":")
        super().__init__((host, int(port)), Handler)
        self.root, self.secret = root, secret
        self.uploads: dict[str, dict[int, bytes]] = {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def reply(self, status: int, body: str | bytes = b"", headers: dict[str, str] | None = None) -> None:
        content = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": str(len(content)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def refuse(self, status: int, code: str) -> None:
        self.reply(status, element("Error", Code=code, Message=code))

    def is_signed(self, path: str, query: dict[str, str]) -> bool:
        """With AWS's Signature Version 4."""
        form = r"Credential=[^/]*/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)"
        if not (found := re.search(form, self.headers.get("Authorization", ""))):
            return False
        scope, names, signature = found.groups()
        parameters = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items()))
        headers = "".join(f"{name}:{self.headers.get(name, '')}\n" for name in names.split(";"))
        request = [self.command, path, parameters, headers, names, self.headers["X-Amz-Content-Sha256"]]
        digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
        key = f"AWS4{self.server.secret}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{self.headers['X-Amz-Date']}\n{scope}\n{digest}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex() == signature

    def list_objects(self, bucket: Path, query: dict[str, str]) -> None:
        prefix, entries, folders = query.get("prefix", ""), [], set()
        for path in sorted(Path(folder, name) for folder, _, names in os.walk(bucket) for name in names):
            key = str(path.relative_to(bucket))
            if not key.startswith(prefix):
                continue
            if query.get("delimiter") and "/" in key[len(prefix) :]:
                folders.add(key[: key.index("/", len(prefix)) + 1])
            elif path.exists():
                time = datetime.fromtimestamp(path.stat().st_mtime, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
                content = path.read_bytes()
                entries.append(
                    element("Contents", Key=key, Size=len(content), ETag=tag_of(content), LastModified=time)
                )
        entries += [element("CommonPrefixes", Prefix=folder) for folder in sorted(folders)]
        self.reply(200, element("ListBucketResult", *entries, IsTruncated="false"))

    def get_object(self, file: Path) -> None:
        content, time = file.read_bytes(), file.stat().st_mtime
        headers = {"ETag": tag_of(content), "Last-Modified": self.date_time_string(int(time))}
        headers["X-Amz-Meta-Mtime"] = f"{time:.6f}"
        if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            return self.reply(200, content, headers)
        first = int(wanted[1])
        part = content[first : int(wanted[2] or len(content)) + 1]
        headers["Content-Range"] = f"bytes {first}-{first + len(part) - 1}/{len(content)}"
        self.reply(206, part, headers)

    def store(self, file: Path, content: bytes) -> None:
        """An object appears whole or not at all."""
        with tempfile.NamedTemporaryFile(dir=self.server.root, delete=False) as partial:
            partial.write(content)
        if time := self.headers.get("X-Amz-Meta-Mtime"):
            os.utime(partial.name, (float(time), float(time)))
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(partial.name, file)

    def upload_in_parts(self, file: Path, query: dict[str, str], body: bytes) -> None:
        uploads, name = self.server.uploads, query.get("uploadId") or uuid.uuid4().hex
        if "uploads" in query:
            uploads[name] = {}
            self.reply(200, element("InitiateMultipartUploadResult", UploadId=name))
        elif name not in uploads:
            self.refuse(404, "NoSuchUpload")
        elif self.command == "PUT":
            uploads[name][int(query["partNumber"])] = body
            self.reply(200, headers={"ETag": tag_of(body)})
        elif self.command == "POST":
            whole = b"".join(part for _, part in sorted(uploads.pop(name).items()))
            self.store(file, whole)
            self.reply(200, element("CompleteMultipartUploadResult", ETag=tag_of(whole)))
        else:
            del uploads[name]
            self.reply(204)

    def act_on_object(self, file: Path, body: bytes) -> None:
        if self.command == "DELETE":
            file.unlink(missing_ok=True)
            self.reply(204)
        elif self.command != "PUT":
            self.get_object(file) if file.is_file() else self.refuse(404, "NoSuchKey")
        elif source := self.headers.get("X-Amz-Copy-Source"):
            self.store(file, (self.server.root / unquote(source).lstrip("/")).read_bytes())
            self.reply(200, element("CopyObjectResult", ETag=tag_of(file.read_bytes())))
        else:
            self.store(file, body)
            self.reply(200, headers={"ETag": tag_of(body)})

    def answer(self) -> None:
        _, _, path, parameters, _ = urlsplit(self.path)  # through a proxy, it is a whole URL
        query = dict(parse_qsl(parameters, keep_blank_values=True))
        name, _, key = unquote(path).strip("/").partition("/")
        bucket, length = self.server.root / name, int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            self.close_connection = True
        elif not self.is_signed(path, query):
            self.refuse(403, "SignatureDoesNotMatch")
        elif not key and self.command == "PUT":
            bucket.mkdir(exist_ok=True)
            self.reply(200)
        elif not bucket.is_dir():
            self.refuse(404, "NoSuchBucket")
        elif not key:
            self.list_objects(bucket, query)
        elif "uploads" in query or "uploadId" in query:
            self.upload_in_parts(bucket / key, query, body)
        else:
            self.act_on_object(bucket / key, body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs=2, choices=["serve", "s3"])
    parser.add_argument("root", type=Path)
    parser.add_argument("--addr", required=True)
    parser.add_argument("--auth-key", required=True, metavar="KEY,SECRET")
    options, _ = parser.parse_known_args()
    Server(options.root, options.addr, options.auth_key.partition(",")[2]).serve_forever()
