"""tune -D NAME=A,B,C."""

import json
import shlex

import pytest
from macro_kernels import ADD, needs_lifter, write_kernel

pytestmark = needs_lifter
AS_WRITTEN = ("--sync", "keep", "--memory", "keep")


@pytest.fixture
def tune(ptolab):
    write_kernel(ptolab)

    def search(*options, status=0):
        return ptolab.json("tune", "add.cpp", "--arg", "n=2048", *options, status=status)

    return search


def values(candidates, name):
    return sorted({candidate["choices"][name] for candidate in candidates})


def test_each_combination_has_the_time_and_the_launch_that_run_gives_it(ptolab, tune):
    result = tune("-D", "TILE=128,512", "-D", "BLOCKS=1..2", *AS_WRITTEN, "-o", "all.csv")
    assert len(result["candidates"]) == 4 and not result["rejected"]
    for candidate in result["candidates"]:
        macros = [f"-D{name}={candidate['choices'][name]}" for name in ("TILE", "BLOCKS")]
        alone = ptolab.json("run", "add.cpp", "--arg", "n=2048", *macros)
        assert (candidate["time_us"], candidate["blocks"]) == (alone["time_us"], alone["blocks"])
        assert candidate["as_written"] and candidate["blocks"] == int(candidate["choices"]["BLOCKS"])
    assert result["options"]["define"] == ["BLOCKS=2", "TILE=512"]
    ptolab.write("all.json", json.dumps(result))
    assert len(ptolab.json("compare", "all.csv", "all.json")["rows"]) == 4
    assert {each["blocks"] for each in tune("-DBLOCKS=1,2", "--blocks", 4, *AS_WRITTEN)["candidates"]} == {4}


def test_bad_combinations_are_reported_and_the_search_goes_on(tune):
    result = tune("-D", "TILE=100,512", "-D", "STEP=0x40000,0x4000", "-D", "SAFE=0,1", *AS_WRITTEN)
    assert [each["settings"] for each in result["candidates"]] == [
        {"SAFE": "1", "STEP": "0x4000", "TILE": "512"}
    ]
    reasons = {" ".join(each["settings"].values()): each["reason"] for each in result["rejected"]}
    assert len(reasons) == 7
    assert "a tile must be whole blocks" in reasons["1 0x4000 100"] and "\n" not in reasons["1 0x4000 100"]
    assert "does not fit in UB" in reasons["1 0x40000 512"]
    assert reasons["0 0x4000 512"].startswith("race")


@pytest.mark.parametrize(
    "macro, right",
    [
        ("OP=TADD,TSUB", ["TADD"]),  # No majority, so the first is the reference.
        ("TILE=512,1536", ["512"]),  # The faster one drops a tail.
        ("TILE=1536,512,128", ["128", "512"]),  # The first is outvoted.
    ],
)
def test_other_values_do_not_win(tune, macro, right):
    result = tune("-D", macro, *AS_WRITTEN)
    assert values(result["candidates"], macro.partition("=")[0]) == right
    assert [each["reason"].partition(":")[0] for each in result["rejected"]] == ["wrong"]


def test_nothing_wins_if_the_first_writes_less_than_the_only_other(tune):
    result = tune("-D", "TILE=1536,512", *AS_WRITTEN, status=1)
    assert not result["candidates"] and "cannot be told" in result["failure"]


def test_our_passes_compete_with_the_source_and_the_report_reproduces_both(ptolab, tune):
    words = ["add.cpp", "--arg", "n=2048"]
    search = ["-D", "TILE=128,(1 << 8)", "--budget", 2]
    result = tune(*search)
    assert result["resumed"] == 0
    written = [each for each in result["candidates"] if each["as_written"]]
    assert values(written, "TILE") == ["(1 << 8)", "128"] and not result["candidates"][0]["as_written"]
    lines = [
        line for line in ptolab("tune", *words, *search).stdout.splitlines() if line.startswith("to run")
    ]
    times = [ptolab.json("run", *words, *shlex.split(line.partition(": ")[2]))["time_us"] for line in lines]
    assert times == [result["candidates"][0]["time_us"], result["baselines"]["written"]]


def test_commas_in_brackets_and_quotes_split_nothing(tune):
    kept = ["f(1,2)", "{3,4}", "P<Q<5,6>,7>", '"8,\\"9,"', "','", "1'000", "1<<2", "8>>1"]
    result = tune("-D", f"UNUSED={','.join(kept)},a\\,b", "-D", "PAIR=(1,2)", *AS_WRITTEN, "--no-check")
    assert values(result["candidates"], "UNUSED") == sorted([*kept, "a,b"])
    assert "PAIR=(1,2)" in result["options"]["define"] and "PAIR" not in result["candidates"][0]["choices"]


def test_a_journal_serves_until_a_header_changes(ptolab, tune):
    words = ("-D", "TILE=128,512", *AS_WRITTEN, "--journal", "kept")
    runs = tune(*words)["runs"]
    assert runs >= 2 and tune(*words)["runs"] == 0
    header = ptolab.folder / "body.h"
    header.write_text(
        header.read_text().replace("TLOAD(b, from_y);", "pipe_barrier(PIPE_ALL); TLOAD(b, from_y);")
    )
    assert tune(*words)["runs"] == runs


@pytest.mark.parametrize(
    "words, message",
    [
        (["-DA=1..100", "-DB=1..50"], "5000 combinations, but the limit is 4096"),
        (["-DA=1,2", "-DA=3"], "names the macro A twice"),
        (["-DA=1,1"], "has 1 twice"),
        (["-DA=1,"], "empty value"),
        (["-Dsync=1,2"], "cannot be searched"),
        (["-DA=1,2", "other.cpp"], "rival"),
        (["-DTILE=1,2"], "a tile must be whole blocks"),
        (["-DTILE=128,512", "-o", "body.h"], "body.h"),
    ],
)
def test_bad_searches_are_refused(ptolab, tune, words, message):
    ptolab.write("other.cpp", ADD)
    assert message in ptolab("tune", "add.cpp", "--arg", "n=2048", *words, status=2).stderr
