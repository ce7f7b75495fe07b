"""The manual page and the completions say what --help says."""

import re

from support import ETCD_AGENT, run


def offered(*typed):
    script = """
        source <("$0" completions bash)
        COMP_WORDS=(etcd-agent "$@") COMP_CWORD=$#
        _etcd_agent etcd-agent "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    return run(["bash", "-c", script, ETCD_AGENT, *typed]).stdout.split()


def test_bash_completes_commands_and_their_options():
    assert offered("imp") == ["import"]
    assert offered("--config", "/x", "backup", "no") == ["now"]
    assert offered("backup", "now", "--fu") == ["--full"]
    assert offered("import", "") == []  # so bash offers files
    assert "upkeep" not in offered("backup", "")


def test_the_manual_page_has_every_command_and_no_hidden_one():
    page = run([ETCD_AGENT, "manual"]).stdout.replace("\\-", "-")
    listed = run([ETCD_AGENT, "--help"]).stdout.partition("ommands:")[2].partition("\n\n")[0]
    sections = {heading.split()[0] for heading in re.findall(r"^\.SS (.*)", page, re.MULTILINE)}
    assert sections == set(re.findall(r"^  (\w[\w-]*)", listed, re.MULTILINE))
    assert "--data-dir" in page and "etcd-agent backup now --full" in page
    assert ".SS backup upkeep" not in page
