"""A real kube-apiserver across a restore."""

import json
import ssl
import subprocess
import urllib.request

import pytest

from support import free_port, kube_apiserver, run, wait_until
from support.backups import wait_backed_up

MAPS = "/api/v1/namespaces/shop/configmaps"


class ApiServer:
    def __init__(self, etcd_url, folder, cleanup):
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        self.tls = ssl.create_default_context()
        self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE
        key, tokens = folder / "account.key", folder / "tokens.csv"
        run(["openssl", "genrsa", "-out", key, "2048"])
        tokens.write_text("test-token,admin,1,system:masters\n")
        flags = {
            "etcd-servers": etcd_url,
            "cert-dir": folder,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "token-auth-file": tokens,
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "test",
            "service-cluster-ip-range": "10.96.0.0/24",
        }
        log = cleanup.enter_context((folder / "apiserver.log").open("w"))
        command = [kube_apiserver(), *(f"--{name}={value}" for name, value in flags.items())]
        process = cleanup.enter_context(subprocess.Popen(command, stdout=log, stderr=log, env={}))
        cleanup.callback(process.kill)
        wait_until(self.is_ready, "kube-apiserver", timeout=300)

    def open(self, path, method="GET", body=None):
        headers = {"Authorization": "Bearer test-token", "Content-Type": "application/json"}
        data = json.dumps(body).encode() if body else None
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)
        )
        return opener.open(urllib.request.Request(self.url + path, data, headers, method=method), timeout=180)

    def call(self, path, method="GET", body=None):
        with self.open(path, method, body) as response:
            return json.load(response)

    def is_ready(self):
        try:
            return self.open("/readyz").read() == b"ok"
        except OSError:
            return False

    def cached_names(self):
        """As an informer lists: from the API server's own cache."""
        try:
            return {item["metadata"]["name"] for item in self.call(MAPS + "?resourceVersion=0")["items"]}
        except OSError:
            return None


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_watchers_see_deleted_objects_again(running, scratch, cleanup):
    api = ApiServer(running.url, scratch, cleanup)
    wait_backed_up(running)
    api.call("/api/v1/namespaces", "POST", {"metadata": {"name": "shop"}})
    names = {f"map-{number}" for number in range(10)}
    for name in names:
        api.call(MAPS, "POST", {"metadata": {"name": name}, "data": {"name": name}})
    objects, before = api.call(MAPS)["items"], running.client.revision()
    api.call(MAPS, "DELETE")
    wait_until(lambda: api.cached_names() == set(), "the cache to lose them")
    running.cli("backup", "now")

    seen = api.call(MAPS)["metadata"]["resourceVersion"]
    with api.open(f"{MAPS}?watch=1&resourceVersion={seen}") as watch:
        running.cli("restore", "--revision", before, "--yes")
        # The watch is ended, which is what makes an informer list again.
        assert all(json.loads(line)["type"] == "ERROR" for line in watch)
    wait_until(lambda: api.cached_names() == names, "the cache to have them again", timeout=180)
    assert api.call(MAPS)["items"] == objects
    with api.open(f"{MAPS}?watch=1&resourceVersion=0") as watch:
        assert {json.loads(watch.readline())["object"]["metadata"]["name"] for _ in names} == names
