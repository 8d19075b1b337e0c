"""Graphs of awkward shapes, drawn from a seed: their values are NumPy's, and no kernel is far from its bound.

PTOLAB_SHAPES=20 draws more of each kind.
"""

import os

import numpy as np
import pytest
from graphs import Graph, assert_close, results, softmax

SEEDS = range(int(os.environ.get("PTOLAB_SHAPES", "1")))
# A kernel may take so many times its bound, and this much for its launch and its first loads.
FACTOR, START_US = 5, 6


def prime_from(number):
    number = max(int(number), 2)
    while any(number % divisor == 0 for divisor in range(2, int(number**0.5) + 1)):
        number += 1
    return number


class Draw:
    """Builds one graph on about `count` elements. Each kind gives its output and NumPy's value of it."""

    def __init__(self, seed, count):
        self.rng, self.g = np.random.default_rng(seed), Graph()
        self.count = int(count * self.rng.uniform(1, 1.5))

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def rows_for(self, width):
        return prime_from(self.count / width)

    def small(self, dtype, *shape):
        """Small whole numbers, whose sums are exact in any order."""
        array = self.rng.integers(-3, 4, shape, np.int8).astype(dtype)
        return self.g.input(array), array

    def wide(self, dtype, *shape):
        """64-bit integers whose words are often equal, or about to carry."""
        edges = np.array([0, 1, 2, 2**31 - 1, 2**31, 2**31 + 1, 2**32 - 2, 2**32 - 1, 0x9E3779B9], np.uint32)
        array = self.rng.choice(edges, (*shape, 2)).view(dtype)[..., 0]
        return self.g.input(array), array

    def sliced(self, x, start, end, step=1):
        return self.g.Slice(x, *(np.array([n]) for n in (start, end, -1, step)))

    def reduced(self, shape, axis, dtype=np.float32):
        x, array = self.small(dtype, *shape)
        op, function = self.pick(("ReduceSum", np.sum), ("ReduceMax", np.max), ("ReduceMin", np.min))
        return getattr(self.g, op)(x, np.array([axis]), keepdims=0), function(array, axis).astype(dtype)

    def scanned(self, shape, axis):
        dtype = self.pick(np.float32, np.int32)
        x, array = self.small(dtype, *shape)
        exclusive, reverse = self.pick(0, 1), self.pick(0, 1)
        turn = (lambda a: np.flip(a, axis)) if reverse else (lambda a: a)
        sums = turn(np.cumsum(turn(array), axis, dtype)) - exclusive * array
        return self.g.CumSum(x, np.array(axis), exclusive=exclusive, reverse=reverse), sums

    def rotary(self, interleaved):
        g, dtype, size = self.g, self.pick(np.float16, np.float32), self.pick(40, 64, 80, 128)
        tokens = self.rows_for(3 * size)
        (x, array), (cos, c), (sin, s) = (self.small(dtype, *heads, tokens, size) for heads in ([3], [], []))
        if interleaved:
            parts = g.Neg(self.sliced(x, 1, size, 2)), self.sliced(x, 0, size, 2)
            pairs = g.Concat(*(g.Unsqueeze(part, np.array([-1])) for part in parts), axis=-1)
            turned = g.Reshape(pairs, np.array(array.shape))
            wanted = np.stack([-array[..., 1::2], array[..., ::2]], -1).reshape(array.shape)
        else:
            turned = g.Concat(g.Neg(self.sliced(x, size // 2, size)), self.sliced(x, 0, size // 2), axis=-1)
            wanted = np.concatenate([-array[..., size // 2 :], array[..., : size // 2]], -1)
        return g.Add(g.Mul(x, cos), g.Mul(turned, sin)), array * c + wanted * s


KINDS = {}


def kind(function):
    KINDS[function.__name__] = function
    return function


@kind
def rotary_pairs(d):
    return d.rotary(True)


@kind
def rotary_halves(d):
    return d.rotary(False)


@kind
def rotary_operator(d):
    interleaved, half = d.pick(0, 1), d.pick(32, 64)
    tokens = d.rows_for(16 * half)
    x, array = d.small(np.float16, 1, 8, tokens, 2 * half)
    (cos, c), (sin, s) = d.small(np.float16, 1, tokens, half), d.small(np.float16, 1, tokens, half)
    a, b = (array[..., ::2], array[..., 1::2]) if interleaved else np.split(array, 2, -1)
    wanted = np.stack([a * c - b * s, b * c + a * s], -1 if interleaved else -2).reshape(array.shape)
    return d.g.RotaryEmbedding(x, cos, sin, interleaved=interleaved), wanted


@kind
def prime_rows(d):
    width = d.pick(1, 3, 7, 50, 128)
    return d.reduced((d.rows_for(width), width), 0)


@kind
def prime_columns(d):
    rows = d.pick(2, 5, 13)
    return d.reduced((rows, d.rows_for(rows)), 1)


@kind
def narrow_rows(d):
    width = d.pick(3, 5, 7, 9, 17, 31)
    return d.reduced((d.rows_for(width), width), 1, d.pick(np.float16, np.float32))


@kind
def pairs_and_fours(d):
    width = d.pick(2, 4)
    return d.reduced((d.rows_for(width), width), 1, d.pick(np.float16, np.float32))


@kind
def integer_rows(d):
    width = d.pick(6, 33, 100)
    return d.reduced((d.rows_for(width), width), 1, np.int32)


@kind
def narrow_softmax(d):
    width = d.pick(2, 3, 5, 10)
    x, array = d.small(np.float32, d.rows_for(width), width)
    return d.g.Softmax(x), softmax(array, -1)


@kind
def long_scan(d):
    rows = d.pick(1, 3, 8)
    return d.scanned((rows, d.rows_for(rows)), 1)


@kind
def scan_of_rows(d):
    width = d.pick(33, 100)
    return d.scanned((d.rows_for(width), width), 0)


@kind
def wide_transpose(d):
    width = d.pick(3, 128, 131, 509)
    x, array = d.wide(np.int64, d.rows_for(2 * width), width)
    return d.g.Transpose(x), array.T


@kind
def narrow_transpose(d):
    width = d.pick(2, 3, 4, 7)
    x, array = d.small(
        d.pick(np.float16, np.float32), *d.rng.permutation([d.rows_for(width), width]).tolist()
    )
    return d.g.Transpose(x), array.T


@kind
def wide_maximum(d):
    dtype, rows = d.pick(np.int64, np.uint64), d.rows_for(2 * 301)
    (a, x), (b, y) = d.wide(dtype, rows, 301), d.wide(dtype, *d.pick((rows, 301), (301,)))
    return d.g.Max(a, b), np.maximum(x, y)


@kind
def stepped_slice(d):
    step, width = d.pick(2, 3, -1, -2), d.pick(1021, 4096)
    x, array = d.small(d.pick(np.float16, np.float32), d.rows_for(width), width)
    start, end = (1, width) if step > 0 else (-2, -2 * width)
    return d.sliced(x, start, end, step), array[:, start::step]


@kind
def stacked_columns(d):
    rows = d.rows_for(3)
    names, arrays = zip(*(d.small(np.float32, rows, 1) for _ in range(d.pick(2, 3))), strict=True)
    return d.g.Concat(*names, axis=1), np.concatenate(arrays, 1)


def assert_values(folder, d, outputs, *options):
    names = [name for name, _ in outputs]
    saved = results(folder, d.g.save(folder, *names), d.g.arrays, names, *options)
    for got, (_, wanted) in zip(saved, outputs, strict=True):
        assert_close(got, wanted, 1e-5, 0)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", KINDS)
def test_no_kernel_is_far_from_its_bound(ptolab, name, seed):
    d = Draw([seed, *name.encode()], 2_000_000)
    output, _ = KINDS[name](d)
    report = ptolab.json("run", d.g.save(ptolab.folder, output), "--launch", "stream", "--no-check")
    # A kernel's own bound counts on L2 for what another has read or written, so the graph's serves for all.
    slowest = max(kernel["time_us"] for kernel in report["nodes"])
    assert slowest <= FACTOR * report["bound_us"] + START_US, report["inputs"]
    assert report["time_us"] <= 2 * FACTOR * report["bound_us"] + START_US, report["inputs"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("chip", ["910b2", "950pr"])
@pytest.mark.parametrize("name", KINDS)
def test_the_values_are_numpys(tmp_path, name, chip, seed):
    d = Draw([seed, *name.encode(), *chip.encode()], 140_000)
    assert_values(tmp_path, d, [KINDS[name](d)], "--chip", chip)


@pytest.mark.parametrize("name", KINDS)
def test_ragged_tiles_give_the_same(tmp_path, name):
    d = Draw(list(name.encode()), 9000)
    assert_values(tmp_path, d, [KINDS[name](d)], "--set", f"rows={d.pick(2, 5, 7)}", "--set", "cols=27")


@pytest.mark.parametrize("chip", ["910b2", "950pr"])
@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
@pytest.mark.parametrize("other", [(37, 70), (70,), (37, 1), ()])
def test_64_bit_integers_are_exact(tmp_path, chip, dtype, other):
    d = Draw(1, 0)
    g, (a, x), (b, y) = d.g, d.wide(dtype, 37, 70), d.wide(dtype, *other)
    large = np.array(0x7123456789ABCDEF, dtype)
    outputs = [(g.Add(a, b), x + y), (g.Sub(b, a), y - x), (g.Min(a, b), np.minimum(x, y))]
    outputs += [(g.Less(a, b), x < y), (g.GreaterOrEqual(a, b), x >= y), (g.Equal(a, b), x == y)]
    outputs += [(g.Where(g.Greater(a, b), large, a), np.where(x > y, large, x)), (g.Abs(a), np.abs(x))]
    assert_values(tmp_path, d, outputs, "--chip", chip)


def test_constant_columns_are_taken_from_whole_rows(ptolab):
    d = Draw(2, 0)
    x, array = d.small(np.float16, 301, 90)
    columns = d.rng.integers(5, 80, 50)
    assert_values(ptolab.folder, d, [(d.g.Gather(x, columns, axis=1), array[:, columns])])
    assert "pto.load_scalar" not in ptolab("compile", "graph.onnx").stdout
