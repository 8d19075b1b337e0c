"""`--emit lib`, loaded by the real apache-tvm-ffi."""

import ctypes
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tvm_ffi
from conftest import ROOT, Ptolab
from packed_call import call, tensor
from stand_in import CANN

HERE = Path(__file__).parent
ADD = ROOT / "experiments/kernels/add.pto"


def build(ptolab, source, *options, name="library.so"):
    ptolab("compile", source, "--emit", "lib", "-o", name, *options)
    return str(ptolab.folder / name)


@pytest.fixture(scope="module")
def add_path(tmp_path_factory):
    return build(Ptolab(tmp_path_factory.mktemp("add")), ADD, "--auto", "--blocks", 3)


@pytest.fixture(scope="module")
def host_path(tmp_path_factory):
    return build(Ptolab(tmp_path_factory.mktemp("host")), HERE / "kernels/host.pto")


def test_numpy_arrays_run_on_the_simulator_from_several_threads(add_path):
    module = tvm_ffi.load_module(add_path)

    def add(n):
        x, y, z = np.random.default_rng(n).normal(size=(3, n)).astype(np.float16)
        assert (module.add if n % 2 else module)(x, y, z, n) is None
        np.testing.assert_array_equal(z, x + y)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add, [0, 1, 16384, 16384 * 4 + 5, 7, 8]))


X = np.zeros(8, np.float16)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ((X, X, X), TypeError, "add: num_args should be 4, but is 3"),
        ((X, "a long enough text", X, 8), TypeError, "add.y should be a tensor, but has the type index"),
        ((X, [1, 2], X, 8), TypeError, "add.y should be a tensor, but has the type index 71"),
        ((X, None, X, 8), TypeError, "add.y should be a tensor, but is None"),
        ((X, X, X, 8.0), TypeError, "add.n should be an integer, but has the type index 3"),
        ((X.reshape(2, 4), X, X, 8), ValueError, "add.x.ndim should be 1, but is 2"),
        ((X, X, X.astype(np.int16), 8), TypeError, "add.z.dtype should be float16, but is int16"),
        ((X, X[:7], X, 8), ValueError, "add.y.shape[0] should be 8 (n), but is 7"),
        ((X[:4], X[::2], X[:4], 4), ValueError, "add.y.strides[0] should be 1, but is 2"),
    ],
)
def test_errors_name_function_argument_and_field(add_path, arguments, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        tvm_ffi.load_module(add_path).add(*arguments)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"byte_offset": 2}, "add.y.byte_offset should be 0, but is 2"),
        ({"device_type": 2}, "add.y.device_type should be 1 (CPU) or 12 (NPU), but is 2"),
        ({"device_type": 12}, "add.y.device_type should be 1, as that of x, but is 12"),
        ({"device_id": 1}, "add.y.device_id should be 0, as that of x, but is 1"),
        ({"lanes": 4}, "add.y.dtype should be float16, but is float16x4"),
        ({"data": None}, "add.y.data should not be null"),
        ({"shape": None}, "add.y.shape is missing"),
    ],
)
def test_the_fields_that_numpy_cannot_get_wrong(add_path, fields, message):
    with pytest.raises(RuntimeError, match=re.escape(message)):
        call(ctypes.CDLL(add_path), "add", tensor(X), tensor(X, **fields), tensor(X), 8)


def test_declared_strides_linear_shapes_and_unused_tensors(host_path, rng):
    module = tvm_ffi.load_module(host_path)
    wide = rng.normal(size=(6, 100)).astype(np.float32)
    want = wide.copy()
    want[:, 10:74] *= 3
    module.scale(wide[:, 10:74], None, 3, 100, 3)
    np.testing.assert_array_equal(wide, want)
    with pytest.raises(ValueError, match=re.escape("scale.x.strides[0] should be 64 (pitch), but is 100")):
        module.scale(wide[:, :64], None, 3, 64, 3.0)
    with pytest.raises(ValueError, match=re.escape("scale.x.shape[0] should be 4 (2*pairs), but is 6")):
        module.scale(wide[:, :64], None, 2, 100, 3.0)


def test_scalars_are_returned(host_path):
    module = tvm_ffi.load_module(host_path)
    assert module.element(np.array([[1, 2], [3, -4.5]], np.float32), 3) == -4.5
    assert [module.is_set(np.array([0, 7], np.int32), i) for i in (0, 1)] == [False, True]
    assert type(module.is_set(np.array([7], np.int32), 0)) is bool
    assert [module.fibonacci(n) for n in (0, 1, 2, 10, 80)] == [0, 1, 1, 55, 23416728348467685]
    with pytest.raises(RuntimeError, match=r"element: .*bounds: .*bytes 16 to 19 of %x, which has 16"):
        module.element(np.zeros(4, np.float32), 4)


def test_one_entry_calls_others_which_repeat_their_checks(host_path):
    module = tvm_ffi.load_module(host_path)
    x = np.ones((2, 64), np.float32)
    assert module.repeat(x, 1, 64, 0.5, 3) == 0.125
    assert (x == 0.125).all()
    with pytest.raises(TypeError, match=r"scale\.x\.dtype should be float32, but is float64"):
        module.repeat(np.ones((2, 64)), 1, 64, 0.5, 3)
    with pytest.raises(ValueError, match=r"repeat\.times should be from -128 to 127, but is 300"):
        module.repeat(x, 1, 64, 0.5, 300)
    with pytest.raises(ValueError, match=r"should be below 3\.40282e\+38 in size, but is 1e\+39"):
        module.repeat(x, 1, 64, 1e39, 3)


def test_emitted_integer_arithmetic_against_python(ptolab):
    def toward_zero(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    m = 2**32
    formulas = {
        "addi": lambda a, b: a + b,
        "subi": lambda a, b: a - b,
        "muli": lambda a, b: a * b,
        "divsi": toward_zero,
        "divui": lambda a, b: a % m // (b % m),
        "ceildivsi": lambda a, b: -(-a // b),
        "floordivsi": lambda a, b: a // b,
        "remsi": lambda a, b: a - b * toward_zero(a, b),
        "remui": lambda a, b: a % m % (b % m),
        "minsi": min,
        "maxsi": max,
        "minui": lambda a, b: min(a % m, b % m),
        "maxui": lambda a, b: max(a % m, b % m),
        "andi": lambda a, b: a & b,
        "ori": lambda a, b: a | b,
        "xori": lambda a, b: a ^ b,
        "shli": lambda a, b: a << b,
        "shrsi": lambda a, b: a >> b,
        "shrui": lambda a, b: a % m >> b,
    }
    text = "func.func @{0}(%a: i32, %b: i32) -> i32 {{ %r = arith.{0} %a, %b : i32 return %r : i32 }}\n"
    module = tvm_ffi.load_module(build(ptolab, ptolab.write("ops.pto", "".join(map(text.format, formulas)))))
    for name, formula in formulas.items():
        for a in (0, 7, -7, 2**31 - 1, -(2**31)):
            for b in (2, 31) if name.startswith("sh") else (2, -3, 2**31 - 1):
                assert module[name](a, b) == (formula(a, b) + m // 2) % m - m // 2, (name, a, b)
    for a, b, message in [(1, 0, "division by zero on line 4"), (-(2**31), -1, "overflows")]:
        with pytest.raises(ValueError, match=message):
            module.divsi(a, b)


@pytest.mark.parametrize("chip", ["910b2", "950pr"])
def test_a_mixed_kernel_needs_neither_its_slots_nor_its_block_index(ptolab, rng, chip):
    module = tvm_ffi.load_module(build(ptolab, HERE / "kernels/mixed.pto", "--blocks=3", "--chip", chip))
    a, c, d = rng.integers(-9, 9, (3, 48, 16)).astype(np.float32)
    module.mixed(a, a[:16], c, d, None)
    np.testing.assert_array_equal(c, 2 * a @ a[:16])


def test_a_faulty_kernel_changes_nothing(ptolab):
    x, y, z = np.ones((3, 64), np.float16)
    with pytest.raises(RuntimeError, match="race"):
        tvm_ffi.load_module(build(ptolab, ADD, "--sync=keep")).add(x, y, z, 64)
    assert (z == 1).all()


def test_bad_requests(ptolab, monkeypatch):
    assert "-o NAME.so" in ptolab("compile", ADD, "--emit=lib", "-o", "lib.so.1", status=2).stderr
    assert "--blocks" in ptolab("compile", ADD, "--emit=lib", "-o", "lib.so", "--blocks=0", status=2).stderr
    pair = ptolab.write("pair.pto", "func.func @f(%a: i32) -> (i32, i32) { return %a, %a : i32, i32 }")
    assert "only one scalar" in ptolab("compile", pair, "--emit=lib", "-o", "lib.so", status=2).stderr
    monkeypatch.setenv("PATH", str(ptolab.folder))
    monkeypatch.delenv("CXX", raising=False)
    assert "C++ compiler" in ptolab("compile", ADD, "--emit=lib", "-o", "lib.so", status=3).stderr
    assert not (ptolab.folder / "lib.so").exists()


def in_new_process(code):
    """Without TVM, and with a runtime that starts afresh."""
    head = "import ctypes, numpy as np; from packed_call import *; x = np.ones(8, np.float16)\n"
    return subprocess.run([sys.executable, "-c", head + code], cwd=HERE, capture_output=True, text=True)


def test_a_missing_runtime_is_named(add_path, monkeypatch):
    monkeypatch.setenv("PTOLAB_RUNTIME", "/no/such/runtime.so")
    done = in_new_process(f"call(ctypes.CDLL({add_path!r}), 'add', *[tensor(x)] * 3, 8)")
    assert "add needs ptolab's libptolab_runtime.so; set PTOLAB_RUNTIME" in done.stderr


def test_npu_tensors_are_launched_in_place_on_their_card(add_path, host_path, card):
    runtime = next(CANN.glob("lib64/libacl_rt.so"))
    done = in_new_process(f"""
acl = ctypes.CDLL({str(runtime)!r}, ctypes.RTLD_GLOBAL)
assert acl.aclInit(None) == 0 and acl.aclrtSetDevice(1) == 0
tensors = [on_card(acl, x, 1) for _ in range(3)]
for _ in range(2):
    call(ctypes.CDLL({add_path!r}), 'add', *tensors, 8)
assert call(ctypes.CDLL({host_path!r}), 'element', on_card(acl, np.ones(8, np.float32), 1), 0).type_index == 3
""")
    assert done.returncode == 0, done.stderr
    calls = card.take_calls()
    assert sum(line.startswith("launch add_") and "blocks=3" in line for line in calls) == 2
    assert sum(line.startswith("bisheng") for line in calls) <= 2
    assert not [line for line in calls if line.startswith(("aclFinalize", "aclrtResetDevice"))]


def graph(ptolab, signature, body):
    return ptolab.write("g.onnxtxt", f'<ir_version: 10, opset_import: ["" : 23]> g {signature} {{ {body} }}')


def test_a_graph_of_several_kernels_takes_its_dimensions_from_each_call(ptolab, rng):
    module = tvm_ffi.load_module(build(ptolab, ROOT / "experiments/graphs/attention.onnxtxt"))
    for heads, tokens in [(1, 5), (3, 70), (2, 0)]:
        q, k, v, y = rng.normal(size=(4, heads, tokens, 128)).astype(np.float16)
        module.attention(q, k, v, y)
        weights = np.exp(q.astype(float) @ k.astype(float).swapaxes(1, 2) / np.sqrt(128))
        np.testing.assert_allclose(y, weights / weights.sum(axis=2, keepdims=True) @ v, atol=5e-3)
    q, k = np.zeros((1, 4, 128), np.float16), np.zeros((1, 6, 128), np.float16)
    with pytest.raises(ValueError, match=re.escape("attention.k.shape[1] should be 4 (tokens), but is 6")):
        module.attention(q, k, q, q)


def test_a_graph_with_constants_booleans_a_linear_shape_and_an_unused_input(ptolab, rng):
    path = graph(
        ptolab,
        "(float[n, 4] x, bool[n, 4] keep, float[n] spare) => (float[?, 4] y) <float[4] w = {1, 2, 3, 4}>",
        "scaled = Mul(x, w) chosen = Where(keep, x, scaled) y = Concat<axis = 0>(chosen, x)",
    )
    module = tvm_ffi.load_module(build(ptolab, path))
    x, y = rng.normal(size=(5, 4)).astype(np.float32), np.zeros((10, 4), np.float32)
    module.g(x, x > 0, None, y)
    np.testing.assert_array_equal(y, np.vstack([np.where(x > 0, x, x * np.float32([1, 2, 3, 4])), x]))
    with pytest.raises(ValueError, match=re.escape("g.y.shape[0] should be 10 (2*n), but is 9")):
        module.g(x, x > 0, None, y[:9])
    with pytest.raises(RuntimeError, match="keep is boolean, so its element 0 should be 0 or 1, but is 2"):
        module.g(x, np.full((5, 4), 2, np.uint8), None, y)


def test_outputs_may_overlap_inputs_but_not_each_other(ptolab, rng):
    path = graph(ptolab, "(float[9, 9] x) => (float[9, 9] y, float[9, 9] z)", "y = Transpose(x) z = Neg(x)")
    module = tvm_ffi.load_module(build(ptolab, path))
    x, z = rng.normal(size=(2, 9, 9)).astype(np.float32)
    before = x.copy()
    module.g(x, x, z)
    np.testing.assert_array_equal([x, z], [before.T, -before])
    both = np.zeros((10, 9), np.float32)
    with pytest.raises(RuntimeError, match="y and z are both written, so they must not overlap"):
        module.g(x, both[:9], both[1:])
