"""Which faults `check` and a seeded `run` hold against a kernel whose arguments they make up."""

import json
from xml.etree import ElementTree

import pytest
from row_kernel import row_kernel


def kinds(ptolab, body, *options, command="check", length="n"):
    kernel = row_kernel(ptolab, body, length)
    done = ptolab(command, kernel, *options, "--json", status=(0, 1))
    found = {finding["kind"] for finding in json.loads(done.stdout)["findings"]}
    assert done.returncode == bool(found)
    return found


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("at = subi n 63; load a x at", {"bounds"}),
        ("at = subi n 64; load a x at", set()),
        ("end = addi n 1; for i 0 end 64 {; load a x i; }", {"bounds"}),
        # Right for the multiples of 64, which is for the caller to see to.
        ("for i 0 n 64 {; load a x i; }", set()),
        ("zero = subi m m; at = divsi n zero; load a x 0; load b x at", {"arithmetic"}),
        ("at = divsi 64 m; load a x at", set()),
    ],
)
def test_a_fault_is_excused_only_if_other_values_avoid_it(ptolab, body, found):
    assert kinds(ptolab, body) == found
    assert kinds(ptolab, body, "--seed", 1, command="run") == found


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("at = muli block 64; load a x at; store a y at", set()),
        ("at = muli block 64; load a x at; store a y 0", {"race"}),
        ("half = remsi block 2; at = muli half 64; load a x at; store a y at", {"race"}),
        ("own = muli block 63; at = addi own m; load a x at; store a y at", {"race"}),
        # A small n leaves all but one block idle, which shows nothing.
        ("first = muli block 64; for i first n 64 {; load a x i; store a y i; }", {"race"}),
        # Indices that do not repeat keep the blocks apart.
        ("row = ids block; at = muli row 64; load a x 0; store a y at", set()),
        ("row = ids 0; base = muli row 64; at = addi base block; load a x 0; store a y at", {"race"}),
    ],
)
def test_blocks_are_checked_against_each_other_by_default(ptolab, body, found):
    assert kinds(ptolab, body) == found
    assert kinds(ptolab, body, "--blocks", 1) == set()
    assert kinds(ptolab, body, "--blocks", 4, "--seed", 1, command="run") == found


@pytest.mark.parametrize(
    ("body", "found"),
    [
        # Right for a single trip alone.
        ("for i 0 n 64 {; at = muli i 64; load a x at; }", {"bounds"}),
        # It knows of other blocks, but is right only without them.
        (
            "%k = pto.get_block_num; %all = arith.index_cast %k : i64 to index; end = addi n block; "
            "at = subi end 64; for i 0 all 1 {; load a x at; }",
            {"bounds"},
        ),
        (
            "own = muli block 64; ok = eq m 3; %at = arith.select %ok, %c0, %own : index; "
            "load a x 0; store a y at",
            {"race"},
        ),
        (
            "ok = sgt block 6; load a x 0; if ok {; store a y 0; }; "
            "ok2 = slt block 8; if ok2 {; load b x 0; }",
            {"race"},
        ),
    ],
)
def test_faults_that_hide_behind_small_or_particular_values(ptolab, body, found):
    assert kinds(ptolab, body) == found


def test_a_kernel_that_ignores_its_block_index_is_checked_on_one_block(ptolab):
    report = ptolab.json("check", row_kernel(ptolab, "load a x 0; store a y 0"))
    assert report["coverage"]["launch_sizes"] == [1]


@pytest.mark.parametrize("options", [[], ["--no-check"], ["--no-check", "--threads", 2]])
def test_a_run_that_leaves_its_bounds_has_no_time(ptolab, options):
    kernel = row_kernel(ptolab, "load a x 1; store a y 0")
    report = ptolab.json("run", kernel, "--arg", "n=64", *options, status=1)
    assert report["findings"][0]["kind"] == "bounds"
    assert "time_us" not in report


@pytest.mark.parametrize(
    "test", ["ok = eq n 77777777", "big = muli 5000 7000; ok = eq n big", "k = divsi n 9999; ok = sgt k 9999"]
)
def test_large_thresholds_are_crossed(ptolab, test):
    body = f"load a x 0; {test}; if ok {{; pto.wait_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]; }}"
    assert kinds(ptolab, body) == {"deadlock"}


def test_a_check_that_reaches_no_op_is_no_pass(ptolab):
    kernel = row_kernel(ptolab, "never = slt n n; if never {; load a x 0; }")
    assert "reached no tile op" in ptolab("check", kernel, "--junit", "out.xml", status=2).stderr
    assert ElementTree.parse(ptolab.folder / "out.xml").getroot().get("errors") == "1"
    ptolab("check", ptolab.example("add"), "--arg", "n=0", status=2)


def test_every_report_gives_the_coverage(ptolab):
    (ptolab.folder / "all").mkdir()
    row_kernel(ptolab, "load a x 0; never = slt n n; if never {; store a y 0; }", name="all/HALF.PTO")
    assert (
        "covered 1 of 2 tile ops" in ptolab("check", "all", "--junit", "j.xml", "--sarif", "s.sarif").stdout
    )
    assert ptolab.json("check", "all")["coverage"] == {"tile_ops": 2, "tile_ops_executed": 1}
    junit = {
        each.get("name"): each.get("value")
        for each in ElementTree.parse(ptolab.folder / "j.xml").iter("property")
    }
    assert (junit["tile_ops_executed"], junit["tile_ops"]) == ("1", "2")
    (artifact,) = json.loads((ptolab.folder / "s.sarif").read_text())["runs"][0]["artifacts"]
    assert artifact["properties"]["coverage"]["tile_ops_executed"] == 1


def test_a_set_that_can_overtake_a_wait_is_a_warning_in_every_report(ptolab):
    pair = "; ".join(f"pto.{end}_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]" for end in ("set", "wait"))
    kernel = row_kernel(
        ptolab, f"load a x 0; {pair}; store a y 0; load b x 0; {pair}; store b z 0", length=64
    )
    assert [each["kind"] for each in ptolab.json("check", kernel, "--sarif", "s.sarif")["warnings"]] == [
        "flag"
    ]
    (result,) = json.loads((ptolab.folder / "s.sarif").read_text())["runs"][0]["results"]
    assert result["level"] == "warning"
    assert "warning: flag: flag MTE2->MTE3 id 0 is set again" in ptolab("run", kernel).stderr
    assert ptolab.json("check", kernel, "--sync", "pairwise", "--event-ids", 1)["warnings"] == []


@pytest.mark.parametrize("options", [[], ["--auto"], ["--buffers", "3"]])
@pytest.mark.parametrize(("step", "end"), [(2, 9), (24, 31)])
def test_unrolling_keeps_the_launch_size_that_pypto_wrote_as_a_step(ptolab, options, step, end):
    body = f"for i own {end} {step} {{; at = muli i 64; load a x at; store a y at; }}"
    path = ptolab.folder / row_kernel(
        ptolab, f"%own = arith.index_cast %__pypto_spmd_block_idx : i32 to index; {body}", length=4096
    )
    path.write_text(path.read_text().replace("%scale: f32", "%__pypto_spmd_block_idx: i32"))
    assert ptolab.json("check", path, *options)["findings"] == []
    assert (
        ptolab.json("check", path, *options, "--blocks", step + 1, status=1)["findings"][0]["kind"] == "race"
    )
