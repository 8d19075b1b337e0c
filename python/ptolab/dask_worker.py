"""What a Dask worker does for `ptolab sweep`.

Workers get this file as text, because byte code runs only under the Python that made it. So it imports
nothing of this package.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import distributed

VERSION_TIMEOUT_S = 60


class Unusable(Exception):
    """This worker's ptolab cannot give the sweep's times."""


def version_of(program: str) -> str:
    """The version, and the hash of the sources."""
    try:
        done = execute([program, "--version"], None, VERSION_TIMEOUT_S)
    except subprocess.TimeoutExpired as error:
        raise Unusable(f"{program} --version does not end") from error
    if done.returncode != 0:
        raise Unusable(f"{program} --version ends with status {done.returncode}: {done.stderr[-300:]}")
    return ", ".join(done.stdout.strip().splitlines())


def execute(words: list[str], folder: str | None, timeout_s: float) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            words,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=min(timeout_s, 1e6),
        )
    except OSError as error:
        raise Unusable(f"{words[0]} cannot be started: {error}") from error


def find_program(sweep: dict[str, Any]) -> tuple[str, int]:
    """Its path, and when the file last changed. It is of the sweep's own sources."""
    named = os.environ.get("PTOLAB")
    places = [named] if named else [sweep["program"], str(Path(sys.executable).with_name("ptolab")), "ptolab"]
    trouble = Unusable("it has no ptolab; put it on its PATH, or set PTOLAB there")
    for program in filter(None, map(shutil.which, places)):
        changed = os.stat(program).st_ctime_ns
        try:
            if (version := version_of(program)) == sweep["version"]:
                return os.path.abspath(program), changed
            trouble = Unusable(f"{program} is {version}, but this is {sweep['version']}")
        except Unusable as error:
            trouble = error
    raise trouble


def root_of(sweep: dict[str, Any]) -> str:
    return os.path.join(distributed.get_worker().local_directory, sweep["name"])


def prepare(sweep: dict[str, Any], files: dict[str, bytes]) -> dict[str, Any]:
    """Makes a copy of the input files, under their own paths."""
    root = root_of(sweep)
    shutil.rmtree(root, ignore_errors=True)
    try:
        find_program(sweep)
        for folder in [sweep["folder"], *sweep["passed"]]:
            os.makedirs(root + folder, exist_ok=True)
        for path, contents in files.items():
            copy = Path(root + path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(contents)
    except (Unusable, OSError) as error:
        shutil.rmtree(root, ignore_errors=True)
        return {"unusable": str(error)}
    return {"root": root}


def failure(reason: str) -> dict[str, Any]:
    return {"status": -1, "output": "", "errors": reason}


def run_point(sweep: dict[str, Any], command: list[str]) -> dict[str, Any]:
    folder = root_of(sweep) + sweep["folder"]
    if not os.path.isdir(folder):
        return {"restarted": True}
    try:
        before = find_program(sweep)
        done = execute([before[0], *command], folder, sweep["timeout_s"])
        if find_program(sweep) != before:
            return failure(f"{before[0]} changed on the worker while the point ran")
    except Unusable as error:
        return {"unusable": str(error)}
    except subprocess.TimeoutExpired:
        return failure(f"the worker took more than {sweep['timeout_s']:g} s (--timeout)")
    return {"status": done.returncode, "output": done.stdout, "errors": done.stderr}
