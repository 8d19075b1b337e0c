"""What the file says counts, even where our passes replace it or nothing uses it."""

import pytest
from op_kernel import breaches
from test_commands import copy


def test_a_barrier_is_judged_although_the_default_replaces_it(ptolab):
    (message,) = breaches(ptolab, copy(ptolab, between="pto.barrier <PIPE_FIX>"))
    assert "FIX" in message
    assert breaches(ptolab, "copy.pto", "--auto") == []
    assert breaches(ptolab, copy(ptolab, between="pto.barrier <PIPE_MTE2>")) == []


@pytest.mark.parametrize(
    ("address", "is_legal"), [(192 * 1024 - 256, True), (192 * 1024 - 224, False), (-32, False)]
)
def test_an_unused_tile_lies_inside_its_memory(ptolab, address, is_legal):
    unused = f"%at = arith.constant {address} : i64 %u = pto.alloc_tile addr = %at : !t"
    found = breaches(ptolab, copy(ptolab, between=unused), "--memory", "keep")
    assert [f"but it is at {address}" in message for message in found] == ([] if is_legal else [True])
