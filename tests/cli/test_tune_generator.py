"""Tuning an outside generator, and with it the search, the workers and the journal."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAM

# The example's tile is 16384 wide. sed starts far sooner than Python would.
SED = ("--", "sed", "s/16384/{width}/g")
SIZE = ("--arg", "n=400000")
FIXED = ("--sync", "minimal", "--memory", "spread", "--buffers", 2)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PTOLAB_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def tune(ptolab, *options, status=0):
    return json.loads(
        ptolab("tune", "--json", *SIZE, *options, *SED, ptolab.example("add"), status=status).stdout
    )


def test_each_time_is_that_of_running_the_generated_kernel(ptolab):
    report = tune(ptolab, "--param", "width=1024,4096,65536", "--param", "blocks=2,8", *FIXED, "--budget", 6)
    assert {row["settings"]["width"] for row in report["rejected"]} == {"65536"}
    assert all("do not fit" in row["reason"] for row in report["rejected"])
    assert len(report["candidates"]) == 4
    for row in report["candidates"]:
        ptolab.write("add.pto", ptolab.example("add").read_text().replace("16384", row["settings"]["width"]))
        alone = ptolab.json("run", "add.pto", *SIZE, *FIXED, "--blocks", row["settings"]["blocks"])
        assert (row["time_us"], row["checked"]) == (alone["time_us"], True)


def test_a_budget_finds_nearly_the_best_whatever_the_workers(ptolab):
    space = ("--param", "width=1024..16384:1024", "--param", "blocks=4..48:4", *FIXED)
    everything = tune(ptolab, *space, "--exhaustive", "--no-check")
    assert len(everything["searches"][0]["tried"]) == 16 * 12
    alone, together = (tune(ptolab, *space, "--workers", count) for count in (1, 3))
    assert alone == together
    assert len(alone["searches"][0]["tried"]) == 64
    assert alone["candidates"][0]["time_us"] <= 1.01 * everything["candidates"][0]["time_us"]
    assert tune(ptolab, *space, "--seed", 5, "--no-check")["searches"] != alone["searches"]


def test_parameters_that_the_command_does_not_mention_become_options(ptolab):
    script = """import argparse, sys
parser = argparse.ArgumentParser()
parser.add_argument("kernel")
parser.add_argument("--width")
given = parser.parse_args()
if given.width == "a;b,c":
    sys.exit("no such width: " + given.width)
print(open(given.kernel).read().replace("16384", given.width))
"""
    command = ("--", sys.executable, ptolab.write("generate.py", script), ptolab.example("add"))
    report = json.loads(ptolab("tune", "--json", *SIZE, "--param", r"width=8192,a;b\,c", *command).stdout)
    assert [row["reason"] for row in report["rejected"] if row["settings"]["width"] != "8192"] == [
        "the generator exited with status 1: no such width: a;b,c"
    ]
    assert {row["choices"]["sync"] for row in report["candidates"]} == {"minimal", "pairwise", "barrier"}


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (("--param", "w=1", "--", "no-such-generator"), 3, "cannot start no-such-generator"),
        (("--param", "w=1,2", "--", "echo", "{w}"), 2, "no usable kernel for any of 2 points"),
        (("--param", "w=9", "--timeout", "0.05", "--", "sleep", "{w}"), 2, "timed out"),
        (("--param", "w=8..1", "--", "true"), 2, "rising"),
        (("--param", "w=1,1", "--", "true"), 2, "twice"),
        (("--param", "blocks=0", "--", "true"), 2, "launch size"),
        (("--param", "w=1", "--budget", "0", "--", "true"), 2, "--budget"),
    ],
)
def test_bad_generators_are_named(ptolab, words, status, message):
    assert message in ptolab("tune", *words, status=status).stderr


def test_a_killed_search_resumes_by_itself(ptolab, cache):
    # Stalls once, at the first point after 20.
    script = """echo >>calls
if [ "$(wc -l <calls)" = 21 ]; then echo stalled >signal; exec sleep 600; fi
exec sed "s/16384/$1/g" "$2"
"""
    words = [
        "tune",
        "--json",
        *SIZE,
        *map(str, FIXED),
        "--param",
        "width=256..16384:256",
        "--budget",
        "30",
        "--",
    ]
    words += ["sh", ptolab.write("generate.sh", script), "{width}", str(ptolab.example("add"))]
    subprocess.run(["mkfifo", ptolab.folder / "signal"], check=True)
    with subprocess.Popen([PROGRAM, *words], cwd=ptolab.folder) as process:
        (ptolab.folder / "signal").read_text()
        process.kill()
    resumed = json.loads(ptolab(*words).stdout)
    assert not list(cache.rglob("*.journal"))
    fresh = json.loads(ptolab(*words).stdout)
    assert resumed["resumed"] >= 16 and fresh["resumed"] == 0
    assert resumed["runs"] + resumed["resumed"] == fresh["runs"]
    assert resumed["candidates"] == fresh["candidates"]


def test_a_journal_gives_only_what_is_whole_and_still_applies(ptolab):
    def counts(*options):
        report = ptolab.json("tune", "add.pto", "--journal", "kept", *options)
        return report["runs"], report["resumed"]

    ptolab.write("add.pto", ptolab.example("add").read_text())
    all, _ = counts(*SIZE)
    assert counts(*SIZE) == (0, all)
    journal = ptolab.folder / "kept"
    journal.write_text(journal.read_text().replace('"time_us":', '"time_us":9', 1)[:-9])
    assert counts(*SIZE) == (2, all - 2)
    assert counts(*SIZE) == (0, all)
    for change in (("--blocks", 2), ("--chip-set", "memory.hbm_gb_s=900"), ("--l2", "warm"), ("--no-check",)):
        assert counts(*SIZE, *change) == (all, 0)
    assert counts("--arg", "n=5") == (all, 0)
    ptolab.write("add.pto", ptolab.example("add").read_text().replace("tadd", "tmul"))
    assert counts(*SIZE) == (all, 0)


def test_another_file_is_never_taken_for_a_journal(ptolab):
    for text, message in (("my notes\n", "not a journal"), ("ptolab-journal 2\n", "version 2")):
        done = ptolab("tune", ptolab.example("add"), "--journal", ptolab.write("other", text), status=2)
        assert message in done.stderr
        assert (ptolab.folder / "other").read_text() == text


def test_a_candidate_that_takes_too_long_is_rejected(ptolab):
    endless = ("--arg", "n=4000000000", "--max-tensor-bytes", 10**12, *FIXED)
    done = ptolab("tune", "--json", ptolab.example("add"), *endless, "--timeout", 0.01, status=2)
    assert "--timeout" in json.loads(done.stdout)["rejected"][0]["reason"] and "is not ranked" in done.stderr


@pytest.mark.parametrize("kills", [1, 2])
def test_a_killed_workers_candidate_runs_once_more(ptolab, kills):
    long = ("--arg", "n=200000000", "--no-check", "--workers", 1, *FIXED)
    words = [str(word) for word in (PROGRAM, "tune", "--json", ptolab.example("add"), *long)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        children, killed = Path(f"/proc/{process.pid}/task/{process.pid}/children"), set()
        while len(killed) < kills and process.poll() is None:
            for worker in set(children.read_text().split()) - killed:
                os.kill(int(worker), signal.SIGKILL)
                killed.add(worker)
        output, errors = process.communicate()
    assert len(killed) == kills and len(json.loads(output)["candidates"]) == 2 - kills
    assert ("is not ranked: the worker crashed" in errors) == (kills == 2)


def test_a_journal_knows_the_contents_of_tensors_and_of_a_chips_parents(ptolab):
    def resumed(value, bandwidth):
        np.save(ptolab.folder / "x.npy", np.full(64, value, np.float16))
        ptolab.write("parent.toml", f'version = 1\nextends = "910b2"\nmemory.hbm_gb_s = {bandwidth}\n')
        words = ["--arg", "n=64", "--arg", "x=x.npy", "--chip", "chip.toml", "--journal", "kept", *FIXED]
        return ptolab.json("tune", ptolab.example("add"), *words)["resumed"]

    ptolab.write("chip.toml", 'version = 1\nextends = "parent.toml"\n')
    assert [resumed(1, 900), resumed(1, 900), resumed(2, 900), resumed(1, 800)] == [0, 1, 0, 0]
