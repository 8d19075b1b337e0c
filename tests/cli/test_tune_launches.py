"""`tune` runs each kernel on its own launch size, says what it ran, and keeps its outputs off its inputs."""

import pandas as pd
import pytest
from conftest import ROOT
from small_kernels import column_sums

SIZES = {"on3.pto": 3, "on6.pto": 6}
POINTS = ("--param", "size=3,6", "--", "cat", "on{size}.pto")


@pytest.fixture(autouse=True)
def kernels(ptolab, monkeypatch):
    monkeypatch.setenv("PTOLAB_CACHE_DIR", str(ptolab.folder / "cache"))
    ptolab.write("plain.pto", column_sums(16))
    for name, blocks in SIZES.items():
        ptolab("compile", "plain.pto", "--blocks", blocks, "-o", name)


def test_a_rival_runs_on_the_size_that_it_carries(ptolab):
    report = ptolab.json("tune", "plain.pto", *SIZES, "-o", "all.csv")
    table = pd.read_csv(ptolab.folder / "all.csv")
    assert set(zip(table["file"], table["blocks"], strict=True)) == {("plain.pto", 1), *SIZES.items()}
    best = report["candidates"][0]
    assert best["time_us"] == ptolab.json("run", "on6.pto", "--seed", 1)["time_us"]
    assert best["blocks"] == report["blocks"] == report["options"]["blocks"] == 6
    assert "on3.pto  on 3 block(s)" in ptolab("tune", "plain.pto", *SIZES).stdout
    assert {row["blocks"] for row in ptolab.json("tune", *SIZES, "--blocks", 2)["candidates"]} == {2}


def test_a_point_runs_on_the_size_that_it_carries(ptolab):
    def launches(*options):
        ptolab("tune", "-o", "all.csv", *options, *POINTS)
        table = pd.read_csv(ptolab.folder / "all.csv")
        return set(zip(table["settings"].str[-1].astype(int), table["blocks"], strict=True))

    assert launches() == {(3, 3), (6, 6)}
    assert launches("--blocks", 2) == launches("--param", "blocks=2") == {(3, 2), (6, 2)}


@pytest.mark.parametrize(
    "command",
    [
        ["--param", "size=3,6", "--", "cat", "on{size}.pto"],
        ["--param", "size=3,6", "--", "dd", "if=./on{size}.pto"],
        ["--param", "size=3,6", "--", "sh", "-c", "touch ran; cat <on{size}.pto"],
        ["--param", "file=on3.pto,on6.pto", "--", "sh", "-c", 'touch ran; cat "$1"'],
    ],
)
def test_an_output_does_not_replace_a_file_of_any_point(ptolab, command):
    for name in SIZES:
        before = (ptolab.folder / name).read_text()
        assert "would replace" in ptolab("tune", "--budget", 1, "-o", name, *command, status=2).stderr
        assert (ptolab.folder / name).read_text() == before and not (ptolab.folder / "ran").exists()


@pytest.mark.parametrize(
    ("subject", "arguments"),
    [
        (["kernels/add.pto", "--arg", "n=5000"], "n=5000"),
        (["graphs/softmax.onnxtxt", "--dim", "cols=64", "--arg", "rows=8"], "cols=64 rows=8"),
    ],
)
def test_the_json_and_the_table_say_what_was_run(ptolab, subject, arguments):
    words = [ROOT / "experiments" / subject[0], *subject[1:], "--budget", 1, "--l2", "warm"]
    report = ptolab.json("tune", *words, "-o", "all.csv")
    row = pd.read_csv(ptolab.folder / "all.csv").iloc[0]
    assert (report["l2"], report["arguments"]) == (row["l2"], row["arguments"]) == ("warm", arguments)
