"""Runs ptolab against the stand-ins for CANN, which tests/stand_in describes."""

import os
import re
import shlex
import sys

from conftest import PROGRAM, ROOT

CANN = PROGRAM.parent / "stand_in"
RUNNER = PROGRAM.parent / "ptolab-pgo-runner"


class StandIn:
    def __init__(self, folder, monkeypatch):
        self.log = folder / "calls.log"
        self.monkeypatch = monkeypatch

    def set(self, **settings):
        for name, value in settings.items():
            self.monkeypatch.setenv(f"STAND_IN_{name.upper()}", value)

    def compute_with(self, module):
        """Has the simulator do the work of each launch, for the kernels in that .pto file."""
        script = self.log.with_name("compute")
        words = [sys.executable, ROOT / "tests" / "stand_in" / "compute.py", PROGRAM, module]
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
        script.chmod(0o755)
        self.set(compute=str(script))

    def lines(self):
        """(pid, text) for each call so far."""
        text = self.log.read_text() if self.log.exists() else ""
        return [tuple(line.split(" ", 1)) for line in text.splitlines()]

    def take_calls(self):
        """The calls since the last time, none of which may have broken a rule."""
        calls = [text for _, text in self.lines()]
        self.log.unlink(missing_ok=True)
        assert [call for call in calls if call.startswith("VIOLATION")] == []
        return calls


def launches(calls):
    """The choices of each launch."""
    return [re.match(r"launch \S+ (.*) blocks=", call)[1] for call in calls if call.startswith("launch")]


def use_stand_ins(tmp_path, tmp_path_factory, monkeypatch):
    for name in [name for name in os.environ if name.startswith("STAND_IN_")] + ["PTO_LIB_PATH"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(CANN))
    monkeypatch.setenv("PTOLAB_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "stand_in_cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    stand_in = StandIn(tmp_path, monkeypatch)
    stand_in.set(log=str(stand_in.log))
    yield stand_in
    stand_in.take_calls()
