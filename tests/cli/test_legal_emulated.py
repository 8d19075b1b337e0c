"""Kernels that the library's real A2/A3 back end refused or got wrong, when it ran on the host."""

import numpy as np
import pytest
from op_kernel import Kernel, data


@pytest.mark.parametrize(("rows", "is_legal"), [(1, False), (16, True)])
def test_a_boxed_operand_has_whole_boxes(ptolab, rng, rows, is_legal):
    k = Kernel(ptolab)
    source = k.load(data(rng, np.float16, (1, 64)), "mat", (rows, 64))
    k.op("tmov", k.tile("l", (rows, 64), np.float16, "left", ", valid=1x64"), source)
    found = k.breaches(k.load(data(rng, np.float16), "mat"), (16, 32), np.float16)
    assert any("of whole boxes, but it has 1 row" in message for message in found) != is_legal


def test_padding_in_place_does_not_copy(ptolab, rng):
    k = Kernel(ptolab)
    source = k.load(data(rng, np.float32, (5, 11)), capacity=(8, 16))
    k.op("tfillpad_inplace", k.tile("d", (8, 16), np.float32, extra=", pad=1"), source)
    k.op("tneg", source, source)
    (message,) = k.breaches("d", (8, 16), np.float32)
    assert "copies nothing" in message
    assert "TFILLPAD(d, in0)" in ptolab("compile", "k.pto", "--emit", "cpp").stdout
