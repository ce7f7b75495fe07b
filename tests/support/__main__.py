"""Fills the cache ahead of the tests."""

from .tools import ETCD_SUITES, etcd_binary, has_conda, kube_apiserver, prometheus_tool, root_image

for version in ETCD_SUITES:
    print(etcd_binary(version))
print(root_image())
if has_conda():
    print(kube_apiserver())
print(prometheus_tool("promtool"))
