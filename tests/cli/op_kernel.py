"""Builds small kernels of tile ops, runs them, and asks for their verdict."""

import re

import ml_dtypes
import numpy as np
from declared import errors_in_kernels

BF16 = ml_dtypes.bfloat16
NAMES = {
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "uint8": "ui8",
    "uint16": "ui16",
    "uint32": "ui32",
    "uint64": "ui64",
}
NAMES |= {"float8_e4m3fn": "f8E4M3FN", "float8_e5m2": "f8E5M2", "float8_e8m0fnu": "!pto.f8E8M0"}
NAMES |= {f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)}
BOXES = {
    "mat": "mat, {}, blayout=col_major, slayout=row_major",
    "line": "mat, {}",
    "left": "left, {}, slayout=row_major",
    "right": "right, {}, slayout=col_major",
    "acc": "acc, {}, blayout=col_major, slayout=row_major, fractal=1024",
    "bias": "bias, {}",
}


class Kernel:
    """Builds a kernel whose tiles are named after the arrays that they are loaded from."""

    def __init__(self, ptolab, arch="a2a3"):
        self.ptolab, self.arch = ptolab, arch
        self.lines, self.types, self.arrays, self.pointers = [], {}, {}, []

    def constant(self, value, kind="index"):
        name = f"k{len(self.lines)}"
        self.lines.append(f"%{name} = arith.constant {value} : {kind}")
        self.types[name] = kind
        return name

    def tile(self, name, shape, dtype, space="vec", extra=""):
        size = f"{shape[0]}x{shape[1]}x{NAMES[np.dtype(dtype).name]}"
        column = ", blayout=col_major" if shape[1] == 1 else ""
        self.types[name] = f"!pto.tile_buf<{BOXES.get(space, 'vec, {}' + column).format(size)}{extra}>"
        self.lines.append(f"%{name} = pto.alloc_tile : {self.types[name]}")
        return name

    def window(self, name, shape, dtype):
        element = NAMES[np.dtype(dtype).name]
        self.pointers.append(f"%{name}_gm: !pto.ptr<{element}>")
        rows, cols, zero, one = (self.constant(value) for value in (*shape, 0, 1))
        view = f"!pto.tensor_view<?x?x{element}>"
        self.types[f"{name}_w"] = f"!pto.partition_tensor_view<{shape[0]}x{shape[1]}x{element}>"
        self.lines += [
            f"%{name}_v = pto.make_tensor_view %{name}_gm, shape = [%{rows}, %{cols}],",
            f"strides = [%{cols}, %{one}]",
            f": {view} %{name}_w = pto.partition_view %{name}_v, offsets = [%{zero}, %{zero}],",
            f"sizes = [%{rows}, %{cols}] : {view}",
        ]
        return f"{name}_w"

    def load(self, array, space="vec", capacity=None):
        name = f"in{len(self.arrays)}"
        self.arrays[f"{name}_gm"] = array
        valid = f", valid={array.shape[0]}x{array.shape[1]}"
        self.tile(name, capacity or array.shape, array.dtype, space, valid)
        return self.op("tload", name, self.window(name, array.shape, array.dtype))

    def op(self, op, result, *operands, inner="", outer=""):
        names = ", ".join(f"%{name}" for name in operands)
        types = ", ".join(self.types[name] for name in operands)
        self.lines.append(
            f"pto.{op} ins({names} {inner} : {types}) outs(%{result} : {self.types[result]}) {outer}"
        )
        return result

    def alias(self, name, tile, kind):
        self.types[name] = kind
        self.lines.append(f"%{name} = pto.treshape %{tile} : {self.types[tile]} -> {kind}")
        return name

    def write(self, tile, shape, dtype, outer=""):
        """Ends the kernel with a store of that tile, and returns its file."""
        self.op("tstore", self.window("out", shape, dtype), tile, outer=outer)
        body = "\n".join(self.lines)
        text = f'module attributes {{pto.target_arch = "{self.arch}"}} {{\n'
        text += f"func.func @k({', '.join(self.pointers)}) {{\n"
        return self.ptolab.write("k.pto", f"{text}{body}\nreturn }} }}")

    def result(self, tile, shape, dtype, outer="", initial=None, blocks=1):
        path = self.write(tile, shape, dtype, outer)
        self.arrays["out_gm"] = np.zeros(shape, dtype) if initial is None else initial
        values = self.ptolab.values(path, "out_gm", "--blocks", blocks, **self.arrays).view(dtype)
        self.log_ops("executed.txt")
        # The emitter refuses some types and modes that the simulator runs.
        if code := self.ptolab("compile", path, "--emit", "cpp", status=(0, 2)).stdout:
            assert errors_in_kernels(code) == ""
            self.log_ops("emitted.txt")
        return values

    def breaches(self, tile, shape, dtype, outer=""):
        """The messages of the `illegal` findings, once the kernel ends with a store of that tile."""
        return breaches(self.ptolab, self.write(tile, shape, dtype, outer))

    def log_ops(self, name):
        with (self.ptolab.folder / name).open("a") as log:
            print(*re.findall(r"pto\.([\w.]+) ins\(", "\n".join(self.lines)), file=log)


def breaches(ptolab, path, *options):
    findings = ptolab.json("check", path, *options, status=(0, 1))["findings"]
    return [finding["message"] for finding in findings if finding["kind"] == "illegal"]


def apply(ptolab, op, want, *operands, scratch=None, inner="", outer="", extra="", arch="a2a3"):
    """The op's result on arrays and (value, type) scalars, in the shape and type of `want`."""
    k = Kernel(ptolab, arch)
    names = [k.constant(*x) if isinstance(x, tuple) else k.load(x) for x in operands]
    if scratch is not None:
        names.append(k.tile("scratch", scratch.shape, scratch.dtype))
    k.op(op, k.tile("d", want.shape, want.dtype, extra=extra), *names, inner=inner, outer=outer)
    return k.result("d", want.shape, want.dtype)


def check(ptolab, op, want, *operands, **options):
    got = apply(ptolab, op, want, *operands, **options)
    if np.issubdtype(want.dtype, np.integer):
        np.testing.assert_array_equal(got, want)
    else:
        np.testing.assert_allclose(
            got.astype(float), want.astype(float), rtol=2 * ml_dtypes.finfo(want.dtype).eps
        )


def data(rng, dtype, shape=(16, 32), positive=False):
    if np.issubdtype(dtype, np.integer):
        return rng.integers(1 if positive else -30000, 30000, shape).astype(dtype)
    return rng.uniform(0.25 if positive else -2, 2, shape).astype(dtype)
