"""The default kernels of operators that fill a model's profile."""

import numpy as np
import pytest
from graphs import HEADER


@pytest.mark.parametrize("chip", ["910b2", "950pr"])
def test_int64_narrows_to_int32_on_the_vector_unit_and_wraps(ptolab, rng, chip):
    graph = ptolab.write("g.onnxtxt", HEADER + "g (int64[3, 1030] x) => (y) { y = Cast<to = 6>(x) }")
    x = rng.integers(-(2**40), 2**40, size=(3, 1030))
    np.testing.assert_array_equal(ptolab.values(graph, "y", f"--chip={chip}", x=x), x.astype(np.int32))
    assert "getval" not in ptolab("compile", graph, f"--chip={chip}").stdout


def test_a_reciprocal_leaves_room_to_load_while_it_stores(ptolab):
    graph = ptolab.write("g.onnxtxt", HEADER + "g (bfloat16[4096, 4096] x) => (y) { y = Sigmoid(x) }")
    stalls = ptolab.json("run", graph, "--no-check")["cores"]["vector"]["pipes"]["MTE2"]["stalled_us"]
    assert "flag from MTE3" not in stalls
