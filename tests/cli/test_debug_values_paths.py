"""Values are followed through FIFOs, gathers, atomic sums, scalars and headers."""

import numpy as np
import pytest
from mixed_kernel import Mixed, factors
from op_kernel import Kernel
from test_debug_values import SWIGLU, expect, given, line_of, non_finite, place
from test_op_values_indexing import gather_rows

BOTH = pytest.mark.parametrize("arch", ["a2a3", "a5"])


def text_of(ptolab, name):
    return (ptolab.folder / name).read_text()


def saved(ptolab, kernel, name, *words):
    ptolab("run", kernel, *words, "--save", f"{name}=t.npy")
    return np.load(ptolab.folder / "t.npy")


@BOTH
def test_through_a_fifo_to_either_vector_core(ptolab, rng, arch):
    a, b, product = factors(rng, np.float16)
    m = Mixed(ptolab, arch)
    m.fifo()
    m.push(m.cube, m.cube.product(a, b), "split = 1")
    m.vector.store(m.pop(m.vector, "vec, 8x32xf32", "split = 1"), (8, 32), np.float32, "half")
    m.vector.lines.append("pto.tfree_from_aic {split = 1}")
    text = text_of(ptolab, m.write())
    arrays = {**m.cube.arrays, "out_gm": np.zeros((16, 32), np.float32)}
    words = given(ptolab, **arrays)
    np.testing.assert_array_equal(saved(ptolab, "k.pto", f"line:{line_of(text, 'tmatmul')}", *words), product)
    popped = saved(ptolab, "k.pto", f"line:{line_of(text, 'tpop')},core:vector1", *words)
    np.testing.assert_array_equal(popped, product[8:])
    product[12, 3] += 100
    [verdict] = ptolab.json("run", "k.pto", *words, *expect(ptolab, out_gm=1.0 * product), status=1)[
        "expected"
    ]
    assert verdict["stored_by"]["core"] == "vector1"
    a[11, 4], b[4], b[4, 20] = np.inf, 1, 0
    [found] = non_finite(ptolab, text, output="out_gm", **arrays)
    assert (found["index"], found["made_by"]["op"], found["made_by"]["core"]) == (
        [11, 20],
        "pto.tmatmul",
        "cube",
    )


@BOTH
def test_a_gather_from_gm_is_one_iteration(ptolab, rng, arch):
    source = rng.normal(size=(24, 32)).astype(np.float16)
    indices = np.int32([[5, 1, 7, 7, 20, 0, 3, 9]])
    k = gather_rows(ptolab, source, indices, "undefined", arch)
    line = line_of(text_of(ptolab, k.write("d", (8, 32), source.dtype)), "mgather")
    tile = saved(ptolab, "k.pto", f"line:{line}", *given(ptolab, **k.arrays))
    np.testing.assert_array_equal(tile, source[indices[0]])


def test_an_atomic_sum_overflows_in_the_block_that_tips_it(ptolab):
    a = np.ones((8, 16), np.float16)
    a[6, 2] = 20000
    k = Kernel(ptolab)
    text = text_of(
        ptolab, k.write(k.load(a), a.shape, a.dtype, "{atomicType = #pto<atomic_type atomic_add>}")
    )
    [found] = non_finite(ptolab, text, output="out_gm", options=["--blocks", 6], out_gm=0 * a, **k.arrays)
    assert found["index"] == [6, 2] and place(found["made_by"]) == (line_of(text, "tstore"), 3, 0)


def test_through_scalars(ptolab):
    text = """#include <pto/pto-inst.hpp>
    using namespace pto;
    extern "C" __global__ AICORE void k(__gm__ float* x, __gm__ float* y) {
      Tile<TileType::Vec, float, 1, 64> a;
      TASSIGN(a, 0);
      GlobalTensor<float, Shape<1, 1, 1, 1, 64>, Stride<64, 64, 64, 64, 1>> window(x);
      TLOAD(a, window);
      pipe_barrier(PIPE_ALL);
      TEXP(a, a);
      pipe_barrier(PIPE_ALL);
      for (int i = 0; i < 4; ++i) y[i] = a.GetValue(i);
    }"""
    x = np.float32([0, 0, 100, 0] + 60 * [0])
    report = ptolab.json(
        "run", ptolab.write("k.cpp", text), *given(ptolab, x=x), *expect(ptolab, y=np.ones(4)), status=1
    )
    assert place(report["expected"][0]["stored_by"]) == (line_of(text, "y[i]"), 0, 2)
    assert report["non_finite"][0]["made_by"]["op"] == "TEXP"


def test_a_tile_in_a_header(ptolab, rng):
    start, end = SWIGLU.index("AICORE inline void activate"), SWIGLU.index('extern "C"')
    ptolab.write("steps.h", SWIGLU[start:end])
    kernel = ptolab.write("k.cc", SWIGLU[:start] + '#include "steps.h"\n' + SWIGLU[end:])
    gate, up = rng.normal(size=(2, 2048)).astype(np.float32)
    words = [*given(ptolab, gate=gate, up=up, n=2048), "--blocks", 2]
    np.testing.assert_array_equal(
        saved(ptolab, kernel, "line:2,file:steps.h,block:1", *words), [-gate[1024:]]
    )
    assert "no tile op on line 2" in ptolab("run", kernel, *words, "--save", "line:2=t.npy", status=2).stderr
