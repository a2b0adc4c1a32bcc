"""Runs the samples in the README and the docs."""

import doctest
import re
import subprocess
import sys

import pytest
from toolchain import ROOT

import epy

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```pycon" in page.read_text()], ids=lambda page: page.name
)
def test_sessions_show_what_really_happens(page):
    text = page.read_text().replace("```", "\n")
    sample = doctest.DocTestParser().get_doctest(text, {"__name__": "__main__"}, page.name, str(page), 0)
    with epy.Device("sim"):
        failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(sample)
    assert attempted and not failed


def test_the_readmes_first_example(tmp_path):
    code, output = re.search(
        r"```python\n(.*?)```\s*```text\n(.*?)```", PAGES[0].read_text(), re.DOTALL
    ).groups()
    (tmp_path / "first.py").write_text(code)
    assert (
        subprocess.run([sys.executable, "first.py"], cwd=tmp_path, capture_output=True, text=True).stdout
        == output
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(
        r"\]\((?!https?:)([^)#]+)", re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    ):
        assert (page.parent / target).exists(), target


def test_everything_public_is_in_the_docs():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in epy.__all__ if not re.search(rf"\b{name}\b", text)] == []
