"""Reports on a C++ kernel name the user's files and lines, and the calls that lead to them."""

import json
import xml.etree.ElementTree as ET

import numpy as np
import pytest
import tvm_ffi

HEADER = """#pragma once
#include <pto/pto-inst.hpp>
using namespace pto;
using Row = Tile<TileType::Vec, float, 1, 64>;
using Window = GlobalTensor<float, Shape<1, 1, 1, 1, 64>, Stride<64, 64, 64, 64, 1>>;
AICORE inline void fetch(Row& row, __gm__ float* from) {
  Window window(from);
  TLOAD(row, window);  // the load
}
AICORE inline void fetch_next(Row& row, __gm__ float* from) {
  fetch(row, from + 64);  // the inner call
}
template <pipe_t From, pipe_t To>
AICORE inline void order() {
  set_flag(From, To, EVENT_ID0);  // the set
  wait_flag(From, To, EVENT_ID0);  // the wait
}
AICORE inline void await_loads() {
  wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID1);  // the lone wait
}
AICORE inline void scale(Row& row, int times) {
  for (int i = 0; i < times; ++i) {  // the loop
    TMULS(row, row, 2.0f);
    pipe_barrier(PIPE_V);
  }
}
"""
KERNEL = """#include "parts/moves.h"
__global__ AICORE void sum(__gm__ float* x, __gm__ float* z, int times) {
  Row left, right, total;
  TASSIGN(left, 0);
  TASSIGN(right, 4096);
  TASSIGN(total, 8192);
  fetch(left, x);  // the first call
  fetch_next(right, x);  // the second call
#ifndef RACY
  order<PIPE_MTE2, PIPE_V>();
#endif
#ifdef STUCK
  await_loads();  // the stuck call
#endif
  TADD(total, left, right);  // the sum
#ifndef NO_BARRIER
  pipe_barrier(PIPE_V);
#endif
  scale(total, times);  // the scaling
  order<PIPE_V, PIPE_MTE3>();
  Window out(z);
  TSTORE(out, total);
}
"""


def line_of(remark):
    (number,) = [
        number
        for text in (HEADER, KERNEL)
        for number, line in enumerate(text.splitlines(), 1)
        if line.endswith(f"// the {remark}")
    ]
    return number


LOAD, INNER, FIRST, SECOND, SUM = map(line_of, ["load", "inner call", "first call", "second call", "sum"])


@pytest.fixture(autouse=True)
def files(ptolab):
    (ptolab.folder / "parts").mkdir()
    ptolab.write("parts/moves.h", HEADER)
    ptolab.write("sum.cpp", KERNEL)


def chain(entry, prefix=""):
    calls = [(call["file"], call["line"]) for call in entry[f"{prefix}calls"]]
    return [(entry[f"{prefix}file"], entry[f"{prefix}line"]), *calls]


FIRST_LOAD = [("parts/moves.h", LOAD), ("sum.cpp", FIRST)]
SECOND_LOAD = [("parts/moves.h", LOAD), ("parts/moves.h", INNER), ("sum.cpp", SECOND)]
RACY = ["sum.cpp", "-D", "RACY", "--arg", "times=1"]


def test_one_line_called_from_two_places_gives_two_findings(ptolab):
    findings = ptolab.json("check", *RACY, status=1)["findings"]
    races = [each for each in findings if each["line"] == SUM]
    assert [chain(each) for each in races] == [[("sum.cpp", SUM)]] * 2
    assert [chain(each, "other_") for each in races] == [FIRST_LOAD, SECOND_LOAD]
    assert [call["function"] for call in races[1]["other_calls"]] == ["fetch_next", "sum"]
    assert races[1]["other_function"] == "fetch"
    earlier = f"line {LOAD} of moves.h (from line {INNER} of moves.h, from line {SECOND})"
    assert races[1]["message"].startswith(f"TADD on line {SUM} (V) reads")
    assert f"while TLOAD on {earlier} (MTE2)" in races[1]["message"]
    assert f"add set_flag(PIPE_MTE2, PIPE_V, ...) after {earlier} and" in races[1]["message"]


def test_a_finding_in_a_header_quotes_that_file_and_notes_the_call(ptolab):
    shown = ptolab("check", "sum.cpp", "-D", "NO_BARRIER", "--arg", "times=1", status=1).stderr.splitlines()
    assert shown[0].startswith(f"parts/moves.h:{line_of('loop') + 1}:5: error: race: TMULS on line")
    assert f"while TADD on line {SUM} of sum.cpp (V)" in shown[0]
    assert "add pipe_barrier(PIPE_V) between them" in shown[0]
    assert shown[1:4] == [
        "    TMULS(row, row, 2.0f);",
        "    ^",
        f"sum.cpp:{line_of('scaling')}:3: note: scale is called here",
    ]


def test_a_deadlock_names_the_call_that_waits(ptolab):
    (stuck,) = ptolab.json("run", "sum.cpp", "-D", "STUCK", "--arg", "times=1", status=1)["findings"]
    wait, call = line_of("lone wait"), line_of("stuck call")
    assert chain(stuck) == [("parts/moves.h", wait), ("sum.cpp", call)]
    assert f"waits on line {wait} of moves.h (from line {call}) for flag MTE2->V id 1" in stuck["message"]


def test_coverage_names_the_loop(ptolab):
    (loop,) = ptolab.json("check", "sum.cpp")["coverage"]["decisions"]
    assert chain(loop) == [("parts/moves.h", line_of("loop")), ("sum.cpp", line_of("scaling"))]
    expected = f"line {line_of('loop')} of moves.h (from line {line_of('scaling')}): trips"
    assert expected in ptolab("check", "sum.cpp").stdout


def test_sarif_and_junit_have_both_parties_and_their_calls(ptolab):
    ptolab("check", *RACY, "--sarif", "out.sarif", "--junit", "out.xml", status=1)

    def place(location):
        physical = location["physicalLocation"]
        return physical["artifactLocation"]["uri"], physical["region"]["startLine"]

    results = json.loads((ptolab.folder / "out.sarif").read_text())["runs"][0]["results"]
    races = [each for each in results if place(each["locations"][0]) == ("sum.cpp", SUM)]
    assert [place(each["relatedLocations"][0]) for each in races] == [("parts/moves.h", LOAD)] * 2
    stacks = [[place(frame["location"]) for frame in each["stacks"][0]["frames"]] for each in races]
    assert stacks == [FIRST_LOAD, SECOND_LOAD]
    assert f"sum.cpp:{SUM}:3: error: race" in ET.parse(ptolab.folder / "out.xml").find(".//failure").text


@pytest.mark.parametrize(
    ("keys", "left"),
    [
        (f"line = {SECOND}", [FIRST_LOAD]),
        (f"line = {INNER}", [FIRST_LOAD, SECOND_LOAD]),
        (f'line = {INNER}\nfile = "parts/moves.h"', [FIRST_LOAD]),
        (f'line = {INNER}\nfile = "oves.h"', [FIRST_LOAD, SECOND_LOAD]),
        ('file = "moves.h"', []),
    ],
)
def test_a_waiver_takes_a_line_of_one_file(ptolab, keys, left):
    ptolab.write(
        "ptolab.toml", f'version = 1\n[[kernel."sum.cpp".waive]]\nkind = "race"\nreason = "r"\n{keys}'
    )
    findings = ptolab.json("check", *RACY, status=[0, 1])["findings"]
    assert [chain(each, "other_") for each in findings if each["line"] == SUM] == left


def test_the_critical_path_and_the_trace_keep_calls_apart(ptolab):
    # Both loads are on the path only if the second waits for no code and finds nothing in L2.
    run = [
        "run",
        "sum.cpp",
        "--arg",
        "times=1",
        "--chip-set=effects.l2=false",
        "--chip-set=effects.instruction_cache=false",
    ]
    steps = ptolab.json(*run, "--trace", "trace.json")["critical_path"]
    assert sorted(chain(step) for step in steps if step["op"] == "TLOAD") == sorted([FIRST_LOAD, SECOND_LOAD])
    text = ptolab(*run).stdout
    assert f"line {LOAD} of moves.h (from line {FIRST}): TLOAD(row, window);\n" in text
    assert f"line {LOAD} of moves.h (from line {INNER} of moves.h): TLOAD(row, window);\n" in text
    assert f"line {line_of('loop') + 1} of moves.h: TMULS(row, row, 2.0f);\n" in text
    events = json.loads((ptolab.folder / "trace.json").read_text())["traceEvents"]
    loads = [event["args"] for event in events if event["name"] == "TLOAD"]
    assert [(load["file"], load["line"], load["called_from"]) for load in loads] == [
        ("parts/moves.h", LOAD, f"sum.cpp:{FIRST}"),
        ("parts/moves.h", LOAD, f"moves.h:{INNER}, sum.cpp:{SECOND}"),
    ]


@pytest.mark.parametrize("command", ["run", "tune"])
def test_a_limit_met_while_running_shows_the_line_and_the_call(ptolab, command):
    shown = ptolab(command, "sum.cpp", "--arg", "times=2000000000", status=2).stderr
    assert f"parts/moves.h:{line_of('loop')}:" in shown
    assert "  for (int i = 0; i < times; ++i) {" in shown
    assert f"sum.cpp:{line_of('scaling')}:3: note: scale is called here" in shown


def test_a_baseline_keeps_macros_apart(ptolab):
    run = ["run", "sum.cpp", "--arg", "times=1", "--baseline", "times.json"]
    ptolab(*run, "-D", "WIDE=1", "-D", "FAST", "--update-baseline")
    ptolab(*run, "-D", "FAST", "-D", "WIDE=1")
    assert "has no time for" in ptolab(*run, "-D", "WIDE=2", "-D", "FAST", status=2).stderr


def test_a_packed_library_keeps_the_places(ptolab):
    ptolab("compile", "sum.cpp", "--emit", "lib", "-o", "sum.so")
    library = tvm_ffi.load_module(str(ptolab.folder / "sum.so"))
    with pytest.raises(Exception, match=f"parts/moves.h:{LOAD}: bounds: TLOAD touches .* of x"):
        library.sum(np.zeros(100, np.float32), np.zeros(64, np.float32), 1)


def test_tiles_that_do_not_fit_are_named_as_the_source_names_them(ptolab):
    ptolab.write("parts/moves.h", HEADER.replace("64", "32768"))
    shown = ptolab("compile", "sum.cpp", "-D", "__PTO_AUTO__", status=2).stderr
    assert "error: the tiles do not fit in UB" in shown
    assert f"left (131072 bytes, line {LOAD} of moves.h (from line {FIRST}))" in shown
