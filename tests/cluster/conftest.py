import contextlib
from collections.abc import Callable
from typing import Any

import pytest

from support.cluster import Cluster


@pytest.fixture
def make_cluster(cleanup: contextlib.ExitStack) -> Callable[..., Cluster]:
    def make(*args: Any, **options: Any) -> Cluster:
        cluster = cleanup.enter_context(Cluster(*args, **options))
        cleanup.callback(lambda: print(cluster.logs()))
        return cluster

    return make
