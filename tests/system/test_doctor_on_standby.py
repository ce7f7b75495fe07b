"""`doctor` on a host with systemd and no volume."""

from support import Container


def complaints(host: Container) -> dict[str, str]:
    checks = host.json("doctor", check=False)["checks"]
    unwell = (check for check in checks if check["cause"] not in (None, "known-bug"))  # Debian's 3.4 has some
    return {check["check"]: f"{check['result']}: {check['text']}" for check in unwell}


def test_finds_faults_in_the_host_files_and_under_the_mount_point(controller: Container) -> None:
    host = controller
    active = host.json("doctor")
    host.cli("stop")
    host.unmount()
    assert complaints(host) == {} and host.json("doctor")["fingerprint"] == active["fingerprint"]

    host.run("touch /opt/etcd/stray; systemctl enable etcd")
    found = complaints(host)
    assert found["mount point"].startswith("warning: /opt/etcd/stray")
    assert found["host files"].startswith("problem: etcd.service is enabled")

    host.put("/etc/init.d/etcd", "#!/bin/sh\n# Puppet was here\n")
    assert complaints(host)["host files"].startswith("problem: /etc/init.d/etcd")
    host.cli("install")
    assert "host files" not in complaints(host)
