"""The rules of loads and stores, each with a legal twin."""

import pytest
from op_kernel import breaches
from window_kernel import DN, NZ, ZN, WindowKernel

ACC = NZ + ", fractal=1024"
ADD = "{atomicType = #pto<atomic_type atomic_add>}"
BOXES = dict(tile=(32, 32), extra=NZ, window=(1, 2, 2, 16, 16), layout="nz")
SUMS = dict(op="tstore", space="acc", dtype="float32", extra=ACC)


def kernel(ptolab, op="tload", space="vec", tile=(16, 32), dtype="float16", extra="", arch="a2a3", **gm):
    k = WindowKernel(ptolab, arch)
    held = k.buffer("t", space, tile, dtype, extra)
    window = k.whole(
        "x", gm.get("stored", dtype), gm.get("window", tile), gm.get("strides"), gm.get("layout")
    )
    k.op(op, *((window, held) if op == "tstore" else (held, window)), outer=gm.get("outer", ""))
    return k.file()


def bands(stride, boxes=256):
    return (2 * stride, stride, boxes, 16, 1)


# What the legal twin has, what the illegal one changes, and a piece of the message.
RULES = [
    (dict(space="mat", extra=NZ, strides=(65535, 1)), dict(strides=(65536, 1)), "1 to 65535 elements"),
    (dict(space="mat", extra=NZ, strides=(65536, 1), arch="a5"), dict(arch="a2a3"), "has 65536"),
    (dict(space="mat", extra=NZ, strides=(65536, 1), window=(1, 32)), dict(window=(2, 32)), "one row to"),
    (dict(space="mat", extra=ZN, strides=(1, 65535), layout="dn"), dict(strides=(1, 65536)), "one column to"),
    (dict(space="mat", extra=NZ, strides=(1, 1)), dict(strides=(0, 1)), "has 0"),
    (dict(space="mat", extra=NZ, window=(1, 16, 32)), dict(window=(2, 8, 32)), "before the last two"),
    (dict(space="mat", extra=NZ), dict(extra=ACC), "fractal=512"),
    (dict(space="mat", extra=NZ, strides=(1, 16), arch="a5"), dict(arch="a2a3"), "layout nz or nd"),
    (dict(space="mat", dtype="int64"), dict(extra=NZ), "has no form"),
    (dict(space="mat", strides=(48, 1)), dict(strides=(40, 1)), "a multiple of 16 elements from"),
    (dict(space="mat", strides=(32 + 16 * 65535, 1)), dict(strides=(32 + 16 * 65536, 1)), "32 to 1048592"),
    (dict(space="mat", window=(16, 16)), dict(window=(16, 24)), "whole blocks"),
    (dict(space="mat", tile=(1, 65520)), dict(tile=(1, 65536)), "at most 65535 elements"),
    (dict(space="mat", tile=(4095, 16)), dict(tile=(4096, 16)), "at most 4095 rows at once"),
    (dict(tile=(4095, 16)), dict(tile=(4096, 16)), "at most 4095 rows"),
    (dict(strides=(32, 1)), dict(strides=(64, 2)), "a stride of 1 along it"),
    (dict(strides=(8, 1), arch="a5"), dict(arch="a2a3"), "a stride of 32 to"),
    (dict(arch="a5", strides=(0, 1)), dict(arch="a2a3"), "to the next, but"),
    (dict(arch="a5", strides=(2**31 - 1, 1)), dict(strides=(2**31, 1)), "has 2147483648"),
    (dict(window=(2, 8, 32)), dict(strides=(2**31, 32, 1)), "leading dimensions"),
    (dict(extra=DN, strides=(1, 16)), dict(strides=(32, 1)), "layout dn"),
    (dict(extra=DN, strides=(1, 48), layout="dn"), dict(layout=None), "state that layout"),
    (
        dict(extra=DN, tile=(16, 1), strides=(1, 8), layout="dn"),
        dict(strides=(8, 1)),
        "each column as one run",
    ),
    (dict(window=(16, 16)), dict(arch="a5"), "32 column(s), as many as are valid"),
    (dict(window=(8, 32)), dict(arch="a5"), "16 row(s), as many as are valid"),
    (dict(dtype="int64", arch="a5", extra=", pad=1"), dict(extra=", pad=2"), "pad=0 or pad=1"),
    (
        BOXES | dict(space="mat", strides=bands(512 + 16 * 65535)),
        dict(strides=bands(512 + 16 * 65536)),
        "band to",
    ),
    (BOXES, dict(strides=bands(1024, boxes=512)), "a stride of 256 in dimension 2"),
    (BOXES, dict(window=(1, 4, 2, 16, 8)), "to end in 16 x 16"),
    (BOXES | dict(layout=None), dict(layout="nd"), "layout nz"),
    (BOXES | dict(space="mat", extra=NZ + ", valid=16x32"), dict(extra=NZ + ", valid=20x32"), "whole boxes"),
    (dict(op="tstore", window=(1, 16, 32)), dict(window=(16, 16)), "with 512 elements"),
    (dict(op="tstore", tile=(1, 32), layout="dn"), dict(tile=(2, 32)), "layout nd"),
    (dict(op="tstore", extra=DN, tile=(16, 1), layout="nd"), dict(strides=(8, 1)), "a stride of 1 along it"),
    (dict(op="tstore", dtype="int16", outer=ADD), dict(dtype="uint16"), "it is of ui16"),
    (dict(op="tstore", space="mat"), dict(arch="a5"), "in vec or acc"),
    (dict(op="tstore", space="mat"), dict(extra=NZ), "layout nz"),
    (SUMS, dict(strides=(1, 16)), "nd or nz for an accumulator"),
    (SUMS | dict(dtype="int32"), dict(stored="uint32"), "it is of ui32"),
    (SUMS | dict(window=(1, 16, 32)), dict(window=(2, 8, 32)), "sizes of 1 in the leading"),
    (BOXES | SUMS, dict(strides=bands(1024)), "a stride of 512 to 512"),
    (BOXES | SUMS | dict(window=(1, 4, 2, 16, 8)), dict(dtype="int32"), "to end in 16 x 16"),
    (dict(op="tprefetch", window=(5000, 64)), dict(space="mat"), "in vec"),
    (dict(op="tprefetch"), dict(strides=(64, 2)), "a stride of 1 along it"),
]


@pytest.mark.parametrize("legal, change, message", RULES, ids=[rule[2] for rule in RULES])
def test_a_transfer_is_illegal_beside_its_legal_twin(ptolab, legal, change, message):
    assert breaches(ptolab, kernel(ptolab, **legal)) == []
    ptolab("compile", "k.pto", "--emit", "cpp")
    (found,) = breaches(ptolab, kernel(ptolab, **legal | change))
    assert message in found
    ptolab("compile", "k.pto")
    # The emitter refuses it too, unless it moves one line at a time.
    emitted = ptolab("compile", "k.pto", "--emit", "cpp", status=(0, 2))
    assert emitted.returncode == 2 or "for (int64_t" in emitted.stdout


def test_a_window_of_another_shape_is_only_a_warning(ptolab):
    done = ptolab("check", kernel(ptolab, window=(16, 16)))
    assert "of 16 x 32 like the valid shape of %t, but it is 16 x 16" in done.stdout + done.stderr
    done = ptolab("check", kernel(ptolab, window=(8, 32)))
    assert "valid shape" not in done.stdout + done.stderr


@pytest.mark.parametrize("chip", ["910b2", "950pr"])
@pytest.mark.parametrize(
    "graph",
    [
        "(float16[32, 65536] x, float16[65536, 32] w) => (float16[32, 32] y) { y = MatMul(x, w) }",
        "(float[33, 70000] x) => (float[70000, 33] y) { y = Transpose(x) }",
        "(float[37, 1] x, float[1, 45] w) => (float[37, 45] y) { y = Add(x, w) }",
    ],
)
def test_generated_transfers_are_legal(ptolab, graph, chip):
    path = ptolab.write("g.onnxtxt", f'<ir_version: 10, opset_import: ["" : 23]>\ng {graph}')
    done = ptolab("check", path, "--chip", chip)
    assert "illegal" not in done.stdout + done.stderr


def test_operands_that_ptoas_drops_are_refused_by_name(ptolab):
    ptolab("check", kernel(ptolab, outer="pad_mode = <PadNull> init_out_buffer = false"))
    path = kernel(ptolab, outer="left_padding_num = %k1 : index")
    assert "unsupported operand 'left_padding_num'" in ptolab("check", path, status=2).stderr
