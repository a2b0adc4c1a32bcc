"""Tells a host script from a program for the cores: it imports `epython`, itself or through modules beside it."""

import re
from collections.abc import Iterator
from pathlib import Path

# Scripts may be in Python 2 or in the dialect, so no parser would take them all.
_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+(?P<package>[\w.]+)[ \t]+)?import\b[ \t]*(?P<names>\([^)]*|[^\n#;]*)", re.MULTILINE
)
_COMMENT = re.compile(r"#.*")


def _imported(text: str) -> Iterator[str]:
    """The dotted names that may be modules."""
    for match in _IMPORT.finditer(_COMMENT.sub("", text)):
        names = re.findall(r"(?:^|[(,])\s*([\w.]+)", match["names"])
        if package := match["package"]:
            names = [package, *(package + "." * (not package.endswith(".")) + name for name in names)]
        yield from names


def _files(name: str, importer: Path, top: Path) -> Iterator[Path]:
    """Those that importing the name runs."""
    path = top
    if dots := len(name) - len(name.lstrip(".")):
        path = importer.parent.joinpath(*[".."] * (dots - 1))
    for part in filter(None, name.split(".")):
        path /= part
        yield from (
            file.resolve() for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()
        )


def is_host_script(filename: str, text: str) -> bool:
    script = Path(filename).resolve()
    texts = [(script, text)]
    seen = {script}
    for importer, own in texts:  # grows meanwhile
        for name in _imported(own):
            if name.partition(".")[0] == "epython":
                return True
            for file in set(_files(name, importer, script.parent)) - seen:
                seen.add(file)
                texts.append((file, file.read_text("latin-1")))
    return False
