"""The manual page and the completions say what --help says."""

import re

import pytest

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


def test_every_command_has_an_example():
    page = run([ETCD_AGENT, "manual"]).stdout.replace("\\-", "-").replace("\\(aq", "'")
    for name, section in re.findall(r"^\.SS (.*?)\n(.*?)(?=^\.S[SH] )", page, re.MULTILINE | re.DOTALL):
        examples = section.partition(".EX\n")[2].partition(".EE\n")[0].splitlines()
        assert any(name in line for line in examples), name
        shown = run([ETCD_AGENT, *name.split(), "--help"]).stdout
        assert all(line in shown for line in examples), name


@pytest.mark.parametrize(
    "typed, answer",
    [
        ("stauts", "there is no command stauts. Did you mean status?"),
        ("backup lst", "there is no command lst. Did you mean list?"),
        ("restore --revison 3", "etcd-agent restore has no option --revison. Did you mean --revision?"),
        ("verify now", "etcd-agent verify does not take now. See `etcd-agent verify --help`"),
        ("import", "FILE is required. See `etcd-agent import --help`"),
        ("certs", "Example:\n  etcd-agent certs init"),
        ("", "Examples:\n  etcd-agent status"),
    ],
)
def test_a_wrong_command_line_is_answered_with_the_right_one(typed, answer):
    done = run([ETCD_AGENT, *typed.split()], check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert answer in done.stderr


def test_help_is_also_a_word():
    assert (
        run([ETCD_AGENT, "help", "backup", "now"]).stdout == run([ETCD_AGENT, "backup", "now", "-h"]).stdout
    )
