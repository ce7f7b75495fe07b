"""Running `doctor`, and what must hold for every report."""

import json

from .etcd import Json
from .host import Host
from .process import wait_until


def diagnose(host: Host, *options: str) -> Json:
    done = host.cli("doctor", "--json", *options, check=False)
    report: Json = json.loads(done.stdout)
    assert done.returncode == (0 if report["could_take_over"] else 1), done
    for check in report["checks"]:
        assert bool(check["cause"]) == bool(check["next"]) == (check["result"] != "ok"), check
    return report


def wait_for_diagnosis(host: Host, cause: str, *passing: str | None) -> Json:
    """For a fault that comes and goes with the scheduler. Until it shows, only `passing` causes may."""

    def named() -> Json | None:
        report = diagnose(host)
        assert report["cause"] in (cause, *passing), json.dumps(report["checks"], indent=1)
        return report if report["cause"] == cause else None

    return wait_until(named, f"doctor to name {cause}", 200)


def finding(report: Json, cause: str) -> Json:
    found = [check for check in report["checks"] if check["cause"] == cause]
    assert found, f"no {cause} in {json.dumps(report['checks'], indent=1)}"
    return dict(found[0])


def expect_first(report: Json, cause: str, words: str, command: str) -> None:
    """The problem that doctor says to begin with."""
    found = finding(report, cause)
    assert report["cause"] == cause, json.dumps(report["checks"], indent=1)
    assert words in found["text"] and report["next"].startswith(command), found


def expect_healthy(host: Host) -> Json:
    report = diagnose(host)
    assert report["cause"] is None, json.dumps(report["checks"], indent=1)
    return report
