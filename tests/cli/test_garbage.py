"""Bytes that nothing wrote are followed lane by lane, and are a fault only where they leave the tiles."""

import numpy as np
import pytest
from op_kernel import Kernel

F32 = np.float32


def ones(rows, cols, dtype=F32):
    return np.ones((rows, cols), dtype)


def with_valid(k, tile, rows, cols):
    """Another view of the tile's bytes, with that valid shape."""
    fields = k.types[tile].removesuffix(">").split(", ")
    kept = ", ".join(field for field in fields if not field.startswith("valid="))
    return k.alias(f"view{len(k.lines)}", tile, f"{kept}, valid={rows}x{cols}>")


def padded(k, rows=16, cols=64, capacity=(16, 64), dtype=F32):
    """A whole tile, of which only so many rows and columns were loaded."""
    return with_valid(k, k.load(ones(rows, cols, dtype), capacity=capacity), *capacity)


def new(k, shape=(16, 64), dtype=F32, space="vec"):
    return k.tile(f"t{len(k.lines)}", shape, dtype, space)


def verdict(k, tile, shape, dtype=F32):
    """The findings and the warnings of kind `uninitialised`, once that much of the tile is stored."""
    lines, pointers = list(k.lines), list(k.pointers)
    path = k.write(with_valid(k, tile, *shape), shape, dtype)
    k.lines, k.pointers = lines, pointers
    report = k.ptolab.json("check", path, status=(0, 1))
    return [
        [each["message"] for each in report.get(key, []) if each["kind"] == "uninitialised"]
        for key in ("findings", "warnings")
    ]


def assert_clean_up_to(k, tile, clean, spoilt, dtype=F32):
    assert verdict(k, tile, clean, dtype) == [[], []]
    assert len(verdict(k, tile, spoilt, dtype)[0]) == 1


def test_the_finding_names_the_first_read_and_the_store(ptolab):
    k = Kernel(ptolab)
    result = k.op("texp", new(k), k.op("tabs", new(k), padded(k, cols=40)))
    assert verdict(k, result, (16, 40)) == [[], []]
    (message,) = verdict(k, result, (16, 41))[0]
    line = next(n for n, text in enumerate(k.lines, 3) if "tabs" in text)
    assert message.startswith(f"pto.tstore takes garbage to GM: pto.tabs on line {line} reads byte ")
    assert message.endswith("of UB, which nothing has written")


def test_each_lane_keeps_its_own_cause(ptolab):
    k = Kernel(ptolab)
    harmless = k.op("tabs", new(k), padded(k, cols=48))
    harmful = k.op("tneg", new(k), padded(k, rows=15))
    (message,) = verdict(k, k.op("tadd", new(k), harmless, harmful), (16, 48))[0]
    assert "pto.tneg" in message


def test_overwriting_cleans(ptolab):
    k = Kernel(ptolab)
    result = k.op("tabs", new(k), new(k))
    k.op("texpands", with_valid(k, result, 16, 24), k.constant(1.0, "f32"))
    assert_clean_up_to(k, result, (16, 24), (16, 25))


@pytest.mark.parametrize("dtype", [np.float16, np.int32])
def test_a_conversion_keeps_lanes_in_place(ptolab, dtype):
    k = Kernel(ptolab)
    result = k.op("tcvt", new(k, dtype=dtype), padded(k, cols=37))
    assert_clean_up_to(k, result, (16, 37), (16, 38), dtype)


def test_a_transpose_turns_them(ptolab):
    k = Kernel(ptolab)
    result = k.op("ttrans", new(k, (64, 16)), padded(k, cols=40), new(k, (64, 16)))
    assert_clean_up_to(k, result, (40, 16), (41, 16))


def test_a_reduction_is_spoilt_by_any_lane_of_its_line(ptolab):
    k = Kernel(ptolab)
    assert_clean_up_to(k, k.op("trowsum", new(k, (16, 1)), padded(k, rows=9), new(k)), (9, 1), (10, 1))
    assert_clean_up_to(k, k.op("tcolmax", new(k, (1, 64)), padded(k, cols=9)), (1, 9), (1, 10))
    assert verdict(k, k.op("trowmax", new(k, (16, 1)), padded(k, cols=63), new(k)), (1, 1))[0]


def test_a_broadcast_spoils_whole_lines(ptolab):
    k = Kernel(ptolab)
    column = padded(k, 5, 1, capacity=(16, 1))
    assert_clean_up_to(k, k.op("trowexpandmul", new(k), padded(k), column), (5, 64), (6, 1))
    row = padded(k, 1, 20, capacity=(1, 64))
    assert_clean_up_to(k, k.op("tcolexpand", new(k), row), (16, 20), (1, 21))


def test_padding_replaces_only_what_lies_outside_the_valid_shape(ptolab):
    k = Kernel(ptolab)
    spoilt = k.op("tabs", new(k), padded(k, cols=40))
    filled = k.tile("filled", (16, 64), F32, extra=", pad=1")
    assert verdict(k, k.op("tfillpad", filled, with_valid(k, spoilt, 16, 40)), (16, 64)) == [[], []]
    assert verdict(k, k.op("tfillpad", filled, with_valid(k, spoilt, 16, 48)), (16, 64))[0]


def test_an_extract_and_a_concatenation_shift_them(ptolab):
    k = Kernel(ptolab)
    part = k.op("textract", new(k, (16, 32)), padded(k, cols=40), k.constant(0), k.constant(32))
    assert_clean_up_to(k, part, (16, 8), (16, 9))
    joined = k.op("tconcat", new(k), padded(k, 16, 32, (16, 32)), part)
    assert_clean_up_to(k, joined, (16, 40), (16, 41))


def mask_of(k, tile, limit):
    mask = k.tile(f"mask{len(k.lines)}", (16, 32), np.uint8, extra=", valid=16x8")
    return k.op("tcmps", mask, tile, k.constant(limit, "f32"), inner="{cmpMode = #pto<cmp lt>}")


def select(k, mask, first, second):
    return k.op("tsel", new(k), mask, first, second, new(k, (1, 32), np.uint32))


def test_a_mask_is_followed_bit_by_bit(ptolab):
    k = Kernel(ptolab)
    mask = mask_of(k, padded(k, cols=37), 0.0)
    assert_clean_up_to(k, select(k, mask, padded(k), padded(k)), (16, 37), (16, 38))


def counting(k, start):
    return k.op("tci", new(k, (1, 64), np.int32), k.constant(start, "i32"))


@pytest.mark.parametrize(("limit", "faults"), [(40.0, 0), (41.0, 1)])
def test_a_choice_can_leave_garbage_behind(ptolab, limit, faults):
    k = Kernel(ptolab)
    columns = k.op("tcolexpand", new(k), k.op("tcvt", new(k, (1, 64)), counting(k, 0)))
    chosen = select(k, mask_of(k, columns, limit), padded(k, cols=40), padded(k))
    findings, warnings = verdict(k, chosen, (16, 64))
    assert (len(findings), warnings) == (faults, [])


def gather(k, table, indices):
    return k.op("tgather", new(k, (1, 64)), table, indices, new(k, (1, 64), np.int32))


def test_a_gather_takes_the_garbage_that_its_indices_name(ptolab):
    k = Kernel(ptolab)
    table = k.op("tabs", new(k, (1, 128)), padded(k, 1, 72, (1, 128)))
    assert_clean_up_to(k, gather(k, table, counting(k, 16)), (1, 56), (1, 57))


def test_garbage_is_a_fault_as_an_index_or_a_scalar(ptolab):
    k = Kernel(ptolab)
    indices = k.op("tadds", new(k, (1, 64), np.int32), new(k, (1, 64), np.int32), k.constant(0, "i32"))
    gather(k, padded(k, 1, 64, (1, 64)), indices)
    (message,) = verdict(k, padded(k), (16, 64))[0]
    assert message.startswith("pto.tgather takes garbage as an index: pto.tadds")

    k = Kernel(ptolab)
    tile = k.op("tabs", new(k), padded(k, cols=40))
    for index, faults in ((39, 0), (40, 1)):
        at = k.constant(index)
        k.lines.append(f"%e{index} = pto.tgetval ins(%{tile}, %{at} : {k.types[tile]}, index) outs : f32")
        findings = verdict(k, tile, (16, 40))[0]
        assert len(findings) == faults and all("into a scalar" in message for message in findings)


def product(k, a_shape, b_shape, side=32):
    """Multiplies whole squares, of which only these shapes were loaded."""
    factors = []
    for shape, space in ((a_shape, "left"), (b_shape, "right")):
        loaded = with_valid(k, k.load(ones(*shape, np.float16), "mat", (side, side)), side, side)
        factors.append(k.op("tmov", new(k, (side, side), np.float16, space), loaded))
    return k.op("tmatmul", new(k, (side, side), space="acc"), *factors)


def test_a_product_spoils_the_rows_of_its_left_factor_and_the_columns_of_its_right(ptolab):
    k = Kernel(ptolab)
    assert_clean_up_to(k, product(k, (16, 32), (32, 32)), (16, 32), (17, 32))
    assert_clean_up_to(k, product(k, (32, 32), (32, 16)), (32, 16), (32, 17))
    assert verdict(k, product(k, (32, 16), (32, 32)), (1, 1))[0]


@pytest.mark.parametrize(("rows", "warns"), [(8, False), (16, True)])
def test_a_box_that_is_half_loaded_passes_but_saved_values_come_with_a_warning(ptolab, rows, warns):
    k = Kernel(ptolab)
    result = product(k, (8, 16), (16, 16), side=16)
    assert verdict(k, result, (rows, 16)) == [[], []]
    said = ptolab("run", "k.pto", "--seed", 1, "--save", "out_gm=out.npy").stderr
    assert ("may take garbage to GM: pto.tload" in said) == warns


FIFO = """
!mat = !pto.tile_buf<mat, 32x32xf16, blayout=col_major, slayout=row_major>
!top = !pto.tile_buf<mat, 32x32xf16, valid=16x32, blayout=col_major, slayout=row_major>
!left = !pto.tile_buf<left, 32x32xf16, slayout=row_major>
!right = !pto.tile_buf<right, 32x32xf16, slayout=col_major>
!acc = !pto.tile_buf<acc, 32x32xf32, blayout=col_major, slayout=row_major, fractal=1024>
!half = !pto.tile_buf<vec, 16x32xf32>
module attributes {pto.target_arch = "ARCH"} {
func.func @k(%x: !pto.ptr<f16>, %y: !pto.ptr<f32>, %slots: !pto.ptr<f32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c32 = arith.constant 32 : index
  pto.section.cube {
    %ring = pto.import_reserved_buffer {name = "ring", peer_func = @k} -> i32
    pto.aic_initialize_pipe {dir_mask = 1, slot_size = 4096, slot_num = 2}
      (SLOTS c2v_consumer_buf = %ring : i32)
    %v = pto.make_tensor_view %x, shape = [%c32, %c32], strides = [%c32, %c1] : !pto.tensor_view<?x?xf16>
    %w = pto.partition_view %v, offsets = [%c0, %c0], sizes = [%c32, %c32] : !pto.tensor_view<?x?xf16>
    %w_top = pto.partition_view %v, offsets = [%c0, %c0], sizes = [%c16, %c32] : !pto.tensor_view<?x?xf16>
    %top = pto.alloc_tile : !top
    %b = pto.alloc_tile : !mat
    %l = pto.alloc_tile : !left
    %r = pto.alloc_tile : !right
    %sum = pto.alloc_tile : !acc
    pto.tload ins(%w_top : !pto.partition_tensor_view<16x32xf16>) outs(%top : !top)
    pto.tload ins(%w : !pto.partition_tensor_view<32x32xf16>) outs(%b : !mat)
    %a = pto.treshape %top : !top -> !mat
    pto.tmov ins(%a : !mat) outs(%l : !left)
    pto.tmov ins(%b : !mat) outs(%r : !right)
    pto.tmatmul ins(%l, %r : !left, !right) outs(%sum : !acc)
    pto.tpush_to_aiv(%sum : !acc) {split = 1}
  }
  pto.section.vector {
    %ring = pto.reserve_buffer {name = "ring", size = 8192,
      location = #pto.address_space<vec>, auto = true} -> i32
    pto.aiv_initialize_pipe {dir_mask = 1, slot_size = 4096, slot_num = 2}
      (SLOTS c2v_consumer_buf = %ring : i32)
    %half = pto.tpop_from_aic {split = 1} -> !half
    %core = pto.get_subblock_idx
    %storer = arith.constant STORER : i64
    %stores = arith.cmpi eq, %core, %storer : i64
    scf.if %stores {
      %v = pto.make_tensor_view %y, shape = [%c16, %c32], strides = [%c32, %c1] : !pto.tensor_view<?x?xf32>
      %w = pto.partition_view %v, offsets = [%c0, %c0], sizes = [%c16, %c32] : !pto.tensor_view<?x?xf32>
      pto.tstore ins(%half : !half) outs(%w : !pto.partition_tensor_view<16x32xf32>)
    }
    pto.tfree_from_aic {split = 1}
  }
  return
} }"""


@pytest.mark.parametrize("arch", ["a2a3", "a5"])
def test_a_fifo_carries_garbage_to_the_core_that_gets_those_rows(ptolab, arch):
    slots = "" if arch == "a5" else "gm_slot_buffer = %slots : !pto.ptr<f32>,"
    text = FIFO.replace("ARCH", arch).replace("SLOTS", slots)
    ptolab("check", ptolab.write("k.pto", text.replace("STORER", "0")))
    (finding,) = ptolab.json("check", ptolab.write("k.pto", text.replace("STORER", "1")), status=1)[
        "findings"
    ]
    assert finding["message"].startswith("pto.tstore takes garbage to GM: pto.tmov")


@pytest.mark.parametrize(("pattern", "clean"), [("P0101", 21), ("P1010", 20)])
def test_a_pattern_takes_only_its_own_lanes(ptolab, pattern, clean):
    k = Kernel(ptolab)
    inner = f", {{maskPattern = #pto.mask_pattern<{pattern}>}}"
    picked = k.op("tgather", new(k, (16, 32)), padded(k, cols=41), inner=inner)
    assert_clean_up_to(k, picked, (16, clean), (16, clean + 1))


def test_a_sort_spoils_the_run(ptolab):
    k = Kernel(ptolab)
    pairs = k.op("tsort32", new(k, (1, 128)), padded(k, 1, 63, (1, 64)), k.load(ones(1, 64, np.uint32)))
    assert_clean_up_to(k, pairs, (1, 64), (1, 65))


def test_a_partial_op_takes_each_source_where_it_is_valid(ptolab):
    k = Kernel(ptolab)
    corner = with_valid(k, padded(k, rows=3), 4, 64)
    total = k.op("tpartadd", new(k), padded(k), corner)
    assert_clean_up_to(k, total, (3, 64), (4, 64))
    assert verdict(k, k.op("tpartadd", new(k), padded(k), with_valid(k, corner, 3, 64)), (16, 64)) == [[], []]
