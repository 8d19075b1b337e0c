"""Seeded random graphs under random legal schedules, against NumPy. PTOLAB_GRAPHS asks for more of them."""

import json
import math
import os
import subprocess

import graphs
import numpy as np
import pytest
from conftest import PROGRAM
from graphs import softmax

# 1, primes, and one past a box, a vector or a tile.
LENGTHS = [1, 2, 3, 7, 13, 17, 31, 33, 65, 129, 257]
MOST_ELEMENTS = 20_000


class RandomGraph:
    """Each step adds nodes after `name`, and does the same to `value` in f64. Values stay near 1."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.dtype = self.pick([np.float32, np.float32, np.float16, graphs.BF16])
        self.naming = self.pick(["fixed", "fixed", "fixed", "by length", "by length", "any"])
        self.graph = graphs.Graph()
        shape = [MOST_ELEMENTS + 1]
        while math.prod(shape) > MOST_ELEMENTS // 4:
            shape = [self.pick(LENGTHS) for _ in range(self.rng.integers(1, 5))]
        self.name, self.value = self.fresh(shape)
        self.history = [(self.name, self.value)]
        steps = [step for name, step in vars(RandomGraph).items() if name.startswith("step_")]
        while len(self.history) < 2 + seed % 5:
            made = self.pick(steps)(self, int(self.rng.integers(self.value.ndim)))
            if made and 0 < made[1].size <= MOST_ELEMENTS and made[1].ndim > 0:
                self.name, self.value = made[0], made[1].astype(self.dtype).astype(float)
                self.history.append((self.name, self.value))

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def declare(self, array):
        def written(length):
            if self.naming == "any":
                return self.pick([length, f"n{length}", f"m{length}", None, "None"])
            return f"n{length}" if self.naming == "by length" and length > 1 else length

        return self.graph.input(array, [written(length) for length in array.shape])

    def fresh(self, shape, scale=1.0):
        array = (self.rng.uniform(-1, 1, shape) * scale).astype(self.dtype)
        return self.declare(array), array.astype(float)

    def number(self, value):
        return np.asarray(value, self.dtype)

    def step_unary(self, _):
        x, erf = self.value, np.vectorize(math.erf)
        op, result = self.pick(
            [
                ("Relu", np.maximum(x, 0)),
                ("Neg", -x),
                ("Tanh", np.tanh(x)),
                ("Sigmoid", 1 / (1 + np.exp(-x))),
                ("Erf", erf(x)),
                ("Gelu", x * (1 + erf(x / 2**0.5)) / 2),
            ]
        )
        return getattr(self.graph, op)(self.name), result

    def step_binary(self, axis):
        shape = [self.pick([1, length]) for length in self.value.shape[self.pick([0, axis]) :]]
        same = [entry for entry in self.history if entry[1].shape == self.value.shape]
        operands = [(self.name, self.value), self.pick([self.fresh(shape), self.pick(same)])]
        (a, x), (b, y) = operands[:: self.pick([1, -1])]
        op, function = self.pick(
            [("Add", np.add), ("Sub", np.subtract), ("Mul", np.multiply), ("Max", np.maximum)]
        )
        return getattr(self.graph, op)(a, b), function(x, y)

    def step_where(self, axis):
        (a, x), (b, y) = self.fresh(self.value.shape[axis:]), self.fresh(self.value.shape[-1:])
        condition = self.pick([self.graph.Less(a, b), self.declare(x < y)])
        return self.graph.Where(condition, self.name, b), np.where(x < y, self.value, y)

    def step_reduce(self, axis):
        axes = sorted({axis, int(self.rng.integers(self.value.ndim))})
        op, function = self.pick([("ReduceMean", np.mean), ("ReduceMax", np.max), ("ReduceMin", np.min)])
        keeps = self.pick([0, 1])
        name = getattr(self.graph, op)(self.name, np.array(axes), keepdims=keeps)
        result = function(self.value, tuple(axes), keepdims=bool(keeps))
        if keeps and self.pick([False, True]):
            return self.graph.Sub(self.name, name), self.value - result
        return name, result

    def step_softmax(self, axis):
        return self.graph.Softmax(self.name, axis=axis), softmax(self.value, axis)

    def step_normalise(self, axis):
        scale, weights = self.fresh(self.value.shape[axis:])
        axes = tuple(range(axis, self.value.ndim))
        centred = self.value - self.value.mean(axes, keepdims=True)
        result = centred / np.sqrt((centred**2).mean(axes, keepdims=True) + 0.25) * weights
        return self.graph.LayerNormalization(self.name, scale, axis=axis, epsilon=0.25), result

    def step_scan(self, axis):
        exclusive, reverse = self.pick([0, 1]), self.pick([0, 1])
        x = np.flip(self.value, axis) if reverse else self.value
        sums = np.cumsum(x, axis) - exclusive * x
        name = self.graph.CumSum(self.name, np.array(axis), exclusive=exclusive, reverse=reverse)
        scale = self.number(1 / x.shape[axis])
        return self.graph.Mul(name, scale), (np.flip(sums, axis) if reverse else sums) * float(scale)

    def step_matmul(self, _):
        depth, width = self.value.shape[-1], self.pick(LENGTHS)
        if self.value.size // depth * width > MOST_ELEMENTS:
            return None
        batch = self.value.shape[:-2] if self.pick([False, True]) else ()
        if self.pick([False, True]):
            name, b = self.fresh([*batch, depth, width], depth**-0.5)
        else:
            name, b = self.fresh([*batch, width, depth], depth**-0.5)
            name = self.graph.Transpose(name, perm=[*range(len(batch)), len(batch) + 1, len(batch)])
            b = np.swapaxes(b, -1, -2)
        return self.graph.MatMul(self.name, name), self.value @ b

    step_matmul_again = step_matmul

    def step_transpose(self, _):
        order = self.rng.permutation(self.value.ndim).tolist()
        return self.graph.Transpose(self.name, perm=order), self.value.transpose(order)

    def step_flatten(self, axis):
        return self.graph.Flatten(self.name, axis=axis), self.value.reshape(
            math.prod(self.value.shape[:axis]), -1
        )

    def step_slice(self, axis):
        step = self.pick([1, 2, -1, -3])
        start, end = int(self.rng.integers(self.value.shape[axis])), step * 10**6
        name = self.graph.Slice(self.name, *(np.array([number]) for number in (start, end, axis, step)))
        return name, self.value[(slice(None),) * axis + (slice(start, end, step),)]

    def step_concat(self, axis):
        name, other = self.fresh(
            [self.pick([1, 3]) if d == axis else n for d, n in enumerate(self.value.shape)]
        )
        return self.graph.Concat(name, self.name, axis=axis), np.concatenate([other, self.value], axis)

    def indices(self, axis, shape):
        length = self.value.shape[axis]
        return self.rng.integers(-length, length, shape).astype(self.pick([np.int32, np.int64]))

    def step_gather(self, axis):
        if self.pick([False, True]):
            indices = self.indices(axis, self.pick(LENGTHS[:7]))
            return self.graph.Gather(self.name, self.declare(indices), axis=axis), self.value.take(
                indices, axis
            )
        indices = self.indices(axis, self.value.shape)
        name = self.graph.GatherElements(self.name, self.declare(indices), axis=axis)
        return name, np.take_along_axis(self.value, indices, axis)

    def step_scatter(self, _):
        indices = self.indices(0, (self.pick(LENGTHS[:5]), 1)).astype(np.int64)
        name, updates = self.fresh((len(indices), *self.value.shape[1:]), 0.25)
        reduction, function = self.pick([("add", np.add), ("max", np.maximum)])
        result = self.value.copy()
        function.at(result, indices[:, 0], updates)
        return self.graph.ScatterND(self.name, self.declare(indices), name, reduction=reduction), result


def random_schedule(rng, kernels):
    """Tiles are not only the listed ones, and small enough for any kernel to fit."""
    options = []
    for kernel in kernels:
        chosen = {knob["name"]: rng.choice(knob["values"]) for knob in kernel["knobs"]}
        chosen["cores"] = rng.choice([1, 2, 3, 7, 48])
        if "tile_m" in chosen:
            chosen |= {name: rng.choice([16, 32, 48]) for name in ("tile_m", "tile_n", "tile_k")}
            chosen["panel_k"] = 16 * rng.integers(1, 7)
            chosen |= {"split_k": rng.choice([1, 1, 2, 3]), "swizzle": rng.integers(1, 4)}
        else:
            sizes = {"rows": rng.choice([1, 2, 5, 8, 16]), "cols": rng.choice([8, 13, 32, 64, 128, 257, 300])}
            chosen |= {name: size for name, size in sizes.items() if name in chosen}
        options += [f"--set={kernel['prefix']}{name}={value}" for name, value in chosen.items()]
    return [*options, "--memory", rng.choice(["spread", "compact"]), "--chip", rng.choice(["910b2", "950pr"])]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PTOLAB_GRAPHS", "80"))))
def test_random_graph(tmp_path, seed):
    made = RandomGraph(seed)
    outputs = dict([made.history[-1], made.pick(made.history[1:])])
    path, arrays = made.graph.save(tmp_path, *outputs), made.graph.arrays
    without_tensors = subprocess.run([PROGRAM, "knobs", path], capture_output=True, text=True)
    assert without_tensors.returncode == 0 or "--dim " in without_tensors.stderr, without_tensors.stderr
    listing = [PROGRAM, "knobs", path, *graphs.arguments(tmp_path, arrays), "--json"]
    kernels = json.loads(subprocess.run(listing, stdout=subprocess.PIPE, check=True).stdout)["kernels"]
    tolerance = {4: 1e-5, 2: 4e-2 if made.dtype == graphs.BF16 else 5e-3}[np.dtype(made.dtype).itemsize]
    for options in ["--greedy"] if seed % 4 == 0 else [], random_schedule(made.rng, kernels):
        saved = graphs.results(tmp_path, path, arrays, outputs, *options)
        for got, wanted in zip(saved, outputs.values(), strict=True):
            graphs.assert_close(got, wanted.astype(made.dtype), tolerance, tolerance * np.abs(wanted).max())
