"""Experiment files, run on local processes and on Dask."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pandas as pd
import pytest
from conftest import PROGRAM
from onnx import helper, numpy_helper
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
    older = "format_version,point,file,kernel,chip,model,status\n1,0,k.pto,k,910b2,detailed,ok\n"
    ptolab.write("study/study.csv", older)
    with subprocess.Popen([PROGRAM, "sweep", experiment, "--workers", "1"], cwd=ptolab.folder) as process:
        wait_until(lambda: finished_points(journal) >= 3, process)
        process.send_signal(signal.SIGSTOP)
        rival = ptolab("sweep", experiment, status=2)
        process.kill()
    assert "in use by another run" in rival.stderr
    assert (ptolab.folder / "study/study.csv").read_text() == older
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


@pytest.mark.parametrize("restored", ["at once", "afterwards"])
@pytest.mark.parametrize(
    "name, old, new",
    [("add.pto", b"16384", b"04096"), ("chips/parent.toml", b"900", b"450"), ("x.bin", b"<f2", b"<i2")],
)
def test_no_time_is_kept_for_an_input_that_changed(ptolab, name, old, new, restored):
    experiment = lay_out(ptolab, many_points(30) + 'args.x = "x.bin"')
    with open(ptolab.folder / "study/x.bin", "wb") as file:
        np.save(file, np.ones(100030, np.float16))
    ptolab("sweep", experiment, "-o", "right.csv")
    path = ptolab.folder / "study" / name
    contents, status = path.read_bytes(), path.stat()

    def put(text):
        path.write_bytes(text)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    journal = ptolab.folder / "study/study.csv.journal"
    with subprocess.Popen([PROGRAM, "sweep", experiment, "--workers", "1"], cwd=ptolab.folder) as process:
        wait_until(lambda: finished_points(journal) >= 2, process)
        process.send_signal(signal.SIGSTOP)
        put(contents.replace(old, new))
        if restored == "at once":
            put(contents)
        process.send_signal(signal.SIGCONT)
    table, right = (pd.read_csv(ptolab.folder / each) for each in ("study/study.csv", "right.csv"))
    failed = table["status"] == "failed"
    assert process.returncode == failed.any()
    assert failed.sum() <= 1 if restored == "at once" else failed.sum() > 1
    assert all(f"{name} changed" in message for message in table["message"][failed])
    assert table["time_us"].equals(right["time_us"].mask(failed))
    put(contents)
    assert ptolab.json("sweep", experiment)["ran"] == failed.sum()
    assert pd.read_csv(ptolab.folder / "study/study.csv").equals(right)


def test_external_data_is_an_input(ptolab):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1024]) for name in "xy")
    bias = numpy_helper.from_array(np.ones(1024, np.float32), "bias")
    graph = helper.make_graph([helper.make_node("Add", ["x", "bias"], ["y"])], "g", [x], [y], [bias])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    onnx.save(model, ptolab.folder / "g.onnx", save_as_external_data=True, location="bias.bin")
    experiment = ptolab.write("e.toml", 'kernels = "g.onnx"')
    assert [ptolab.json("sweep", experiment)["ran"] for _ in range(2)] == [1, 0]
    np.zeros(1024, np.float32).tofile(ptolab.folder / "bias.bin")
    assert ptolab.json("sweep", experiment)["ran"] == 1


def test_plug_ins_and_the_program_are_inputs(ptolab):
    experiment = lay_out(ptolab, 'kernels = "add.pto"\narg.n = 64\npolicy = ["fifo", "./mine"]')
    program = shutil.copy(PROGRAM, ptolab.folder)

    def points_run():
        done = subprocess.run(
            [program, "sweep", experiment, "--json"], cwd=ptolab.folder, capture_output=True
        )
        return json.loads(done.stdout)["ran"]

    ptolab.write("study/mine", "one")
    assert [points_run(), points_run()] == [2, 0]
    ptolab.write("study/mine", "two")
    assert points_run() == 1
    with open(program, "ab") as file:
        file.write(b"another build")
    assert points_run() == 2


def test_a_point_that_lacks_an_argument_fails_the_sweep(ptolab):
    experiment = lay_out(ptolab, 'kernels = ["add.pto", {file = "add.pto", arg.n = 64}]')
    for _ in ("run", "resumed"):
        assert "--seed" in ptolab("sweep", experiment, status=2).stderr
        table = pd.read_csv(ptolab.folder / "study/study.csv")
        assert (list(table["status"]), list(table["time_us"].notna())) == (["refused", "ok"], [False, True])


def test_the_default_name_replaces_only_a_sweeps_table(ptolab):
    experiment = lay_out(ptolab, many_points(1))
    ptolab("sweep", experiment)
    output = ptolab.folder / "study/study.csv"
    for text in ("name,time_us\nadd,4\n", output.read_text().replace("message\n", "message,my notes\n")):
        output.write_text(text)
        assert "left alone" in ptolab("sweep", experiment, status=2).stderr
        assert output.read_text() == text
    ptolab.write("other.csv.journal", "a diary")
    assert "delete it, or give another -o" in ptolab("sweep", experiment, "-o", "other.csv", status=2).stderr


def test_the_version_names_the_sources(ptolab):
    assert re.fullmatch(r"ptolab [\d.]+\nsources [0-9a-f]{16}\n", ptolab("--version").stdout)


# Under another version of Python, byte code would crash the process.
REFUSE_BYTE_CODE = """import os, sys
sys.addaudithook(lambda event, of: event == "pickle.find_class" and "cloudpickle" in of[0] and os._exit(9))
"""


class Cluster:
    """A scheduler on the loopback address, and workers whose ptolab is a script."""

    def __init__(self, ptolab):
        self.ptolab = ptolab
        self.processes = []
        self.address_file = ptolab.folder / "scheduler.json"
        ptolab.write("refuse_byte_code.py", REFUSE_BYTE_CODE)
        self.scheduler = self.start_dask("scheduler", "--port", "0")

    def start(self, *words, stderr=None, **environment):
        options = {"cwd": self.ptolab.folder, "env": os.environ | environment, "start_new_session": True}
        self.processes.append(subprocess.Popen(words, stderr=stderr, **options))
        return self.processes[-1]

    def start_dask(self, role, *words, **environment):
        where = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        files = ("--scheduler-file", self.address_file, "--preload", "refuse_byte_code.py")
        return self.start(
            sys.executable, "-m", f"distributed.cli.dask_{role}", *where, *files, *words, **environment
        )

    def start_worker(self, name, first):
        """Its ptolab notes each point, and then does `first`."""
        script = f"""#!/bin/sh
[ "$1" = run ] && echo >>"$0.points"
{first}
exec '{PROGRAM}' "$@"
"""
        program = self.ptolab.folder / self.ptolab.write(name, script)
        program.chmod(0o755)
        options = ("--no-nanny", "--nthreads", "1", "--local-directory", f"{name}.files")
        return self.start_dask("worker", *options, PTOLAB=str(program))

    def points_of(self, name):
        notes = self.ptolab.folder / f"{name}.points"
        return len(notes.read_text()) if notes.exists() else 0

    def start_sweep(self, experiment, patience=300):
        file = self.address_file
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"), self.scheduler)
        options = ("--scheduler", json.loads(file.read_text())["address"], "--patience", str(patience))
        with open(self.ptolab.folder / "errors", "w") as errors:
            return self.start(PROGRAM, "sweep", experiment, "-o", "dask.csv", *options, stderr=errors)

    def errors(self):
        return (self.ptolab.folder / "errors").read_text()


@pytest.fixture
def cluster(ptolab, monkeypatch):
    monkeypatch.setenv("PTOLAB_PYTHON", sys.executable)
    started = Cluster(ptolab)
    yield started
    for process in started.processes:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_on_dask_with_a_worker_killed_midway(ptolab, cluster):
    experiment = lay_out(ptolab, many_points(40))
    ptolab("sweep", experiment, "-o", "local.csv")
    journal = ptolab.folder / "dask.csv.journal"
    from_the_fourth = '[ "$1" = run ] && [ "$(wc -l <"$0.points")" -gt 3 ] && '
    victim = cluster.start_worker("victim", from_the_fourth + "sleep 600")
    cluster.start_worker(
        "survivor", from_the_fourth + f"until [ -e '{ptolab.folder}/killed' ]; do sleep 0.05; done"
    )
    sweep = cluster.start_sweep(experiment)

    wait_until(lambda: cluster.points_of("victim") == 4 and finished_points(journal) >= 3, sweep)
    os.killpg(victim.pid, signal.SIGKILL)
    # The workers have copies, as they would on other machines.
    os.rename(ptolab.folder / "study", ptolab.folder / "gone")
    ptolab.write("killed", "")
    assert sweep.wait(300) == 0, cluster.errors()

    assert (ptolab.folder / "dask.csv").read_text() == (ptolab.folder / "local.csv").read_text()
    assert finished_points(journal) == 40 and cluster.points_of("survivor") >= 37
    assert not list(ptolab.folder.glob("survivor.files/**/add.pto"))


def test_on_dask_only_workers_with_our_build_get_points(ptolab, cluster):
    experiment = lay_out(ptolab, many_points(8))
    ptolab("sweep", experiment, "-o", "local.csv")
    stale = f"""[ "$1" = --version ] && {{ '{PROGRAM}' --version | sed 's/sources .*/sources 0/'; exit; }}"""
    cluster.start_worker("stale", stale)
    cluster.start_worker("broken", "echo 'no libsystemc.so' >&2; exit 127")
    cluster.start_worker("rebuilt", f"""[ -e "$0.points" ] && {stale}""")
    sweep = cluster.start_sweep(experiment)
    wait_until(lambda: cluster.errors().count("gets no points") == 3, sweep)
    assert "no libsystemc.so" in cluster.errors() and "sources 0, but this is" in cluster.errors()
    sweep.kill()
    sweep.wait()
    assert finished_points(ptolab.folder / "dask.csv.journal") == 0

    assert cluster.start_sweep(experiment, patience=1).wait(300) == 3
    sweep = cluster.start_sweep(experiment)
    wait_until(lambda: cluster.errors().count("gets no points") == 3, sweep)
    cluster.start_worker("late", "")
    assert sweep.wait(300) == 0, cluster.errors()
    assert (ptolab.folder / "dask.csv").read_text() == (ptolab.folder / "local.csv").read_text()
    assert [cluster.points_of(name) for name in ("stale", "broken", "rebuilt", "late")] == [0, 0, 1, 8]


def test_on_dask_a_chip_may_not_extend_a_file_of_the_worker(ptolab):
    experiment = lay_out(ptolab, many_points(1))
    ptolab.write(
        "study/chips/slow.toml", f'version = 1\nextends = "{ptolab.folder}/study/chips/parent.toml"\n'
    )
    assert (
        "give a path relative" in ptolab("sweep", experiment, "--scheduler", "127.0.0.1:0", status=2).stderr
    )
