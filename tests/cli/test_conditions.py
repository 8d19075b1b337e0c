"""--launch and --l2 in every command, and a graph's kernels in a stream."""

import csv
import json
from itertools import pairwise

import numpy as np
import pytest
from conftest import ROOT, THREE_KERNELS

ADD = [ROOT / "experiments" / "kernels" / "add.pto", "--arg", "n=100000", "--blocks", 4]
STREAM = ["--launch", "stream"]
LAYER = [THREE_KERNELS, "--dim", "heads=2", "--dim", "tokens=128"]
# The second kernel reads what the first wrote, under another parameter's number, and an input of its own.
CHAIN = """<ir_version: 10, opset_import: ["" : 23]>
chain (float16[128, 128] x, float16[128, 128] u, float16[128, 128] v) => (float16[128, 128] y) {
  h = MatMul(x, u)
  y = MatMul(h, v)
}"""
ONE_TILE = [
    "--blocks",
    1,
    *(f"--set={knob}=128" for knob in ("tile_m", "tile_n", "panel_k")),
    "--set=split_k=1",
]
MATRIX_BYTES = 128 * 128 * 2


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def stream_cost(fixed_us, per_core_us=0):
    values = {"stream_us": fixed_us, "stream_per_core_us": per_core_us, "stagger_us": 0}
    return [f"--chip-set=launch.{key}={value}" for key, value in values.items()]


@pytest.mark.parametrize(
    "words, launch, l2",
    [
        ("", "single", "cold"),
        ("--l2 dirty", "single", "dirty"),
        ("--launch stream", "stream", "dirty"),
        ("--launch stream --l2 cold", "stream", "cold"),
        ("--l2 cold --launch stream", "stream", "cold"),
        ("--l2 warm --launch single", "single", "warm"),
    ],
)
def test_a_given_l2_wins_and_reports_name_both(ptolab, words, launch, l2):
    run = ptolab.json("run", *ADD, *words.split(), "--auto")
    assert (run["launch"], run["l2"]) == (launch, l2)
    assert f"{launch} launch, {l2} L2" in ptolab("run", *ADD, *words.split()).stdout
    tuning = ptolab.json(
        "tune",
        *ADD,
        *words.split(),
        "--auto",
        "--sync=minimal",
        "--memory=spread",
        "--buffers=auto",
        "-o",
        "all.csv",
    )
    for stated in (tuning, tuning["options"], *rows_of(ptolab.folder / "all.csv")):
        assert (stated["launch"], stated["l2"]) == (launch, l2)
    assert tuning["candidates"][0]["time_us"] == run["time_us"]


def test_what_cannot_be_is_refused_by_name(ptolab):
    assert "single, stream" in ptolab("run", *ADD, "--launch", "many", status=2).stderr
    assert "cold, warm, dirty" in ptolab("run", *ADD, "--l2", "hot", status=2).stderr
    for subject in (ADD, LAYER):
        for option in ("--threads=2", "--policy=fifo", "--profile=all", "--capture=out"):
            said = ptolab("run", *subject, *STREAM, option, status=2).stderr
            assert "--launch stream" in said and option.partition("=")[0] in said
    assert not (ptolab.folder / "out").exists()
    capture = ROOT / "experiments" / "captures" / "synthetic_layer"
    replay = ["replay", capture, "--measured", capture]
    assert "--l2 dirty" in ptolab(*replay, *STREAM, status=2).stderr
    assert ptolab.json(*replay, "--l2", "dirty")["l2"] == "dirty"


@pytest.mark.parametrize("check", [[], ["--no-check"]])
def test_each_kernel_of_a_stream_pays_its_launch(ptolab, check):
    ptolab("compile", *LAYER, "-o", "tasks.pto")
    cheap, dear = (ptolab.json("run", "tasks.pto", *STREAM, *check, *stream_cost(us)) for us in (1, 11))
    count = cheap["tasks"]
    assert count == len(cheap["kernels"]) >= 3 and "aicpu" not in cheap
    assert dear["time_us"] - cheap["time_us"] == pytest.approx(10 * count)
    assert cheap["launch_us"] == pytest.approx(count)
    assert sum(kernel["time_us"] for kernel in cheap["kernels"]) == pytest.approx(cheap["time_us"])
    assert sum(step["time_us"] for step in cheap["critical_path"]) + count == pytest.approx(cheap["time_us"])
    assert cheap["instructions"] == ptolab.json("run", "tasks.pto")["instructions"]


def test_without_l2_a_stream_takes_what_its_kernels_take_alone(ptolab):
    ptolab("compile", ptolab.write("chain.onnxtxt", CHAIN), *ONE_TILE, "-o", "tasks.pto")
    options = [*STREAM, "--chip-set", "effects.l2=false"]
    for kernel in ptolab.json("run", "tasks.pto", *options)["kernels"]:
        alone = ptolab.json("run", "tasks.pto", "--entry", kernel["name"], "--blocks", 1, *options)
        assert kernel["time_us"] == pytest.approx(alone["time_us"])


@pytest.mark.parametrize("l2, hit_rates", [("cold", [0, 0.5]), ("dirty", [0, 0.5]), ("warm", [1, 1])])
def test_a_kernel_finds_in_l2_what_an_earlier_one_wrote_and_nothing_else(ptolab, l2, hit_rates):
    words = ["run", ptolab.write("chain.onnxtxt", CHAIN), *ONE_TILE, "--l2", l2]
    run = ptolab.json(*words, *STREAM)
    assert [kernel["l2_hit_rate"] for kernel in run["kernels"]] == pytest.approx(hit_rates)
    for report in (run, ptolab.json(*words)):
        assert report["memory"]["bytes_read"] == 4 * MATRIX_BYTES
        assert report["memory"]["written_bytes_left_in_l2"] == 2 * MATRIX_BYTES
        assert report["memory"]["write_back_us"] > 0
        assert (report["memory"]["hbm_bytes"] > 3 * MATRIX_BYTES) == (l2 == "dirty")


def test_a_stream_gives_the_graphs_values(ptolab, rng):
    x, u, v = (rng.integers(-1, 2, (128, 128)).astype(np.float16) for _ in range(3))
    y = ptolab.values(ptolab.write("chain.onnxtxt", CHAIN), "y", *STREAM, x=x, u=u, v=v)
    assert np.array_equal(y, x.astype(int) @ u.astype(int) @ v.astype(int))


@pytest.mark.parametrize("check", [[], ["--no-check"]])
def test_a_deadlock_in_a_later_kernel_has_its_line_and_no_time(ptolab, check):
    lines = ptolab("compile", ptolab.write("chain.onnxtxt", CHAIN), *ONE_TILE).stdout.splitlines()
    del lines[max(at for at, line in enumerate(lines) if "set_flag" in line)]
    done = ptolab("run", ptolab.write("tasks.pto", "\n".join(lines)), *STREAM, *check, status=1)
    place, line = done.stderr.splitlines()[:2]
    assert "(chain_k1)" in place and "error: deadlock" in place and "wait_flag[<PIPE_M>, <PIPE_FIX>" in line
    assert "no time is given" in done.stdout


def test_the_trace_has_each_kernels_work_within_its_turn(ptolab):
    run = ptolab.json("run", *LAYER, *STREAM, "--trace", "trace.json")
    events = json.loads((ptolab.folder / "trace.json").read_text())["traceEvents"]
    turns = [event for event in events if event.get("cat") == "task"]
    assert [turn["name"] for turn in turns] == [kernel["name"] for kernel in run["kernels"]]
    assert turns[-1]["ts"] + turns[-1]["dur"] == pytest.approx(run["time_us"], abs=2e-3)
    assert all(a["ts"] + a["dur"] < b["ts"] for a, b in pairwise(turns))
    kinds = {
        each["pid"]: each["args"]["name"].split()[-1] for each in events if each["name"] == "process_name"
    }
    work = [event for event in events if event.get("cat") == "work"]
    within = [[each for each in work if -1e-3 <= each["ts"] - turn["ts"] <= turn["dur"]] for turn in turns]
    assert all(within) and sum(map(len, within)) == len(work)
    assert {kinds[each["pid"]] for each in work if "matmul" in each["name"]} == {"cube"}
    assert {kinds[each["pid"]] for each in work if "texp" in each["name"]} == {"vector"}


def test_a_formula_times_a_stream_too(ptolab):
    words = ["run", ptolab.write("chain.onnxtxt", CHAIN), *ONE_TILE, *STREAM, "--model", "roofline"]
    assert [kernel["l2_hit_rate"] for kernel in ptolab.json(*words)["kernels"]] == pytest.approx([0, 0.5])
    assert "no trace" in ptolab(*words, "--trace", "trace.json", status=2).stderr


def test_a_graph_is_tiled_for_its_launch_and_the_record_says_so(ptolab):
    graph = [ROOT / "experiments" / "graphs" / "add.onnxtxt", "--dim", "n=1000000", "--cache", "cache"]

    def cores(single_us, stream_us, *options):
        costs = [f"--chip-set=launch.per_core_us={single_us}", *stream_cost(1, stream_us)]
        return int(ptolab.json("compile", *graph, *costs, *options)["choices"]["k0.cores"])

    assert cores(100, 0) <= 2 < cores(100, 0, *STREAM)
    assert cores(0, 100, *STREAM) <= 2 < cores(0, 100)
    made = ptolab.json("compile", *graph, *STREAM, "--record", "record.json")
    again = ptolab.json("compile", "--from-record", "record.json")
    assert (again["pto"], again["record_hash"]) == (made["pto"], made["record_hash"])
    ptolab("compile", "--from-record", "record.json", *STREAM, status=2)


def test_a_tuned_row_serves_its_own_launch_mode(ptolab):
    graph = [
        ROOT / "experiments" / "graphs" / "add.onnxtxt",
        "--dim",
        "n=100000",
        "--tuning-table",
        "tuned.csv",
    ]
    for cores, launch in [(5, "single"), (7, "stream")]:
        ptolab("tune", *graph, "--launch", launch, "--set", f"cores={cores}", "--budget", 1)
    assert [row["launch"] or "" for row in rows_of(ptolab.folder / "tuned.csv")] == ["", "stream"]
    assert [ptolab.json("run", *graph, *words)["blocks"] for words in ([], STREAM)] == [5, 7]


def test_a_journal_and_a_baseline_serve_only_their_conditions(ptolab):
    tune = ["tune", *ADD, "--sync", "minimal", "--memory", "spread", "--buffers", 1, "--journal", "journal"]
    run = ["run", *ADD, "--baseline", "baseline.json"]
    for at, words in enumerate([[], ["--l2", "dirty"], STREAM, [*STREAM, "--l2", "cold"]]):
        assert [ptolab.json(*tune, *words)["resumed"] > 0 for _ in range(2)] == [False, True]
        assert at == 0 or "has no time for" in ptolab(*run, *words, status=2).stderr
        ptolab(*run, *words, "--update-baseline")
        assert ptolab.json(*run, *words)["baseline"]["change_percent"] == 0


def test_a_sweep_varies_both_and_states_both(ptolab):
    kernel = f"[[kernels]]\nfile = '{ADD[0]}'\nblocks = 4\nargs.n = 100000\n"
    ptolab("sweep", ptolab.write("study.toml", f"version = 1\nlaunch = ['single', 'stream']\n{kernel}"))
    rows = rows_of(ptolab.folder / "study.csv")
    assert [(row["launch"], row["l2"]) for row in rows] == [("single", "cold"), ("stream", "dirty")]
    assert float(rows[1]["time_us"]) == ptolab.json("run", *ADD, *STREAM)["time_us"]


def test_a_table_of_measurements_states_them(ptolab):
    cases = {
        ",": [],
        "stream,": STREAM,
        ",dirty": ["--l2", "dirty"],
        "Stream,warm": [*STREAM, "--l2", "warm"],
    }
    head = "name,chip,kernel,settings,blocks,time_us,launch,l2\n"
    rows = [f"row{at},910b2,{ADD[0]},n=100000,4,10,{cells}\n" for at, cells in enumerate(cases)]
    report = ptolab.json("validate", "--measurements", ptolab.write("times.csv", head + "".join(rows)))
    times = [case["simulated"]["detailed"]["time_us"] for case in report["cases"]]
    assert times == pytest.approx([ptolab.json("run", *ADD, *words)["time_us"] for words in cases.values()])
    wrong = ptolab.write("wrong.csv", head + rows[1].replace("stream,", "graph,"))
    assert (
        "launch must be one of single, stream" in ptolab("validate", "--measurements", wrong, status=2).stderr
    )


def test_compare_joins_only_like_conditions_and_writes_them(ptolab):
    ptolab.write("run.json", json.dumps(ptolab.json("run", *ADD, *STREAM)))

    def compare(*rows, status=0):
        lines = "".join(f"add,measured,{row}\n" for row in rows)
        table = ptolab.write("card.csv", f"name,source,time_us,launch,l2\n{lines}")
        return ptolab("compare", "run.json", table, "-o", "fit.csv", status=status)

    assert "launch stream, but measured with launch single" in compare("5,single,dirty", status=2).stderr
    for rows in (["5,single,dirty", "7,stream,dirty", "9,stream,cold"], ["6,1,", "7,2,", "8,3,"]):
        compare(*rows)
        [row] = rows_of(ptolab.folder / "fit.csv")
        assert (row["launch"], row["l2"], row["time_us"]) == ("stream", "dirty", "7")
