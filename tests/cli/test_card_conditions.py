"""What a card's L2 holds and how it is launched under each condition, by the stand-in's own account."""

import csv
import json
import shutil

import pytest
from conftest import ROOT
from stand_in import CANN

ADD = [ROOT / "experiments" / "kernels" / "add.pto", "--arg", "n=1000", "--seed", 1]
FIXED = ["--sync", "minimal", "--memory", "spread"]
CONDITIONS = [(launch, l2) for launch in ("single", "stream") for l2 in ("cold", "warm", "dirty")]


def last_sample(calls):
    """What each launch between the last two events found in L2."""
    start, end = [at for at, call in enumerate(calls) if call == "aclrtRecordEvent"][-2:]
    count = sum(call.startswith("launch") for call in calls[start:end])
    return [call.split()[1] for call in calls if call.startswith("FINDS")][-count:]


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("launch, l2", CONDITIONS)
def test_every_timed_launch_finds_the_state_that_is_simulated(ptolab, card, launch, l2):
    words = ["run", *ADD, "--launch", launch, "--l2", l2]
    run = ptolab.json(*words, "--device", "ascend", "--repeats", 4)
    found = last_sample(card.take_calls())
    assert set(found) == {l2} and (len(found) > 1) == (launch == "stream")
    assert (run["launch"], run["l2"]) == (launch, l2)
    assert run["simulated_us"] == ptolab.json(*words)["time_us"]
    # The stand-in takes 10 us, or 20 without its data and then 120 at every eighth launch.
    assert run["spread"]["min_us"] == pytest.approx(10 if l2 == "warm" else 20, abs=0.01)


def test_a_stream_of_large_tensors_is_one_launch_after_the_flush(ptolab, card):
    ptolab("run", ADD[0], "--arg", "n=20000", "--launch", "stream", "--device", "ascend", "--repeats", 2)
    assert last_sample(card.take_calls()) == ["dirty"]


def test_a_graph_in_a_stream_is_simulated_as_the_card_runs_it(ptolab, card):
    graph = [ROOT / "experiments" / "graphs" / "cross_entropy.onnxtxt", "--dim=tokens=8", "--dim=words=64"]
    words = ["run", *graph, "--seed", 1, "--no-check", "--repeats", 1]
    assert "--launch stream" in ptolab(*words, "--device", "ascend").stdout
    tune = ["tune", *words[1:], "--budget", 1, "--topn", 1, "--sync=minimal", "--memory=spread"]
    assert "in one stream" in ptolab(*tune, "--device", "ascend").stdout
    assert "in one stream" not in ptolab(*tune, "--device", "ascend", "--launch", "stream").stdout
    run = ptolab.json(*words, "--launch", "stream", "--device", "ascend")
    assert last_sample(card.take_calls())[:: run["tasks"]][:3] == ["dirty"] * 3
    assert run["tasks"] > 1 and "kernels" not in run
    assert run["simulated_us"] == ptolab.json(*words, "--launch", "stream")["time_us"]


def test_a_runtime_that_cannot_prefetch_has_no_cold(ptolab, card, monkeypatch):
    root = shutil.copytree(CANN, ptolab.folder / "cann", symlinks=True)
    library = root / "lib64" / "libacl_rt.so"
    library.write_bytes(library.read_bytes().replace(b"aclrtCmoAsync", b"aclrtNoneSuch"))
    monkeypatch.setenv("ASCEND_HOME_PATH", str(root))
    for command in ("run", "tune"):
        words = [command, *ADD, *FIXED, "--buffers", 1, "--device", "ascend", "--repeats", 1]
        assert "give --l2 dirty" in ptolab(*words, status=3).stderr
        ptolab(*words, "--l2", "dirty")


def test_a_search_is_simulated_exported_and_measured_alike(ptolab, card):
    tune = ["tune", *ADD, *FIXED, "--buffers", 1]
    ptolab(*tune, "--launch", "stream", "--export", "search", "--repeats", 2)
    measured = ptolab.json("measure", "search")
    found = last_sample(card.take_calls())
    assert set(found) == {"dirty"} and len(found) > 1
    [record], [row] = measured["records"], measured["agreement"]["rows"]
    assert (record["launch"], record["l2"]) == ("stream", "dirty")
    assert row["simulated_us"] == ptolab.json("run", *tune[1:], "--launch", "stream")["time_us"]

    ptolab(*tune, "--launch", "stream", "--import", "search")
    said = ptolab(*tune, "--l2", "dirty", "--import", "search", status=2).stderr
    assert "--launch is 'stream' there, but 'single' here" in said


def without_launch(path, l2):
    """Rewrites a table as a ptolab without launch modes wrote it."""
    rows = [{key: cell for key, cell in row.items() if key != "launch"} | {"l2": l2} for row in rows_of(path)]
    with path.open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def test_the_cold_of_a_released_search_is_measured_dirty(ptolab, card):
    folder = shutil.copytree(ROOT / "tests" / "released" / "v1" / "search", ptolab.folder / "search")
    for source in folder.rglob("*.stored"):
        source.rename(source.with_suffix(""))
    measured = ptolab.json("measure", "search")
    assert last_sample(card.take_calls()) == ["dirty"]
    assert {(record["launch"], record["l2"]) for record in measured["records"]} == {("single", "dirty")}
    assert measured["agreement"]["count"] == 2 and "--l2 dirty" in measured["agreement"]["notes"][0]


@pytest.mark.parametrize("said, launch, l2", [("cold", "single", "dirty"), ("warm", "stream", "warm")])
def test_an_earlier_search_is_imported_as_what_it_was(ptolab, card, said, launch, l2):
    tune = ["tune", *ADD, *FIXED, "--buffers", 1]
    ptolab(*tune, "--l2", said, "--export", "search", "--repeats", 1)
    manifest = ptolab.folder / "search" / "manifest.json"
    content = json.loads(manifest.read_text())
    del content["options"]["launch"], content["options"]["l2"]
    content["options"]["warm_l2"] = said == "warm"
    manifest.write_text(json.dumps(content))
    without_launch(manifest.with_name("simulated.csv"), said)
    ptolab("measure", "search")
    found = last_sample(card.take_calls())
    assert set(found) == {l2} and (len(found) > 1) == (launch == "stream")

    without_launch(manifest.with_name("measured.csv"), said)
    [record] = ptolab.json("profile", "search/measured.csv")["records"]
    assert (record["launch"], record["l2"]) == (launch, l2)
    for words in (["--l2", said], ["--launch", launch, "--l2", l2]):
        report = ptolab.json(*tune, *words, "--import", "search")
        assert (report["launch"], report["l2"]) == (launch, l2)
        assert report["candidates"][0]["time_us"] == record["time_us"]
    assert f"--launch {launch} --l2 {l2}" in ptolab(*tune, "--l2", said, "--import", "search").stderr


def test_an_earlier_run_and_baseline_of_a_card_are_dirty(ptolab, card):
    run = ["run", *ADD, "--device", "ascend", "--repeats", 1, "--baseline", "baseline.json"]
    report = ptolab.json(*run, "--update-baseline")
    ptolab(*run)
    baseline = ptolab.folder / "baseline.json"
    baseline.write_text(baseline.read_text().replace(" launch=single", ""))
    assert "l2=dirty" in ptolab(*run, status=2).stderr
    ptolab(*run, "--l2", "dirty")

    del report["launch"]
    ptolab.write("card.json", json.dumps(report))
    for l2, status in [("dirty", 0), ("cold", 2)]:
        ptolab.write("simulated.json", json.dumps(ptolab.json("run", *ADD, "--l2", l2)))
        ptolab("compare", "simulated.json", "card.json", status=status)
