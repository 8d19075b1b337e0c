"""What the manual names in the repository is there."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FOLDERS = "support|models|compiler|sim|hw|experiments|api|cli|python|tests|docs|chips|notebooks|[.]ci"
PATH = re.compile(rf"(?<![\w./$-])(?:{FOLDERS})/[\w./*-]*")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_path_exists(page):
    named = {path.rstrip("./") for path in PATH.findall(page.read_text())}
    assert [path for path in sorted(named) if not any(ROOT.glob(path))] == []


def test_the_pattern_finds_paths():
    assert PATH.findall("See `sim/check/` and (hw/*.h), not build/python/x.") == ["sim/check/", "hw/*.h"]
