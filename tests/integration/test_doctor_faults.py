"""Each fault of real etcd, and the cause and next command that `doctor` gives. Volumes are in tests/system."""

import json
import os
import shutil
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from integration.test_damage import BAD_LOG, DESTROYED_DB, HARMLESS, KEY, Case
from integration.test_supervision import etcd_behind
from support import EtcdServer, Writer, etcd_binary, wait_until
from support import damage as files
from support.alarms import raise_alarm, write_until_nospace
from support.backups import wait_backed_up
from support.cluster import Cluster
from support.diagnosis import diagnose, expect_first, expect_healthy, finding, wait_for_diagnosis
from support.killing import RENAMES, Step
from support.object_stores import OwnS3
from support.tls import OutsideCa, use_https


def rows(table, *quick):
    assert set(quick) <= set(table)
    return [
        pytest.param(*row, id=name.replace(" ", "_"), marks=[] if name in quick else [pytest.mark.slow])
        for name, row in table.items()
    ]


def suspend(agent, cleanup):
    agent.configure(probes={"hang_after": "1h", "stall_after": "1h"})
    pid = agent.start().etcd_pid
    os.kill(pid, signal.SIGSTOP)
    cleanup.callback(os.kill, pid, signal.SIGCONT)


def fill_quota(agent, cleanup):
    agent.configure(
        etcd={"flags": {"quota-backend-bytes": 2_000_000}}, space={"clear_nospace": False, "defrag": False}
    )
    write_until_nospace(agent.start().client)


def turn_auth_on(agent, cleanup):
    agent.start().etcdctl("user", "add", "root:secret")
    agent.etcdctl("user", "grant-role", "root", "root")
    agent.etcdctl("auth", "enable")


def serve_tls(agent):
    ca = OutsideCa(agent.dir / "outside")
    own = ca.issue("agent")
    use_https(agent, tls={"client": ca.issue("server"), "peer": ca.issue("peer"), "agent": own})
    agent.start()
    return ca


def replace_ca(agent, cleanup):
    ca = OutsideCa(serve_tls(agent).folder)
    for stem in ["server", "peer", "agent"]:
        ca.issue(stem)


def take_port(agent, cleanup):
    agent.configure(restart={"policy": "never"})
    agent.start().cli("stop")
    cleanup.enter_context(socket.create_server(("127.0.0.1", urlsplit(agent.url).port)))
    agent.cli("start", check=False)


def lose_address(agent, cleanup):
    agent.configure(etcd={"client_urls": [agent.url, "http://192.0.2.77:2379"], "allow_insecure": True})
    agent.start("waiting")


def start_second_etcd(agent, cleanup):
    second = EtcdServer(agent.start().data_dir)
    cleanup.callback(second.kill)
    second.start(wait=False)
    db = files.db_of(agent.data_dir)

    def has_db_open():
        opened = (
            os.path.realpath(f"/proc/{second.process.pid}/fd/{fd}")
            for fd in os.listdir(f"/proc/{second.process.pid}/fd")
        )
        return str(db) in opened

    wait_until(has_db_open, "the second etcd to wait for the lock")


def begin_anew_behind_the_agents_back(agent, cleanup):
    agent.start()
    for number in range(30):
        agent.client.put("key", str(number))
    agent.cli("backup", "now", "--full")
    agent.cli("stop")
    shutil.rmtree(agent.data_dir)
    with EtcdServer(agent.data_dir):
        pass


def serve_less_than_was_backed_up(agent, cleanup):
    agent.configure(backup={"enabled": False})
    manifest = agent.start().base_dir / "etcd-agent.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"backed_up_revision": 500}))


def remove_wal_while_serving(agent, cleanup):
    agent.start().client.put("key", "value")
    agent.etcdctl("snapshot", "save", agent.dir / "commit.db")
    shutil.rmtree(agent.data_dir / "member/wal")


def serve_a_flipped_value(agent, cleanup):
    files.flip_in(Case(agent).db, KEY, len(KEY) + 12)
    agent.cli("start")


def change_series(old, new):
    def change(agent, cleanup):
        link = agent.dir / "etcd"
        shutil.copy(etcd_binary(old), link)
        agent.configure(etcd={"binary": link}, upgrade={"keep_binaries": False})
        agent.start().cli("stop")
        link.unlink()
        link.symlink_to(etcd_binary(new))
        (agent.state_dir / "host.json").unlink()  # as on the other controller, so only the data can tell

    return change


def block_backups(agent, cleanup):
    wait_backed_up(agent.start())
    agent.backup_dir.rename(agent.dir / "saved")
    agent.backup_dir.touch()
    wait_until(lambda: agent.status()["backup"]["state"] == "failing", "capture to notice")


def expire(agent, cleanup):
    serve_tls(agent).issue("server", days=-1)


def lose_client_certificate(agent, cleanup):
    (serve_tls(agent).folder / "agent.crt").unlink()


def run_etcd_without_the_agent(agent, cleanup):
    agent.start().cli("stop")
    cleanup.enter_context(EtcdServer(agent.data_dir))


def hang(agent, cleanup):
    """etcd is stopped behind a wrapper, so that /proc shows no cause for the silence."""
    fake = agent.dir / "etcd"
    fake.write_text(
        f'#!/bin/sh\ncase "$*" in *--version* | *--help*) exec {agent.binary} "$@";; esac\n'
        f'{agent.binary} "$@" &\necho $! > {agent.dir}/inner\nwait\n'
    )
    fake.chmod(0o755)
    agent.configure(etcd={"binary": fake}, restart={"policy": "never"})
    agent.start()
    inner = int((agent.dir / "inner").read_text())
    os.kill(inner, signal.SIGSTOP)
    cleanup.callback(os.kill, inner, signal.SIGCONT)


def corrupt_alarm(agent, cleanup):
    raise_alarm(agent.start().client, "CORRUPT")


def kill_again_and_again(agent, cleanup):
    agent.configure(restart={"backoff": "1h", "max_backoff": "1h", "window": "24h"})
    pid = agent.start().etcd_pid
    os.kill(pid, signal.SIGKILL)
    os.kill(agent.wait_restarted(pid)["pid"], signal.SIGKILL)
    wait_until(lambda: "restarting in" in agent.status()["reason"], "the back-off")


def kill_twice(agent):
    agent.configure(restart={"window": "24h"})
    pid = agent.start().etcd_pid
    for _ in range(2):
        os.kill(pid, signal.SIGKILL)
        pid = agent.wait_restarted(pid)["pid"]


def kill_with_no_restart(agent, cleanup):
    agent.configure(restart={"policy": "never"})
    os.kill(agent.start().etcd_pid, signal.SIGKILL)
    agent.wait_state("failed")


def kill_a_restore(agent, cleanup):
    agent.start().cli("backup", "now")
    agent.cli("stop")
    step = Step(",".join(RENAMES), 1, [f"{agent.data_dir}.staging/member"])
    step.run(agent, "restore", "--yes")
    assert step.killed


def lose_the_store(agent, cleanup):
    store = cleanup.enter_context(OwnS3())
    agent.configure(store.tables(), offsite={"max_lag": "1s"})
    agent.start()
    store.kill()
    agent.client.put("key", "value")
    wait_until(lambda: agent.status().get("offsite", {}).get("error"), "the mirror to fail", 200)
    return store


def fail_a_drill(agent):
    assert agent.cli("backup", "drill", check=False).returncode == 1


def drill_a_damaged_backup(agent, cleanup):
    wait_backed_up(agent.start())
    [full] = agent.backup_dir.rglob("full_*.zst")
    files.flip(full, full.stat().st_size - 2)
    fail_a_drill(agent)


def drill_while_etcd_cannot_start(agent, cleanup):
    """The backups are sound, and the trouble has passed by the time that doctor looks."""
    broken, wrapper = agent.dir / "broken", agent.dir / "etcd"
    wrapper.write_text(
        f'#!/bin/sh\ncase "$*" in *--data-dir*) test -e {broken} && exit 1;; esac\nexec {agent.binary} "$@"\n'
    )
    wrapper.chmod(0o755)
    agent.configure(etcd={"binary": wrapper})
    wait_backed_up(agent.start())
    broken.touch()
    fail_a_drill(agent)
    broken.unlink()


def await_a_first_database(agent, cleanup):
    agent.configure(role={"mode": "initial-primary"})
    agent.start("stopped")


FAULTS = {
    "SIGSTOP": (suspend, "suspended", "signal", "kill -CONT "),
    "hang": (hang, "hung", "does not answer", "etcd-agent restart"),
    "etcd that is not the agent's": (run_etcd_without_the_agent, "second-etcd", "did not start it", "ps -f "),
    "quota": (fill_quota, "quota", "NOSPACE", "etcd-agent defrag"),
    "CORRUPT alarm": (corrupt_alarm, "corrupt-alarm", "CORRUPT", "etcd-agent verify"),
    "auth without credentials": (turn_auth_on, "auth", "[auth]", "etcd-agent reload"),
    "no client certificate": (lose_client_certificate, "certificates", "agent.crt", "etcd-agent certs"),
    "expired certificate": (expire, "certificates", "expired", "etcd-agent certs"),
    "CA replaced": (replace_ca, "ca-changed", "still trusts", "etcd-agent restart"),
    "port in use": (take_port, "port-in-use", "another process", "ss -ltnp"),
    "address not on host": (lose_address, "address-missing", "192.0.2.77", "ip address"),
    "second etcd": (start_second_etcd, "second-etcd", "has the db open", "kill "),
    "new cluster in an emptied directory": (
        begin_anew_behind_the_agents_back,
        "damaged",
        "has been backed up",
        "etcd-agent repair",
    ),
    "behind its backups": (serve_less_than_was_backed_up, "data-behind", "500", "etcd-agent restore"),
    "WAL gone while serving": (remove_wal_while_serving, "damaged", "WAL is missing", "etcd-agent repair"),
    "flipped value served": (serve_a_flipped_value, "damaged", "differs from its", "etcd-agent repair"),
    "3.4 data under 3.5": (change_series("3.4", "3.5"), "binary", "3.4's", "etcd-agent upgrade"),
    "3.5 data under 3.4": (change_series("3.5", "3.4"), "binary", "3.5's", "etcd-agent rollback"),
    "backups failing": (block_backups, "backups-failing", "backups are failing", "etcd-agent backup"),
    "killed again and again": (kill_again_and_again, "restarting", "keeps ending", "etcd-agent events"),
    "killed with no restart": (kill_with_no_restart, "failed", "restart.policy", "etcd-agent start"),
    "restore killed": (kill_a_restore, "unfinished", "a restore, repair", "etcd-agent repair"),
    "object store down": (lose_the_store, "offsite-failing", "off-site", "etcd-agent backup mirror"),
    "drill of a damaged backup": (drill_a_damaged_backup, "drill-failed", "full_", "etcd-agent backup drill"),
    "drill without etcd": (drill_while_etcd_cannot_start, "drill-failed", "etcd", "etcd-agent backup drill"),
    "new volume": (await_a_first_database, "no-database", "no database", "etcd-agent init"),
}


@pytest.mark.parametrize(
    ("cause_fault", "cause", "words", "command"), rows(FAULTS, "quota", "port in use", "second etcd")
)
def test_a_fault_is_named_with_its_next_command(agent, cleanup, cause_fault, cause, words, command):
    cause_fault(agent, cleanup)
    expect_first(diagnose(agent), cause, words, command)


SYMPTOMS = {
    "address not on host": (lose_address, "waiting", "192.0.2.77"),
    "no client certificate": (lose_client_certificate, "tls", "agent.crt"),
}


@pytest.mark.parametrize(("cause_fault", "cause", "words"), rows(SYMPTOMS))
def test_a_symptom_comes_after_its_cause(agent, cleanup, cause_fault, cause, words):
    cause_fault(agent, cleanup)
    report = diagnose(agent)
    assert report["cause"] != cause and words in finding(report, cause)["text"]


@pytest.mark.slow
@pytest.mark.parametrize("cause_fault", [kill_a_restore, drill_while_etcd_cannot_start])
def test_the_next_command_clears_the_finding(agent, cleanup, cause_fault):
    cause_fault(agent, cleanup)
    agent.cli(*diagnose(agent)["next"].split()[1:])
    expect_healthy(agent)


@pytest.mark.slow
def test_a_new_full_backup_clears_a_drill_of_a_damaged_one(agent, cleanup):
    drill_a_damaged_backup(agent, cleanup)
    assert "`etcd-agent backup now --full`" in finding(diagnose(agent), "drill-failed")["text"]
    agent.cli("backup", "now", "--full")
    agent.cli("backup", "drill")
    expect_healthy(agent)


@pytest.mark.slow
def test_the_next_command_tells_whether_the_store_is_back(agent, cleanup):
    store = lose_the_store(agent, cleanup)
    command = diagnose(agent)["next"].split()[1:]
    assert agent.cli(*command, check=False).returncode == 1
    store.start()
    wait_until(lambda: agent.cli(*command, check=False).returncode == 0, "the store to answer")
    wait_until(lambda: diagnose(agent)["cause"] is None, "the daemon to try again")


@pytest.mark.slow
def test_a_client_that_keeps_etcd_busy_is_named(agent, cleanup):
    agent.configure(etcd={"flags": {"max-txn-ops": 100_000}}, probes={"stall_after": "1h"})
    agent.start()
    cleanup.callback(agent.kill)
    puts = "".join(f"put k{number} v\n" for number in range(50_000))
    agent.etcdctl("--command-timeout=100s", "txn", input=f"\n{puts}\n\n")
    wait_backed_up(agent)
    agent.wait_state("running")
    # Nothing else is applied until this write has read every key 90,000 times.
    request = agent.dir / "request"
    request.write_text("\nput last v\n" + "get k --prefix --limit=1\n" * 90_000 + "\n\n")
    etcdctl = [agent.binary.with_name("etcdctl"), f"--endpoints={agent.url}", "--command-timeout=1h", "txn"]
    client = cleanup.enter_context(subprocess.Popen(etcdctl, stdin=cleanup.enter_context(request.open())))
    cleanup.callback(client.kill)
    agent.wait_state("degraded")
    # On a crowded machine, etcd is starved as well, or is caught while it syncs its WAL.
    report = wait_for_diagnosis(agent, "busy", "cpu-starved", "disk-stalled", None)
    expect_first(report, "busy", "Find the client", "top")
    assert "values were not compared" in next(c["text"] for c in report["checks"] if c["check"] == "data")


def turn_backups_off(agent):
    agent.configure(backup={"enabled": False})
    agent.start()


def pause(agent):
    agent.start().cli("pause")


def change_a_flag(agent):
    agent.start().configure(etcd={"flags": {"snapshot-count": 5000}})
    agent.cli("reload")


def forget_the_data(agent):
    agent.start().cli("stop")
    (agent.state_dir / "host.json").unlink()  # as on a controller that has only been the standby


def start_slowly(agent):
    etcd_behind(agent, "time.sleep(600)")
    agent.configure(probes={"startup": {"failures": 600}})
    agent.start("starting")


def leave_nowhere_for_a_copy(agent):
    turn_backups_off(agent)
    shutil.rmtree(agent.backup_dir, ignore_errors=True)
    agent.backup_dir.touch()


def slow_the_link(agent):
    (agent.dir / "remote").mkdir()
    agent.configure(backup={"remote": agent.dir / "remote"}, offsite={"bandwidth": "8KiB", "max_lag": "2s"})
    agent.start()
    wait_until(lambda: agent.status()["offsite"]["up_to_date"], "the first upload")
    agent.client.put("key", os.urandom(1_000_000))
    wait_until(lambda: agent.status()["offsite"]["lag_seconds"] > 3, "the remote to fall behind")


WARNINGS = {
    "backups off": (turn_backups_off, "backups-off", "backup.enabled", "etcd-agent backup now"),
    "killed twice": (kill_twice, "restarting", "has ended 2 times", "etcd-agent events --last 20"),
    "remote behind": (slow_the_link, "offsite-behind", "offsite.bandwidth", "etcd-agent status"),
    "paused": (pause, "paused", "restart nothing", "etcd-agent resume"),
    "flag changed": (change_a_flag, "pending-restart", "snapshot-count", "etcd-agent restart"),
    "never served": (forget_the_data, "never-served", "Compare fingerprints", "etcd-agent doctor"),
    "slow start": (start_slowly, "in-transit", "starting", "etcd-agent status --watch"),
    "nowhere for a copy": (leave_nowhere_for_a_copy, "unverified", "not be checked", "etcd-agent verify"),
}


@pytest.mark.parametrize(("bring_about", "cause", "words", "command"), rows(WARNINGS))
def test_a_warning_is_named_with_its_next_command(agent, cleanup, bring_about, cause, words, command):
    cleanup.callback(agent.kill)
    bring_about(agent)
    found = finding(expect_healthy(agent), cause)
    assert words in found["text"] and found["next"] == command, found


def empty(case):
    shutil.rmtree(case.dir / "member")


DAMAGE = {
    **{f"db {name}": (damage, "damaged", "db") for name, damage in DESTROYED_DB.items()},
    **{name: (damage, "damaged", words) for name, (damage, words) in BAD_LOG.items()},
    "bit flipped in a key": (lambda case: files.flip_in(case.db, KEY, 1), "damaged", "differs from its"),
    "bit flipped in a value": (
        lambda case: files.flip_in(case.db, KEY, len(KEY) + 12),
        "damaged",
        "differs from its",
    ),
    "empty directory": (empty, "data-gone", "is gone"),
}


@pytest.mark.parametrize(("damage", "cause", "words"), rows(DAMAGE, "bit flipped in a value"))
def test_damage_is_found_with_the_daemon_down_and_left_as_it_is(agent, damage, cause, words):
    case = Case(agent)
    agent.stop()
    damage(case)
    before = case.fingerprint(), sorted(agent.base_dir.rglob("*"))
    expect_first(diagnose(agent), cause, words, "etcd-agent repair")
    assert (case.fingerprint(), sorted(agent.base_dir.rglob("*"))) == before


BLEMISHES = {
    "torn WAL tail": (HARMLESS["torn WAL tail"], "half a record"),
    "WAL cut inside a record": (HARMLESS["WAL cut inside a record"], "half a record"),
    "all snaps missing": (HARMLESS["all snaps missing"], "snapshots are missing"),
    "newest snap corrupt": (
        lambda case: files.flip(files.snaps_of(case.dir)[-1], 100),
        "snapshot is damaged",
    ),
    "first meta page zeroed": (lambda case: files.overwrite(case.db, 0, bytes(files.PAGE)), "meta pages"),
    "second meta page zeroed": (
        lambda case: files.overwrite(case.db, files.PAGE, bytes(files.PAGE)),
        "meta pages",
    ),
    "open mode": (lambda case: case.dir.chmod(0o755), "open to other users"),
}


@pytest.mark.parametrize(("damage", "words"), rows(BLEMISHES))
def test_what_a_start_copes_with_is_only_a_warning(agent, damage, words):
    # The other meta page may be from before the newest raft snapshot, and the db is then an old copy.
    damage(Case(agent, raft_snapshots=words != "meta pages"))
    found = finding(expect_healthy(agent), "blemish")
    assert words in found["text"] and found["next"] == "etcd-agent start"


@pytest.mark.slow
def test_quick_makes_the_checks_of_a_start(agent, cleanup):
    begin_anew_behind_the_agents_back(agent, cleanup)
    expect_first(diagnose(agent, "--quick"), "damaged", "has been backed up", "etcd-agent repair")


@pytest.mark.slow
def test_writes_a_restore_and_a_repair_are_not_taken_for_faults(running, etcd_version):
    with Writer(running.client, period=0):
        for options in [[], ["--quick"]] * 3:
            assert diagnose(running, *options)["cause"] is None
    running.cli("backup", "now")
    running.cli("restore", "--revision", 3, "--no-bump", "--yes")
    expect_healthy(running)
    running.cli("stop")
    shutil.rmtree(running.data_dir / "member/wal")
    running.cli(*diagnose(running)["next"].split()[1:], "--yes")
    expect_healthy(running)


@pytest.mark.slow
def test_lost_quorum_is_named_before_and_after_a_restart(cleanup):
    cluster = cleanup.enter_context(Cluster()).start()
    survivor, *others = cluster.members
    expect_healthy(survivor)
    for member in others:
        member.kill()
    survivor.wait_state("degraded")
    expect_first(diagnose(survivor), "no-quorum", "unreachable: b, c", "etcd-agent member list")

    survivor.kill()
    survivor.start(None)
    wait_until(lambda: "quorum" in survivor.status()["reason"], "the lost quorum to be named")
    expect_first(diagnose(survivor), "no-quorum", "quorum", "etcd-agent member list")
