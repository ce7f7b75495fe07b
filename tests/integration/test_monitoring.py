"""The metrics, the alert rules and the dashboard, with Prometheus's own tools."""

import json
import re
import signal
import subprocess
import time
import urllib.parse

import pytest

from support import SOURCE, free_port, run, wait_until
from support.cluster import Cluster
from support.tools import prometheus_tool
from support.web import fetch, samples

ALERTS = SOURCE / "packaging/monitoring/alerts.yml"
DASHBOARD = SOURCE / "packaging/monitoring/dashboard.json"
DAY = 86400
TAKES_BACKUPS = "etcd_agent_cluster_takes_backups"
LAG = "etcd_agent_backup_lag_revisions"


def state(name, host="a"):
    return f'etcd_agent_state{{job="j",instance="{host}",state="{name}"}}'


# For each alert, series that raise it, then those that nearly do. "1x99" is a 1 every minute.
CASES = {
    "EtcdAgentDown": ({'up{job="etcd-agent"}': "0x70"}, {'up{job="other"}': "0x70"}),
    "EtcdNotServing": (
        {state("running"): "0x70", state("running", "b"): "0x70"},
        {state("running"): "0x70", state("degraded", "b"): "1x70"},
    ),
    "EtcdServingTwice": (
        {state("running"): "1x70", state("degraded", "b"): "1x70"},
        {state("running"): "1x70", state("running", "b"): "0x69 1"},
        {state("running"): "1x70", state("running", "b"): "1x70", TAKES_BACKUPS + '{job="j"}': "0x70"},
    ),
    "EtcdMemberUnhealthy": (
        {'etcd_agent_member_healthy{instance="a",member="c"}': "0x70"},
        {
            'etcd_agent_member_healthy{instance="a",member="c"}': "0x70",
            'etcd_agent_member_healthy{instance="b",member="c"}': "1x70",
        },
    ),
    "EtcdFailed": ({state("failed"): "0x69 1"}, {state("failed"): "1x69 0"}),
    "EtcdDegraded": ({state("degraded"): "1x70"}, {state("degraded"): "0x67 1x2"}),
    "EtcdRestarting": (
        {'etcd_agent_restarts_total{cause="crash"}': "0x60 1 2 3x7"},
        {
            'etcd_agent_restarts_total{cause="crash"}': "0x60 1 2x8",
            'etcd_agent_restarts_total{cause="planned"}': "0+1x70",
        },
    ),
    "EtcdAgentPaused": ({"etcd_agent_paused": "1x70"}, {"etcd_agent_paused": "0x39 1x30"}),
    "EtcdBackupFailing": (
        {"etcd_agent_backup_failing": "1x70"},
        {"etcd_agent_backup_failing": "0x68 1 1"},
    ),
    "EtcdBackupBehind": (
        {LAG: "1x70", "etcd_agent_revision": "8x70", "etcd_agent_backup_revision": "7x70"},
        {LAG: "500x70", "etcd_agent_revision": "500+9000x70", "etcd_agent_backup_revision": "0+9000x70"},
        {LAG: "0x69 1", "etcd_agent_revision": "7x69 8", "etcd_agent_backup_revision": "7x70"},
    ),
    "EtcdDataDamaged": ({"etcd_agent_verify_success": "1x69 0"}, {"etcd_agent_verify_success": "0x69 1"}),
    "EtcdDrillFailed": ({"etcd_agent_drill_success": "1x69 0"}, {"etcd_agent_drill_success": "0x69 1"}),
    "EtcdDrillOverdue": (
        {"etcd_agent_drill_time_seconds": f"-{9 * DAY}x70", "etcd_agent_wanted": "1x70"},
        {"etcd_agent_drill_time_seconds": f"-{9 * DAY}x70", "etcd_agent_wanted": "0x70"},
        {
            "etcd_agent_drill_time_seconds": f"-{9 * DAY}x70",
            "etcd_agent_wanted": "1x70",
            TAKES_BACKUPS: "0x70",
        },
    ),
    "EtcdOffsiteBehind": (
        {"etcd_agent_offsite_lag_seconds": "0+60x70"},
        {"etcd_agent_offsite_lag_seconds": "30x70"},
    ),
    "EtcdQuotaNearlyFull": (
        {"etcd_agent_db_size_bytes": "90x70", "etcd_agent_db_quota_bytes": "100x70"},
        {"etcd_agent_db_size_bytes": "90x70", "etcd_agent_db_quota_bytes": "0x70"},
    ),
    "EtcdVolumeNearlyFull": (
        {"etcd_agent_volume_free_bytes": "9x70", "etcd_agent_volume_size_bytes": "100x70"},
        {"etcd_agent_volume_free_bytes": "11x70", "etcd_agent_volume_size_bytes": "100x70"},
    ),
    "EtcdDrbdNotRedundant": (
        {"etcd_agent_drbd_redundant": "0x70"},
        {"etcd_agent_drbd_redundant": "1x64 0x5"},
    ),
    "EtcdCertificateExpiring": (
        {"etcd_agent_certificate_expiry_time_seconds": f"{10 * DAY}x70"},
        {"etcd_agent_certificate_expiry_time_seconds": f"{20 * DAY}x70"},
    ),
}


def metrics_in(text):
    return set(re.findall(r"etcd_agent_\w+", text))


def test_each_alert_fires_when_it_should_and_only_then(scratch):
    assert set(CASES) == set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
    tests = [
        {
            "name": alert,
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="{alert}",alertstate="firing"}})',
                    "eval_time": "70m",
                    "exp_samples": [{"labels": "{}", "value": 1}] if fires else [],
                }
            ],
        }
        for alert, cases in CASES.items()
        for series, fires in zip(cases, [True, False, False])
    ]
    (scratch / "tests.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    run([prometheus_tool("promtool"), "check", "rules", ALERTS])
    run([prometheus_tool("promtool"), "test", "rules", scratch / "tests.yml"], timeout=280)


def test_alerts_dashboard_and_manual_name_the_metrics_that_exist():
    table = (SOURCE / "src/daemon/metrics.cpp").read_text()
    names = re.findall(r'(?:^    \{|metric_family\()"(\w+)",', table, re.MULTILINE)
    exported = {f"etcd_agent_{name}" for name in names}
    assert metrics_in(ALERTS.read_text() + DASHBOARD.read_text()) <= exported
    assert metrics_in((SOURCE / "docs/monitoring.md").read_text()) == exported


def test_metrics_follow_etcd_over_http_and_in_the_text_file(agent):
    address, textfile = f"127.0.0.1:{free_port()}", agent.dir / "agent.prom"
    agent.configure(http={"listen": address}, metrics={"textfile": textfile, "interval": "200ms"})
    agent.start()
    revision = agent.client.put("a", "1")

    def scrape():
        return samples(fetch(f"http://{address}/metrics").text)

    wait_until(lambda: scrape().get("etcd_agent_backup_revision") == revision, "the backup's revision")
    wait_until(lambda: scrape().get("etcd_agent_db_size_bytes"), "the database's size")
    wait_until(lambda: scrape().get('etcd_agent_probe_latency_seconds{probe="liveness"}'), "a probe")
    seen = scrape()
    assert abs(seen["etcd_agent_backup_full_time_seconds"] - time.time()) < 300
    assert seen['etcd_agent_restarts_total{cause="crash"}'] == 0
    assert seen["etcd_agent_wanted"] == 1
    assert "etcd_agent_drbd_primary" not in seen
    run([prometheus_tool("promtool"), "check", "metrics"], input=fetch(f"http://{address}/metrics").text)

    pid = agent.etcd_pid
    run(["kill", "-9", pid])
    agent.wait_restarted(pid)
    assert scrape()['etcd_agent_restarts_total{cause="crash"}'] == 1

    agent.cli("stop")
    stopped = 'etcd_agent_state{state="stopped"}'
    wait_until(lambda: samples(textfile.read_text())[stopped] == 1, "the text file to follow")
    assert textfile.stat().st_mode & 0o777 == 0o644


def test_the_backups_lag_counts_what_capture_cannot_save(agent):
    address = f"127.0.0.1:{free_port()}"
    agent.configure(http={"listen": address}, probes={"liveness": {"period": "200ms"}})
    revision = agent.start().client.put("a", "1")

    def wait_for(lag):
        def shown():
            seen = samples(fetch(f"http://{address}/metrics").text)
            return (seen.get("etcd_agent_revision"), seen.get(LAG)) == (revision, lag)

        wait_until(shown, f"a lag of {lag} at revision {revision}")

    wait_for(0)
    # A file in the directory's place, so that capture cannot write and the next look finds no chain.
    saved = agent.backup_dir.rename(agent.dir / "saved")
    agent.backup_dir.touch()
    wait_until(lambda: agent.status()["backup"]["state"] == "failing", "capture to notice")
    revision = [agent.client.put("b", "2") for _ in range(3)][-1]
    wait_for(3)
    agent.daemon.send_signal(signal.SIGSTOP)  # or capture could make the directory anew in between
    agent.backup_dir.unlink()
    saved.rename(agent.backup_dir)
    agent.daemon.send_signal(signal.SIGCONT)
    wait_for(0)


@pytest.mark.slow
def test_the_dashboards_queries_run_on_a_real_prometheus(agent, cleanup, scratch):
    address, web = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    agent.configure(
        http={"listen": address},
        etcd={"peer_urls": [agent.peer_url.replace("http:", "https:")]},
        backup={"remote": str(scratch / "remote")},
    )
    (scratch / "remote").mkdir()
    agent.start().client.put("a", "1")
    job = {"job_name": "etcd-agent", "static_configs": [{"targets": [address]}]}
    settings = {"global": {"scrape_interval": "1s"}, "rule_files": [str(ALERTS)], "scrape_configs": [job]}
    (scratch / "prometheus.yml").write_text(json.dumps(settings))
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address={web}"]
    server = cleanup.enter_context(subprocess.Popen([prometheus_tool("prometheus"), *options], cwd=scratch))
    cleanup.callback(server.kill)
    agent.cli("backup", "now")
    agent.cli("backup", "drill")

    def results(query):
        reply = fetch(f"http://{web}/api/v1/query?" + urllib.parse.urlencode({"query": query}))
        assert reply.status in (0, 200, 503), f"{query}: {reply.text}"
        return json.loads(reply.text)["data"]["result"] if reply.status == 200 else []

    wait_until(lambda: results("etcd_agent_info"), "the first scrape")
    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        for target in panel["targets"]:
            query = target["expr"].replace("$instance", address)
            if "drbd" in query:
                assert results(query) == []
            else:
                wait_until(lambda: results(query), query, timeout=90)


@pytest.mark.slow
def test_each_member_reports_the_cluster(cleanup):
    cluster = cleanup.enter_context(Cluster())
    for member in cluster.members:
        member.configure(metrics={"textfile": member.dir / "agent.prom", "interval": "200ms"})
    cluster.start()

    def agree():
        seen = [samples((member.dir / "agent.prom").read_text()) for member in cluster.members]
        healthy = [
            each.get(f'etcd_agent_member_healthy{{member="{name}"}}') for each in seen for name in "abc"
        ]
        return all(healthy) and sum(each[TAKES_BACKUPS] for each in seen) == 1

    wait_until(agree, "three healthy members, of which one takes the backups", 120)
