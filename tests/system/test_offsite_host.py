"""The mirror inside the daemon's sandbox, with credentials from systemd."""

from pathlib import Path

from support import wait_until
from support.backups import wait_backed_up
from support.object_stores import s3_server_program

REMOTE = "offsite:backups/site"
SECRET = "made-up-secret-0123456789"


def test_systemds_credentials_serve_the_daemon_launch_and_commands(make_container):
    host = make_container(
        binds={"/usr/bin/rclone": Path("/usr/bin/rclone"), "/srv/server": s3_server_program()}
    )
    host.run("mkdir -p /srv/buckets/backups")
    host.run(
        ["systemd-run", "--unit=store", "/srv/server", "serve", "s3", "/srv/buckets"]
        + ["--addr=127.0.0.1:9000", f"--auth-key=MADEUPKEY,{SECRET}"]
    )
    wait_until(lambda: host.succeeds("curl -s 127.0.0.1:9000"), "the store")
    host.put("/root/keys", f"AWS_ACCESS_KEY_ID=MADEUPKEY\nAWS_SECRET_ACCESS_KEY={SECRET}\n", 0o600)
    host.put(
        "/etc/systemd/system/etcd-agent.service.d/keys.conf", "[Service]\nLoadCredential=offsite:/root/keys\n"
    )
    host.run("systemctl daemon-reload")
    host.mount()

    # launch makes a first database only if it could list the remote.
    offsite = {"provider": "s3", "endpoint": "http://127.0.0.1:9000", "max_lag": "1s"}
    host.start(backup={"remote": REMOTE}, offsite=offsite)
    wait_backed_up(host)  # until there is a full snapshot, the remote is up to date without one
    revision = host.client.put("/key", "value")
    host.cli("backup", "now")

    def mirrored():
        status = host.status()["offsite"]
        return status["up_to_date"] and (status["revision"] or 0) >= revision

    wait_until(mirrored, "the mirror")
    assert host.json("backup", "verify", "--from", REMOTE)["chains"][-1]["verified_revision"] == revision
    assert host.exists("/srv/buckets/backups/site/controller") and SECRET not in host.log()
