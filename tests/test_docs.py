"""Runs the samples in the README and the docs, and holds the public interface to what they name."""

import doctest
import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import epysim
import numpy as np
import pytest
from simulator.images import code, elf, mov, trap
from toolchain import ROOT, tool

import epy
import epython.cli
import epython.handles
from epy import cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "".join(page.read_text() for page in PAGES)
RECIPES = ROOT / "docs/contributing.md"
# These need a board or set up the checkout. CI runs them, on a stand-in for the board; test_many_boards has mpirun.
NOT_FOR_HERE = re.compile(r"\b(ssh|make|mpirun)\b")


def blocks(text):
    """Each fenced block's language and text."""
    return re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", text)


def having(*languages):
    pages = [page for page in PAGES if set(languages) & {kind for kind, _ in blocks(page.read_text())}]
    return pytest.mark.parametrize(
        "page", [page for page in pages if page != RECIPES], ids=lambda page: page.name
    )


def shell(command, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "EPY_DEVICE": "sim", **variables}
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done.stdout


def assert_shows(expected, output):
    assert doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS), output


def run_samples(samples, folder, **variables):
    """A program that starts with `# NAME.py` is saved for later commands. A text block after one is its output."""
    for (kind, text), (next_kind, next_text) in zip(samples, [*samples[1:], ("", "")], strict=True):
        if kind == "python" and (named := re.match(r"# (\w+\.py)\n", text)):
            (folder / named[1]).write_text(text)
        elif kind == "python":
            (folder / "sample.py").write_text(text)
            output = shell("python sample.py", folder, **variables)
            if next_kind == "text":
                assert_shows(next_text, output)
        elif kind == "console":
            assert text.startswith("$ "), text
            for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", text):
                assert_shows(expected, shell(command, folder))
        elif kind == "sh" and not NOT_FOR_HERE.search(text):
            shell(f"set -e\n{text}", folder)


def test_every_block_is_of_a_kind_that_is_run_or_is_output():
    assert {kind for kind, _ in blocks(TEXT)} <= {"pycon", "python", "console", "sh", "diff", "text"}


@having("pycon")
def test_interactive_samples_show_what_really_happens(page):
    text = page.read_text().replace("```", "\n")
    sample = doctest.DocTestParser().get_doctest(text, {"__name__": "__main__"}, page.name, str(page), 0)
    with epy.Device("sim"):
        failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(sample)
    assert attempted and not failed


@having("python", "console", "sh")
@pytest.mark.slow
def test_programs_and_commands(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "program.py").write_text("print(1)\n")
    module = "epython" if page.stem == "epython" else "epy"
    (tmp_path / "script.py").write_text(
        f"from {module} import offload\n@offload\ndef f():\n    return 1\nf()\n"
    )
    (tmp_path / "program.elf").write_bytes(elf({0: code(mov(0, 0), trap(3))}))
    run_samples(blocks(page.read_text()), tmp_path)


def apply(diff, folder):
    for name, body in re.findall(r"(?m)^--- (.*)\n((?:[ +].*\n)*)", diff):
        path = folder / name
        text = path.read_text() if path.exists() else ""
        old = "".join(re.findall(r"(?m)^ (.*\n)", body))
        new = re.sub(r"(?m)^[ +]", "", body)
        assert not old or text.count(old) == 1, name
        path.write_text(text.replace(old, new) if old else text + new)


@pytest.mark.parametrize("recipe", ["a built-in", "an operation", "a back end"])
@pytest.mark.slow
def test_a_contributors_recipe_works_in_a_copy(recipe, tmp_path):
    (_, diff), *samples = blocks(RECIPES.read_text().split(f"## Adding {recipe}\n")[1].split("\n## ")[0])
    for folder in ("epy", "device_runtime"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("build"))
    apply(diff, tmp_path)
    if "device_runtime/" in diff:
        build = f"make -j2 -C device_runtime PYTHON=python CROSS={tool('')}"
        shell(
            f"{build} && cp device_runtime/build/firmware.elf epy/firmware",
            tmp_path,
            PYTHONPATH=str(tmp_path),
        )
    run_samples(samples, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], anchor


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}) |" not in PAGES[0].read_text()] == []


def undocumented(names):
    quoted = " ".join(re.findall(r"`([^`\n]+)`", TEXT))
    assert names
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}\b", quoted)]


def own_attributes(thing):
    """Without those that it inherits from Python's classes."""
    foreign = [kind for kind in type(thing).__mro__ if not kind.__module__.startswith("epy")]
    return [
        name for name in dir(thing) if name[0] != "_" and not any(hasattr(kind, name) for kind in foreign)
    ]


@pytest.mark.parametrize("module", ["epy", "epy.testing", "epy.dask", "epysim", "epython"])
def test_the_docs_name_every_export(module):
    assert undocumented(importlib.import_module(module).__all__) == []


def test_the_docs_name_every_public_attribute():
    kernel = epy.offload(lambda n: n, target=0)
    with epy.Device("sim") as device, epy.profile() as profile, kernel.map([1]) as results:
        list(results)
        things = [
            kernel, device, device.memory(0), profile, profile.lines[0], results, results.report,
            epy.define_on_device("kept", 1), epy.copy_to_device, epy.shared(np.ones(2)), epy.DeviceError(),
            epy.CompileError("", "", 1), epysim.Chip(), epysim.Console(None, None, None),
            epython.handles.Handle(None, None),
        ]  # fmt: skip
        assert undocumented([name for thing in things for name in own_attributes(thing)]) == []


def test_the_docs_name_every_option_of_the_commands(capsys):
    def help_of(main, *arguments):
        with pytest.raises(SystemExit):
            main([*arguments, "--help"])
        return capsys.readouterr().out

    verbs = re.findall(r"(?m)^    (\w+) ", help_of(cli.main))
    helps = [help_of(cli.main), help_of(epython.cli.main), *(help_of(cli.main, verb) for verb in verbs)]
    assert undocumented([f"epy {verb}" for verb in verbs]) == []
    assert undocumented(re.findall(r"(?<=[ \[])--?[a-z][\w-]*", "".join(helps))) == []


def test_the_reference_names_every_setting():
    packages = [ROOT / name for name in ("epy", "epython", "pytest_epy", "simulator")]
    source = "".join(path.read_text() for package in packages for path in package.rglob("*.py"))
    settings = set(re.findall(r'environ\.get\("(EP\w+)"', source))
    reference = (ROOT / "docs/api.md").read_text().split("## Settings")[1]
    assert settings == set(re.findall(r"`(EP\w+)`", reference))
