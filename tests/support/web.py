"""Plain HTTP requests, and Prometheus's text format."""

import http.client
import ssl
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit


class Reply(NamedTuple):
    status: int  # 0 if there was no answer; `text` then says why
    text: str


def fetch(
    url: str, method: str = "GET", headers: Mapping[str, str] | None = None, tls: ssl.SSLContext | None = None
) -> Reply:
    """One request, through no proxy."""
    parts = urlsplit(url)
    connection = (
        http.client.HTTPSConnection(parts.netloc, timeout=120, context=tls)
        if tls
        else http.client.HTTPConnection(parts.netloc, timeout=120)
    )
    try:
        connection.request(method, url.partition(parts.netloc)[2], headers=headers or {})
        response = connection.getresponse()
        return Reply(response.status, response.read().decode())
    except (OSError, http.client.HTTPException) as error:
        return Reply(0, repr(error))
    finally:
        connection.close()


def samples(text: str) -> dict[str, float]:
    """By name and labels, as written."""
    pairs = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, _, value in pairs}
