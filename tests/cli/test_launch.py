"""One task and several pay for their launch alike."""

import json

import pytest
from conftest import ROOT, THREE_KERNELS

GEMM = ROOT / "experiments" / "graphs" / "gemm.onnxtxt"
SMALL = ("float[16] u", "float[16] v", "v = Neg(u)")
OPS = {
    "vector": ("float[768, 512] x", "float[768, 512] y", "y = Sigmoid(x)"),
    "cube": ("float16[512, 256] x, float16[256, 768] w", "float16[512, 768] y", "y = MatMul(x, w)"),
    "mixed": (
        "float16[512, 256] x, float16[256, 768] w",
        "float16[512, 768] y",
        "p = MatMul(x, w)\ny = Tanh(p)",
    ),
}


def graph(ptolab, *ops):
    inputs, outputs, nodes = zip(*ops, strict=True)
    body = "\n".join(nodes)
    head = '<ir_version: 10, opset_import: ["" : 21]>'
    return ptolab.write(
        "g.onnxtxt", f"{head}\ng ({', '.join(inputs)}) => ({', '.join(outputs)}) {{\n{body}\n}}"
    )


@pytest.mark.parametrize("model", ["detailed", "analytic", "roofline"])
@pytest.mark.parametrize("kind", OPS)
def test_another_op_never_makes_a_graph_faster(ptolab, kind, model):
    alone, *others = (
        ptolab.json("run", graph(ptolab, *ops), "--model", model)
        for ops in ([OPS[kind]], [OPS[kind], SMALL], [SMALL, OPS[kind]])
    )
    assert others[0]["launch_us"] == alone["launch_us"] and others[0]["time_us"] < alone["time_us"] + 2
    for both in others:
        assert both["tasks"] == 2 and both["time_us"] >= alone["time_us"]


def test_a_short_first_task_does_not_hold_up_one_that_needs_every_core(ptolab):
    wide = ("float[4096, 2048] x", "float[4096, 2048] y", "y = Softmax(x)")
    alone = ptolab.json("run", graph(ptolab, wide), "--set=k0.cores=48", "--no-check")
    both = ptolab.json("run", graph(ptolab, SMALL, wide), "--set=k1.cores=48", "--no-check", "--timeline")
    blocks = [row for row in both["timeline"]["cores"] if int(row["task"]) == 1]
    assert len({row["core"] for row in blocks}) == 48
    # It pays for the AICPU's dispatch to cold cores, which one task alone does not go through, and no more.
    assert alone["time_us"] < both["time_us"] < 1.15 * (alone["time_us"] + both["scheduling_us"])


@pytest.mark.parametrize("chip", ["910b2", "950pr"])
@pytest.mark.parametrize(("kind", "blocks"), [("vector", 1), ("vector", 19), ("cube", 24), ("mixed", 9)])
def test_on_the_runtime_one_task_pays_only_for_unpacking_its_arguments(ptolab, chip, kind, blocks):
    run = ["run", graph(ptolab, OPS[kind]), "--chip", chip, "--blocks", blocks]
    run += ["--chip-set=effects.miss_overlap=false", "--chip-set=effects.start_together=false"]
    single = ptolab.json(*run)
    value = {key: each["value"] for key, each in ptolab.json("chips", "--chip", chip)["parameters"].items()}
    miss_us = (value["scalar.miss_cycles"] + value["scalar.access_cycles"]) / value["clock_mhz"]
    misses = 1 + {"vector": 2, "cube": 3, "mixed": 4}[kind]
    for threads in (1, 3):
        report = ptolab.json(*run, "--threads", threads)
        assert report["launch_us"] == single["launch_us"]
        assert report["time_us"] == pytest.approx(single["time_us"] + misses * miss_us, abs=0.1)


def test_the_parts_of_a_launched_graph_add_up(ptolab):
    attention = THREE_KERNELS
    report = ptolab.json("run", attention, "--dim", "heads=4", "--dim", "tokens=256", "--trace", "t.json")
    time = pytest.approx(report["time_us"], abs=0.005)
    assert sum(part["time_us"] for part in report["critical_path"]) == time
    assert [part["kind"] for part in report["critical_path"]].count("launch") == 1
    for cores in report["core_time"].values():
        assert cores["busy_us"] + sum(cores["idle_us"].values()) == time
    events = json.loads((ptolab.folder / "t.json").read_text())["traceEvents"]
    slices = [event for event in events if event.get("cat") in ("launch", "task")]
    start = min(event["ts"] for event in slices)
    assert start >= 0 and max(event["ts"] + event["dur"] for event in slices) - start == time


@pytest.mark.parametrize(("m", "n", "k"), [(192, 256, 6144), (16, 64, 65536), (64, 512, 2048)])
def test_the_default_schedule_splits_k_only_where_that_pays(ptolab, m, n, k):
    run = ["run", GEMM, "--dim", f"m={m}", "--dim", f"n={n}", "--dim", f"k={k}", "--no-check"]
    best = min(ptolab.json(*run, "--set", f"split_k={parts}")["time_us"] for parts in (1, 2, 4, 8))
    assert ptolab.json(*run)["time_us"] <= 1.05 * best
