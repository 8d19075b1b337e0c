"""Sweeps as data for a paper: what a row holds, dictionaries, the three views and the page."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import ptolab
from ptolab import designs, plot

PROGRAM = Path(os.environ.get("PTOLAB", Path(__file__).parents[2] / "build" / "ptolab")).resolve()
GELU, SIZES = ptolab.example("gemm_gelu.onnxtxt"), {"m": 256, "n": 256, "k": 128}
WIDE = {"name": "wide one", "extends": "910b2", "vector_cores_per_cube": 4, "memory": {"hbm_gb_s": 100}}


def command(folder, *words, status=0):
    done = subprocess.run([PROGRAM, *words], cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def swept(folder):
    kernels = [
        {"file": GELU, "shapes": [SIZES]},
        {
            "file": ptolab.example("attention.onnxtxt"),
            "dims": {"heads": 1, "tokens": 256},
            "set": {"split_keys": 2},
        },
        {"file": ptolab.example("add.pto"), "args": {"n": np.int64(1 << 20)}, "blocks": 16},
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        experiment = {"kernels": kernels, "chips": ["910b2", WIDE], "tune": [False, True], "budget": 3}
        return ptolab.sweep(experiment, output="study.csv")


@pytest.fixture
def made_up():
    """time = work / cores, and 3 us more on slow memory."""
    rows = [
        {"file": file, "chip": "x", "chip_set.cores": cores, "chip_set.memory": memory}
        | {"time_us": work / cores + 3 * (memory == "slow" and file == "b.pto")}
        for file, work in [("a.pto", 8), ("b.pto", 4)]
        for cores in (1, 2, 4)
        for memory in ("slow", "fast")
    ]
    yield pd.DataFrame(rows)
    pyplot.close("all")


def test_every_row_explains_its_time_tuned_or_not(swept):
    assert list(swept["status"]) == ["ok"] * 12 and list(swept["chip"].unique()) == ["910b2", "wide one"]
    assert swept[["vector.V", "bytes_read", "hbm_bytes", "bound_by", "bottleneck"]].notna().all(axis=None)
    assert (swept["bound_us"] <= swept["time_us"]).all()
    assert swept["time_us"].between(swept["interval_low_us"], swept["interval_high_us"]).all()
    shares = swept.filter(regex=r"^(cube|vector)\.|_use$|_share$").fillna(0)
    assert shares.shape[1] == 13 and shares.le(1).all(axis=None)
    add = swept[swept["kernel"] == "add"]
    assert set(add["bytes_read"]) == {4 << 20} and set(add["bytes_written"]) == {2 << 20}
    assert set(add[add["chip"] == "wide one"]["bottleneck"]) == {"HBM"}
    assert set(swept["chip.vector_cores"]) == {48, 96}


def test_each_command_gives_its_row_again(swept, folder):
    for row in swept.to_dict("records"):
        program, verb, *words = shlex.split(row["command"])
        assert (program, verb) == ("ptolab", "run")
        again = json.loads(command(folder, verb, "--json", *words).stdout)
        assert again["time_us"] == pytest.approx(row["time_us"], rel=1e-9)
        assert again["memory"]["hbm_bytes"] == pytest.approx(row["hbm_bytes"])


def test_the_settings_and_a_chip_as_a_dictionary_do_too(swept):
    row = swept[(swept["kernel"] == "gemm_gelu") & swept["tune"]].iloc[-1]
    options = {"set": row["settings"], "sync": row["sync"], "memory": row["memory"]}
    run = ptolab.run(GELU, dim=SIZES, chip=WIDE, **options)
    assert (run.report["chip"], run.time_us) == ("wide one", row["time_us"])
    assert ptolab.chip_parameters(WIDE)["value"]["vector_cores"] == 96


def test_no_cell_of_one_task_is_forced_on_the_others(swept):
    for row in swept[swept["kernel"] == "attention"].to_dict("records"):
        options = {name: row[name] for name in ("sync", "memory", "buffers", "blocks") if pd.notna(row[name])}
        chip, sizes = WIDE if row["chip"] == "wide one" else "910b2", {"heads": 1, "tokens": 256}
        run = ptolab.run(
            ptolab.example("attention.onnxtxt"), dim=sizes, chip=chip, set=row["settings"], **options
        )
        assert run.report["tasks"] == 2 and run.time_us == pytest.approx(row["time_us"], rel=1e-12)


def test_chips_by_name_leave_no_file_behind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chips = {"base": {}, "vector": {"vector_cores": 96}, "slow": {"extends": "910b4", "clock_mhz": 500}}
    table = ptolab.sweep({"kernels": [GELU], "dims": SIZES, "chips": chips})
    assert list(table["chip"]) == list(chips) and list(table["extends"]) == ["910b2", "910b2", "910b4"]
    assert list(designs.speedup(table).index) == list(chips) and not list(tmp_path.iterdir())
    with pytest.raises(ptolab.InputError, match="no key 'chipz'"):
        ptolab.sweep({"kernels": [GELU], "chipz": chips})
    with pytest.raises(ptolab.InputError, match="two chips have the name wide one"):
        ptolab.sweep({"kernels": [GELU], "chips": [WIDE, WIDE | {"clock_mhz": 9}]})


def test_speedups(made_up):
    gains = designs.speedup(made_up)
    assert list(gains.columns) == ["a", "b", "geometric mean"]
    assert list(gains.loc["cores=4 memory=fast"]) == pytest.approx([4, 7, 28**0.5])
    assert list(designs.speedup(made_up, {"memory": "slow"})["b"]) == pytest.approx(
        [1, 7 / 4, 1, 5 / 2, 1, 4]
    )
    with pytest.raises(ptolab.InputError, match="there are: 1, 2, 4"):
        designs.speedup(made_up, "cores=3")


def test_sensitivity(made_up):
    rows = designs.sensitivity(made_up).set_index(["problem", "factor"])
    assert list(rows.loc["a", "cores"][["speedup", "elasticity", "pairs"]]) == pytest.approx([4, 1, 2])
    assert list(rows.loc["b", "cores"][["least", "most"]]) == pytest.approx([7 / 4, 4])
    assert list(rows.loc["b", "memory"][["low", "high"]]) == ["slow", "fast"]


def test_the_front_is_what_nothing_beats():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"chip": [f"c{i}" for i in range(60)], "area": rng.integers(1, 9, 60)})
    table["time_us"] = rng.integers(1, 4, 60) + 24 // table["area"]
    front = designs.pareto(table, "area")["on_front"]
    for chip, area, time in table.to_numpy():
        no_worse = (table["area"] <= area) & (table["time_us"] <= time)
        assert front[chip] == (not (no_worse & ((table["area"] < area) | (table["time_us"] < time))).any())
    assert designs.pareto(table, dict(zip(table["chip"], table["area"], strict=True)))["on_front"].equals(
        front
    )


def test_a_design_does_not_win_by_lacking_a_problem(made_up):
    made_up.loc[5, "time_us"] = np.nan
    assert not designs.pareto(made_up, "cores")["on_front"]["cores=4 memory=fast"]


def test_a_formula(made_up):
    table = made_up.assign(**{"mm² each": 3})
    costs = designs.pareto(table, "max(2, cores) * `mm² each` + 2**-1 * log2(chip_set.cores)")["cost"]
    assert sorted(set(costs)) == [6, 6.5, 13]


@pytest.mark.parametrize(
    "cost",
    [
        "open('made', 'w')",
        "cores.__class__",
        "[cores][0]",
        "cores ^ 2",
        "9**9**9",
        "corse",
        "1 +",
        "file",
        "-" * 1999 + "1",
    ],
    ids=lambda cost: cost[:20],
)
def test_anything_else_is_refused_and_never_run(made_up, cost, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ptolab.InputError):
        designs.pareto(made_up, cost)
    assert not list(tmp_path.iterdir())


def test_long_names_stay_inside_the_pictures(made_up):
    table = made_up.assign(file="a $long$ name of a folder/" * 4 + made_up["file"] + ".txt")
    table["chip_set.memory"] += "_and_a_very_long_word" * 6
    for ax in (plot.speedup(table), plot.sensitivity(table), plot.pareto(table, "cores" + " + cores" * 30)):
        ax.figure.canvas.draw()
        drawn, page = ax.figure.get_tightbbox(), ax.figure.bbox_inches.padded(0.02)
        assert page.contains(*drawn.min) and page.contains(*drawn.max) and ax.get_position().width > 0.3


def test_the_page_of_a_sweep_is_no_tuning(swept, folder):
    command(folder, "report", "study.csv", "--cost", "cube_cores + vector_cores", "--against", "chip=910b2")
    page = (folder / "report.html").read_text()
    assert re.findall(r'<img alt="(\w+)', page) == ["Speed", "Sensitivity", "Pareto", "Busy"]
    assert "3 problem(s) on 4 design(s)" in page and "Tuning" not in page
    assert "no column 'area'" in command(folder, "report", "study.csv", "--cost", "area", status=2).stderr


def test_a_report_takes_tables_and_escapes_them(made_up):
    tuning = ptolab.tune(ptolab.example("add.pto"), {"n": 16384}, buffers=1, memory="spread")
    page = ptolab.report(made_up.assign(file=made_up["file"] + "<script>"), tuning.candidates)
    assert "2 problem(s) on 6 design(s)" in page and "Tuning of add.pto" in page and "<script>" not in page
