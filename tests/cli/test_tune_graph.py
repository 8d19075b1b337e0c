"""Tuning a graph's knobs, and the tuning table that carries the result to later commands."""

import pandas as pd
import pytest
from conftest import ROOT, THREE_KERNELS

SOFTMAX = (ROOT / "experiments/graphs/softmax.onnxtxt", "--dim", "rows=200", "--dim", "cols=512")
LAYER = (THREE_KERNELS, "--dim", "heads=2", "--dim", "tokens=128")


def options_of(candidate):
    words = [f"--set={knob}={value}" for knob, value in candidate["settings"].items()]
    return [*words, "--sync", candidate["choices"]["sync"], "--memory", candidate["choices"]["memory"]]


@pytest.mark.parametrize("graph", [SOFTMAX, LAYER])
def test_the_winner_and_the_baselines_are_what_run_gives(ptolab, graph):
    report = ptolab.json("tune", *graph, "--budget", 8, "--topn", 2, "--tuning-table", "table.csv")
    for candidate in report["candidates"]:
        alone = ptolab.json("run", *graph, *options_of(candidate))
        assert (alone["time_us"], alone["record_hash"]) == (candidate["time_us"], candidate["record_hash"])
        assert candidate["checked"]
    best = report["candidates"][0]["time_us"]
    assert best <= report["baselines"]["default"] == ptolab.json("run", *graph)["time_us"]
    assert best <= report["baselines"]["greedy"] == ptolab.json("run", *graph, "--greedy")["time_us"]
    assert ptolab.json("run", *graph, "--tuning-table", "table.csv")["time_us"] == best
    assert all(len(search["tried"]) == 8 < search["fitting"] for search in report["searches"])
    again = ptolab.json("tune", *graph, "--budget", 1, "--tuning-table", "table.csv")
    assert again["baselines"]["table"] == best >= again["candidates"][0]["time_us"]


def test_what_is_fixed_stays_and_the_search_nears_the_best(ptolab):
    fixed = (*SOFTMAX, "--set", "cols=512", "--buffers", 2, "--sync", "minimal", "--memory", "spread")
    everything = ptolab.json("tune", *fixed, "--exhaustive")
    searched = ptolab.json("tune", *fixed)
    assert len(everything["searches"][0]["tried"]) > len(searched["searches"][0]["tried"])
    assert searched["candidates"][0]["time_us"] <= 1.01 * everything["candidates"][0]["time_us"]
    assert {
        (row["settings"]["k0.cols"], row["settings"]["k0.buffers"]) for row in everything["candidates"]
    } == {("512", "2")}


def test_a_table_keeps_other_kernels_and_survives_a_spreadsheet(ptolab):
    ptolab("tune", *SOFTMAX, "--budget", 1, "--set", "rows=3", "--tuning-table", "table.csv")
    ptolab("tune", *SOFTMAX, "--budget", 1, "--chip", "910b4", "--tuning-table", "table.csv")
    table = pd.read_csv(ptolab.folder / "table.csv")
    assert sorted(table["chip"]) == ["910b2", "910b4"]
    table[::-1].to_csv(
        ptolab.folder / "saved.csv", sep=";", decimal=",", encoding="utf-16", lineterminator="\r\n"
    )
    clean, saved = (
        ptolab.json("run", *SOFTMAX, "--tuning-table", name) for name in ("table.csv", "saved.csv")
    )
    assert clean == saved and clean["choices"]["k0.rows"] == "3"
    overridden = ptolab.json("run", *SOFTMAX, "--tuning-table", "table.csv", "--set", "rows=2")
    assert overridden["choices"]["k0.rows"] == "2"


def test_a_search_for_a5_bypasses_l2_only_on_request(ptolab):
    graph = (
        ROOT / "experiments/graphs/add.onnxtxt",
        "--dim",
        "n=4000000",
        "--chip=950pr",
        "--chip-set",
        "memory.l2_bytes=1048576",
    )
    search = ("tune", *graph, "--budget", 12, "--no-check", "--tuning-table", "table.csv")
    asked, plain = ptolab.json(*search, "--set", "l2_bypass=on"), ptolab.json(*search)
    assert asked["candidates"][0]["time_us"] < plain["candidates"][0]["time_us"]
    for report, value in ((asked, "on"), (plain, "off")):
        assert {row["settings"]["k0.l2_bypass"] for row in report["candidates"]} == {value}
    ptolab("compile", *graph, "--tuning-table", "table.csv", "--emit", "cpp")


def test_a_table_keeps_what_people_added(ptolab):
    def tune(rows, *options):
        ptolab(
            "tune", *SOFTMAX, "--budget", 1, "--set", f"rows={rows}", "--tuning-table", "table.csv", *options
        )

    tune(3)
    path = ptolab.folder / "table.csv"
    key = pd.read_csv(path)["key"][0]
    above = 'Our "best" schedules\r\n\r\nOwner;Key;Settings;Format version;Gain\r\n'
    below = f"ask Li first;;;;\r\nWu;{'a' * 32};rows=1;1;1,5\r\n"
    path.write_bytes(f'{above}"Li;\r\nWu";{key};rows=3;1;=E5*2\r\n{below}Total;;;;=SUM(E:E)'.encode())
    tune(2)
    tune(4, "--chip", "910b4")
    text = path.read_bytes().decode()
    assert text.startswith(above[:-2]) and below in text and text.endswith("Total;;;;=SUM(E:E)\r\n")
    table = pd.read_csv(path, sep=";", skiprows=2)
    assert len(table) == 5 and table.loc[0, ["Owner", "Gain"]].tolist() == ["Li;\r\nWu", "=E5*2"]
    for chip, rows in (("910b2", "2"), ("910b4", "4")):
        run = ptolab.json("run", *SOFTMAX, "--chip", chip, "--tuning-table", "table.csv")
        assert run["choices"]["k0.rows"] == rows


@pytest.mark.parametrize("other", ["-o", "--journal", "--topn-file"])
def test_a_table_is_no_other_output(ptolab, other):
    ptolab("tune", *SOFTMAX, "--budget", 1, "--tuning-table", "table.csv")
    before = (ptolab.folder / "table.csv").read_text()
    done = ptolab("tune", *SOFTMAX, "--tuning-table", "table.csv", other, "./table.csv", status=2)
    assert "one file" in done.stderr and (ptolab.folder / "table.csv").read_text() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,time_us\na,1\n", "not a tuning table"),
        (f"format_version,key,settings\n2,{'a' * 32},rows=1\n", "format_version '2'"),
        ("format_version,key,settings\n1,1.2E+31,rows=1\n", "table.csv:2:1: error: a key has 32"),
        (f"format_version,key,settings\n1,{'a' * 32},rows\n", "KNOB=VALUE"),
    ],
)
def test_a_bad_table_is_refused_and_left_alone(ptolab, text, message):
    assert (
        message
        in ptolab("tune", *SOFTMAX, "--tuning-table", ptolab.write("table.csv", text), status=2).stderr
    )
    assert (ptolab.folder / "table.csv").read_text() == text


def test_check_and_sweep_take_graphs(ptolab):
    assert len(ptolab.json("check", *LAYER)["task_coverage"]) >= 3
    assert ptolab.json("check", *SOFTMAX)["findings"] == []
    shapes = "shapes = [{rows = 8, cols = 64}, {rows = 200, cols = 512}]"
    ptolab("sweep", ptolab.write("e.toml", f'kernels = "{SOFTMAX[0]}"\n{shapes}\nset.rows = [1, 4]'))
    last = pd.read_csv(ptolab.folder / "e.csv").iloc[-1]
    assert (last["dim.cols"], last["set.rows"]) == (512, 4)
    assert last["record_hash"] == ptolab.json("run", *SOFTMAX, "--set", "rows=4")["record_hash"]
