"""Findings, traces and the page give the places of a C++ kernel."""

import runpy
from pathlib import Path

import pytest

import ptolab

CLI = runpy.run_path(str(Path(__file__).parents[1] / "cli" / "test_cpp_reports.py"))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("parts").mkdir()
    Path("parts/moves.h").write_text(CLI["HEADER"])
    Path("sum.cpp").write_text(CLI["KERNEL"])


def test_a_finding_has_its_files_and_calls():
    findings = ptolab.check("sum.cpp", {"times": 1}, define={"RACY": 1}).findings
    first, second = (each for each in findings if (each.file, each.line) == ("sum.cpp", CLI["SUM"]))
    assert (second.other_file, second.other_line, second.calls) == ("parts/moves.h", CLI["LOAD"], ())
    assert first.other_calls == (ptolab.Call("sum.cpp", CLI["FIRST"], 3, "sum"),)
    assert [call.line for call in second.other_calls] == [CLI["INNER"], CLI["SECOND"]]


def test_the_trace_and_the_page_say_from_where_a_line_was_called():
    both_loads_count = {"effects.l2": False, "effects.instruction_cache": False}
    run = ptolab.run("sum.cpp", {"times": 1}, trace=True, chip_set=both_loads_count)
    callers = [f"sum.cpp:{CLI['FIRST']}", f"moves.h:{CLI['INNER']}, sum.cpp:{CLI['SECOND']}"]
    assert list(run.trace[run.trace["name"] == "TLOAD"]["called_from"]) == callers
    page = ptolab.report(run)
    assert all(f"<td>{each}</td>" in page for each in callers)
