"""What a pipeline without NPUs relies on: `check` on many files, its reports, and baselines."""

import json
import os
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from test_commands import STUCK, copy


@pytest.fixture
def folder(ptolab):
    (ptolab.folder / "kernels" / "deep").mkdir(parents=True)
    copy(ptolab, name="kernels/a_clean.pto")
    copy(ptolab, between=STUCK, name='kernels/deep/b <&"stuck">.pto')
    ptolab.write("kernels/notes.txt", "not a kernel")
    return "kernels"


def test_every_file_is_checked_and_the_worst_sets_the_status(ptolab, folder):
    report = ptolab.json("check", folder, status=1)
    assert (report["clean"], report["faulty"], report["refused"]) == (1, 1, 0)
    assert {(found["kind"], found["line"], found["file"]) for found in report["findings"]} >= {
        ("deadlock", 15, 'kernels/deep/b <&"stuck">.pto')
    }
    report = ptolab.json("check", "absent.pto", folder, status=2)
    assert (report["clean"], report["faulty"], report["refused"]) == (1, 1, 1)
    assert "2 clean" in ptolab("check", "kernels/a_clean.pto", ptolab.example("add")).stdout
    (ptolab.folder / "empty").mkdir()
    assert "no .pto" in ptolab("check", "empty", status=2).stderr


def test_junit_stays_xml_whatever_the_files_hold(ptolab, folder):
    (ptolab.folder / folder / "c.pto").write_bytes(b"\n  ]]> \x01 \xff \xef\xbf\xbf <oops")
    ptolab("check", folder, "--junit", "out.xml", status=2, errors="replace")
    suite = ElementTree.parse(ptolab.folder / "out.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]
    clean, broken, stuck = suite.findall("testcase")
    assert [child.tag for child in clean] == ["properties", "system-out"]
    assert broken.find("error").text.startswith("kernels/c.pto:2:3: error:")
    assert stuck.get("name") == 'kernels/deep/b <&"stuck">.pto'
    assert STUCK in stuck.find("failure").text


def test_sarif_locates_both_ops_of_a_race(ptolab):
    name = copy(ptolab, name="a é#.pto")
    ptolab("check", name, "--sync", "keep", "--sarif", "out.sarif", status=1)
    log = json.loads((ptolab.folder / "out.sarif").read_text())
    (run,) = log["runs"]
    (result,) = run["results"]
    assert log["version"] == "2.1.0"
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "race"
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "a%20%C3%A9%23.pto"
    assert unquote(place["artifactLocation"]["uri"]) == name
    assert place["region"] == {"startLine": 16, "startColumn": 3}
    assert result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"] == 14


def test_sarif_doubles_the_braces_of_a_message(ptolab):
    done = ptolab("check", ptolab.write("k.pto", "func.func @f() ]"), "--sarif", "out.sarif", status=2)
    (result,) = json.loads((ptolab.folder / "out.sarif").read_text())["runs"][0]["results"]
    assert "'{{'" in result["message"]["text"]
    assert result["message"]["text"].format() in done.stderr


def test_reports_are_written_for_one_unreadable_file_and_for_a_clean_one(ptolab):
    for file, status, rules in (("absent.pto", 2, ["input"]), (copy(ptolab), 0, [])):
        ptolab("check", file, "--sarif", "out.sarif", status=status)
        results = json.loads((ptolab.folder / "out.sarif").read_text())["runs"][0]["results"]
        assert [result["ruleId"] for result in results] == rules


def test_a_slowdown_past_the_threshold_fails(ptolab):
    run = ("run", ptolab.example("softmax"), "--arg", "rows=64", "--baseline", "base.json")
    fast = ptolab.json(*run, "--auto", "--update-baseline")["time_us"]
    assert ptolab.json(*run, "--auto", "--max-slowdown", 0)["baseline"]["change_percent"] == 0
    slow = ptolab.json(*run, "--sync", "barrier", status=1)
    percent = 100 * (slow["time_us"] / fast - 1)
    assert slow["baseline"]["change_percent"] == pytest.approx(percent)
    ptolab(*run, "--sync", "barrier", "--max-slowdown", percent + 0.01)
    done = ptolab(*run, "--sync", "barrier", "--max-slowdown", percent - 0.01, status=1)
    assert "slower than the baseline" in done.stderr


def test_a_baseline_serves_only_its_own_conditions(ptolab):
    def run(*options, status=0):
        return ptolab("run", "copy.pto", "--baseline", "base.json", *options, status=status)

    copy(ptolab)
    assert "cannot read base.json" in run(status=2).stderr
    run("--update-baseline")
    for other in (("--chip", "910b4"), ("--model", "roofline"), ("--arg", "unused=1"), ("--l2", "warm")):
        assert "has no time for copy.pto" in run(*other, status=2).stderr
    run("--chip", "910b4", "--update-baseline")
    run("--sync", "keep", "--update-baseline", status=1)
    stored = json.loads((ptolab.folder / "base.json").read_text())
    assert [entry["chip"] for entry in stored["baselines"]] == ["910b2", "910b4"]

    # As another checkout, on Windows, would have it.
    (ptolab.folder / "moved").mkdir()
    os.rename(ptolab.folder / "copy.pto", ptolab.folder / "moved/copy.pto")
    (ptolab.folder / "moved/base.json").write_text(json.dumps(stored, indent=1), "utf-16", newline="\r\n")
    ptolab("run", "moved/copy.pto", "--baseline", "moved/base.json", "--max-slowdown", 0)

    copy(ptolab)
    ptolab.write("base.json", json.dumps(stored | {"format_version": 2}))
    assert "format_version 2" in run("--update-baseline", status=2).stderr


def test_the_json_of_a_run_is_a_baseline(ptolab):
    ptolab.write("base.json", ptolab("run", copy(ptolab), "--json").stdout)
    ptolab("run", "copy.pto", "--baseline", "base.json")
    ptolab("run", "copy.pto", "--baseline", "base.json", "--chip-set", "clock_mhz=100", status=1)
