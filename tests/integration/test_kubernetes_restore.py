"""A real kube-apiserver across a restore."""

import json

import pytest

from support import wait_until
from support.backups import wait_backed_up
from support.kubernetes import ApiServer

MAPS = "/api/v1/namespaces/shop/configmaps"


def cached_names(api):
    """As an informer lists: from the API server's own cache."""
    try:
        return {item["metadata"]["name"] for item in api.call(MAPS + "?resourceVersion=0")["items"]}
    except OSError:
        return None


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_watchers_see_deleted_objects_again(running, scratch, cleanup):
    api = cleanup.enter_context(ApiServer(running.client, scratch))
    wait_backed_up(running)
    api.call("/api/v1/namespaces", "POST", {"metadata": {"name": "shop"}})
    names = {f"map-{number}" for number in range(10)}
    for name in names:
        api.call(MAPS, "POST", {"metadata": {"name": name}, "data": {"name": name}})
    objects, before = api.call(MAPS)["items"], running.client.revision()
    api.call(MAPS, "DELETE")
    wait_until(lambda: cached_names(api) == set(), "the cache to lose them")
    running.cli("backup", "now")

    seen = api.call(MAPS)["metadata"]["resourceVersion"]
    with api.open(f"{MAPS}?watch=1&resourceVersion={seen}") as watch:
        running.cli("restore", "--revision", before, "--yes")
        # The watch is ended, which is what makes an informer list again.
        assert all(json.loads(line)["type"] == "ERROR" for line in watch)
    wait_until(lambda: cached_names(api) == names, "the cache to have them again", timeout=180)
    assert api.call(MAPS)["items"] == objects
    with api.open(f"{MAPS}?watch=1&resourceVersion=0") as watch:
        assert {json.loads(watch.readline())["object"]["metadata"]["name"] for _ in names} == names
