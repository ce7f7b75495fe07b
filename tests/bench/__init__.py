"""Benchmarks. Each `<name>_suite.py` here has a `run(bench)`, and is run by `./dev bench <name>`."""
