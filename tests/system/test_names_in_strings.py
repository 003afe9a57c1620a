"""Neither the type checker nor the linter follows a module that a string or a benchmark names."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[2]
IMPORT = re.compile(r"from (airquilt[\w.]*) import (\w+(?:, \w+)*)")
TARGET = re.compile(r'"(airquilt\w*\.[\w.]+:\w+)"')


@pytest.mark.parametrize("files", ["benchmarks/*.py", "coordinator/**/*.py", "docs/*.md", "tests/**/*.py"])
def test_what_a_string_imports_exists(files):
    text = "\n".join(path.read_text() for path in ROOT.glob(files))
    names = {f"{module}.{name}" for module, listed in IMPORT.findall(text) for name in listed.split(", ")}
    assert names
    for name in names | {*TARGET.findall(text)}:
        resolve_name(name)
