"""ptolab.toml beside a folder's kernels, and baselines over a folder and a replay."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from small_kernels import column_sums
from test_commands import STUCK, copy
from test_replay import task, write_deps

RACE_LINE = 16
KEPT = '[kernel."copy.pto"]\nsync = "keep"\n'
WAIVED = KEPT + '[[kernel."copy.pto".waive]]\nkind = "race"\nreason = "known <&> \\"harmless\\""\n'


@pytest.fixture
def settings(ptolab):
    """A folder with a kernel for one block, and a deeper one for several."""
    (ptolab.folder / "k" / "deep").mkdir(parents=True)
    copy(ptolab, name="k/copy.pto")
    ptolab.write("k/deep/sums.pto", column_sums(64))
    return lambda text: ptolab.write("k/ptolab.toml", text)


def by_file(report):
    return {each["file"]: each for each in report["files"]}


def test_each_kernel_gets_a_launch_size_that_suits_it(ptolab, settings):
    assert ptolab.json("check", "k")["clean"] == 2
    assert ptolab.json("check", "k", "--blocks", 3, status=1)["faulty"] == 1
    settings('[kernel."*"]\nchip = "910b4"\n[kernel."deep/*.pto"]\nblocks = 3\nchip = "910b1"')
    files = by_file(ptolab.json("check", "k"))
    assert [(each["chip"], each["coverage"]["launch_sizes"]) for each in files.values()] == [
        ("910b4", [1]),
        ("910b1", [3]),
    ]
    assert files["k/copy.pto"]["settings"] == "k/ptolab.toml"


def test_the_command_line_wins_and_the_file_is_found_from_anywhere(ptolab, settings):
    settings('[kernel."deep/sums.pto"]\nblocks = 3\nchip = "910b1"')
    report = ptolab.json("run", "k/deep/sums.pto", "--chip", "910b3")
    assert (report["blocks"], report["chip"]) == (3, "910b3")
    assert ptolab.json("run", "k/deep/sums.pto", "--settings", "none")["blocks"] == 1
    ptolab.folder /= "k/deep"
    assert ptolab.json("run", "sums.pto")["blocks"] == 3


def test_arguments_are_named_from_the_settings_folder(ptolab, settings, rng):
    x, other = rng.normal(size=(2, 4, 16)).astype(np.float32)
    np.save(ptolab.folder / "k" / "in.npy", x)
    settings('[kernel."copy.pto"]\nargs = { x = "in.npy", unused = 3 }')
    np.testing.assert_array_equal(ptolab.values("k/copy.pto", "y"), x)
    np.testing.assert_array_equal(ptolab.values("k/copy.pto", "y", x=other), other)


def test_a_waived_finding_is_listed_with_its_reason_everywhere(ptolab, settings):
    settings(KEPT)
    assert [found["line"] for found in ptolab.json("check", "k", status=1)["findings"]] == [RACE_LINE]
    settings(WAIVED)
    report = ptolab.json("check", "k", "--junit", "out.xml", "--sarif", "out.sarif")
    reason = 'known <&> "harmless"'
    assert [(each["line"], each["reason"]) for each in report["files"][0]["waived"]] == [(RACE_LINE, reason)]
    assert (report["clean"], report["unused_waivers"]) == (2, [])
    assert reason in ElementTree.parse(ptolab.folder / "out.xml").find(".//system-out").text
    (result,) = json.loads((ptolab.folder / "out.sarif").read_text())["runs"][0]["results"]
    assert result["suppressions"] == [{"kind": "external", "justification": reason}]
    assert reason in ptolab("check", "k").stdout
    ran = ptolab.json("run", "k/copy.pto")
    assert ran["waived"][0]["reason"] == reason
    assert ran["time_us"] == ptolab.json("run", "k/copy.pto", "--no-check")["time_us"]


@pytest.mark.parametrize("narrower", ["line = 3", 'contains = "of L1"'])
def test_a_waiver_that_matches_nothing_is_reported_and_hides_nothing(ptolab, settings, narrower):
    settings(WAIVED + narrower)
    report = ptolab.json("check", "k", "--sarif", "out.sarif", status=1)
    assert [(each["file"], each["line"]) for each in report["unused_waivers"]] == [("k/ptolab.toml", 3)]
    results = json.loads((ptolab.folder / "out.sarif").read_text())["runs"][0]["results"]
    assert [result["ruleId"] for result in results] == ["race", "waiver"]


def test_a_waiver_is_unused_only_once_all_its_kernels_are_checked(ptolab, settings):
    settings('[kernel."*"]\nwaive = [{ kind = "overlap", reason = "old" }]')
    assert ptolab("check", "k/deep").stderr == ""
    assert "ptolab.toml:2:10: warning: this waiver matches no overlap finding" in ptolab("check", "k").stderr


def test_a_pattern_that_matches_no_kernel_is_reported(ptolab, settings):
    settings('[kernel."*sums.pto"]\nblocks = 3\n[kernel."*smus.pto"]\nblocks = 3')
    for path in ("k", "k/copy.pto"):
        (unused,) = ptolab.json("check", path)["unused_waivers"]
        assert (unused["line"], "matches no kernel" in unused["message"]) == (3, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version = 2", "1:11: error: this file has version 2"),
        ("blocks = 2", "there is no key 'blocks' here"),
        ("[kernel.copy.pto]", "there is no file k/copy; write a name in quotes"),
        (
            '[kernel."copy.pto"]\nblock = 2',
            "2:9: error: there is no key 'block' here; the keys are args, blocks",
        ),
        ('[kernel."copy.pto"]\nblocks = 0', "blocks must be a whole number from 1 to"),
        (
            '[kernel."copy.pto"]\nargs = { x = [1] }',
            "x must be a number, or a .npy file in quotes, but is a list",
        ),
        ('[kernel."copy.pto"]\nargs = { z = 1 }', "has no argument 'z'"),
        ('[kernel."*"]\nwaive = { kind = "race" }', "a waiver needs a reason"),
        ('[kernel."*"]\nwaive = { kind = "races", reason = "r" }', "kind must be race, deadlock"),
        ('[kernel."*"]\nwaive = { kind = "deadlock", reason = "r" }', "a deadlock cannot be waived"),
    ],
)
def test_bad_settings_are_refused_by_name(ptolab, settings, text, cause):
    settings(text)
    assert cause in ptolab("check", "k", status=2).stderr


def test_one_baseline_covers_a_folder(ptolab, settings):
    settings('[kernel."deep/sums.pto"]\nblocks = 3')
    assert ptolab.json("run", "k", "--baseline", "b.json", "--update-baseline")["timed"] == 2
    stored = json.loads((ptolab.folder / "b.json").read_text())["baselines"]
    alone = [ptolab.json("run", each["file"], "--baseline", "b.json")["time_us"] for each in stored]
    assert [each["time_us"] for each in stored] == alone
    assert "2 timed, 0 of them too slow" in ptolab("run", "k", "--baseline", "b.json").stdout

    ptolab.write("k/deep/sums.pto", column_sums(16))
    report = ptolab.json("run", "k", "--baseline", "b.json", status=1)
    assert [each["baseline"]["passed"] for each in report["files"]] == [True, False]
    copy(ptolab, name="k/new.pto")
    copy(ptolab, between=STUCK, name="k/stuck.pto")
    report = ptolab.json("run", "k", "--baseline", "b.json", status=2)
    assert [report[key] for key in ("timed", "slower", "faulty", "refused")] == [2, 1, 1, 1]
    assert "has no time for k/new.pto" in by_file(report)["k/new.pto"]["error"]
    assert "is a folder" in ptolab("run", "k", "--save", "y=y.npy", status=2).stderr


def test_a_baseline_covers_a_replay(ptolab):
    gate = ["--baseline", "b.json"]
    before = ptolab.json("replay", write_deps(ptolab, [task(us=100)]), *gate, "--update-baseline")["time_us"]
    assert ptolab.json("replay", write_deps(ptolab, [task(us=101)]), *gate)["baseline"]["passed"]
    verdict = ptolab.json("replay", write_deps(ptolab, [task(us=110)]), *gate, status=1)["baseline"]
    assert verdict["change_percent"] == pytest.approx(100 * 10 / before, rel=1e-3)
