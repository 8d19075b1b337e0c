"""ConvTranspose and the QLinear operators, against their definitions in NumPy."""

import itertools
import random

import graphs
import numpy as np
import pytest
from graphs import Graph, assert_close


def computed(ptolab, graph, y):
    return graphs.results(ptolab.folder, graph.save(ptolab.folder, y), graph.arrays, [y])[0]


def spread(x, w, groups, strides, dilations, more):
    """Each pixel adds its multiple of each filter to the result."""
    spans = zip(x.shape[2:], w.shape[2:], strides, dilations, more, strict=True)
    y = np.zeros(
        (len(x), groups * w.shape[1], *((n - 1) * s + (k - 1) * d + 1 + m for n, k, s, d, m in spans))
    )
    x, w = x.reshape(len(x), groups, -1, *x.shape[2:]), w.reshape(groups, -1, *w.shape[1:])
    for tap in itertools.product(*map(range, w.shape[3:])):
        steps = zip(tap, x.shape[3:], strides, dilations, strict=True)
        places = [slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in steps]
        part = np.einsum("ngc...,gcm->ngm...", x, w[(..., *tap)])
        y[(..., *places)] += part.reshape(*y.shape[:2], *x.shape[3:])
    return y


@pytest.mark.parametrize("seed", range(16))
def test_random_transposed_convolutions(ptolab, rng, seed):
    chance, graph = random.Random(seed), Graph()
    count, groups = chance.choice([1, 2, 2]), chance.choice([1, 1, 2])
    taps, strides, dilations, lengths = (
        [chance.randint(*ends) for _ in range(count)] for ends in [(1, 5), (1, 4), (1, 2), (4, 9)]
    )
    more, pads = (
        [chance.randrange(stride) for stride in strides],
        [chance.randint(0, 1) for _ in range(2 * count)],
    )
    x = rng.normal(size=(2, groups * chance.choice([1, 3, 20]), *lengths)).astype(np.float32)
    w = rng.normal(size=(x.shape[1], chance.choice([1, 6]), *taps)).astype(np.float32)
    bias = rng.normal(size=groups * w.shape[1]).astype(np.float32)
    image = graph.input(x, ["batch", *x.shape[1:]])
    attributes = {"strides": strides, "dilations": dilations, "pads": pads, "output_padding": more}
    y = graph.ConvTranspose(image, graph.input(w) if seed % 4 == 0 else w, bias, group=groups, **attributes)
    whole = spread(x, w, groups, strides, dilations, more) + bias.reshape(-1, *[1] * count)
    kept = [slice(pads[i], whole.shape[2 + i] - pads[count + i]) for i in range(count)]
    assert_close(computed(ptolab, graph, y), whole[(..., *kept)].astype(np.float32), 1e-4, 1e-4)


def requantised(sums, factor, zero_point):
    return np.clip(np.rint(sums.astype(np.float32) * factor) + zero_point, 0, 255).astype(np.uint8)


def test_a_quantised_product_with_a_scale_for_each_column(ptolab, rng):
    graph, a, b = (
        Graph(),
        rng.integers(0, 256, (3, 20, 70), np.uint8),
        rng.integers(-128, 128, (70, 40), np.int8),
    )
    scales, zeros = rng.uniform(0.5, 1, 40).astype(np.float32), rng.integers(-3, 3, 40, np.int8)
    half, step = np.float32(0.5), np.float32(256)
    y = graph.QLinearMatMul(graph.input(a), half, np.uint8(120), b, scales, zeros, step, np.uint8(100))
    sums = (a.astype(int) - 120) @ (b.astype(int) - zeros)
    assert_close(computed(ptolab, graph, y), requantised(sums, half * scales / step, 100), 0, 0)


def test_a_quantised_convolution_with_a_bias(ptolab, rng):
    graph, x, w = (
        Graph(),
        rng.integers(0, 256, (1, 8, 9, 9), np.uint8),
        rng.integers(-128, 128, (5, 8, 3, 3), np.int8),
    )
    scales, bias = rng.uniform(0.5, 1, 5).astype(np.float32), rng.integers(-9000, 9000, 5, np.int32)
    half, step, zeros = np.float32(0.5), np.float32(256), np.zeros(5, np.int8)
    y = graph.QLinearConv(
        graph.input(x), half, np.uint8(120), w, scales, zeros, step, np.uint8(100), bias, pads=[1] * 4
    )
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x[0].astype(int) - 120, [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2)
    )
    sums = np.einsum("chwij,mcij->mhw", windows, w.astype(int)) + bias[:, None, None]
    assert_close(
        computed(ptolab, graph, y)[0], requantised(sums, (half * scales / step)[:, None, None], 100), 0, 0
    )
