"""What whole kernels show of the interval, the scalar unit's caches and short rows."""

import numpy as np
import pytest
from conftest import ROOT
from graphs import HEADER

ADD = [ROOT / "experiments" / "kernels" / "add.pto", "--arg", "n=100000", "--blocks", 4]


def graph(ptolab, inputs, output, body):
    return ptolab.write("g.onnxtxt", f"{HEADER}g ({inputs}) => ({output} y) {{ y = {body} }}")


def kernel(ptolab, parameters, lines):
    body = "\n".join(f"    {line}" for line in [*lines, "return"])
    return ptolab.write("k.pto", f"module {{\n  func.func @k({parameters}) {{\n{body}\n  }}\n}}\n")


def stalls(report, pipe):
    return report["cores"]["vector"]["pipes"][pipe]["stalled_us"]


def test_the_interval_lies_around_the_time_and_is_wider_for_a_short_kernel(ptolab):
    def width(length):
        relu = graph(ptolab, f"float[{length}] x", f"float[{length}]", "Relu(x)")
        report = ptolab.json("run", relu, "--launch=stream", "--no-check")
        low, high = report["interval_us"]
        assert report["bound_us"] <= low < report["time_us"] < high
        return high / low

    assert width(64) > 1.5 * width(1 << 24)


def test_the_interval_ends_at_the_bound(ptolab):
    total = graph(ptolab, "float[4096, 8192] x", "float[1, 1]", "ReduceSum(x)")
    report = ptolab.json("run", total, "--no-check", "--chip-set=interval.memory_share=2")
    assert report["interval_us"][0] == report["bound_us"]


def test_the_report_shows_the_interval_but_a_baseline_has_none(ptolab):
    low, high = ptolab.json("run", *ADD)["interval_us"]
    assert f"expect {low:.1f} to {high:.1f} us" in ptolab("run", *ADD).stdout
    assert "interval_us" not in ptolab.json("run", *ADD, "--model=roofline")


@pytest.mark.parametrize(("chained", "misses"), [(False, 2), (True, 8)])
def test_scalar_misses_overlap_unless_one_gives_the_next_address(ptolab, chained, misses):
    lines = ["%zero = arith.constant 0 : index"]
    for i in range(8):
        lines.append(f"%line{i} = arith.constant {16 * i} : index")
        start = f"%next{i - 1}" if chained and i else "%zero"
        lines.append(f"%at{i} = arith.addi {start}, %line{i} : index")
        lines.append(f"%x{i} = pto.load_scalar %p[%at{i}] : !pto.ptr<i32> -> i32")
        lines.append(f"%next{i} = arith.index_cast %x{i} : i32 to index")
    lines += [f"pto.store_scalar %x{i}, %q[%zero] : !pto.ptr<i32>, i32" for i in range(8)]
    costs = {"miss_cycles": 1800, "data_miss_cycles": 0, "store_miss_cycles": 0, "outstanding_misses": 4}
    options = [f"--chip-set=scalar.{key}={value}" for key, value in costs.items()]
    np.save(ptolab.folder / "p.npy", np.zeros(128, np.int32))
    path = kernel(ptolab, "%p: !pto.ptr<i32>, %q: !pto.ptr<i32>", lines)
    report = ptolab.json("run", path, "--arg=p=p.npy", "--no-check", *options)
    assert stalls(report, "S")["scalar miss"] == pytest.approx(misses)


def rows_of(ptolab, columns, start):
    """One load of 256 rows of f32 that lie 4 KiB apart."""
    tile = f"!pto.tile_buf<vec, 256x{columns}xf32>"
    window = f"!pto.partition_tensor_view<256x{columns}xf32>"
    lines = [f"%c{n} = arith.constant {n} : index" for n in {0, 1, 256, 1024, columns, start}]
    lines += [
        "%v = pto.make_tensor_view %p, shape = [%c256, %c1024], strides = [%c1024, %c1]"
        " : !pto.tensor_view<?x?xf32>",
        f"%w = pto.partition_view %v, offsets = [%c0, %c{start}], sizes = [%c256, %c{columns}]"
        f" : !pto.tensor_view<?x?xf32> -> {window}",
        f"%t = pto.alloc_tile : {tile}",
        f"pto.tload ins(%w : {window}) outs(%t : {tile})",
    ]
    return kernel(ptolab, "%p: !pto.ptr<f32>", lines)


@pytest.mark.parametrize(("chip", "line_bytes"), [("910b2", 512), ("950pr", 128)])
def test_a_short_row_brings_its_whole_line_from_hbm(ptolab, chip, line_bytes):
    assert (
        ptolab.json("run", rows_of(ptolab, 8, 0), "--chip", chip)["memory"]["hbm_bytes"] == 256 * line_bytes
    )


def test_the_time_that_misaligned_rows_add_has_a_cause(ptolab):
    aligned, shifted = (ptolab.json("run", rows_of(ptolab, 128, start)) for start in (0, 1))
    added = shifted["time_us"] - aligned["time_us"]
    assert added > 0.5
    caused = stalls(shifted, "MTE2")["access pattern"] - stalls(aligned, "MTE2").get("access pattern", 0)
    assert added / 2 < caused <= added


def test_a_gather_takes_enough_rows_at_a_time_to_share_its_index_misses(ptolab):
    gather = graph(ptolab, "float[50000, 256] x, int64[8192] i", "float[8192, 256]", "Gather(x, i)")
    run = ["run", gather, "--seed=1", "--chip=950pr", "--no-check"]
    assert ptolab.json(*run)["time_us"] < 1.3 * ptolab.json(*run, "--set=rows=16")["time_us"]


def test_a_saved_run_is_no_baseline_under_other_conditions(ptolab):
    saved = ptolab.write("warm.json", ptolab("run", *ADD, "--l2=warm", "--json").stdout)
    ptolab("run", *ADD, "--l2=warm", "--baseline", saved)
    refusal = ptolab("run", *ADD, "--l2=dirty", "--baseline", saved, status=2).stderr
    assert "single launch, warm L2, but this run with a single launch, dirty L2" in refusal
