"""The lab's audit must notice each fault that it claims to rule out."""

from lab.audit import HANG, POWER_OFF, Audit, Line, audit

ASK = "pacemaker-controld[918]:  notice: Requesting local execution of {} operation for etcd on n1"
START, STOP = ASK.format("start"), ASK.format("stop")
BEGIN = "systemd[1]: Starting etcd.service - etcd..."
END = "systemd[1]: Stopped etcd.service - etcd."
DIED = "systemd[1]: etcd.service: Failed with result 'signal'."
UNMOUNT = "pacemaker-controld[918]:  notice: Result of stop operation for volume on n1: {}"


def audit_of(*events: tuple[str, str]) -> Audit:
    return audit(Line(time, node, text) for time, (node, text) in enumerate(events))


def test_a_switchover_a_hang_and_a_power_cut_are_clean() -> None:
    first = [("n1", text) for text in [START, BEGIN, STOP, END, UNMOUNT.format("ok")]]
    second = [("n2", text) for text in [START, BEGIN, HANG, DIED, BEGIN, POWER_OFF]]
    found = audit_of(*first, *second, ("n1", START), ("n1", BEGIN))
    assert (len(found.runs), found.unmounts) == (4, 1)
    assert not (found.overlaps or found.unasked_starts or found.failed_operations)


def test_two_etcds_at_once_are_found() -> None:
    assert audit_of(("n1", START), ("n1", BEGIN), ("n2", START), ("n2", BEGIN), ("n1", END)).overlaps


def test_a_start_that_nobody_asked_for_is_found() -> None:
    for before in [[], [START, STOP], [START, POWER_OFF], [START, BEGIN, DIED]]:
        assert len(audit_of(*(("n1", text) for text in [*before, BEGIN])).unasked_starts) == 1, before


def test_a_failed_or_retried_unmount_is_found() -> None:
    for text in [UNMOUNT.format("error"), "Filesystem(volume)[7]: ERROR: Couldn't unmount /opt/etcd"]:
        assert audit_of(("n1", text)).failed_operations
