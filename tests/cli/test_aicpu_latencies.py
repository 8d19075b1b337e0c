"""The AICPU's latencies under load and on cold cores, and the script that fits them."""

import importlib
import random
import re

import pytest
from conftest import ROOT
from test_early_dispatch import only
from test_replay import CAPTURE, CUBE, VECTOR, needs_capture, replay, runs_by_task, task, view

OPTIONAL = """link complete_task ready argument first_payload register_write first_write after_batch
to_core_load fill_arguments gate first_record first_core_record""".split()


@pytest.fixture
def fitting(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "bench")
    return importlib.import_module("aicpu_fit")


def values_of(ptolab, chip="910b2"):
    return {key: entry["value"] for key, entry in ptolab.json("chips", "--chip", chip)["parameters"].items()}


@pytest.mark.parametrize("cubes", [6, 24])
def test_a_dispatch_takes_longer_by_the_share_of_busy_cores(ptolab, cubes):
    tasks = [task(CUBE, 100, block_num=cubes), task(VECTOR, 10), task(VECTOR, 10, [1])]
    (row,) = runs_by_task(replay(ptolab, tasks, **only(to_core=1, to_core_load=4)))[2]
    assert row["start_us"] - row["dispatch_us"] == pytest.approx(1 + 4 * cubes / 24)


def test_a_batch_reaches_its_cores_in_turn_and_cold_ones_later(ptolab):
    tasks = [task(CUBE, 50, block_num=4), task(CUBE, 50, [0], block_num=4)]
    runs = runs_by_task(replay(ptolab, tasks, "--threads", 1, **only(register_write=0.1, first_write=2)))
    for number, step in enumerate([2.1, 0.1]):
        delays = [row["start_us"] - row["dispatch_us"] for row in runs[number]]
        assert delays == pytest.approx([step * n for n in (1, 2, 3, 4)])


def test_a_file_with_its_own_runtime_gets_no_optional_latency_and_one_without_gets_all(ptolab):
    shipped = values_of(ptolab, "910b1")
    optional = [key for key in shipped if re.fullmatch(rf"(aicpu|profiler)\.({'|'.join(OPTIONAL)})_us", key)]
    assert len(optional) == len(OPTIONAL) and all(shipped[key] > 0 for key in optional)
    text = (ROOT / "chips" / "910b1.toml").read_text()
    older = values_of(
        ptolab, ptolab.write("a.toml", re.sub(rf"(?m)^({'|'.join(OPTIONAL)})_us .*\n", "", text))
    )
    assert older == shipped | dict.fromkeys(optional, 0)
    bare = re.sub(r"(?m)^\[(aicpu|profiler)\]\n(.+\n)+", "", text)
    assert bare != text and values_of(ptolab, ptolab.write("b.toml", bare)) == shipped


def test_the_fit_recovers_the_latencies_that_a_capture_was_simulated_with(ptolab, fitting):
    pick = random.Random(1)
    tasks = [
        task(
            pick.choice([CUBE, VECTOR]),
            pick.uniform(20, 200),
            pick.sample(range(i), min(i, pick.randrange(4))),
            block_num=pick.choice([1, 1, 2, 9]),
            args=[view("NO_DEP", [8])] * pick.randrange(12),
        )
        for i in range(400)
    ]
    options = "--runtime", "2026-06", "--profile", "swimlane", "--capture", "out"
    replay(ptolab, tasks, *options, aicpu__counter_mhz=100000)
    chip = values_of(ptolab)
    fit = fitting.Fit(fitting.Capture(ptolab.folder / "out"), chip, float("inf"))
    assert len(fit.values) > 24
    # What a phase costs once takes up the errors of all the polling before it.
    for key in ("aicpu.complete_phase_us", "aicpu.write_barrier_us"):
        assert fit.values.pop(key) == pytest.approx(chip[key], abs=0.05)
    assert fit.values == pytest.approx({key: chip[key] for key in fit.values}, rel=0.1, abs=0.01)


@needs_capture
def test_the_shipped_latencies_are_those_of_the_first_half_of_the_public_capture(ptolab, fitting):
    capture, chip = fitting.Capture(CAPTURE), values_of(ptolab)
    values = fitting.Fit(capture, chip, capture.halfway()).values
    assert values == pytest.approx({key: chip[key] for key in values}, abs=0.0011)


@pytest.mark.parametrize(
    ("runtime", "kept", "first"), [("2026-06", 64, 10), ("2026-06", 4, 5), ("2026-08", 64, 1)]
)
def test_the_older_scheduler_keeps_ready_tasks_until_it_dispatches(ptolab, runtime, kept, first):
    tasks = [task(us=100), *[task(CUBE, 50, [0])] * 10]
    runs = runs_by_task(
        replay(ptolab, tasks, "--runtime", runtime, aicpu__kept_ready_tasks=kept, **only(resolve=1))
    )
    sent = min(runs[number][0]["dispatch_us"] for number in range(1, 11))
    assert sent - runs[0][0]["seen_us"] == pytest.approx(first, abs=0.01)
