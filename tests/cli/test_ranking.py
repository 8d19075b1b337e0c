"""The shortlist, and what compare concludes from noisy times. All "measured" times here are made up."""

import csv
import json
import re
import shutil
from collections import Counter

import numpy as np
import pytest
from conftest import ROOT, THREE_KERNELS, Ptolab

SEARCHES = {
    "add": ["kernels/add.pto", "--arg", "n=16777216", "--blocks", 48],
    "softmax": ["kernels/softmax.pto", "--arg", "rows=4096", "--blocks", 48],
    "graph": ["graphs/softmax.onnxtxt", "--dim", "rows=1024", "--dim", "cols=1024"],
}


def variants_in(folder):
    with open(folder / "simulated.csv") as table:
        return [
            {**row, **dict(word.split("=") for word in row["choices"].split())}
            for row in csv.DictReader(table)
        ]


@pytest.fixture(scope="module")
def searches(tmp_path_factory):
    ptolab = Ptolab(tmp_path_factory.mktemp("searches"))
    reports = {}
    for name, (file, *options) in SEARCHES.items():
        reports[name] = ptolab.json(
            "tune", ROOT / "experiments" / file, *options, "--no-check", "--export", name
        )
        shutil.rmtree(ptolab.folder / name / "data")
    return {name: (ptolab.folder / name, report) for name, report in reports.items()}


def against_profile(ptolab, folder, seed, launches=1, price=lambda variant: 1):
    rng = np.random.default_rng(seed)
    rows = [
        f"{each['symbol']},{float(each['time_us']) * price(each) * rng.normal(1, 0.01)}\n"
        for each in variants_in(folder) * launches
    ]
    profile = ptolab.write("op_summary.csv", "Op Name,Task Duration(us)\n" + "".join(rows))
    return ptolab.json("compare", folder / "simulated.csv", profile)


def table(ptolab, name, rows, header="name,time_us"):
    return ptolab.write(name, "\n".join([header, *(",".join(map(str, row)) for row in rows)]))


@pytest.mark.parametrize("name", SEARCHES)
def test_a_shortlist_has_the_fastest_and_spans_the_choices(searches, name):
    folder, report = searches[name]
    variants = variants_in(folder)
    times = [float(each["time_us"]) for each in variants]
    assert times == sorted(times) and times[-1] > 1.05 * times[0]
    assert report["exported"]["span_percent"] == pytest.approx(100 * (times[-1] / times[0] - 1))
    assert times[:2] == [each["time_us"] for each in report["candidates"][:2]]
    assert {each["sync"] for each in variants} >= {"minimal", "pairwise", "barrier"}
    assert len({each["buffers"] for each in variants} - {"auto"}) >= 3
    assert name != "graph" or len({(each["k0.rows"], each["k0.cols"]) for each in variants}) >= 3
    codes = {re.sub(r"//.*", "", (folder / each["kernel"]).read_text()) for each in variants}
    assert len(codes) == len(variants)


def test_a_short_shortlist_still_spans_and_can_be_only_the_fastest(ptolab):
    tune = ["tune", ptolab.example("softmax"), "--arg", "rows=96", "--no-check", "--shortlist", 3]
    ptolab(*tune, "--export", "wide")
    assert len({each["sync"] for each in variants_in(ptolab.folder / "wide")}) > 1
    report = ptolab.json(*tune, "--shortlist-fastest", 3, "--export", "narrow")
    fastest = sorted({each["time_us"] for each in report["candidates"]})[:3]
    assert [float(each["time_us"]) for each in variants_in(ptolab.folder / "narrow")] == fastest
    assert "from 1 to the 3" in ptolab(*tune, "--shortlist-fastest", 4, status=2).stderr


@pytest.mark.parametrize(
    "graph, sizes",
    [
        (ROOT / "experiments/graphs/gemm.onnxtxt", ["m=256", "n=256", "k=1024"]),
        (THREE_KERNELS, ["heads=2", "tokens=64"]),
    ],
)
def test_a_card_sees_depths_that_the_search_would_not_run(ptolab, graph, sizes):
    dims = [f"--dim={size}" for size in sizes]
    report = ptolab.json("tune", graph, *dims, "--budget", 3, "--no-check", "--export", "search")
    assert report["exported"]["values"]["buffers"] >= 2 and report["exported"]["values"]["sync"] >= 3


@pytest.mark.parametrize("launches", [1, 2, 5])
@pytest.mark.parametrize("name", SEARCHES)
def test_noise_alone_is_no_disagreement(ptolab, searches, name, launches):
    results = [against_profile(ptolab, searches[name][0], seed, launches) for seed in range(20)]
    verdicts = Counter(each["verdict"] for each in results)
    assert verdicts["disagrees"] <= 1 and verdicts["agrees"] >= 17
    assert np.mean([each["noise_percent"] for each in results]) == pytest.approx(1, abs=0.2)
    # The model is perfect, so the true time is the simulated one, tau is 1, and there is no error or regret.
    rows = [row for each in results for row in each["rows"]]
    held = [
        row["measured_interval_us"][0] < row["simulated_us"] < row["measured_interval_us"][1] for row in rows
    ]
    assert 0.92 < np.mean(held)
    for key, truth in [
        ("kendall_tau", 0.98),
        ("regret_percent", 0),
        ("bias_percent", 0),
        ("mean_error_percent", 0),
    ]:
        intervals = [each["intervals"][key] for each in results]
        assert sum(low <= truth + 0.1 and truth <= high for low, high in intervals) >= 17, key


@pytest.mark.parametrize(
    "name, kind, is_mispriced",
    [
        ("add", "sync", lambda each: each["sync"] == "barrier"),
        ("add", "buffers", lambda each: each["buffers"] != "1"),
        ("softmax", "sync", lambda each: each["sync"] == "pairwise"),
        ("softmax", "memory", lambda each: each["memory"] == "compact"),
        ("graph", "sync", lambda each: each["sync"] != "minimal"),
    ],
)
def test_a_mispriced_kind_is_named(ptolab, searches, name, kind, is_mispriced):
    for seed, launches in enumerate([1, 1, 3]):
        result = against_profile(
            ptolab, searches[name][0], seed, launches, lambda each: 1.5 * (1.1 if is_mispriced(each) else 1)
        )
        assert (result["verdict"], [each["kind"] for each in result["mispriced"]]) == ("disagrees", [kind])
        for each in result["mispriced"][0]["values"]:
            truth = 100 / (1.65 if is_mispriced({kind: each["value"]}) else 1.5) - 100
            assert each["error_percent"] == pytest.approx(truth, abs=2)
    assert (
        f"misprices {kind}" in ptolab("compare", searches[name][0] / "simulated.csv", "op_summary.csv").stdout
    )


def test_tilings_two_kinds_at_once_and_a_wrong_launch_cost(ptolab, searches):
    def kinds(name, price):
        result = against_profile(ptolab, searches[name][0], 0, 1, price)
        return {each["kind"] for each in result["mispriced"]}, result["follows_time"]

    best = variants_in(searches["graph"][0])[0]
    other = lambda each: any(each[knob] != best[knob] for knob in ("k0.rows", "k0.cols"))  # noqa: E731
    assert kinds("graph", lambda each: 1 + 0.1 * other(each)) == ({"tiling"}, False)
    both = lambda each: 1 + 0.2 * (each["sync"] == "barrier") + 0.1 * (each["memory"] == "compact")  # noqa: E731
    assert kinds("softmax", both) == ({"sync", "memory"}, False)
    assert kinds("softmax", lambda each: 1 + 10 / float(each["time_us"])) == (set(), True)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("factor, share, floor", [(1, 0.3, 0), (1, -0.3, 0), (1.2, 0.5, 0), (1, 0, 1.2)])
def test_an_offset_a_factor_and_a_floor_blame_no_choice(ptolab, searches, name, factor, share, floor):
    least = float(variants_in(searches[name][0])[0]["time_us"])

    def price(each):
        return max(factor * float(each["time_us"]) + share * least, floor * least) / float(each["time_us"])

    results = [against_profile(ptolab, searches[name][0], seed, 1 + seed, price) for seed in range(8)]
    assert sum(each["verdict"] == "disagrees" for each in results) <= 1
    if name == "softmax" and share:
        found = results[-1]["common_error"]
        assert found["factor"] == pytest.approx(factor, abs=0.05)
        assert found["offset_us"] == pytest.approx(share * least, rel=0.2)


def test_a_choice_is_named_beside_an_offset_however_exact_the_times(ptolab, searches):
    folder = searches["softmax"][0]
    rows = [
        (each["symbol"], (float(each["time_us"]) + 40) * (1.1 if each["sync"] == "pairwise" else 1))
        for each in variants_in(folder)
    ]
    for noise in (0.01, 1):
        result = ptolab.json(
            "compare", folder / "simulated.csv", table(ptolab, "m.csv", rows), "--noise", noise
        )
        assert [each["kind"] for each in result["mispriced"]] == ["sync"]
        assert result["common_error"]["offset_us"] == pytest.approx(40, rel=0.15)


def test_choices_that_change_together_are_both_named(ptolab):
    choices = [f"buffers={b} k0.rows={8 // b} memory={m}" for b in (1, 2) for m in "abc"]
    ours = table(ptolab, "s.csv", [(each, 10) for each in choices], "choices,time_us")
    theirs = table(ptolab, "m.csv", zip(choices, [10] * 3 + [12] * 3, strict=True), "choices,time_us")
    [named] = ptolab.json("compare", ours, theirs)["mispriced"]
    assert {named["kind"], *named["or_kinds"]} == {"buffers", "tiling"}


def test_the_spread_decides_whether_the_data_can_rank(ptolab):
    ours = table(ptolab, "s.csv", [("a", 100), ("b", 101), ("c", 102)])
    times = [("a", 102), ("b", 101), ("c", 100)]
    once = ["compare", ours, table(ptolab, "m.csv", times)]
    result = ptolab.json(*once)
    assert (result["verdict"], result["rank_agreement"], result["kendall_tau"]) == ("cannot rank", None, -1)
    assert result["intervals"]["kendall_tau"] == [-1, 1] and result["launches_needed"] > 1
    assert "cannot rank" in ptolab(*once).stdout
    assert "cannot be judged" in ptolab(*once, "--min-agreement", 0, status=1).stderr
    assert "below 0" in ptolab(*once, "--noise", 0, "--min-agreement", 0, status=1).stderr
    assert "--noise must be" in ptolab(*once, "--noise", 101, status=2).stderr

    header = "name,time_us,samples,q1_us,q3_us"
    steady = table(ptolab, "m.csv", [(name, t, 20, t - 0.1, t + 0.1) for name, t in times], header)
    result = ptolab.json("compare", ours, steady)
    assert (result["verdict"], result["noise_source"], result["rank_agreement"]) == (
        "disagrees",
        "repeats",
        -1,
    )
    assert [result["disagreements"][0][key] for key in ("faster", "slower")] == ["c", "a"]
    assert 1.5 < result["intervals"]["regret_percent"][0] < 2 < result["intervals"]["regret_percent"][1] < 2.5
    wrong = table(ptolab, "m.csv", [("a", 100, 20, 101, 99)], header)
    assert "q1_us <= q3_us" in ptolab("compare", ours, wrong, status=2).stderr


def test_a_slow_first_launch_is_not_taken_for_noise(ptolab, rng):
    ours = table(ptolab, "s.csv", [("a", 100), ("b", 104)])
    launches = [(name, t * k) for name, t in [("a", 100), ("b", 104)] for k in [3, *rng.normal(1, 0.005, 9)]]
    result = ptolab.json("compare", ours, table(ptolab, "m.csv", launches), "--min-agreement", 1)
    assert result["noise_percent"] < 1


PROFILE = (
    "Op Name,OP Type,Task Duration(us),Input Shapes,Input Data Types,Output Shapes,Output Data Types\n"
    'up,MatMulV2,9,"64,256;256,512",FLOAT16;FLOAT16,"64,512",FLOAT16\n'
    'gate,MatMulV2,11,"64,256;256,512",FLOAT16;FLOAT16,"64,512",FLOAT16\n'
    'down,MatMulV2,20,"512,512;512,512",FLOAT16;FLOAT16,"512,512",FLOAT16\n'
    'sum,Add,3,"4096;4096",FLOAT;FLOAT,4096,FLOAT\n'
    'pick,GatherV2,4,"100,64;8;1",FLOAT;INT64;INT64,"8,64",FLOAT\n'
    "mine,Unheard,5,4096,FLOAT,4096,FLOAT\n"
)


def times_again(ptolab, measurements):
    cases = ptolab.json("validate", "--measurements", measurements, "--no-baselines")["cases"]
    return {each["name"]: each["simulated"]["detailed"]["time_us"] for each in cases}


def test_a_profile_alone_is_compared_with_our_kernels(ptolab):
    ptolab.write("p.csv", PROFILE)
    chip = ["--chip", "910b3", "--chip-set", "clock_mhz=1650"]
    simulated = {
        each["name"]: each.get("simulated_us")
        for each in ptolab.json("profile", "p.csv", "--simulate", *chip)["records"]
    }
    result = ptolab.json("compare", "p.csv", *chip, "--only", "MatMul", "-o", "fit.csv")
    rows = [(row["simulated_us"], row["measured_us"], row["launches"]) for row in result["rows"]]
    assert rows == [(simulated["up"], 10, 2), (simulated["down"], 20, 1)]
    with open(ptolab.folder / "fit.csv") as written:
        for row, (time_us, *_) in zip(csv.DictReader(written), rows, strict=True):
            conditions = [f"--{key}={row[key]}" for key in ("chip", "launch", "l2")]
            assert ptolab.json("run", row["kernel"], *conditions)["time_us"] == pytest.approx(time_us)

    whole = ptolab.json("compare", "p.csv", *chip, "-o", "all.csv")
    (ptolab.folder / "moved").mkdir()
    for name in ("all.csv", "all_graphs"):
        (ptolab.folder / name).rename(ptolab.folder / "moved" / name)
    assert times_again(ptolab, "moved/all.csv") == pytest.approx(
        {row["name"]: row["simulated_us"] for row in whole["rows"]}
    )
    assert whole["count"] == 4 and "no graph for this type" in whole["unmatched_measured"][0]["reason"]
    assert ptolab.json("compare", "p.csv", "--only", "gate")["rows"][0]["measured_us"] == 11
    for words, cause in [
        (["--only", "Unheard"], "no operator of p.csv can be simulated"),
        (["--only", "nothing"], "no launch with 'nothing'"),
        (["--key", "name"], "only one is given"),
        (["p.csv", *chip], "only one file"),
    ]:
        assert cause in ptolab("compare", "p.csv", *words, status=2).stderr


@pytest.mark.parametrize("source", ["graph", "cpp", "sweep"])
def test_the_table_for_calibrate_runs_what_was_simulated(ptolab, source):
    graph, ours = ROOT / "experiments/graphs/softmax.onnxtxt", "ours.json"
    if source == "graph":
        words = [graph, "--dim=rows=64", "--dim=cols=512", "--dtype=f16", "--set=rows=2"]
    elif source == "cpp":
        (ptolab.folder / "my headers").mkdir()
        shutil.copy(ROOT / "experiments/cpp/swiglu.cc", ptolab.folder / "my headers/body.hpp")
        words = [
            ptolab.write("k.cc", "#include <body.hpp>\n"),
            "-I",
            "my headers",
            "-DTILE=512",
            "--arg=n=8192",
        ]
    if source == "sweep":
        (ptolab.folder / "study").mkdir()
        ptolab(
            "sweep",
            ptolab.write(
                "study/e.toml", f'kernels = "{graph}"\ndim.rows = [64]\ndim.cols = [512]\nset.rows = [1]'
            ),
        )
        ours = "study/e.csv"
    else:
        ptolab.write(ours, json.dumps(ptolab.json("run", *words)))
    [row] = ptolab.json("compare", ours, ours)["rows"]
    (ptolab.folder / "out").mkdir()
    ptolab("compare", ours, table(ptolab, "m.csv", [(row["name"], 9)]), "-o", "out/fit.csv")
    assert times_again(ptolab, "out/fit.csv") == pytest.approx({row["name"]: row["simulated_us"]})
