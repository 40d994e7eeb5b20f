"""The manual's `sh` and `python` blocks run as shown, a page at a time, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, finish, run_python

import hpcdiff
from hpcdiff.parallel.launcher import find_mpiexec, shared_core_environment

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:sh|python)")], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "jobs").symlink_to(ROOT / "jobs")
    folders = Path(find_mpiexec()).parent, Path(sys.executable).parent, os.environ["PATH"]
    shell = subprocess.Popen(
        ["bash", "-euxc", blocks(page, "sh")],
        env={**os.environ, **shared_core_environment(), "PATH": ":".join(map(str, folders))},
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    result = finish(shell)
    assert result.returncode == 0, result.stderr
    result = run_python("-c", blocks(page, "python"), cwd=tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_python_page_lists_every_public_name():
    table = re.findall(r"^\| \[.*", (ROOT / "docs/python.md").read_text(), re.M)
    assert sorted(re.findall(r"`(\w+)`", "".join(table))) == hpcdiff.__all__
    assert all(callable(getattr(hpcdiff, name)) for name in hpcdiff.__all__)
