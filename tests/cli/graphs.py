"""Builds ONNX models, runs them through the program, and holds the results against a reference."""

import re
import subprocess

import ml_dtypes
import numpy as np
import onnx
from conftest import PROGRAM, ROOT
from onnx import helper, numpy_helper

BF16 = np.dtype(ml_dtypes.bfloat16)
HEADER = '<ir_version: 10, opset_import: ["" : 23]>\n'


def example(name):
    return ROOT / "experiments" / "graphs" / f"{name}.onnxtxt"


def type_of(dtype):
    return onnx.TensorProto.BFLOAT16 if dtype == BF16 else helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def tensor(name, array):
    array = np.asarray(array)
    if array.dtype == BF16:
        return helper.make_tensor(name, onnx.TensorProto.BFLOAT16, array.shape, array.tobytes(), raw=True)
    return numpy_helper.from_array(array, name)


class Graph:
    """`graph.Add(x, y)` adds a node and returns the name of its output. Arrays become initialisers."""

    def __init__(self, opset=23):
        self.opset = opset
        self.nodes, self.inputs, self.constants, self.arrays = [], [], [], {}

    def input(self, array, shape=None):
        name = f"in{len(self.inputs)}"
        self.arrays[name] = array = np.asarray(array)
        shape = array.shape if shape is None else shape
        self.inputs.append(helper.make_tensor_value_info(name, type_of(array.dtype), shape))
        return name

    def named(self, operand):
        if isinstance(operand, str):
            return operand
        self.constants.append(tensor(f"const{len(self.constants)}", operand))
        return self.constants[-1].name

    def __getattr__(self, op):
        def add(*operands, **attributes):
            output = f"v{len(self.nodes)}"
            self.nodes.append(helper.make_node(op, [self.named(x) for x in operands], [output], **attributes))
            return output

        return add

    def model(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, declared, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])

    def save(self, folder, *outputs):
        onnx.save(self.model(*outputs), folder / "graph.onnx")
        return folder / "graph.onnx"


def arguments(folder, arrays):
    words = []
    for number, (name, array) in enumerate(arrays.items()):
        np.save(folder / f"in{number}.npy", array)
        words += ["--arg", f"{name}={folder}/in{number}.npy"]
    return words


def run(folder, path, arrays, outputs, *options):
    """The finished process, and the arrays that it saved. The checker is on."""
    saves = [f"--save={name}={folder}/out{number}.npy" for number, name in enumerate(outputs)]
    command = [PROGRAM, "run", path, *arguments(folder, arrays), *saves, *map(str, options)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=600)
    if done.returncode != 0:
        return done, []
    return done, [np.load(folder / f"out{number}.npy") for number in range(len(outputs))]


def results(folder, path, arrays, outputs, *options):
    done, saved = run(folder, path, arrays, outputs, *options)
    assert done.returncode == 0, done.stdout + done.stderr
    # The only message may be the one on an output that does hold a NaN or an infinity.
    named = dict(zip(outputs, saved, strict=True))
    for line in done.stderr.splitlines():
        found = re.search(r"warning: (\d+) of the \d+ elements of '(.*)' are not finite", line)
        assert found, done.stdout + done.stderr
        array = named[found[2]]
        numbers = array.view(ml_dtypes.bfloat16) if array.dtype == np.uint16 else array
        assert int(found[1]) == np.count_nonzero(~np.isfinite(numbers)), line
    return saved


def softmax(x, axis):
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def assert_close(got, wanted, rtol, atol):
    wanted = np.asarray(wanted)
    got = got.view(BF16) if (got.dtype, wanted.dtype) == (np.uint16, BF16) else got
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    if got.dtype.kind in "biu":
        np.testing.assert_array_equal(got, wanted)
    else:
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol=rtol, atol=atol)
