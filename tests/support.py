"""Running hpcdiff as users do, alone or on several ranks, always with a time-out."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hpcdiff import load_model
from hpcdiff.parallel.launcher import find_mpiexec, shared_core_environment

ROOT = Path(__file__).parent.parent


def start_python(*args, ranks=1, env=None, cwd=None):
    launcher = [find_mpiexec(), "-n", str(ranks)] if ranks > 1 else []
    return subprocess.Popen(
        [*launcher, sys.executable, *map(str, args)],
        env={**os.environ, **shared_core_environment(), **(env or {})},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, timeout=120):
    try:
        out, err = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        process.terminate()  # mpiexec passes this on to its ranks.
        try:
            process.wait(5)
        finally:
            process.kill()
        raise
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run_python(*args, timeout=120, **options):
    return finish(start_python(*args, **options), timeout)


def run_cli(*args, **options):
    return run_python("-m", "hpcdiff", *args, **options)


def cli_json(*args, **options):
    """The report of a command that must succeed."""
    result = run_cli(*args, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def cli_error(*args, **options):
    """The message of a command that must fail, once and without a traceback."""
    result = run_cli(*args, **options)
    assert result.returncode != 0, result.stdout
    assert "Traceback" not in result.stderr, result.stderr
    assert result.stderr.count("error:") == 1, result.stderr
    return result.stderr


def public_data(name):
    """A path among the public data sets; the test skips when they are absent."""
    path = Path(os.environ.get("HPCDIFF_DATA", ROOT.parent / "shared" / "data"), name)
    if not path.exists():
        pytest.skip(f"public data set {name} is absent; set HPCDIFF_DATA to its parent folder")
    return path


def same_model(first, second):
    """Whether two model files agree bit for bit, timings aside."""
    a, b = load_model(first), load_model(second)
    return (
        a.arrays.keys() == b.arrays.keys()
        and all(np.array_equal(a.arrays[name], b.arrays[name]) for name in a.arrays)
        and [e["objective"] for e in a.history] == [e["objective"] for e in b.history]
    )
