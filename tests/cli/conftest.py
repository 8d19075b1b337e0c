"""Runs the built program as a user would."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("PTOLAB", ROOT / "build" / "ptolab")).resolve()
THREE_KERNELS = ROOT / "tests" / "cli" / "kernels" / "three_kernels.onnxtxt"


class Ptolab:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0, **options):
        done = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=600,
            **options,
        )
        assert done.returncode in np.atleast_1d(status), done.stderr + done.stdout
        return done

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def example(self, name):
        return ROOT / "experiments" / "kernels" / f"{name}.pto"

    def values(self, kernel, output, *options, **arguments):
        """What the pointer `output` holds after a run with the given scalars and arrays."""
        words = []
        for name, value in arguments.items():
            if isinstance(value, np.ndarray):
                np.save(self.folder / f"{name}.npy", value)
                value = f"{name}.npy"
            words += ["--arg", f"{name}={value}"]
        self("run", kernel, *words, "--save", f"{output}=saved.npy", *options)
        return np.load(self.folder / "saved.npy")


@pytest.fixture
def ptolab(tmp_path):
    return Ptolab(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def card(tmp_path, tmp_path_factory, monkeypatch):
    """Makes `--device ascend` use the stand-ins for CANN."""
    from stand_in import use_stand_ins

    yield from use_stand_ins(tmp_path, tmp_path_factory, monkeypatch)
