"""Experiment files, run on local processes and on Dask."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pandas as pd
import pytest
from conftest import PROGRAM
from test_commands import STUCK, copy

EXPERIMENT = """version = 1
chips = ["910b2", "chips/slow.toml"]
sync = ["minimal", "barrier"]
chip_set.memory.hbm_gb_s = [400, 1600]

[[kernels]]
file = "add.pto"
blocks = 8
args.n = [100000, 300000]

[[kernels]]
file = "softmax.pto"
sync = "pairwise"
shapes = [{rows = 8}, {rows = 24}]
"""


def lay_out(ptolab, text=EXPERIMENT):
    (ptolab.folder / "study/chips").mkdir(parents=True, exist_ok=True)
    ptolab.write("study/chips/parent.toml", 'version = 1\nextends = "910b2"\nclock_mhz = 900\n')
    ptolab.write("study/chips/slow.toml", 'version = 1\nextends = "parent.toml"\n')
    for name in ("add", "softmax"):
        ptolab.write(f"study/{name}.pto", ptolab.example(name).read_text())
    return ptolab.write("study/study.toml", text)


def many_points(count):
    return (
        f'chip = "chips/slow.toml"\nkernels = ["add.pto"]\nargs.n = {list(range(100000, 100000 + count))}\n'
    )


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.005)


def finished_points(journal):
    return journal.read_text().count("\n") - 1 if journal.exists() else 0


def test_each_row_is_what_run_gives(ptolab):
    assert ptolab.json("sweep", lay_out(ptolab))["ok"] == 16 + 8
    table = pd.read_csv(ptolab.folder / "study/study.csv")
    assert table.groupby(["file", "sync"]).size().to_dict() == {
        ("add.pto", "barrier"): 8,
        ("add.pto", "minimal"): 8,
        ("softmax.pto", "pairwise"): 8,
    }
    for _, row in table.iloc[::5].iterrows():
        size = "n" if row["file"] == "add.pto" else "rows"
        alone = ptolab.json(
            *("run", f"study/{row['file']}", "--sync", row["sync"], "--blocks", row["blocks"]),
            *("--chip", row["chip"].replace("chips/", "study/chips/")),
            *("--chip-set", f"memory.hbm_gb_s={row['chip_set.memory.hbm_gb_s']}"),
            *("--arg", f"{size}={row[f'arg.{size}']:.0f}"),
        )
        assert (row["time_us"], row["record_hash"]) == (
            pytest.approx(alone["time_us"], rel=1e-12),
            alone["record_hash"],
        )


def test_only_points_whose_inputs_changed_run_again(ptolab):
    experiment = lay_out(ptolab)
    assert [ptolab.json("sweep", experiment)["ran"] for _ in range(2)] == [24, 0]
    ptolab.write("study/chips/parent.toml", 'version = 1\nextends = "910b2"\nclock_mhz = 800\n')
    assert ptolab.json("sweep", experiment)["ran"] == 12
    ptolab.write(experiment, EXPERIMENT.replace("{rows = 8}", "{rows = 8}, {rows = 16}"))
    assert ptolab.json("sweep", experiment)["ran"] == 4


def test_a_killed_sweep_loses_and_repeats_nothing(ptolab):
    experiment = lay_out(ptolab, many_points(60))
    journal = ptolab.folder / "study/study.csv.journal"
    ptolab.write("study/study.csv", "an older result")
    with subprocess.Popen([PROGRAM, "sweep", experiment, "--workers", "1"], cwd=ptolab.folder) as process:
        wait_until(lambda: finished_points(journal) >= 3, process)
        process.send_signal(signal.SIGSTOP)
        rival = ptolab("sweep", experiment, status=2)
        process.kill()
    assert "in use by another run" in rival.stderr
    assert (ptolab.folder / "study/study.csv").read_text() == "an older result"
    finished = finished_points(journal)
    report = ptolab.json("sweep", experiment)
    assert (report["resumed"], report["ran"], finished_points(journal)) == (finished, 60 - finished, 60)
    ptolab("sweep", experiment, "-o", "whole.csv")
    assert (ptolab.folder / "study/study.csv").read_text() == (ptolab.folder / "whole.csv").read_text()


def test_points_without_a_time_have_rows_that_say_why(ptolab):
    copy(ptolab, between=STUCK, name="=stuck.pto")
    kernels = (
        f'kernels = ["=stuck.pto", {{file = "{ptolab.example("add")}", buffers = [1, 8], arg.n = 1000000}}]'
    )
    assert "1 point(s) faulty" in ptolab("sweep", ptolab.write("e.toml", kernels), status=1).stderr
    table = pd.read_csv(ptolab.folder / "e.csv")
    assert list(table["status"]) == ["faulty", "ok", "refused"]
    assert list(table["time_us"].notna()) == [False, True, False]
    assert table["file"][0] == "'=stuck.pto" and "do not fit" in table["message"][2]


def test_a_point_can_be_tuned(ptolab):
    ptolab(
        "sweep",
        lay_out(ptolab, 'kernels = "softmax.pto"\narg.rows = 256\nmemory = "compact"\ntune = [false, true]'),
    )
    plain, tuned = pd.read_csv(ptolab.folder / "study/study.csv")["time_us"]
    best = ptolab.json("tune", "study/softmax.pto", "--arg", "rows=256", "--memory", "compact")["candidates"][
        0
    ]
    assert plain > tuned == pytest.approx(best["time_us"], rel=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 2", "study.toml:1:11: error: this experiment has version 2"),
        ("chips = []", "needs kernels"),
        ('kernels = "absent.pto"', "there is no file"),
        ('kernels = "add.pto"\nchisp = 1', "study.toml:2:1: error: an experiment has no key 'chisp'"),
        ('kernels = "add.pto"\ntrace = "x.json"', "no key 'trace'"),
        ('kernels = "add.pto"\nchips = ["910z"]', "unknown chip '910z'"),
        ('kernels = "add.pto"\nsync = []', "empty list"),
        ('kernels = "add.pto"\nauto = "yes"', "true or false"),
        ('kernels = "add.pto"\nargs.n = 1\nshapes = [{n = 2}]', "arg.n is given twice"),
        ('kernels = "add.pto"\n' + "".join(f"arg.a{i} = [1, 2]\n" for i in range(70)), "--max-points"),
    ],
)
def test_a_bad_experiment_is_refused_before_anything_runs(ptolab, text, message):
    assert message in ptolab("sweep", lay_out(ptolab, text), status=2).stderr
    assert not list(ptolab.folder.rglob("*.csv*"))


def test_on_dask_with_a_worker_killed_midway(ptolab, monkeypatch):
    monkeypatch.setenv("PTOLAB_PYTHON", sys.executable)
    experiment = lay_out(ptolab, many_points(40))
    ptolab("sweep", experiment, "-o", "local.csv")
    address_file, journal = ptolab.folder / "scheduler.json", ptolab.folder / "dask.csv.journal"

    with ExitStack() as cleanup:

        def start(*words, **environment):
            process = subprocess.Popen(
                words, cwd=ptolab.folder, env=os.environ | environment, start_new_session=True
            )
            cleanup.callback(process.wait)
            cleanup.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
            return process

        def start_dask(role, *words, **environment):
            where = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
            module = f"distributed.cli.dask_{role}"
            return start(
                sys.executable, "-m", module, *where, "--scheduler-file", address_file, *words, **environment
            )

        def start_worker(name, stall):
            """Its ptolab notes each point, and from the fourth on does `stall` first."""
            script = f"""#!/bin/sh
[ "$1" = run ] && echo >>"$0.points" && [ "$(wc -l <"$0.points")" -gt 3 ] && {stall}
exec '{PROGRAM}' "$@"
"""
            program = ptolab.folder / ptolab.write(name, script)
            program.chmod(0o755)
            options = ("--no-nanny", "--nthreads", "1", "--local-directory", f"{name}.files")
            return start_dask("worker", *options, PTOLAB=str(program))

        def points_of(name):
            notes = ptolab.folder / f"{name}.points"
            return len(notes.read_text()) if notes.exists() else 0

        scheduler = start_dask("scheduler", "--port", "0")
        victim = start_worker("victim", "sleep 600")
        start_worker("survivor", f"until [ -e '{ptolab.folder}/killed' ]; do sleep 0.05; done")
        wait_until(
            lambda: address_file.exists() and address_file.read_text().rstrip().endswith("}"), scheduler
        )
        address = json.loads(address_file.read_text())["address"]
        sweep = start(
            PROGRAM, "sweep", experiment, "-o", "dask.csv", "--scheduler", address, "--patience", "300"
        )

        wait_until(lambda: points_of("victim") == 4 and finished_points(journal) >= 3, sweep)
        os.killpg(victim.pid, signal.SIGKILL)
        # The workers have copies, as they would on other machines.
        os.rename(ptolab.folder / "study", ptolab.folder / "gone")
        ptolab.write("killed", "")
        assert sweep.wait(300) == 0

    assert (ptolab.folder / "dask.csv").read_text() == (ptolab.folder / "local.csv").read_text()
    assert finished_points(journal) == 40 and points_of("survivor") >= 37
