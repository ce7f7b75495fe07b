"""./dev lint: every static check, or the one that is named."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import BUILD, run


def files(*suffixes: str) -> list[str]:
    listed = run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]).stdout.split("\0")
    return [name for name in listed if name.endswith(suffixes) and os.path.isfile(name)]


def passes(*argv: str) -> bool:
    return subprocess.run(argv).returncode == 0


def check_format() -> bool:
    cpp = passes("clang-format-19", "--dry-run", "--Werror", *files(".cpp", ".hpp"))
    return passes(sys.executable, "-m", "black", "--check", "--quiet", "--diff", *files(".py")) and cpp


def rewrite() -> bool:
    cpp = passes("clang-format-19", "-i", *files(".cpp", ".hpp"))
    return passes(sys.executable, "-m", "black", "--quiet", *files(".py")) and cpp


def allowed_modules() -> dict[str, set[str]]:
    """From the table in docs/architecture.md, whose rows name only modules above them."""
    table = Path("docs/architecture.md").read_text().partition("## Modules")[2].partition("\n## ")[0]
    allowed: dict[str, set[str]] = {}
    for module, uses in re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", table, re.MULTILINE):
        allowed[module] = {module}.union(*(allowed[used] for used in re.findall(r"\w+", uses)))
    return allowed


def check_includes() -> bool:
    allowed, faults = allowed_modules(), []
    for name in files(".cpp", ".hpp"):
        if not (owner := re.match(r"(?:src|include/etcd_agent)/(\w+)/", name)):
            continue
        for used in re.findall(r'#include ["<](?:etcd_agent|\.\.)/(\w+)/', Path(name).read_text()):
            if used not in allowed.get(owner[1], ()):
                faults.append(
                    f"{name}: {owner[1]} may not use {used}; see the table in docs/architecture.md\n"
                )
    sys.stdout.writelines(faults)
    return not faults


def check_shell() -> bool:
    def is_shell(name: str) -> bool:
        with open(name, "rb") as file:
            return name.endswith(".sh") or bool(re.match(rb"#!.*\b(ba)?sh\b", file.readline(100)))

    return passes("shellcheck", "--external-sources", *filter(is_shell, files("")))


def check_python() -> bool:
    typed = [name for name in files(".py") if not Path(name).name.startswith("test_")]
    style = passes(sys.executable, "-m", "flake8", *files(".py"))
    return passes(sys.executable, "-m", "mypy", "--no-error-summary", *typed) and style


def check_tidy(modules: Sequence[str] = ()) -> bool:
    """Over the build's unity files, so that a module's headers are parsed once and not once for each file."""
    run(["ninja", "-C", BUILD, "build.ninja"])
    units = [BUILD / entry["file"] for entry in json.loads((BUILD / "compile_commands.json").read_text())]

    def sources_of(unit: Path) -> list[str]:
        included = re.findall(r"#include *<(.*\.cpp)>", unit.read_text()) or [unit]
        return [os.path.relpath(BUILD / name) for name in included]

    sources = {unit: sources_of(unit) for unit in units}
    if modules:
        wanted = re.compile(f"(src|tests|tests/unit)/({'|'.join(modules)})/")
        units = [unit for unit in sources if any(map(wanted.match, sources[unit]))]
        if not units:
            sys.exit(f"the build has no module called {' or '.join(modules)}")
    else:
        # Such as fuzzers, which the usual build leaves out. clang-tidy borrows a neighbour's flags.
        units = [*sources, *map(Path, set(files(".cpp")).difference(*sources.values()))]

    def tidy(unit: Path) -> bool:
        options = ["--quiet", "--config-file=.clang-tidy", "--extra-arg=-w"]
        options += [f"--extra-arg=-I{Path.cwd() / name}" for name in ["include", "src"]]  # for the fuzzers
        done = run(["clang-tidy-19", "-p", BUILD, *options, unit], check=False, timeout=None)
        if done.returncode != 0:
            print(done.stdout or done.stderr, flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(1 if modules else os.cpu_count()) as pool:
        return all(list(pool.map(tidy, units)))


CHECKS: dict[str, Callable[[], bool]] = {
    "format": check_format,
    "includes": check_includes,
    "shell": check_shell,
    "python": check_python,
    "tidy": check_tidy,
}


def main(arguments: list[str]) -> bool:
    match arguments:
        case []:
            failed = [name for name, check in CHECKS.items() if not check()]
            print(f"lint failed: {', '.join(failed)}" if failed else "lint passed")
            return not failed
        case ["rewrite"]:
            return rewrite()
        case ["tidy", *modules]:
            return check_tidy(modules)
        case [name] if name in CHECKS:
            return CHECKS[name]()
    sys.exit(f"name one check of: {', '.join(CHECKS)}")


sys.exit(0 if main(sys.argv[1:]) else 1)
