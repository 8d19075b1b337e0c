"""Where a graph is reordered unasked, and how `tune` searches reordering."""

import csv
import json

import numpy as np
import pytest
from conftest import ROOT

GRAPHS = ROOT / "experiments" / "graphs"
LONG = GRAPHS / "swiglu.onnxtxt", "--dim=rows=2048", "--dim=cols=5632"
SHORT = GRAPHS / "swiglu.onnxtxt", "--dim=rows=448", "--dim=cols=1936"


def run(ptolab, *words):
    return ptolab.json("run", *words, "--no-check")


def test_a_long_gated_activation_is_reordered_and_gains(ptolab):
    usual, in_order = run(ptolab, *LONG), run(ptolab, *LONG, "--no-reorder")
    assert usual["choices"]["reorder"] and "reorder" not in in_order["choices"]
    assert usual["time_us"] < in_order["time_us"]
    for option in ("--model=roofline", "--l2=warm", "--reorder", "--set=k0.reorder=true"):
        assert run(ptolab, *LONG, option)["record_hash"] == usual["record_hash"]
    assert run(ptolab, *LONG, "--set=reorder=false")["record_hash"] == in_order["record_hash"]
    assert "reorder cannot be 'yes'" in ptolab("compile", *LONG, "--set=reorder=yes", status=2).stderr


@pytest.mark.parametrize(
    "words",
    [
        SHORT,
        (GRAPHS / "cross_entropy.onnxtxt", "--dim=tokens=320", "--dim=words=12564"),
        (GRAPHS / "gemm_gelu.onnxtxt", "--dim=m=384", "--dim=n=2816", "--dim=k=896"),
    ],
)
def test_other_kernels_keep_their_order_unless_asked(ptolab, words):
    usual, in_order, asked = (
        ptolab("compile", *words, *more).stdout for more in ([], ["--no-reorder"], ["--reorder"])
    )
    assert usual == in_order != asked


def test_the_default_order_keeps_the_values(ptolab, rng):
    ptolab("compile", LONG[0], "--set=reorder=true", "-o", "reordered.pto")
    inputs = {name: rng.standard_normal((300, 700)).astype(np.float16) for name in ("gate", "up")}
    assert (
        ptolab.values("reordered.pto", "y", **inputs).tobytes()
        == ptolab.values(LONG[0], "y", **inputs).tobytes()
    )


@pytest.mark.parametrize(("options", "recorded"), [([], "true"), (["--no-reorder"], None)])
def test_a_record_gives_its_own_order(ptolab, options, recorded):
    """Without the entry, it is also a record from before graphs were reordered."""
    code = ptolab("compile", *LONG, *options, "--record=r.json").stdout
    assert (
        json.loads((ptolab.folder / "r.json").read_text())["stages"][-1]["options"].get("k0.reorder")
        == recorded
    )
    assert ptolab("compile", "--from-record=r.json").stdout == code


def test_a_graphs_winner_is_timed_in_both_orders_and_a_table_keeps_the_faster(ptolab):
    words = GRAPHS / "swiglu.onnxtxt", "--dim=rows=512", "--dim=cols=5632"
    search = "--budget=1", "--no-check", "--sync=minimal", "--memory=spread"
    best = ptolab.json("tune", *words, *search, "--tuning-table=t.csv")["candidates"][0]
    assert best["settings"]["reorder"] == "true"
    assert run(ptolab, *words, "--tuning-table=t.csv")["time_us"] == best["time_us"]
    assert run(ptolab, *words, "--tuning-table=t.csv", "--no-reorder")["time_us"] > best["time_us"]
    fixed = ptolab.json("tune", *LONG, *search, "--no-reorder")
    assert fixed["options"]["reorder"] is False
    assert not any("reorder" in candidate["choices"] for candidate in fixed["candidates"])


def test_tune_searches_the_order_of_a_kernel_unless_it_is_fixed(ptolab):
    words = ptolab.example("gemm"), "--arg=m=256", "--arg=n=512", "--arg=k=512"

    def orders(*options):
        candidates = ptolab.json("tune", *words, *options)["candidates"]
        return {candidate["choices"].get("reorder", False) for candidate in candidates}

    assert (orders(), orders("--reorder"), orders("--no-reorder")) == ({False, True}, {True}, {False})
    report = ptolab.json("tune", *words, "-o", "all.csv")
    with (ptolab.folder / "all.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["reorder"] == "true" and row["rank"]]
    assert rows
    for row in rows:
        choices = [f"--{name}={row[name]}" for name in ("sync", "memory", "buffers")]
        assert run(ptolab, *words, *choices, "--reorder")["time_us"] == float(row["time_us"])
    # Each row is told from its twin in the written order.
    joined = ptolab.json("compare", "all.csv", ptolab.write("all.json", json.dumps(report)))
    assert len(joined["rows"]) == len(report["candidates"])
