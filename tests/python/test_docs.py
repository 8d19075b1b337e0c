"""The manual's examples run, and its links and lists are whole."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ptolab import _core

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "\n".join(
        re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    )


def follow(page, folder):
    environment = {
        **os.environ,
        "PATH": os.pathsep.join([str(ROOT / "build"), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "EXAMPLES": str(ROOT / "experiments"),
        "PYTHONPATH": str(ROOT / "build" / "python"),
        "PTOLAB_CACHE_DIR": str(folder / "cache"),
    }
    for program, language in [(["bash", "-euc"], "sh"), ([sys.executable, "-c"], "python")]:
        command = [*program, blocks(page, language)]
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stdout + done.stderr
        yield done


def test_the_tutorial(tmp_path):
    shell, _ = follow("tutorial.md", tmp_path)
    single, double = map(float, re.findall(r"^([\d.]+) us simulated", shell.stdout, re.M)[:2])
    assert double < single / 1.5
    assert "error: race" in shell.stderr and "note: activate is called here" in shell.stderr
    assert "-D SLOTS=2 -D TILE=8192" in shell.stdout
    titles = re.findall(r'<img alt="(\w+)', (tmp_path / "report.html").read_text())
    assert titles == ["Pipes", "UB", "Roofline", "Best", "Simulated", "AICPU"]
    assert len((tmp_path / "study.csv").read_text().splitlines()) == 1 + 21
    assert (tmp_path / "study.png").exists()


def test_the_python_page(tmp_path):
    _, python = follow("python.md", tmp_path)
    assert "race on line" in python.stdout and "Warning" not in python.stderr
    assert (tmp_path / "report.html").read_text().count("<img") == 4


@pytest.mark.parametrize("command", _core.command_names())
def test_the_manual_names_every_command_and_option(command):
    assert re.search(rf"^\| `{command}\b", (ROOT / "docs" / "commands.md").read_text(), re.M)
    manual = "".join(page.read_text() for page in PAGES)
    options = [name.split(",") for name, _ in _core.options_of(command) if name.startswith("-")]
    assert not [
        names for names in options if not any(re.search(rf"{name}(?![\w-])", manual) for name in names)
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (
                path
            )
