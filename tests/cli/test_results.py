"""profile and compare, against Python's csv module and the textbook formulas."""

import csv
import io
import itertools
import json
import math
import os
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT

PUBLISHED = ROOT / "experiments" / "validate" / "published.csv"
SUMMARY = """\
Device_id,Op Name,OP Type,Task Type,Task Start Time(us),Task Duration(us),Block Dim,Input Shapes,\
aicore_time(us),aic_mac_time(us),aic_fixpipe_time(us),aiv_time(us),aiv_vec_time(us),aiv_mte2_time(us)
0,gemm,MatMul,AI_CORE,1700000000000001.125\t,1234.567,24,\"\"\"64,32;32,16\"\"\",1200.5,1000.25,3.5,0.0,0.0,0.0
0,add,Add,AI_VECTOR_CORE,1700000000002000.250\t,6.28,48,\"\"\"4096\"\"\",0.0,0.0,0.0,5.125,0.25,4.5
0,all_reduce,hcom,HCCL,1700000000003000.500\t,1.250,0,N/A,N/A,N/A,N/A,N/A,N/A,N/A
0,lost,Add,AI_VECTOR_CORE,1700000000004000.750\t,N/A,48,N/A,N/A,N/A,N/A,N/A,N/A,N/A
"""


def write_rows(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\r\n").writerows(rows)
    return text.getvalue()


def as_spreadsheet(text):
    """All at once: BOM, CRLF, semicolons, decimal commas, a title, empty rows, capitals, other order."""
    header, *rows = csv.reader(io.StringIO(text))
    width = len(header)
    rows = [
        [re.sub(r"^(\d+)\.(\d+)\s*$", r"\1,\2", cell) for cell in row] + [""] * (width - len(row))
        for row in rows
    ]
    title, empty = [""] * (width - 1) + ["Profile, 3 March"], [""] * width
    table = [title, empty, [cell.upper() for cell in header], rows[0], empty, *rows[1:], empty]
    return "\ufeff" + write_rows([row[::-1] for row in table], ";")


def records(ptolab, path):
    return ptolab.json("profile", path)["records"]


def test_a_summary_gives_durations_and_pipes(ptolab):
    gemm, add, reduce = records(ptolab, ptolab.write("op_summary_1.csv", SUMMARY))
    assert [(each["name"], each["time_us"]) for each in (gemm, add, reduce)] == [
        ("gemm", 1234.567),
        ("add", 6.28),
        ("all_reduce", 1.25),
    ]
    assert gemm["pipes_us"] == {"cube_m": 1000.25, "cube_fix": 3.5}
    assert add["pipes_us"] == {"vector_v": 0.25, "vector_mte2": 4.5}
    assert (gemm["blocks"], gemm["shapes"], gemm["source"]) == (24, "64,32;32,16", "measured")


def test_a_spreadsheet_and_our_own_table_read_the_same(ptolab):
    plain = records(ptolab, ptolab.write("plain.csv", SUMMARY))
    assert records(ptolab, ptolab.write("saved.csv", as_spreadsheet(SUMMARY))) == plain
    ptolab("profile", "plain.csv", "-o", "ours.csv")
    assert records(ptolab, "ours.csv") == plain


def test_one_number_has_one_kind_of_group_mark(ptolab):
    text = "Name;Start Time(us);Duration(us)\nadd;17.5;1 580,312\n"
    assert records(ptolab, ptolab.write("grouped.csv", text))[0]["time_us"] == 1580.312


def test_a_single_operator_has_the_mean_of_its_cores(ptolab, tmp_path):
    (tmp_path / "OPPROF_1").mkdir()
    ptolab.write(
        "OPPROF_1/OpBasicInfo.csv", "Op Name,Op Type,Task Duration(us),Block Dim,\ngemv,mix,20.5,1,\n"
    )
    ptolab.write(
        "OPPROF_1/PipeUtilization.csv",
        "block_id,sub_block_id,aic_time(us),aic_cube_time(us),aiv_time(us),aiv_vec_time(us),\n"
        "0,cube0,2.5,1.5,N/A,N/A,\n0,vector0,NA,NA,18,4,\n0,vector1,N/A,N/A,16,8,\n",
    )
    [record] = records(ptolab, ".")
    assert (record["time_us"], record["vector_us"], record["pipes_us"]) == (
        20.5,
        17,
        {"cube_m": 1.5, "vector_v": 6},
    )
    assert "name its folder" in ptolab("profile", "OPPROF_1/PipeUtilization.csv").stderr


@pytest.mark.parametrize(
    "text",
    [
        "48 -1 196352 0 # 12345.6\n1 1 2 0 # 1.79769e+308\n24 24 7 0 # 1.23457e+06\n",
        '\ufeffSearch #2\r\n\r\n"48 -1 196352 0 # 12345,6";\r\n;\r\n24;24;7;0;#;1,23457E+06\r\n',
    ],
)
def test_a_search_file_is_in_nanoseconds(ptolab, text):
    found = records(ptolab, ptolab.write("graph_search.txt", text))
    assert [each["name"] for each in found] == ["48 -1 196352 0", "24 24 7 0"]
    assert [each["time_us"] for each in found] == pytest.approx([12.3456, 1234.57])


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "not a profiler's file"),
        ("Name,Duration(us)\nadd,fast\n", "bad.csv:2:1: error: Duration(us) must be a number"),
        ("Name,Duration(us)\nadd,-1\n", "must be from 0"),
        ('Name,Duration(us)\nadd,"1,234"\n', "could be a decimal mark or group thousands"),
        (SUMMARY[:-30], "cut short"),
        ("1 2 # 3\n1 2 3 # 4\n", "bad.csv:2:1: error: this tiling has 3 words"),
        ("1 2 # soon\n1 3 # 4\n", "bad.csv:1:1: error: expected 32-bit"),
        ("format_version,name,time_us\n2,add,1\n", "version 2 is not supported"),
        ("PK\3\4", "save the sheet as CSV"),
    ],
)
def test_bad_profiles_are_refused_by_cause(ptolab, text, message):
    assert message in ptolab("profile", ptolab.write("bad.csv", text), status=2).stderr


def test_a_row_that_lost_a_field_is_reported(ptolab):
    done = ptolab("profile", ptolab.write("short.csv", SUMMARY.replace("6.28,", "")))
    assert "short.csv:3: this row lacks a field" in done.stderr


@pytest.mark.skipif("PROFILER_DIR" not in os.environ, reason="PROFILER_DIR names no folder of real profiles")
def test_real_profiles(ptolab):
    tested = 0
    for path in Path(os.environ["PROFILER_DIR"]).rglob("*.csv"):
        rows = [
            row for row in csv.DictReader(path.open()) if "Task Duration(us)" in row or "Duration(us)" in row
        ]
        found = records(ptolab, path)
        assert [(each["name"], each["time_us"]) for each in found] == [
            (row.get("Op Name") or row["Name"], float(row.get("Task Duration(us)") or row["Duration(us)"]))
            for row in rows
        ]
        for record, row in zip(found, rows, strict=True):
            if row.get("aiv_mte2_time(us)", "N/A") != "N/A" and float(row["aiv_time(us)"]) > 0:
                assert record["pipes_us"]["vector_mte2"] == float(row["aiv_mte2_time(us)"])
        assert records(ptolab, ptolab.write("saved.csv", as_spreadsheet(path.read_text()))) == found
        tested += len(found)
    assert tested > 0


def table(ptolab, name, times):
    return ptolab.write(name, write_rows([("name", "time_us"), *times.items()]))


def test_errors_recall_regret_and_unmatched_rows(ptolab):
    simulated = table(ptolab, "simulated.csv", {"a": 9, "b": 11, "c": 30, "d": 40, "e": 50})
    measured = table(ptolab, "measured.csv", {"d": 11, "c": 30, "b": 10, "a": 12, "f": 1})
    result = ptolab.json("compare", simulated, measured, "--topn", 2)
    assert {row["name"]: round(row["error_percent"]) for row in result["rows"]} == {
        "a": -25,
        "b": 10,
        "c": 0,
        "d": 264,
    }
    assert result["mean_error_percent"] == pytest.approx((25 + 10 + 100 * 29 / 11) / 4)
    assert (result["pick"], result["best"], result["topn_recall"]) == ("a", "b", 0.5)
    assert result["regret_percent"] == pytest.approx(20)
    assert [row["name"] for row in result["unmatched_simulated"] + result["unmatched_measured"]] == ["e", "f"]
    for option, passes, fails in [
        ("--max-mean-error", 75, 74),
        ("--max-error", 264, 263), ("--max-regret", 21, 19), ("--max-unmatched", 2, 1),
        ("--min-kendall", 0, 0.1), ("--min-spearman", 0, 0.3), ("--min-recall", 0.5, 0.6),
    ]:  # fmt: skip
        ptolab("compare", simulated, measured, "--topn", 2, option, passes)
        assert "missed" in ptolab("compare", simulated, measured, "--topn", 2, option, fails, status=1).stderr


@pytest.mark.parametrize("levels", [3, 10, 1000])
def test_rank_agreement_with_ties(ptolab, rng, levels):
    x = rng.integers(1, levels + 1, 60)
    y = x + rng.integers(0, levels, 60)
    result = ptolab.json(
        "compare", table(ptolab, "x.csv", dict(enumerate(x))), table(ptolab, "y.csv", dict(enumerate(y)))
    )
    a, b = (np.array([np.sign(p - q) for p, q in itertools.combinations(v, 2)]) for v in (x, y))
    assert result["kendall_tau"] == pytest.approx(a @ b / np.sqrt((a @ a) * (b @ b)))
    ranks = [[(v < each).sum() + (v == each).sum() / 2 for each in v] for v in (x, y)]
    assert result["spearman_rho"] == pytest.approx(np.corrcoef(ranks)[0, 1])


def test_a_run_joins_a_profile_by_name_with_pipes_and_a_median(ptolab):
    run = ptolab.json("run", ptolab.example("add"), "--arg", "n=65536")
    launches = [("add", time, 1, 0.5) for time in (5, 100, 4)]
    ptolab.write(
        "profile.csv", write_rows([("Name", "Duration(us)", "aiv_time(us)", "aiv_vec_time(us)"), *launches])
    )
    result = ptolab.json("compare", ptolab.write("run.json", json.dumps(run)), "profile.csv")
    [row] = result["rows"]
    assert (row["simulated_us"], row["measured_us"], row["launches"]) == (run["time_us"], 5, 3)
    assert row["pipes"]["vector_v"]["simulated_us"] == run["cores"]["vector"]["pipes"]["V"]["busy_us"]
    assert result["kendall_tau"] is None
    assert (
        "needs two different times"
        in ptolab("compare", "run.json", "profile.csv", "--min-kendall", 0, status=1).stderr
    )
    assert "give the simulated results first" in ptolab("compare", "profile.csv", "run.json", status=2).stderr


LAUNCH_FACTS = [
    ("Input Shapes", "8,64", "8,128"),
    ("Input Data Types", "FLOAT16", "DT_BF16"),
    ("Input Formats", "ND", "FRACTAL_NZ"),
    ("Output Shapes", "8", "64"),
    ("Output Data Types", "INT8", "INT32"),
    ("Block Dim", "8", "16"),
    ("chip", "910b2", "910b3"),
    ("arguments", "m=1 n=64", "n=128 m=1"),
]


@pytest.mark.parametrize("column, first, second", LAUNCH_FACTS)
def test_unlike_launches_share_no_median_and_do_not_join(ptolab, column, first, second):
    launches = [("k", 4, first), ("k", 90, second), ("k", 6, first)]
    ptolab.write("both.csv", write_rows([("Name", "Duration(us)", column), *launches]))
    lines = ptolab("profile", "both.csv").stdout.splitlines()[2:]
    assert [line.split()[:2] for line in lines] == [["1", "90.000"], ["2", "5.000"]]
    assert (
        "unlike launches" in ptolab("compare", table(ptolab, "k.csv", {"k": 5}), "both.csv", status=2).stderr
    )
    assert "unlike launches" in ptolab("compare", "k.csv", "both.csv", "--key", "name", status=2).stderr

    def simulated(*rows):
        return ptolab.write("simulated.csv", write_rows([("name", "time_us", column), *rows]))

    result = ptolab.json("compare", simulated(("k", 99, second), ("k", 4, first)), "both.csv")
    assert [(row["simulated_us"], row["measured_us"]) for row in result["rows"]] == [(4, 5), (99, 90)]
    assert len({row["name"] for row in result["rows"]}) == 2

    ptolab.write("one.csv", write_rows([("Name", "Duration(us)", column), ("k", 5, first), ("j", 7, first)]))
    assert "no launch in common" in ptolab("compare", simulated(("k", 5, second)), "one.csv", status=2).stderr
    partly = ["compare", simulated(("k", 5, second), ("j", 7, first)), "one.csv"]
    assert ptolab.json(*partly)["count"] == 1
    assert "cannot be judged" in ptolab(*partly, "--max-error", 50, status=1).stderr


def test_other_spellings_of_one_launch_join(ptolab):
    ptolab.write("a.csv", "name,time_us,shapes,dtypes,chip,arguments\nk,5,8x64,f16;i32,Ascend910B2,n=1e3\n")
    ptolab.write(
        "b.csv",
        'name,time_us,Input Shapes,dtypes,chip,arguments\nk,4,"8,64",FLOAT16;DT_INT32,910b2,n=1000 m=1\n',
    )
    assert ptolab.json("compare", "a.csv", "b.csv")["bias_percent"] == 25


def test_searches_of_two_kernels_do_not_join(ptolab):
    for name, size in [("softmax", "rows=8"), ("add", "n=64")]:
        ptolab("tune", ptolab.example(name), "--arg", size, "--sync", "minimal", "-o", f"{name}.csv")
    assert "file softmax.pto" in ptolab("compare", "add.csv", "softmax.csv", status=2).stderr


def test_the_points_of_sweeps_join_one_by_one(ptolab):
    for name, sizes in [("a", [4096, 999999]), ("b", [999999, 77, 4096])]:
        experiment = f'kernels = "{ptolab.example("add")}"\narg.n = {sizes}\nchip_set.clock_mhz = [900, 1800]'
        ptolab("sweep", ptolab.write(f"{name}.toml", experiment))
    result = ptolab.json("compare", "a.csv", "b.csv")
    assert (result["count"], result["worst_error_percent"], len(result["unmatched_measured"])) == (4, 0, 2)


def test_a_row_that_lost_a_field_is_in_no_median(ptolab):
    whole = SUMMARY.splitlines()[2]
    ptolab.write("short.csv", SUMMARY + whole.replace("6.28,", "") + "\n")
    [row] = ptolab.json("compare", table(ptolab, "add.csv", {"add": 6}), "short.csv")["rows"]
    assert (row["measured_us"], row["launches"]) == (6.28, 1)


@pytest.mark.parametrize(
    "measured, regret, recall",
    [("bcd", None, None), ("acd", 0, None), ("a", None, None), ("ab", 0, None), ("abd", 0, 1)],
)
def test_picks_are_judged_only_if_they_were_measured(ptolab, measured, regret, recall):
    times = {"a": 1, "b": 2, "c": 3, "d": 4}
    files = table(ptolab, "s.csv", times), table(ptolab, "m.csv", {name: times[name] for name in measured})
    compare = ["compare", *files, "--topn", 2]
    result = ptolab.json(*compare)
    assert (result["pick"], result["regret_percent"], result["topn_recall"]) == ("a", regret, recall)
    for figure, threshold in [(regret, ["--max-regret", 1000]), (recall, ["--min-recall", 0])]:
        done = ptolab(*compare, *threshold, status=int(figure is None))
        assert ("cannot be judged" in done.stderr) == (figure is None)


def test_validate_misses_a_threshold_without_a_scored_case(ptolab):
    gate = ["validate", "--only", "add/a2/case4", "--max-error", 99]
    assert "cannot be judged" in ptolab.json(*gate, status=1)["missed"][0]
    assert "cannot judge" in ptolab(*gate, "--emit", status=2).stderr


@pytest.mark.parametrize("key", ["name", "rows"])
@pytest.mark.parametrize(
    "saved",
    [
        ',time_us\n"2,048",8\n0.5,3\n',
        ',time_us\n"2,048",8\n.50,3.0\n',
        ";time_us\n2.048;8,0\n0,5;3\n",
        ",time_us\n2.048E+03,8\n5e-1,3\n",
        ",time_us\n2048.0,8\n0.5,3\n",
    ],
)
def test_keys_that_are_equal_numbers_join(ptolab, key, saved):
    ptolab.write("a.csv", f"{key},time_us\n2048,10\n0.5,3\n")
    ptolab.write("b.csv", key + saved)
    options = ["--max-unmatched", 0, *(["--key", key] if key != "name" else [])]
    assert ptolab.json("compare", "a.csv", "b.csv", *options)["worst_error_percent"] == 25
    assert ptolab.json("compare", "b.csv", "a.csv", *options)["worst_error_percent"] == pytest.approx(20)


def test_keys_that_only_look_like_equal_numbers_stay_apart(ptolab):
    times = {"1.1": 1, "1.10": 2, "64,32": 3, "64,320": 4, 2**60: 5, 2**60 + 1: 6}
    result = ptolab.json("compare", table(ptolab, "a.csv", times), table(ptolab, "b.csv", times))
    assert (result["count"], result["worst_error_percent"]) == (6, 0)


@pytest.mark.parametrize("blocks", [20, 41, 80, 90])
def test_pipes_count_as_the_profiler_counts_them(ptolab, tmp_path, blocks):
    """Each block does one tile, so the vector pipe's time is one block's for each wave on the 40 cores."""
    add = ptolab.example("add")

    def run(count):
        return ptolab.json("run", add, "--chip", "910b3", "--blocks", count, "--arg", f"n={16384 * count}")

    one, whole = run(1)["cores"]["vector"]["pipes"]["V"]["busy_us"], run(blocks)
    expected = pytest.approx(one * math.ceil(blocks / 40))
    ptolab.write("run.json", json.dumps(whole))
    (tmp_path / "op").mkdir()
    ptolab.write(
        "op/OpBasicInfo.csv", f"Op Name,Task Duration(us),Block Dim\nadd,{whole['time_us']},{blocks}\n"
    )
    cores = [(block, "vector0", 2 * one, one) for block in range(blocks)]
    header = ("block_id", "sub_block_id", "aiv_time(us)", "aiv_vec_time(us)")
    ptolab.write("op/PipeUtilization.csv", write_rows([header, *cores]))
    ptolab("profile", "op", "-o", "op.csv")
    for measured in ("op", "op.csv"):
        pipe = ptolab.json("compare", "run.json", measured)["rows"][0]["pipes"]["vector_v"]
        assert (pipe["simulated_us"], pipe["measured_us"]) == (expected, expected)

    columns = "name,kernel,chip,blocks,settings,time_us,vector_v_us\n"
    columns += f"add,{add},910b3,{blocks},n={16384 * blocks},9,1\n"
    [case] = ptolab.json("validate", "--measurements", ptolab.write("m.csv", columns))["cases"]
    assert case["simulated"]["detailed"]["pipes_us"]["vector_v"] == expected
    assert ptolab.json("compare", "m.csv", "op")["rows"][0]["pipes"]["vector_v"]["measured_us"] == expected

    without_chip = ptolab.json("compare", ptolab.write("s.csv", "name,time_us,vector_v_us\nadd,9,1\n"), "op")
    assert ("vector_v" in without_chip["pipes"]) == (
        len({math.ceil(blocks / cores) for cores in (40, 48, 64)}) == 1
    )


def test_counters_that_outlast_their_task_are_left_out(ptolab):
    rows = [("mm", 8, 7, 6, 7.5, 2), ("mm", 8, 7, 6, 900, 800), ("mm", 8, 7, 70, 7.5, 2)]
    header = "Name,Duration(us),aicore_time(us),aic_mac_time(us),aiv_time(us),aiv_vec_time(us)\n"
    result = ptolab.json("profile", ptolab.write("p.csv", header + write_rows(rows)))
    assert [each["pipes_us"] for each in result["records"]] == [
        {"cube_m": 6, "vector_v": 2},
        {"cube_m": 6},
        {"vector_v": 2},
    ]
    assert sorted(note.split(": ")[0] for note in result["notes"]) == ["p.csv:3", "p.csv:4"]


def test_ratios_without_times_name_the_busiest_pipe_and_make_up_no_time(ptolab):
    header = (
        "Name,Duration(us),aicore_time(us),aic_total_cycles,aic_mac_time(us),aic_mac_ratio,aic_mte1_ratio"
    )
    ptolab.write("p.csv", header + "\nmm,8,0,5000,0,0.75,0.25\n")
    [record] = records(ptolab, "p.csv")
    assert (record["pipes_us"], record["cube_cycles"]) == ({}, 5000)
    assert record["pipe_ratios"] == {"cube_m": 0.75, "cube_mte1": 0.25}
    assert "cube_m 75%" in ptolab("profile", "p.csv", "-o", "ours.csv").stdout
    assert records(ptolab, "ours.csv") == [record]


def test_two_tables_of_one_run_count_once(ptolab, tmp_path):
    (tmp_path / "run").mkdir()
    ptolab.write("run/op_summary_1.csv", "Op Name,Task Duration(us)\na,1.5\na,2.5\n")
    ptolab.write("run/kernel_details.csv", "Name,Duration(us)\na,1.5\na,2.5\n")
    ptolab.write("run/kernel_details_2.csv", "Name,Duration(us)\na,3.5\n")
    assert [each["time_us"] for each in records(ptolab, "run")] == [1.5, 2.5, 3.5]


@pytest.mark.parametrize("encoding", ["gbk", "shift_jis", "utf-8", "utf-16"])
def test_no_encoding_is_guessed(ptolab, tmp_path, encoding):
    (tmp_path / "p.csv").write_text("Name,Duration(us)\nadd,1\n\u884c\u5217,2\n", encoding=encoding)
    if encoding.startswith("utf"):
        assert records(ptolab, "p.csv")[1]["name"] == "\u884c\u5217"
    else:
        for command in (["profile", "p.csv"], ["compare", "p.csv", "p.csv"]):
            assert "p.csv:3:1: error: this file is not UTF-8" in ptolab(*command, status=2).stderr


def test_calibrate_keeps_the_kernel_of_a_row_that_it_does_not_fit(ptolab, tmp_path):
    text = ptolab.example("add").read_text()
    rows = [f"{role},{ptolab.write(role + '.pto', text)},{role},n=64,3\n" for role in ("fit", "score")]
    ptolab.write("m.csv", "name,kernel,role,settings,time_us\n" + "".join(rows))
    ptolab("calibrate", "--measurements", "m.csv", "--chip", "910b2", "-o", "score.pto", status=2)
    assert (tmp_path / "score.pto").read_text() == text


def test_tables_join_on_other_columns(ptolab):
    ptolab.write("a.csv", "chip,case,time_us\nA2,1,10\nA5,1,20\n")
    ptolab.write("b.csv", "case;chip;task_duration_us\n1;A5;25\n1;A2;10\n")
    assert "give --key" in ptolab("compare", "a.csv", "b.csv", status=2).stderr
    assert ptolab.json("compare", "a.csv", "b.csv", "--key", "chip", "--key", "case")["worst_case"] == "A5/1"


def test_tune_tables_join_by_choices_and_feed_calibrate(ptolab, tmp_path):
    """The "measurements" are those of a chip with slower HBM, which calibrate must find again."""
    tune = ["tune", ptolab.example("add"), "--arg", "n=4000000", "--blocks", 48, "--sync", "minimal"]
    ptolab.write("simulated.json", json.dumps(ptolab.json(*tune, "-o", "simulated.csv")))
    ptolab(*tune, "--chip-set", "memory.hbm_gb_s=900", "-o", "slow.csv")
    assert "not measured" in ptolab("compare", "simulated.csv", "slow.csv", "-o", "fit.csv", status=2).stderr
    ptolab.write("measured.csv", (tmp_path / "slow.csv").read_text().replace("simulated", "measured"))
    result = ptolab.json("compare", "simulated.csv", "measured.csv", "-o", "fit.csv", "--max-unmatched", 0)
    assert result["count"] > 2 and result["bias_percent"] < -10
    assert ptolab.json("compare", "simulated.json", "measured.csv")["rows"] == result["rows"]
    ptolab(
        "calibrate",
        "--measurements",
        "fit.csv",
        "--chip",
        "910b2",
        "--fit",
        "memory.hbm_gb_s",
        "-o",
        "fit.toml",
    )
    fitted = re.search(r"^hbm_gb_s = \{ fitted = ([\d.]+)", (tmp_path / "fit.toml").read_text(), re.MULTILINE)
    assert float(fitted[1]) == pytest.approx(900, rel=0.02)


def test_the_add_ladder_beside_the_published_one(ptolab):
    ptolab.write("ladder.json", json.dumps(ptolab.json("validate", "--only", "add/a2")))
    result = ptolab.json(
        "compare", "ladder.json", PUBLISHED, "--only", "add/a2", "--max-error", 20, "-o", "fit.csv"
    )
    assert [row["measured_us"] for row in result["rows"]] == [
        184.52,
        187.68,
        264.02,
        268.5,
        6909.6,
        1239689.1,
    ]
    assert (result["measured_source"], result["topn_recall"]) == ("measured", 1)
    assert result["pipes"]["vector_mte2"]["count"] == 5
    again = ptolab.json("validate", "--measurements", "fit.csv", "--only", "case6")["cases"][0]
    assert again["simulated"]["detailed"]["time_us"] == result["rows"][0]["simulated_us"]
