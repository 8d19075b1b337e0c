"""The files in tests/released still open whole, also once the compiler and the models have moved on."""

import csv
import ctypes as c
import json
import shutil
import tomllib

import numpy as np
import pytest
from conftest import PROGRAM, ROOT

ADD = ["add.pto", "--arg", "n=40000", "--blocks", 2]
FIXED = ["--sync", "minimal", "--memory", "spread"]


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(ROOT / "tests" / "released" / "v1", tmp_path, dirs_exist_ok=True)
    for source in tmp_path.rglob("*.stored"):
        source.rename(source.with_suffix(""))
    return tmp_path


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def times_of(path):
    return sorted(float(row["time_us"]) for row in rows_of(path))


def leaves(table, prefix=""):
    for key, value in table.items():
        if isinstance(value, dict) and "source" in value:
            yield prefix + key, next(number for basis, number in value.items() if basis != "source")
        elif isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")


def test_a_chip_keeps_every_value(ptolab, stored):
    written = dict(leaves(tomllib.loads((stored / "chip.toml").read_text())))
    read = ptolab.json("chips", "--chip", "chip.toml")["parameters"]
    assert len(written) > 150 and {key: read[key]["value"] for key in written} == written
    report = ptolab.json("run", "add.pto", "--arg", "n=400000", "--blocks", 20, "--chip", "chip.toml")
    assert report["cores"]["vector"]["count"] == 8
    assert report["cycles"] == pytest.approx(1000 * report["time_us"], abs=1)


def test_measurements_are_run_again_with_their_settings(ptolab, stored):
    report = ptolab.json("validate", "--measurements", "measurements.csv")
    ptolab.write("validated.json", json.dumps(report))
    rows = {row["name"]: row for row in ptolab.json("compare", "validated.json", "measurements.csv")["rows"]}
    for written in rows_of(stored / "measurements.csv"):
        choices = [word for choice in written["choices"].split() for word in f"--{choice}".split("=")]
        row = rows[written["name"]]
        assert row["measured_us"] == float(written["time_us"])
        assert row["simulated_us"] == pytest.approx(ptolab.json("run", *ADD, *choices)["time_us"])


@pytest.mark.parametrize("name", ["records.csv", "records.json"])
def test_result_records_keep_their_times_and_pipes(ptolab, name):
    report = ptolab.json("compare", name, "card.csv", "--max-unmatched", 0)
    assert report["simulated_source"] == "measured"
    assert [
        (
            row["name"],
            row["simulated_us"],
            {pipe: each["simulated_us"] for pipe, each in row["pipes"].items()},
        )
        for row in report["rows"]
    ] == [
        ("small", 4.5, {"vector_v": 0.25, "vector_mte2": 1.5}),
        ("large", 12.25, {"vector_v": 1.75, "vector_mte2": 6}),
    ]


def test_candidates_join_those_of_a_new_search(ptolab, stored):
    ptolab("tune", *ADD, *FIXED, "-o", "new.csv")
    rows = ptolab.json("compare", "candidates.csv", "new.csv", "--max-unmatched", 0)["rows"]
    assert sorted(row["simulated_us"] for row in rows) == times_of(stored / "candidates.csv")


def test_a_tuning_table_sets_every_knob(ptolab, stored):
    table = {row["kernel"]: row["settings"] for row in rows_of(stored / "tuned.csv")}
    wanted = {
        f"k{kernel}.{knob}": value
        for kernel, name in enumerate(["MatMul", "Mul+Softmax"])
        for knob, value in (word.split("=") for word in table[name].split())
    }

    def choices(*options):
        report = ptolab.json("run", "layer.onnxtxt", *options)
        return {knob: str(report["choices"][knob]) for knob in wanted}

    assert choices("--tuning-table", "tuned.csv") == wanted != choices()


def test_an_experiment_gives_its_table_again_and_its_journal_is_kept(ptolab, stored):
    before, journal = rows_of(stored / "study.csv"), (stored / "study.csv.journal").read_text()
    ptolab("sweep", "study.toml")
    after = rows_of(stored / "study.csv")
    for old, new in zip(before, after, strict=True):
        assert old.keys() <= new.keys()
        assert all(old[key] == new[key] for key in ("file", "chip", "arg.n", "sync", "blocks", "status"))
        assert float(new["time_us"]) == ptolab.json("run", *ADD, "--sync", old["sync"])["time_us"]
    longer = (stored / "study.csv.journal").read_text()
    assert longer.startswith(journal) and longer.count("\n") == journal.count("\n") + len(after)


def test_a_journal_of_another_build_is_continued_and_gives_no_time(ptolab, stored):
    journal = (stored / "tune.journal").read_text()
    first, second = (ptolab.json("tune", *ADD, *FIXED, "--journal", "tune.journal") for _ in range(2))
    assert first["resumed"] == 0 == second["runs"] and second["resumed"] == first["runs"] >= 4
    assert (stored / "tune.journal").read_text().startswith(journal)


@pytest.mark.parametrize("name", ["add", "layer"])
def test_a_stage_record_is_reproduced_or_names_the_stage_that_has_changed(ptolab, stored, name):
    record = json.loads((stored / f"{name}.record.json").read_text())
    options = ["--buffers", 2] if name == "add" else []
    for stage in record["stages"]:
        knobs = [f"{knob}={value}" for knob, value in stage["options"].items() if knob.startswith("k")]
        options += [word for knob in knobs for word in ("--set", knob)]
    compiled = ptolab("compile", record["source"], *options, "--record", "new.json").stdout
    now = json.loads((stored / "new.json").read_text())["stages"]
    pairs = zip(record["stages"], now, strict=True)
    changed = [old["stage"] for old, new in pairs if old["output"] != new["output"]]

    done = ptolab("compile", "--from-record", f"{name}.record.json", status=2 if "target" in changed else 0)
    if "target" in changed:
        assert f"cannot be reproduced: the {changed[0]} stage differs: " in done.stderr
    else:
        assert done.stdout == compiled
        assert name != "add" or compiled == (stored / "add.compiled").read_text()


def test_a_baseline_is_matched(ptolab, stored):
    (entry,) = json.loads((stored / "baseline.json").read_text())["baselines"]
    report = ptolab.json("run", *ADD, "--baseline", "baseline.json", "--max-slowdown", 100)
    assert report["baseline"]["time_us"] == entry["time_us"]
    slow = ["--chip-set", "launch.fixed_us=50"]
    assert not ptolab.json("run", *ADD, *slow, "--baseline", "baseline.json", status=1)["baseline"]["passed"]


def test_an_exported_search_is_measured_and_serves_only_the_code_that_it_holds(ptolab, stored, card):
    card.set(kernels="buffers=3:4;sync:10")
    records = ptolab.json("measure", "search", "--device", "ascend")["records"]
    exported = rows_of(stored / "search" / "simulated.csv")
    assert [record["hash"] for record in records] == [row["hash"] for row in exported]
    # With a cold L2 the stand-in takes twice as long.
    assert [record["time_us"] for record in records] == pytest.approx([20, 8], rel=0.01)

    tune = ["tune", "add.pto", "--arg", "n=256", "--seed", 1, *FIXED]
    ptolab(*tune, "--shortlist", 9, "--export", "new")
    known = {path.read_text() for path in (stored / "new").rglob("*.pto")}
    held = {row["choices"]: (stored / "search" / row["kernel"]).read_text() for row in exported}
    if changed := [choices for choices, code in held.items() if code not in known]:
        assert f"'{changed[0]}'" in ptolab(*tune, "--import", "search", status=2).stderr
    else:
        ranked = ptolab.json(*tune, "--import", "search")["candidates"]
        assert [each["time_us"] for each in ranked] == sorted(record["time_us"] for record in records)
        assert ranked[0]["choices"]["buffers"] == 3


def test_the_arguments_of_a_replay_reach_their_tasks(ptolab, stored):
    shutil.rmtree(stored / "search")  # It holds other versions of the kernel.
    report = ptolab.json("replay", "deps.json", "--kernels", ".", "--args", "replay_args.json")
    assert report["memory"]["bytes_written"] == 2 * (1000 + 3000)


class Argument(c.Structure):
    _fields_ = (("data", c.c_void_p), ("value", c.c_int64))


class Call(c.Structure):
    """As hw/packed/abi.h had it, since an emitted library holds a copy."""

    _fields_ = (
        ("state", c.POINTER(c.c_void_p)),
        ("graph", c.c_char_p),
        ("graph_bytes", c.c_int64),
        ("arguments", c.POINTER(Argument)),
        ("argument_count", c.c_int32),
        ("card", c.c_int32),
        ("result", c.c_int64),
    )


def test_the_graph_of_an_emitted_library_runs(stored, rng):
    graph = (stored / "layer.cbor").read_bytes()
    x, w, y = (rng.standard_normal(shape).astype(np.float32) for shape in [(32, 64), (64, 16), (32, 16)])
    arguments = (Argument * 3)(*(Argument(each.ctypes.data, each.nbytes) for each in (x, w, y)))
    call = c.CDLL(str(PROGRAM.parent / "libptolab_runtime.so")).ptolab_runtime_call_v1
    call.restype = c.c_char_p
    assert call(c.byref(Call(c.pointer(c.c_void_p()), graph, len(graph), arguments, 3, -1))) is None
    weights = np.exp(x.astype(float) @ w / 4)
    np.testing.assert_allclose(y, weights / weights.sum(-1, keepdims=True), atol=1e-5)
