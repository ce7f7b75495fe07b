"""`doctor --bundle`: useful to support, and useless to a thief."""

import base64
import json
import tarfile

from support import free_port, wait_until
from support.tls import client_of, use_https


def unpack(file):
    with tarfile.open(file) as archive:
        return {m.name.split("/")[-1]: archive.extractfile(m).read().decode() for m in archive if m.isfile()}


def test_no_planted_secret_reaches_the_archive(agent):
    nowhere = f"127.0.0.1:{free_port()}"

    def planted(name, text):
        (agent.dir / name).write_text(text)
        (agent.dir / name).chmod(0o700)
        return agent.dir / name

    pki = use_https(
        agent,
        auth={"user": "root", "password_file": planted("password", "SECRETpassword")},
        service={"environment": {"API": "SECRETenvironment"}},
        proxy={"http": f"http://user:SECRETproxy@{nowhere}", "no_proxy": ["127.0.0.1"]},
        backup={"remote": f":local,description=SECRETremote:{agent.dir}/remote"},
        offsite={
            "rclone_config": planted("rclone.conf", "[store]\ntype = local\npass = SECRETrclone\n"),
            "passphrase_file": planted("passphrase", "SECRETpassphrase of some length"),
        },
        restart={"before_maintenance": ["true", "SECRETmanager"]},
        ready={"url": f"http://{nowhere}/SECRETpath?sig=SECRETquery"},
        hooks={
            "script": {
                "command": [planted("hook", '#!/bin/sh\necho "$1 SECRETown" >&2; false'), "SECRETword"]
            },
            "web": {"url": f"http://me:SECRETuser@{nowhere}/", "headers": {"X-Token": "Bearer SECRETheader"}},
        },
    )
    (agent.dir / "remote").mkdir()
    # etcd logs each request that it takes for slow, and this makes that all of them.
    flags = {"experimental-warning-apply-duration": "1ns", "cors": "http://SECRETflag.example:80"}
    agent.configure(etcd={"flags": flags})
    client_of(agent.start()).put("/SECRETkey", "SECRETvalue")
    log = agent.state_dir / "etcd.log"
    wait_until(lambda: "SECRETkey" in log.read_text(), "etcd to log the request")
    with log.open("a") as file:
        file.write(
            'panic: SECRETpanic\n{"level":"warn","msg":"bogus greeting \\"SECRETgreeting\\"","size":7}\n'
        )
    wait_until(lambda: "SECRETown" in agent.cli("events").stdout, "the hook's complaint")
    agent.configure(hooks={"script": {"timeout": "SECRETmistyped"}})
    assert "SECRETmistyped" in agent.cli("reload", check=False).stderr

    file = agent.dir / "support.tar.gz"
    assert agent.json("doctor", "--quick", "--bundle", file, check=False)["bundle"] == str(file)
    assert file.stat().st_mode & 0o777 == 0o600
    content = unpack(file)
    everything = "\n".join(content.values())
    assert [line for line in everything.splitlines() if "secret" in line.lower()] == []
    assert base64.b64encode(b"SECRETvalue").decode() not in everything
    keys = list(pki.rglob("*.key"))
    assert keys and not any(key.read_text().splitlines()[1] in everything for key in keys)

    assert json.loads(content["status.json"])["state"] == "running"
    assert json.loads(content["doctor.json"])["cause"] == "configuration"
    assert "etcd.name = controller" in content["settings.txt"]
    assert "hooks.web.url = [hidden]" in content["settings.txt"]
    assert "the hook script failed" in content["events.txt"] and "took too long" in content["etcd.log"]

    refused = agent.cli("doctor", "--quick", "--bundle", file, check=False)
    assert "exists already" in refused.stderr and unpack(file) == content


def test_a_host_with_no_usable_configuration_still_gives_one(agent):
    agent.write_config(agent.config_path.read_text() + '[ready]\nurl = "SECRETurl\n')
    assert agent.cli("doctor", "--bundle", agent.dir / "b.tar.gz", check=False).returncode == 1
    content = unpack(agent.dir / "b.tar.gz")
    assert "config.toml" in content["doctor.json"] and "SECRET" not in "".join(content.values())


def test_what_a_signer_says_stays_out(agent):
    signer = agent.dir / "signer"
    signer.write_text("#!/bin/sh\necho token SECRETsigner >&2; false\n")
    signer.chmod(0o700)
    use_https(agent, tls={"signer": {"command": [signer], "retry_for": "1ms"}}, restart={"policy": "never"})
    assert "SECRETsigner" in agent.start("failed").status()["reason"]
    agent.cli("doctor", "--bundle", agent.dir / "b.tar.gz", check=False)
    content = unpack(agent.dir / "b.tar.gz")
    assert "cannot start etcd" in content["events.txt"] and "SECRET" not in "".join(content.values())
