"""profile and compare, against Python's csv module and the textbook formulas."""

import csv
import io
import itertools
import json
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
