"""The manual's `sh` and `python` blocks run as shown, a page at a time, in an empty folder.

So do those of the released manual, which programs outside the project follow.
"""

import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, finish, run_python

import hpcdiff
from hpcdiff.parallel.launcher import find_mpiexec, shared_core_environment

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


RELEASED = "bba1e6d"


def examples(text):
    return tuple(
        "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S))
        for language in ("sh", "python")
    )


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True).stdout


RELEASED_PAGES = {
    name: git("show", f"{RELEASED}:{name}")
    for name in git("ls-tree", "-r", "--name-only", RELEASED, "README.md", "docs").split()
    if name.endswith(".md")
}
# A released page whose examples still stand in the manual runs once.
EXAMPLES = {examples(text): f"released {name}" for name, text in RELEASED_PAGES.items()}
EXAMPLES |= {examples(page.read_text()): page.name for page in PAGES}
del EXAMPLES["", ""]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="the released manual is in git's history")
def test_the_released_names_are_still_there():
    table = re.findall(r"^\| \[.*", RELEASED_PAGES["docs/python.md"], re.M)
    assert set(re.findall(r"`(\w+)`", "".join(table))) <= set(hpcdiff.__all__)
    dotted = re.findall(r"`(hpcdiff(?:\.\w+){2,})`", "".join(RELEASED_PAGES.values()))
    assert len(dotted) >= 3
    for name in dotted:
        pkgutil.resolve_name(name)
    assert "ic" in pkgutil.resolve_name("hpcdiff.simulation.model.MODELS")


@pytest.mark.parametrize(("commands", "program"), EXAMPLES, ids=EXAMPLES.values())
def test_the_examples_run(commands, program, tmp_path):
    (tmp_path / "jobs").symlink_to(ROOT / "jobs")
    folders = Path(find_mpiexec()).parent, Path(sys.executable).parent, os.environ["PATH"]
    shell = subprocess.Popen(
        ["bash", "-euxc", commands],
        env={**os.environ, **shared_core_environment(), "PATH": ":".join(map(str, folders))},
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    result = finish(shell)
    assert result.returncode == 0, result.stderr
    result = run_python("-c", program, cwd=tmp_path)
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
