"""The AICPU runtime, its profiler and its files, through `replay`."""

import csv
import json
import os
import random
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAM, ROOT, THREE_KERNELS

CUBE, VECTOR, MIXED, DUMMY = [0, -1, -1], [-1, 1, -1], [2, 3, 3], [-1, -1, -1]
EXAMPLE = ROOT / "experiments" / "captures" / "synthetic_layer"
CAPTURE = os.environ.get("PTOLAB_CAPTURE_DIR")


def task(kernels=VECTOR, us=10.0, after=(), **more):
    return {"kernel_ids": kernels, "scope": "manual", "duration_us": us, "after": list(after), **more}


def view(tag, shape, start=0, strides=None, tensor=1, dtype="FLOAT32"):
    strides = strides or [int(np.prod(shape[d + 1 :])) for d in range(len(shape))]
    return dict(
        type=tag, tensor_id=str(tensor), dtype=dtype, shape=shape, start_offset=str(start), strides=strides
    )


def write_deps(ptolab, tasks, tensors=()):
    edges = [{"pred": str(p), "succ": str(i)} for i, t in enumerate(tasks) for p in t["after"]]
    tasks = [{"task_id": str(i), **t} for i, t in enumerate(tasks)]
    return ptolab.write("deps.json", json.dumps({"tasks": tasks, "tensors": tensors, "edges": edges}))


def replay(ptolab, tasks, *options, status=0, **chip):
    settings = [
        word for key, value in chip.items() for word in ("--chip-set", f"{key.replace('__', '.')}={value}")
    ]
    return ptolab.json("replay", write_deps(ptolab, tasks), "--timeline", *options, *settings, status=status)


def runs_by_task(report):
    runs = defaultdict(list)
    for row in report["timeline"]["cores"]:
        runs[int(row["task"])].append(row)
    return runs


def random_graph(seed, count=150):
    pick = random.Random(seed)
    return [
        task(
            pick.choice([CUBE, CUBE, VECTOR, VECTOR, VECTOR, MIXED, [2, 3, -1], [-1, 3, 3], DUMMY]),
            pick.choice([0, 0.3, 5, 40]) * pick.random(),
            pick.sample(range(i), min(i, pick.randrange(3))),
            **pick.choice(
                [{}, {}, {}, {"block_num": pick.randrange(1, 70)}, {"block_num": 20, "sync_start": True}]
            ),
        )
        for i in range(count)
    ]


@pytest.fixture
def costs(ptolab):
    parameters = ptolab.json("chips", "--chip", "910b2")["parameters"]
    return {
        key.split(".")[1]: entry["value"] for key, entry in parameters.items() if key.startswith("aicpu.")
    }


def test_a_chain_takes_its_kernels_and_one_round_trip_each(ptolab, costs):
    report = replay(ptolab, [task(after=[i - 1] if i else []) for i in range(21)], "--threads", 1)
    to_start = costs["register_write_us"] + costs["publish_us"] + costs["to_core_us"] + costs["pickup_us"]
    handling = (
        "to_aicpu complete_phase complete complete_task resolve ready write_barrier pop payload".split()
    )
    least = to_start + sum(costs[f"{name}_us"] for name in handling)
    one_pass = costs["loop_us"] + costs["register_read_us"] + costs["poll_us"]
    assert least <= (report["time_us"] - 210) / 20 <= least + one_pass
    assert report["medians"]["dispatch_to_start_us"] == pytest.approx(to_start)
    cold = costs["first_write_us"] + costs["first_task_us"]
    assert report["medians"]["first_dispatch_to_start_us"] == pytest.approx(to_start + cold)
    assert report["dependence_bound_us"] == pytest.approx(210)
    assert [step["task"] for step in report["critical_tasks"]] == [str(i) for i in range(21)]
    assert report["source"] == "simulated"


def test_a_busy_core_takes_its_next_block_from_the_pending_slot(ptolab, costs):
    report = replay(ptolab, [task(CUBE, 50, block_num=24 * 4)])
    gap = costs["turnaround_us"] + costs["pickup_us"]
    assert report["medians"]["end_to_next_start_us"] == pytest.approx(gap)
    rows = report["timeline"]["cores"]
    assert sorted(row["block"] for row in rows) == list(range(96))
    assert len({row["core"] for row in sorted(rows, key=lambda row: row["dispatch_us"])[:24]}) == 24


def test_with_the_pmu_on_no_block_waits_on_a_core(ptolab):
    def waiting(*options):
        rows = replay(ptolab, [task(CUBE, 50, block_num=24 * 2)], *options)["timeline"]["cores"]
        return sum(row["start_us"] - row["dispatch_us"] > 25 for row in rows)

    assert (waiting(), waiting("--profile", "pmu")) == (24, 0)


def test_a_waiting_mixed_task_keeps_others_off_the_idle_cores(ptolab):
    tasks = [task(CUBE, 100, block_num=24), task(MIXED, 1, block_num=48), task(DUMMY)]
    tasks += [task(DUMMY, after=[i]) for i in range(2, 50)] + [task(VECTOR, 1, after=[50])]
    runs = runs_by_task(replay(ptolab, tasks, "--threads", 1))
    assert runs[51][0]["dispatch_us"] >= max(row["dispatch_us"] for row in runs[1]) > 100


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--threads", 1, "--policy", "critical-path"],
        ["--threads", 7, "--runtime", "2026-06", "--chip", "910b3"],
        [
            "--chip-set",
            "aicpu.ring_tasks=8",
            "--chip-set",
            "aicpu.ring_dependences=3",
            "--runtime",
            "2026-06",
        ],
        ["--chip", "950pr", "--profile", "all", "--profile-records", 2, "--profile-policy", "block"],
    ],
)
def test_every_schedule_of_a_random_graph_is_legal_and_accounted_for(ptolab, options):
    for seed in range(4):
        tasks = random_graph(seed)
        report = replay(ptolab, tasks, *options)
        runs, cubes = runs_by_task(report), report["core_time"]["cube"]["count"]
        done = {}
        for i, t in enumerate(tasks):
            ready = max([done[p] for p in t["after"]], default=0)
            done[i] = max([row["seen_us"] for row in runs[i]], default=ready)
            assert len(runs[i]) == t.get("block_num", 1) * sum(k >= 0 for k in t["kernel_ids"])
            clusters = defaultdict(set)
            for row in runs[i]:
                assert ready <= row["dispatch_us"] < row["start_us"] <= row["end_us"] < row["seen_us"]
                assert row["end_us"] - row["start_us"] == pytest.approx(t["duration_us"], abs=1e-6)
                assert (row["kind"] == "cube") == (row["kernel"] in ("kernel 0", "kernel 2"))
                clusters[row["block"]].add(row["core"] if row["core"] < cubes else (row["core"] - cubes) // 2)
            assert all(len(cluster) == 1 for cluster in clusters.values())
            assert not t.get("sync_start") or len({row["dispatch_us"] for row in runs[i]}) <= 1
        by_core = defaultdict(list)
        for row in report["timeline"]["cores"]:
            by_core[row["core"]].append(row)
        for rows in by_core.values():
            assert all(a["end_us"] <= b["start_us"] for a, b in zip(rows, rows[1:], strict=False))
            assert all(a["start_us"] < b["dispatch_us"] for a, b in zip(rows, rows[1:], strict=False))
            assert all(a["seen_us"] < c["dispatch_us"] for a, c in zip(rows, rows[2:], strict=False))
        assert sum(part["time_us"] for part in report["critical_path"]) == pytest.approx(report["time_us"])
        for cores in report["core_time"].values():
            assert cores["busy_us"] + sum(cores["idle_us"].values()) == pytest.approx(report["time_us"])
            assert min(cores["idle_us"].values()) >= 0
    assert replay(ptolab, tasks, *options) == report


def test_idle_time_is_put_down_to_its_cause(ptolab):
    def cause(tasks, *options, **chip):
        idle = replay(ptolab, tasks, *options, **chip)["core_time"]["cube"]["idle_us"]
        return max(idle, key=idle.get)

    assert cause([task(VECTOR, 100), task(CUBE, 1, [0])]) == "dependences"
    assert cause([task(CUBE, 1), task(VECTOR, 100, [0])]) == "no work left"
    assert cause([task(CUBE, 1)] * 50, aicpu__orchestrate_us=20) == "submission"
    assert cause([task(CUBE, 50)] * 50, aicpu__ring_tasks=2) == "full ring"
    assert cause([task(CUBE, 0, block_num=999)], "--threads", 1, aicpu__payload_us=20) == "dispatch"


def test_more_schedulers_help_a_graph_that_scheduling_bounds(ptolab):
    tasks = [task(VECTOR, 1, block_num=48) for _ in range(40)]
    one, three = (replay(ptolab, tasks, "--threads", n)["time_us"] for n in (1, 3))
    assert 2.5 < one / three < 3.1


def test_policies_change_the_order_of_ready_tasks(ptolab):
    # Ten rounds of independent work, and behind them the head of a long chain.
    tasks = [task(VECTOR, 300), *[task(CUBE, 100, [0])] * 240, task(CUBE, 1, [0]), task(VECTOR, 1000, [241])]
    assert replay(ptolab, tasks)["time_us"] > 2200
    assert replay(ptolab, tasks, "--policy", "critical-path")["time_us"] < 1550
    plugin = replay(ptolab, tasks, "--policy", PROGRAM.parent / "plugins" / "current" / "shortest_first.so")
    assert plugin["time_us"] < 1500 and plugin["medians"]["end_to_next_start_us"] is None
    refusal = ptolab("replay", "deps.json", "--policy", "best", status=2).stderr
    assert "valid choices: fifo, critical-path" in refusal


@pytest.mark.parametrize(
    ("resource", "chip"),
    [("task slots", {"aicpu__ring_tasks": 4}), ("heap", {"aicpu__ring_heap_bytes": 3072})],
)
def test_a_full_ring_stalls_the_orchestrator_or_deadlocks_an_open_scope(ptolab, resource, chip):
    tasks = [task(us=100, args=[view("OUTPUT", [130], tensor=i)]) for i in range(12)]
    report = replay(ptolab, tasks, **chip)
    assert 400 < report["time_us"] < 430 and report["aicpu"]["stalled_us"][resource] > 290
    assert replay(ptolab, [{**t, "scope_id": i // 3} for i, t in enumerate(tasks)], **chip)["findings"] == []
    for stuck in (
        replay(ptolab, [{**t, "scope_id": i // 4} for i, t in enumerate(tasks)], status=1, **chip),
        replay(ptolab, tasks, "--scopes", "long", status=1, **chip),
    ):
        (finding,) = stuck["findings"]
        assert finding["kind"] == "deadlock" and "time_us" not in stuck
        assert f"ring 0 is full ({resource}), so task 3" in finding["message"]


def test_a_slot_is_not_reclaimed_while_a_consumer_holds_it(ptolab):
    ring_1 = str(1 << 32)
    tasks = [task(us=20), task(us=500, task_id=ring_1), task(us=1)]
    deps = {
        "tasks": [{"task_id": str(i), **t} for i, t in enumerate(tasks)],
        "edges": [{"pred": 0, "succ": ring_1}],
    }
    ptolab.write("deps.json", json.dumps(deps))
    runs = runs_by_task(ptolab.json("replay", "deps.json", "--timeline", "--chip-set", "aicpu.ring_tasks=2"))
    assert runs[2][0]["start_us"] > runs[1 << 32][0]["end_us"]


def found_edges(ptolab, arguments, scope="auto"):
    replay(ptolab, [task(scope=scope, args=[argument]) for argument in arguments], "--capture", "out")
    edges = json.loads((ptolab.folder / "out" / "deps.json").read_text())["edges"]
    return {(int(e["pred"]), int(e["succ"])): e.get("overlap", e["source"]) for e in edges}


def test_edges_follow_the_argument_tags(ptolab):
    tags = ["OUTPUT", "OUTPUT_EXISTING", "INPUT", "OUTPUT_EXISTING", "INOUT", "INPUT"]
    arguments = [view(tag, [8, 8]) for tag in tags]
    # A write waits for no read, and task 4 replaces the writers that it covers.
    assert found_edges(ptolab, arguments) == {
        **{(0, i): "creator" for i in range(1, 6)},
        **{pair: "covered" for pair in [(1, 2), (1, 4), (3, 4), (4, 5)]},
    }
    assert found_edges(ptolab, arguments, "manual") == {}
    other_strides = [
        view("INOUT", [8, 4], 0, [8, 1]),
        view("INPUT", [4, 4], 4, [16, 1]),
        view("INPUT", [4], 60),
    ]
    assert found_edges(ptolab, other_strides) == {(0, 1): "other"}


def test_overlap_of_boxes_agrees_with_their_elements(ptolab, rng):
    array = np.arange(6 * 7 * 8).reshape(6, 7, 8)
    boxes = [
        array[tuple(slice(*sorted(rng.choice(n + 1, 2, False))) for n in array.shape)] for _ in range(60)
    ]
    tags = ["OUTPUT_EXISTING"] * 30 + ["INPUT"] * 30
    arguments = [view(t, list(b.shape), int(b.min()), [56, 8, 1]) for t, b in zip(tags, boxes, strict=True)]
    sets = [set(box.flat) for box in boxes]
    assert found_edges(ptolab, arguments) == {
        (w, r): "covered" if sets[w] <= sets[r] else "other"
        for w in range(30)
        for r in range(30, 60)
        if sets[w] & sets[r]
    }


def test_views_of_mixed_layouts_follow_the_rules_in_any_order(ptolab, rng):
    """Against the rules themselves, applied to every pair."""
    arguments = []
    for _ in range(500):
        strides = [[64, 1], [64, 1], [64, 1], [32, 1], [64, 2]][rng.integers(5)]
        row, column = int(rng.integers(200)), 4 * int(rng.integers(7))
        shape = [int(rng.integers(1, 5)), int(rng.choice([1, 4]))]
        tag = str(rng.choice(["INPUT", "INOUT", "OUTPUT_EXISTING"]))
        arguments.append(view(tag, shape, row * strides[0] + column, strides))
    arguments += arguments[:100]

    def elements(argument):
        return set(
            (int(argument["start_offset"]) + np.indices(argument["shape"]).T @ argument["strides"]).flat
        )

    expected, writers = {}, {}
    for number, argument in enumerate(arguments):
        mine = elements(argument)
        for writer, theirs in list(writers.items()) if argument["type"] != "OUTPUT_EXISTING" else []:
            as_boxes = argument["strides"] == arguments[writer]["strides"] != [64, 2]
            if mine & theirs if as_boxes else min(mine) <= max(theirs) and min(theirs) <= max(mine):
                expected[writer, number] = "covered" if as_boxes and theirs <= mine else "other"
                if expected[writer, number] == "covered" and argument["type"] == "INOUT":
                    del writers[writer]
        if argument["type"] != "INPUT":
            writers[number] = mine
    assert found_edges(ptolab, arguments) == expected and len(expected) > 500


def test_profiling_costs_time_and_a_slow_host_costs_records_or_more_time(ptolab):
    tasks = [task(us=2, args=[view("INOUT", [64])], block_num=4) for _ in range(600)]
    plain = replay(ptolab, tasks)["time_us"]
    served = replay(ptolab, tasks, "--profile", "all")
    produced = {name: usage["produced"] for name, usage in served["profiler"]["collectors"].items()}
    phases = len(served["timeline"]["phases"])
    assert produced == dict(scopes=1200, deps=600, tensors=1200, pmu=2400, swimlane=2 * 2400 + phases)
    assert all(usage["dropped"] == 0 for usage in served["profiler"]["collectors"].values())
    assert served["time_us"] > 1.2 * plain

    slow = ["--profile", "all", "--profile-records", 4, "--chip-set", "profiler.host_buffer_us=50000"]
    dropping = replay(ptolab, tasks, *slow, "--capture", "out")
    blocking = replay(ptolab, tasks, *slow, "--profile-policy", "block")
    for name in produced:
        lossy, whole = (report["profiler"]["collectors"][name] for report in (dropping, blocking))
        assert lossy["dropped"] > 0 and lossy["collected"] + lossy["dropped"] == lossy["produced"]
        assert whole["dropped"] == 0 and whole["collected"] == whole["produced"]
    # With no buffer, every record waits out the budget.
    pmu = dropping["profiler"]["collectors"]["pmu"]
    assert pmu["waited_us"] == pytest.approx(20 * pmu["dropped"], rel=0.05)
    assert blocking["time_us"] > 10 * dropping["time_us"] > 10 * served["time_us"]

    out, collectors = ptolab.folder / "out", dropping["profiler"]["collectors"]
    records = json.loads((out / "chip_swimlane_records.json").read_text())
    lists = [records["aicore_tasks"], records["aicpu_tasks"], *records["aicpu_scheduler_phases"]]
    assert sum(map(len, lists + records["aicpu_orchestrator_phases"])) == collectors["swimlane"]["collected"]
    assert len(json.loads((out / "deps.json").read_text())["tasks"]) == collectors["deps"]["collected"]
    assert len((out / "pmu.csv").read_text().splitlines()) == 1 + pmu["collected"]


def test_a_written_capture_replays_to_the_same_schedule(ptolab):
    tasks = [{**t, "duration_us": round(t["duration_us"])} for t in random_graph(9)]
    first = replay(
        ptolab, tasks, "--capture", "out", "--profile", "swimlane", "--threads", 2, "--trace", "t.json"
    )
    again = ptolab.json("replay", "out", "--measured", "out")
    assert again["measured"]["synthetic"] and "synthetic" in again["notes"][0]
    assert again["aicpu"]["threads"] == 2
    assert again["measured"]["time_us"] == pytest.approx(first["time_us"], abs=0.03)
    assert again["time_us"] == pytest.approx(first["time_us"], rel=0.01)
    assert again["measured"]["medians"] == pytest.approx(first["medians"], abs=0.03)

    events = json.loads((ptolab.folder / "t.json").read_text())["traceEvents"]
    lanes = {e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert {"cube core 0", "vector core 71", "scheduler 1", "orchestrator"} <= lanes
    assert sum(e.get("cat") == "task" for e in events) == first["dispatches"]
    assert sum(e.get("cat") in ("scheduler", "orchestrator") for e in events) == len(
        first["timeline"]["phases"]
    )


@pytest.mark.parametrize("name", ["deps.json", "name_map.json", "chip_swimlane_records.json", "pmu.csv"])
@pytest.mark.parametrize("beside_ours", [False, True])
def test_a_capture_replaces_only_its_own_files(ptolab, name, beside_ours):
    out = ptolab.folder / "out"
    out.mkdir()
    for count in range(1, 3 if beside_ours else 0):
        replay(ptolab, [task()] * count, "--capture", "out")
        assert len(json.loads((out / "deps.json").read_text())["tasks"]) == count
    (out / name).write_text('{"from": "a card"}')
    before = {path: path.read_bytes() for path in out.iterdir()}
    for command in (["replay", write_deps(ptolab, [task()])], ["run", ptolab.example("add"), "--arg", "n=8"]):
        assert f"holds a {name} that" in ptolab(*command, "--capture", "out", "--trace", "t", status=2).stderr
    assert {path: path.read_bytes() for path in out.iterdir()} == before and not (
        ptolab.folder / "t"
    ).exists()


def write_records(ptolab, rows, aicpu=(), **metadata):
    """Times are in microseconds."""
    records = {"metadata": {"clock_freq_hz": 1e6, **metadata}, "aicore_tasks": rows, "aicpu_tasks": aicpu}
    return "--measured", ptolab.write("records.json", json.dumps(records))


def test_of_several_runs_the_first_whole_one_is_replayed(ptolab):
    tasks = [task(us=None, block_num=2), task(us=None, after=[0])]
    rows, aicpu = [], []
    for run, at, us in [(7, 9000, 30), (5, 1000, 10), (6, 5000, 20)]:
        rows += [[24, 0, 1, at, at + us, 0, run], [24, 1, 2, at + 100, at + 100 + us, 0, run]]
        rows += [[25, 0, 1, at, at + us, 0, run]] if run != 5 else []
        aicpu += [[24, 1, at - 1, at + us + run, run]]
    report = replay(ptolab, tasks, *write_records(ptolab, rows, aicpu))
    assert report["measured"]["runs_us"] == [110, 120, 130] and report["measured"]["time_us"] == 120
    assert report["measured"]["medians"]["end_to_seen_us"] == 6
    assert report["dispatches"] == 3 and report["dependence_bound_us"] == pytest.approx(40)
    assert "3 runs" in report["notes"][0] and "run 2 is replayed" in report["notes"][0]
    unnamed = write_records(ptolab, [row[:6] for row in rows])
    assert "several runs" in ptolab("replay", "deps.json", *unnamed, status=2).stderr


def test_a_task_takes_only_its_own_records_and_all_of_them(ptolab):
    deps = write_deps(ptolab, [task(us=None), task(us=None, block_num=2)])
    assert "task 0 (kernel 1) has no duration, nor have 1 more" in ptolab("replay", deps, status=2).stderr
    for cores, message in [([], "no record of it"), ([25], "1 record(s)"), ([25, 26, 27], "3 record(s)")]:
        measured = write_records(ptolab, [[24, 0, 1, 0, 10]] + [[core, 1, 1, 0, 10] for core in cores])
        refusal = ptolab("replay", deps, *measured, status=2).stderr
        assert "task 1 (kernel 1) has no duration" in refusal and message in refusal
        report = ptolab.json("replay", deps, *measured, "--task-us", 40)
        assert report["kernels"][0]["time_us"] == pytest.approx((10 + 40 + 40) / 3)


def test_the_records_name_their_runtime_and_their_cores(ptolab):
    def report(*options, **metadata):
        return replay(ptolab, [task()], *write_records(ptolab, [[5, 0, 1, 0, 10]], **metadata), *options)

    assert report(runtime="tensormap_and_ringbuffer")["notes"] == []
    assert '"built_elsewhere", is not modelled' in report(runtime="built_elsewhere")["notes"][0]
    ptolab.write("deps.json", json.dumps({"runtime": "another", "tasks": [{"task_id": 0, **task()}]}))
    assert '"another", is not modelled' in ptolab("replay", "deps.json").stdout
    cores = ["aic"] * 5 + ["aiv"] * 10
    assert report(core_types=cores)["core_time"]["vector"]["count"] == 10
    assert report("--chip", "910b2", core_types=cores)["core_time"]["vector"]["count"] == 48


def test_old_and_new_spellings_read_alike(ptolab):
    expected = ptolab.json(
        "replay", EXAMPLE / "deps.json", "--measured", EXAMPLE / "chip_swimlane_records.json"
    )
    assert abs(expected["measured"]["error"]) < 0.02
    deps = json.loads((EXAMPLE / "deps.json").read_text())
    records = json.loads((EXAMPLE / "chip_swimlane_records.json").read_text())
    for item in deps["tasks"] + deps["edges"]:
        item.pop("block_num", None)
        item.pop("flags", None)
        item["later"] = {"key": [1, {}]}
    deps["edges"] += [
        {"pred": "77", "succ": deps["tasks"][0]["task_id"], "source": "creator"},
        deps["edges"][0],
    ]
    records["l2_swimlane_level"] = records.pop("chip_swimlane_level")
    records["aicore_tasks"] = [row[:5] for row in reversed(records["aicore_tasks"])]
    records["scheduler_tasks"] = {"records": records.pop("aicpu_tasks"), "unit": "ticks"}
    records["aicpu_scheduler_phases"][0].append({"kind": "not yet invented"})
    ptolab.write("deps.json", json.dumps(dict(reversed(deps.items())), indent=1))
    ptolab.write("l2_swimlane_records.json", json.dumps(records))
    shutil.copy(EXAMPLE / "name_map.json", ptolab.folder / "name_map_of_a_run.json")
    report = ptolab.json("replay", "deps.json", "--measured", ".")
    assert report["notes"][0].startswith("1 edges name a task that the file lacks")
    for key in ("time_us", "dispatches", "kernels", "measured"):
        assert report[key] == expected[key]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not valid JSON"),
        ("[1]", "must hold one JSON object"),
        ('{"edges": []}', 'has no "tasks"'),
        ('{"tasks": {"a": 1}}', '"tasks" must be a list'),
        ('{"tasks": [{"task_id": 1}]}', 'item 1 of "tasks": it has no "kernel_ids"'),
        ('{"tasks": [{"task_id": 1.8e19, "kernel_ids": [0, -1, -1]}]}', "task_id must be a whole number"),
        ('{"tasks": [T, T]}', "an earlier task has the id 1 too"),
        (
            '{"tasks": [T], "edges": [{"pred": 1, "succ": "0x1"}]}',
            "cycle: task 1 (kernel 0) waits for itself",
        ),
        ('{"tasks": [{"task_id": 1, "kernel_ids": [0, -1, -1], "block_num": 2000000}]}', "--max-blocks"),
        (
            '{"tasks": [{"task_id": 1, "kernel_ids": [0, 1, 1], "block_num": 25, "sync_start": true}]}',
            "holds 24",
        ),
        ('{"tasks": [{"task_id": 1, "kernel_ids": [0, -1, -1], "duration_us": -1}]}', "duration_us must be"),
        ('{"x": ' + "[" * 999, "--max-nesting"),
    ],
)
def test_bad_graphs_are_refused_by_name(ptolab, text, message):
    ptolab.write("deps.json", text.replace("T", '{"task_id": 1, "kernel_ids": [0, -1, -1]}'))
    assert message in ptolab("replay", "deps.json", "--task-us", 1, status=2).stderr


def test_limits_order_and_records_of_another_run(ptolab):
    runs = runs_by_task(replay(ptolab, [task(after=[2]), task(), task()], "--max-tasks", 3))
    assert runs[0][0]["start_us"] > runs[2][0]["end_us"]
    assert (
        "more than 2 tasks (--max-tasks)" in ptolab("replay", "deps.json", "--max-tasks", 2, status=2).stderr
    )
    assert "are they of one run?" in ptolab("replay", "deps.json", "--measured", EXAMPLE, status=2).stderr


COPY = """
!tile = !pto.tile_buf<vec, 1x8192xf32>
!view = !pto.tensor_view<?xf32>
!part = !pto.partition_tensor_view<?xf32>
module {
  func.func @copy(%from: !pto.ptr<f32>, %to: !pto.ptr<f32>, %trips: !pto.ptr<i32>, %at: index) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %width = arith.constant 8192 : index
    %size = arith.constant 1048576 : index
    %source = pto.make_tensor_view %from, shape = [%size], strides = [%c1] : !view
    %target = pto.make_tensor_view %to, shape = [%size], strides = [%c1] : !view
    %loaded = pto.load_scalar %trips[%c0] : !pto.ptr<i32> -> i32
    %count = arith.index_cast %loaded : i32 to index
    scf.for %i = %c0 to TRIPS step %c1 {
      %tile = pto.alloc_tile : !tile
      %in = pto.partition_view %source, offsets = [%at], sizes = [%width] : !view -> !part
      %out = pto.partition_view %target, offsets = [%at], sizes = [%width] : !view -> !part
      pto.tload ins(%in : !part) outs(%tile : !tile)
      pto.tstore ins(%tile : !tile) outs(%out : !part)
    }
    return
  }
}
"""


def with_kernel(ptolab, name, text):
    (ptolab.folder / "kernels").mkdir(exist_ok=True)
    ptolab.write("kernels/any_name.pto", text)
    ptolab.write("name_map.json", json.dumps({"callable_id_to_name": {"1": name}}))
    return "--kernels", "kernels"


def side_file(ptolab, **tables):
    return "--args", ptolab.write("side.json", json.dumps(tables))


def copying(source, target, after=(), start=0, length=8192):
    arguments = [
        view("INPUT", [length], start, tensor=source),
        view("OUTPUT_EXISTING", [length], tensor=target),
    ]
    return task(us=None, after=after, args=[*arguments, view("INPUT", [1], tensor=9, dtype="INT32")])


def test_missing_scalars_bring_no_l2_hits_and_given_ones_do(ptolab):
    kernels = with_kernel(ptolab, "copy", COPY.replace("TRIPS", "%c1"))
    tasks = [copying(1, 2), copying(1, 3, [0])]

    def hit_rate(graph, **tables):
        return replay(ptolab, graph, *kernels, *side_file(ptolab, **tables))["memory"]["l2_hit_rate"]

    assert hit_rate(tasks) == 0
    assert "no L2 hits where addresses depend on %at" in ptolab("replay", "deps.json", *kernels).stdout
    assert hit_rate(tasks, kernels={"copy": {"at": 0}}) == 0.5
    wide = copying(1, 3, [0], length=12288)
    assert hit_rate([tasks[0], wide], kernels={"copy": {"at": 0}}, tasks={"1": [4096]}) == 0.25
    assert hit_rate([tasks[0], copying(1, 3, [0], start=8192)], kernels={"copy": [0]}) == 0
    for tables, message in [
        ({"version": 2}, "has version 2"),
        ({"kernels": {"other": {}}}, "no kernel 'other'"),
        ({"tasks": {"1": {"n": 1}}}, "has no argument 'n'"),
        ({"tasks": {"1": [1, 2]}}, "takes 1 scalars"),
        ({"at": 0}, "valid keys"),
    ]:
        assert (
            message in ptolab("replay", "deps.json", *kernels, *side_file(ptolab, **tables), status=2).stderr
        )


def test_control_flow_on_missing_data_takes_the_measured_time_and_is_marked(ptolab):
    kernels = with_kernel(ptolab, "copy", COPY.replace("TRIPS", "%count"))
    replay(ptolab, [{**copying(1, 2), "duration_us": 77}], "--capture", "out")
    report = ptolab.json("replay", "deps.json", "--measured", "out", *kernels)
    (kernel,) = report["kernels"]
    assert kernel["duration"] == "measured" and kernel["note"] == "its control flow depends on %trips"
    assert report["time_us"] == pytest.approx(77, abs=0.03) and report["measured"]["share_of_work"] == 1

    np.save(ptolab.folder / "trips.npy", np.array([3], np.int32))
    data = side_file(ptolab, tensors={"9": "trips.npy"})
    report = ptolab.json("replay", "deps.json", "--measured", "out", *kernels, *data)
    assert report["kernels"][0]["duration"] == "simulated" and report["memory"]["bytes_read"] == 3 * 32768
    assert report["kernels"][0]["error"] == pytest.approx(report["time_us"] / 77 - 1, abs=1e-3)

    refusal = ptolab("replay", write_deps(ptolab, [copying(1, 2)]), *kernels, status=2).stderr
    assert "task 0 (copy) has no duration" in refusal and "%trips" in refusal and "--args" in refusal
    assert ptolab.json("replay", "deps.json", *kernels, "--task-us", 5)["time_us"] == pytest.approx(5)


def test_a_kernel_that_divides_its_work_needs_its_blocks(ptolab):
    options = (
        *with_kernel(ptolab, "add", ptolab.example("add").read_text()),
        *side_file(ptolab, kernels={"add": {"n": 50000}}),
    )
    assert (
        "has no block_num" in ptolab("replay", write_deps(ptolab, [task(us=None)]), *options, status=2).stderr
    )
    assert replay(ptolab, [task(us=None, block_num=3)], *options)["dispatches"] == 3


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("race", lambda text: "\n".join(line for line in text.splitlines() if "_flag" not in line)),
        ("bounds", lambda text: text.replace("1048576", "4096")),
    ],
)
@pytest.mark.parametrize("scalars", [{"copy": [0]}, {}])
def test_a_faulty_kernel_has_no_time(ptolab, kind, spoil, scalars):
    sound = ptolab("compile", ptolab.write("copy.pto", COPY.replace("TRIPS", "%c1"))).stdout
    tasks = [copying(1, 2), copying(3, 4)]
    options = (*with_kernel(ptolab, "copy", sound), *side_file(ptolab, kernels=scalars))
    assert replay(ptolab, tasks, *options)["time_us"] > 0
    with_kernel(ptolab, "copy", spoil(sound))
    if kind == "bounds" and not scalars:
        # The zero that stands for %at may be to blame, so there is no verdict and no time.
        assert "with zeros for %at" in ptolab("replay", "deps.json", *options, "--no-check", status=2).stderr
        return
    report = replay(ptolab, tasks, *options, "--capture", "out", status=1)
    assert {(each["kind"], each["task"]) for each in report["findings"]} == {(kind, "0")}
    assert "time_us" not in report and not (ptolab.folder / "out").exists()
    done = ptolab("replay", "deps.json", *options, status=1)
    assert "any_name.pto:" in done.stderr and " us" not in done.stdout
    assert replay(ptolab, tasks, *options, "--no-check")["time_us"] > 0


def adding(ptolab, first, *sizes, tensors=(), others=()):
    """The arguments of a replay with a task of the f16 add for each size. Only `first` is a small tensor."""
    tasks = []
    for number in range(len(sizes)):
        rest = [view("INOUT", [10**6], tensor=10 + 2 * number + k, dtype="FLOAT16") for k in (0, 1)]
        tasks.append(task(us=None, block_num=2, args=[first, *rest]))
    return (
        write_deps(ptolab, [*tasks, *others], tensors),
        *with_kernel(ptolab, "add", ptolab.example("add").read_text()),
        *side_file(ptolab, tasks={str(number): [n] for number, n in enumerate(sizes)}),
    )


def halves(shape, **more):
    return view("INPUT", shape, dtype="FLOAT16", **more)


@pytest.mark.parametrize(
    ("most", "first", "capture"),
    [
        (20000, halves([100, 200]), {}),
        (20000, halves([20000], start=700), {}),
        (99 * 300 + 200, halves([100, 200], strides=[300, 1]), {}),
        (40000, view("INPUT", [20000], dtype="FLOAT32"), {}),
        (20000, view("INPUT", [20000], dtype="A_LATER_TYPE"), {}),
        (49300, halves([20000], start=700), {"tensors": [{"tensor_id": "1", "buffer_numel": "50000"}]}),
        (30000, halves([20000]), {"others": [task(DUMMY, args=[halves([5000], start=25000)])]}),
    ],
)
def test_a_kernel_stays_inside_the_buffers_of_its_task(ptolab, most, first, capture):
    assert ptolab.json("replay", *adding(ptolab, first, most, **capture))["time_us"] > 0
    report = ptolab.json("replay", *adding(ptolab, first, most, most + 1, **capture), status=1)
    (finding,) = report["findings"]
    assert (finding["kind"], finding["task"]) == ("bounds", "1") and "time_us" not in report
    assert f"of %x, which has {2 * most}" in finding["message"]


def test_a_tensor_of_unknown_size_bounds_nothing(ptolab):
    assert ptolab.json("replay", *adding(ptolab, {"type": "INPUT", "tensor_id": "1"}, 50000))["time_us"] > 0


def test_some_tasks_may_be_idle_but_not_all(ptolab):
    assert ptolab.json("replay", *adding(ptolab, halves([64]), 0, 64, 0))["dispatches"] == 6
    for options in ([], ["--no-check"]):
        refusal = ptolab("replay", *adding(ptolab, halves([64]), 0, 0), *options, status=2).stderr
        assert "no simulated kernel did any work" in refusal and "task 0 (add)" in refusal


def test_a_missing_edge_between_simulated_tasks_is_a_race(ptolab):
    options = (
        *with_kernel(ptolab, "copy", COPY.replace("TRIPS", "%c1")),
        *side_file(ptolab, kernels={"copy": [0]}),
    )
    assert replay(ptolab, [copying(1, 2), copying(2, 3, [0])], *options)["findings"] == []
    report = replay(ptolab, [copying(1, 2), copying(2, 3)], *options, status=1)
    (finding,) = report["findings"]
    assert "time_us" not in report
    assert finding["kind"] == "race" and "add an edge from task 0 to task 1" in finding["message"]
    assert "any_name.pto:" in ptolab("replay", "deps.json", *options, status=1).stderr
    ptolab("replay", "deps.json", *options, "--no-check")


def test_simulated_tasks_share_the_bandwidth_of_hbm_and_fill_the_pmu_file(ptolab):
    elements = 1 << 20
    options = (*with_kernel(ptolab, "add", ptolab.example("add").read_text()), "--auto")
    options += side_file(ptolab, kernels={"add": {"n": elements}})

    def adding(i):
        views = [view("INOUT", [elements], tensor=3 * i + k, dtype="FLOAT16") for k in range(3)]
        return task(us=None, block_num=1, args=views)

    alone = replay(ptolab, [adding(0)], *options, "--capture", "out")
    launch = ptolab.json("run", ptolab.example("add"), "--arg", f"n={elements}", "--auto")
    assert alone["time_us"] == pytest.approx(launch["time_us"] - launch["launch_us"], rel=0.03)
    (row,) = csv.DictReader((ptolab.folder / "out" / "pmu.csv").open())
    assert (row["task_id"], row["core_type"], row["event_type"]) == ("0x0000000000000000", "1", "2")
    ratio = int(row["mte2_busy_cycles"]) / int(row["pmu_total_cycles"])
    assert ratio == pytest.approx(launch["cores"]["vector"]["pipes"]["MTE2"]["ratio"], abs=0.03)

    crowd = replay(ptolab, [adding(i) for i in range(48)], *options)
    assert crowd["time_us"] > crowd["roofline"]["memory_us"] > 1.5 * alone["time_us"]

    ptolab.write("name_map.json", json.dumps({"callable_id_to_name": {"1": "absent"}}))
    assert "defines @absent" in ptolab("replay", "deps.json", "--kernels", "kernels", status=2).stderr


def test_an_onnx_graph_of_several_kernels_runs_on_the_aicpu(ptolab, rng):
    graph = THREE_KERNELS
    q, k, v = (rng.standard_normal((2, 64, 128)).astype(np.float16) for _ in range(3))
    y = ptolab.values(graph, "y", "--threads", 1, "--capture", "out", "--trace", "t.json", q=q, k=k, v=v)
    scores = q.astype(float) @ k.astype(float).transpose(0, 2, 1) / np.sqrt(128)
    expected = (scores - np.log(np.exp(scores).sum(-1, keepdims=True))) @ v
    np.testing.assert_allclose(y, expected, atol=2e-3 * abs(expected).max())
    categories = {e.get("cat") for e in json.loads((ptolab.folder / "t.json").read_text())["traceEvents"]}
    assert {"task", "scheduler", "work", "dependence"} <= categories

    report = ptolab.json("run", graph, "--dim", "heads=2", "--dim", "tokens=64", "--threads", 1)
    assert len(report["critical_tasks"]) == report["tasks"] > 1 and report["scheduling_us"] > 0
    replayed = ptolab.json("replay", "out", "--measured", "out", "--profile", "none")
    assert replayed["time_us"] == pytest.approx(replayed["measured"]["time_us"], rel=0.03)


needs_capture = pytest.mark.skipif(not CAPTURE, reason="PTOLAB_CAPTURE_DIR does not name the public capture")


@needs_capture
def test_the_public_capture_takes_its_measured_time(ptolab):
    assert ptolab.json("replay", CAPTURE, "--measured", CAPTURE)["time_us"] == pytest.approx(957, rel=0.05)


@needs_capture
def test_the_public_capture_has_its_measured_dispatch_latency(ptolab):
    medians = ptolab.json("replay", CAPTURE, "--measured", CAPTURE)["medians"]
    assert medians["dispatch_to_start_us"] == pytest.approx(0.64, rel=0.25)


@needs_capture
def test_the_public_capture(ptolab):
    report = ptolab.json("replay", CAPTURE, "--measured", CAPTURE)
    assert (report["tasks"], report["dispatches"]) == (426, 579)
    assert report["measured"]["time_us"] == pytest.approx(957, abs=0.5)
    for key, published in [("dispatch_to_start_us", 0.64), ("end_to_seen_us", 2.1)]:
        assert report["measured"]["medians"][key] == pytest.approx(published, abs=0.011)
    assert report["medians"] == pytest.approx(report["measured"]["medians"], rel=0.25)
    assert report["early_dispatches"] == report["measured"]["early_dispatches"] == 0
    assert not any("overlapping" in note for note in report["notes"])

    report = ptolab.json("replay", CAPTURE, "--measured", CAPTURE, "--kernels", Path(CAPTURE) / "ptoas")
    assert report["time_us"] == pytest.approx(957, rel=0.15)
    assert report["measured"]["median_kernel_error"] <= 0.2
    assert sum(kernel["duration"] == "simulated" for kernel in report["kernels"]) >= 34
