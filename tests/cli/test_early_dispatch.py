"""Tasks that are staged on cores while their producers run."""

import json
import random
from collections import defaultdict

import pytest
from test_replay import (
    COPY,
    CUBE,
    DUMMY,
    MIXED,
    VECTOR,
    copying,
    random_graph,
    replay,
    runs_by_task,
    side_file,
    task,
    with_kernel,
    write_deps,
)

FREE = """orchestrate submit link loop register_read poll complete_phase complete complete_task resolve ready
release write_barrier pop payload argument first_payload publish register_write first_write after_batch
to_core to_core_load pickup first_task turnaround to_aicpu fill_arguments gate""".split()


def only(**costs):
    """A runtime in which nothing else takes time, but for a loop of a nanosecond."""
    return {
        f"aicpu__{name}_us": us for name, us in (dict.fromkeys(FREE, 0) | {"loop": 0.001} | costs).items()
    }


def allowing(*arguments, **more):
    return task(*arguments, early_dispatch=True, **more)


def staged(report):
    return {int(row["task"]) for row in report["timeline"]["cores"] if "doorbell_us" in row}


def path_of(report):
    return {part["op"]: part["time_us"] for part in report["critical_path"]}


def test_a_staged_chain_pays_for_doorbells_and_not_for_dispatches(ptolab):
    tasks = [allowing(us=20, after=[i - 1] if i else []) for i in range(11)]
    chip = only(to_aicpu=0.2, complete=0.3, pop=1, payload=2, to_core=0.4, pickup=0.5, gate=0.1)
    early = replay(ptolab, tasks, "--threads", 1, **chip)
    assert early["time_us"] == pytest.approx(220 + 10 * (0.2 + 0.3 + 0.4 + 0.1), abs=0.03)
    assert staged(early) == set(range(1, 11)) and early["early_dispatches"] == 10
    assert path_of(early) == pytest.approx({"kernel 1": 220, "completion": 5, "doorbell": 5}, abs=0.03)
    assert early["medians"]["dispatch_to_start_us"] is None
    # Task 1 is staged 3 us after task 0 is sent, and each later one 3 us after its producer's doorbell.
    waits = (0.9 + 20 + 0.5 - 3) + 9 * (0.5 + 20 + 0.5 - 3)
    assert 48 * early["core_time"]["vector"]["idle_us"]["staged"] == pytest.approx(waits, abs=0.05)

    plain = replay(ptolab, tasks, "--threads", 1, effects__early_dispatch="false", **chip)
    assert plain["time_us"] == pytest.approx(220 + 10 * (0.2 + 0.3 + 1 + 2 + 0.4 + 0.5), abs=0.03)
    assert plain == replay(ptolab, [{**t, "early_dispatch": False} for t in tasks], "--threads", 1, **chip)
    assert staged(replay(ptolab, tasks, "--profile", "pmu")) == set()
    text = ptolab("replay", "deps.json").stdout
    assert all(part in text for part in ("idle: staged", "scheduling: doorbell", "10 of 11 dispatches were"))


def test_a_short_producer_does_not_hide_the_fetch_of_the_arguments(ptolab):
    report = replay(ptolab, [allowing(us=1), task(us=1, after=[0])], **only(fill_arguments=5))
    assert report["time_us"] == pytest.approx(5 + 1, abs=0.01)


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([task(us=50), allowing(after=[0])], set()),
        ([allowing(us=50), task(us=50, after=[0]), task(after=[1])], {1}),
        ([allowing(us=50), allowing(CUBE, 80), task(after=[0, 1])], {2}),
        ([allowing(us=50), task(CUBE, 1), task(after=[0, 1])], set()),
        ([allowing(us=50), allowing(DUMMY, after=[0]), task(after=[1])], set()),
    ],
)
def test_every_direct_producer_must_allow_it(ptolab, tasks, expected):
    assert staged(replay(ptolab, tasks)) == expected


def test_nothing_is_staged_until_the_producers_last_block_is_sent_and_no_task_is_ready(ptolab):
    def staged_at(*tasks):
        runs = runs_by_task(replay(ptolab, list(tasks), "--threads", 1))
        assert "doorbell_us" in runs[1][0]
        return runs[1][0]["dispatch_us"]

    # Two rounds fill both slots of the cube cores, so the third is sent when the first ends.
    assert staged_at(allowing(CUBE, 100, block_num=48), task(after=[0])) < 100
    assert 100 < staged_at(allowing(CUBE, 100, block_num=72), task(after=[0])) < 200
    tasks = [allowing(us=500), task(after=[0]), task(CUBE, 100, block_num=72)]
    runs = runs_by_task(replay(ptolab, tasks, "--threads", 1, **only(payload=0.1)))
    assert runs[1][0]["dispatch_us"] > max(row["dispatch_us"] for row in runs[2]) > 100


def test_a_consumer_may_wait_behind_its_own_producer_and_the_rest_is_sent_when_ready(ptolab):
    tasks = [allowing(CUBE, 100, block_num=24), task(CUBE, 10, [0], block_num=30)]
    report = replay(ptolab, tasks, **only(gate=1))
    assert report["early_dispatches"] == 24
    assert sorted(row["block"] for row in runs_by_task(report)[1]) == list(range(30))
    assert report["time_us"] == pytest.approx(100 + 1 + 2 * 10, abs=0.02)


def test_blocks_that_start_together_are_rung_when_all_have_their_cores(ptolab):
    tasks = [task(CUBE, 90), allowing(VECTOR, 30), task(MIXED, 5, [1], block_num=24, sync_start=True)]
    report = replay(ptolab, tasks, **only())
    assert report["early_dispatches"] == 72
    assert [row["start_us"] for row in runs_by_task(report)[2]] == pytest.approx([90] * 72, abs=0.02)


def flagged_graph(seed):
    pick = random.Random(seed)
    tasks = random_graph(seed, 100)
    for i, t in enumerate(tasks):
        # Near producers keep the ready queues short.
        t["after"] = pick.sample(range(max(0, i - 5), i), min(i, pick.randrange(1, 3)))
        t["early_dispatch"] = pick.random() < 0.85
    return tasks


@pytest.mark.parametrize(
    ("options", "chip"),
    [
        ([], {}),
        ([], only()),
        (["--threads", 1, "--policy", "critical-path"], {"aicpu__ring_tasks": 8}),
        (["--threads", 7, "--runtime", "2026-06", "--chip", "910b3", "--profile", "swimlane"], {}),
    ],
)
def test_no_staged_block_starts_before_its_producers_are_seen_to_end(ptolab, options, chip):
    for seed in range(5):
        tasks = flagged_graph(seed)
        report = replay(ptolab, tasks, *options, **chip)
        runs, done, by_core = runs_by_task(report), {}, defaultdict(list)
        assert report["early_dispatches"] > 0
        for i, t in enumerate(tasks):
            ready = max([done[p] for p in t["after"]], default=0)
            done[i] = max([row["seen_us"] for row in runs[i]], default=ready)
            assert len(runs[i]) == t.get("block_num", 1) * sum(k >= 0 for k in t["kernel_ids"])
            for row in runs[i]:
                assert ready - 1e-9 <= row.get("doorbell_us", row["dispatch_us"]) <= row["start_us"]
                assert "doorbell_us" not in row or all(tasks[p]["early_dispatch"] for p in t["after"])
        for row in report["timeline"]["cores"]:
            by_core[row["core"]].append(row)
        for rows in by_core.values():
            for a, b in zip(rows, rows[1:], strict=False):
                assert a["end_us"] <= b["start_us"] and a["start_us"] - 1e-9 <= b["dispatch_us"]
        assert sum(part["time_us"] for part in report["critical_path"]) == pytest.approx(report["time_us"])
        for cores in report["core_time"].values():
            assert cores["busy_us"] + sum(cores["idle_us"].values()) == pytest.approx(report["time_us"])
            assert min(cores["idle_us"].values()) >= 0


def test_a_capture_keeps_the_marks_and_its_records_show_the_early_dispatches(ptolab):
    tasks = [allowing(us=30, after=[i - 1] if i else [], block_num=3) for i in range(8)]
    first = replay(ptolab, tasks, "--capture", "out", "--profile", "swimlane")
    again = ptolab.json("replay", "out", "--measured", "out")
    assert (
        first["early_dispatches"] == again["early_dispatches"] == again["measured"]["early_dispatches"] == 21
    )
    assert again["time_us"] == pytest.approx(first["time_us"], rel=0.01)
    assert again["measured"]["medians"] == pytest.approx(first["medians"], abs=0.03)
    records = json.loads((ptolab.folder / "out" / "chip_swimlane_records.json").read_text())
    phases = [phase for thread in records["aicpu_scheduler_phases"] for phase in thread]
    assert sum(phase["tasks_processed"] for phase in phases if phase["kind"] == "early_dispatch") == 21

    unmarked = write_deps(ptolab, [{**t, "early_dispatch": False} for t in tasks])
    notes = ptolab.json("replay", unmarked, "--measured", "out")["notes"]
    assert any("the records show 21 early dispatches" in note for note in notes)
    wrong = write_deps(ptolab, [task(early_dispatch="soon")])
    assert "early_dispatch" in ptolab("replay", wrong, status=2).stderr


def test_staging_neither_makes_a_race_nor_hides_one(ptolab):
    options = (
        *with_kernel(ptolab, "copy", COPY.replace("TRIPS", "%c1")),
        *side_file(ptolab, kernels={"copy": [0]}),
    )
    head = [allowing(CUBE, 50), {**copying(1, 2, [0]), "early_dispatch": True}]
    report = replay(ptolab, [*head, copying(2, 3, [1])], *options)
    runs = runs_by_task(report)
    assert report["findings"] == [] and 1 in staged(report)
    assert runs[0][0]["end_us"] < runs[1][0]["start_us"] < runs[1][0]["end_us"] < runs[2][0]["start_us"]
    (finding,) = replay(ptolab, [*head, copying(2, 3, [0])], *options, status=1)["findings"]
    assert finding["kind"] == "race" and "add an edge from task 1 to task 2" in finding["message"]
