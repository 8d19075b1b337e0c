"""What a kernel in C++ uses before it has set it. LLVM would pick a value that hides the mistake."""

import numpy as np
import pytest
from cpp_input import HEAD, X, kernel

START = "using Pair = Tile<TileType::Vec, float, 2, 64>;\nint factor(int n) { if (n > 0) return 2; }\n"
COPY = "Row<float> from(x), to(y); TLOAD({0}, from); pipe_barrier(PIPE_ALL); TSTORE(to, {0});"
OPEN = "Tile<TileType::Vec, float, 2, 64, BLayout::RowMajor, -1, 64>"

# Each is right for n = 1, where it gives x times the number, and wrong for n = 0.
MISTAKES = {
    "branch": ("a TASSIGN", 1, "Pair t; if (n > 0) TASSIGN(t, 512);" + COPY.format("t")),
    "array": ("a TASSIGN", 1, "Pair t[2]; TASSIGN(t[1], 0);" + COPY.format("t[n & 1]")),
    "choice": ("a TASSIGN", 1, "Pair a, b; TASSIGN(a, 0); Pair& t = n ? a : b;" + COPY.format("t")),
    "size": ("a valid size", 1, OPEN + " t; TASSIGN(t, 0); if (n) t.SetValidRow(2);" + COPY.format("t")),
    "number": ("'by'", 3, "float by; if (n > 0) by = 3; scale(x, y, by);"),
    "product": ("'at'", 3, "int at; if (n > 0) at = 0; scale(x + 128 * at, y, 3.0f);"),
    "loop": ("'by'", 3, "float by; for (int i = 0; i < n; ++i) by = i + 3; scale(x, y, by);"),
    "pointer": ("'from'", 3, "__gm__ float* from; if (n > 0) from = x; scale(from, y, 3.0f);"),
    "null": ("still null", 3, "__gm__ float* from = nullptr; if (n > 0) from = x; scale(from, y, 3.0f);"),
    "part": (
        "outside its tile",
        1,
        "Tile<TileType::Vec, float, 4, 64> all; Pair t; TSUBVIEW(t, all, n ? 2 : 9, 0);" + COPY.format("t"),
    ),
    "return": ("without a return", 2, "scale<float>(x, y, factor(n));"),
}


def source(ptolab, body):
    text = kernel(body, parameters="__gm__ float* x, __gm__ float* y, int n")
    return ptolab.write("k.cpp", "#include <cassert>\n" + HEAD + START + text)


@pytest.mark.parametrize("name", MISTAKES)
def test_it_is_a_finding_just_on_the_paths_where_it_happens(ptolab, name):
    what, times, body = MISTAKES[name]
    path = source(ptolab, body)
    np.testing.assert_array_equal(ptolab.values(path, "y", x=X, n=1), times * X)
    found = ptolab.json("check", path, "--arg=n=0", status=1)["findings"][0]
    assert found["kind"] == "uninitialised" and what in found["message"]


def test_a_sum_that_does_not_start_at_zero_is_refused(ptolab):
    path = source(ptolab, "float sum; for (int i = 0; i < n; ++i) sum += x[i]; *y = sum;")
    assert "'sum' before it is set" in ptolab("check", path, status=2).stderr


def test_a_variable_may_be_unset_where_it_is_not_used(ptolab):
    body = "int last; for (int i = 0; i < n; ++i) { y[i] = i > 0 && last > 1 ? last + 1 : 0; last = 2 * i; }"
    np.testing.assert_array_equal(ptolab.values(source(ptolab, body), "y", n=4), [0, 0, 3, 5])


def test_the_register_of_an_assembly_line_may_start_unset(ptolab):
    body = 'uint64_t pc; asm volatile("MOV %0, PC" : "+l"(pc)); preload((void*)pc, 2); scale(x, y, 2.0f);'
    np.testing.assert_array_equal(ptolab.values(source(ptolab, body), "y", x=X), 2 * X)


def test_a_failed_assert_stops_the_kernel(ptolab):
    path = source(ptolab, "assert(n > 0); scale(x, y, 2.0f);")
    np.testing.assert_array_equal(ptolab.values(path, "y", x=X, n=1), 2 * X)
    assert ptolab.json("check", path, "--arg=n=0", status=1)["findings"][0]["kind"] == "crashed"
