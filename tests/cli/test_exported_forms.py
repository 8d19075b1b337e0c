"""Small transformers, written node by node as PyTorch's exporters and onnxruntime's quantisers write them."""

import numpy as np
import pytest
from graphs import Graph, results
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

F32 = np.float32
HEADS, SIZE, WORDS = 4, 16, 50
WIDTH = HEADS * SIZE


class Export(Graph):
    """`form` is the exporter or quantiser whose nodes it writes."""

    def __init__(self, form):
        super().__init__(23 if form == "dynamo23" else 20)
        self.form = form
        self.rng = np.random.default_rng(0)

    def weight(self, *shape):
        return self.rng.standard_normal(shape, dtype=F32) / F32(shape[0] ** 0.5)

    def length(self, x, axis):
        if self.form == "torchscript":
            return self.Gather(self.Shape(x), axis)
        return self.Squeeze(self.Shape(x, start=axis, end=axis + 1))

    def shape(self, *lengths):
        return self.Concat(*(self.Unsqueeze(length, [0]) for length in lengths), axis=0)

    def expand(self, x, shape):
        if self.form == "torchscript":
            ones = self.Add(self.Cast(self.ConstantOfShape(self.Shape(shape)), to=TensorProto.INT64), 1)
            shape = self.Where(self.Equal(shape, self.Mul(ones, -1)), ones, shape)
        return self.Expand(x, shape)

    def rounded(self, x, scale, zero):
        return self.DequantizeLinear(
            self.QuantizeLinear(x, F32(scale), np.int8(zero)), F32(scale), np.int8(zero)
        )

    def linear(self, x, rows=WIDTH, cols=WIDTH):
        weight = self.weight(rows, cols)
        scale = np.abs(weight).max() / F32(127)
        steps = np.round(weight / scale).astype(np.int8)
        if self.form == "qdq":
            product = self.MatMul(self.rounded(x, 0.04, -9), self.DequantizeLinear(steps, scale, np.int8(0)))
            return self.rounded(product, 0.04, 7)
        if self.form != "dynamic":
            return self.MatMul(x, weight)
        x = self.DynamicQuantizeLinear(x)
        self.nodes[-1].output.extend([f"{x}_scale", f"{x}_zero"])
        product = self.MatMulInteger(x, steps, f"{x}_zero", np.int8(0))
        return self.Mul(self.Cast(product, to=TensorProto.FLOAT), self.Mul(f"{x}_scale", scale))

    def heads(self, x, count=HEADS):
        shape = self.shape(self.length(x, 0), self.length(x, 1), -1, SIZE)
        return self.Transpose(self.Reshape(self.linear(x, cols=count * SIZE), shape), perm=[0, 2, 1, 3])

    def mask(self, padding, first, count, causal):
        batch, total = self.length(padding, 0), self.length(padding, 1)
        keys = self.Unsqueeze(self.Range(0, total, 1), [0, 1, 2])
        queries = self.Unsqueeze(self.Add(self.Range(0, count, 1), first), [0, 1, 3])
        rows = self.Unsqueeze(self.Range(0, batch, 1), [1, 2, 3])
        padding = self.Cast(padding, to=TensorProto.BOOL)
        if self.form == "torchscript":
            present = self.Gather(self.Flatten(padding, axis=2), self.Add(self.Mul(rows, total), keys))
            present = self.Squeeze(present, [-1])
        else:
            both = self.Shape(self.Max(rows, keys))
            places = (self.Unsqueeze(self.Expand(x, both), [-1]) for x in (rows, keys))
            present = self.GatherND(padding, self.Concat(*places, axis=-1))
        seen = self.LessOrEqual(keys, queries) if causal else self.GreaterOrEqual(queries, 0)
        seen = self.expand(self.And(seen, present), self.shape(batch, 1, count, total))
        return self.Where(seen, F32(0), F32(-np.inf) if self.form == "torchscript" else np.finfo(F32).min)

    def attend(self, x, q, k, v, bias):
        size = self.Cast(self.Slice(self.Shape(q), [-1], [2**63 - 1]), to=TensorProto.FLOAT)
        root = self.Sqrt(self.Div(F32([1]), self.Sqrt(size)))
        scores = self.MatMul(self.Mul(q, root), self.Mul(self.Transpose(k, perm=[0, 1, 3, 2]), root))
        p = self.Softmax(self.Add(scores, bias), axis=-1)
        mixed = self.MatMul(self.Where(self.IsNaN(p), F32(0), p), v)
        return self.Add(x, self.linear(self.Reshape(self.Transpose(mixed, perm=[0, 2, 1, 3]), self.Shape(x))))

    def rms_norm(self, x):
        if self.form == "dynamo23":
            return self.RMSNormalization(x, 1 + self.weight(WIDTH))
        mean = self.Add(self.ReduceMean(self.Pow(x, F32(2)), [-1]), F32(1e-5))
        return self.Mul(1 + self.weight(WIDTH), self.Mul(x, self.Div(F32(1), self.Sqrt(mean))))

    def rotary(self, x, positions):
        frequencies = (1e4 ** -np.linspace(0, 1, SIZE // 2, dtype=F32))[None, :, None]
        row = self.Cast(self.Unsqueeze(positions, [0, 1]), to=TensorProto.FLOAT)
        angles = self.Transpose(self.MatMul(frequencies, row), perm=[0, 2, 1])
        if self.form == "dynamo23":
            return self.RotaryEmbedding(x, self.Cos(angles), self.Sin(angles))
        angles = self.Unsqueeze(self.Concat(angles, angles, axis=-1), [1])
        low, high = self.Slice(x, [0], [SIZE // 2], [-1]), self.Slice(x, [SIZE // 2], [2**63 - 1], [-1])
        turned = self.Concat(self.Neg(high), low, axis=-1)
        return self.Add(self.Mul(x, self.Cos(angles)), self.Mul(turned, self.Sin(angles)))

    def repeated(self, x):
        total = self.length(x, 2)
        twice = self.expand(self.Unsqueeze(x, [2]), self.shape(1, HEADS // 2, 2, total, SIZE))
        return self.Reshape(twice, self.shape(1, HEADS, total, SIZE))

    def relative_bias(self, count):
        """T5's: near distances have a bucket each, and far ones share them by their logarithm."""
        places = self.Range(0, count, 1)
        distance = self.Sub(self.Unsqueeze(places, [0]), self.Unsqueeze(places, [1]))
        side = self.Mul(self.Cast(self.Greater(distance, 0), to=TensorProto.INT64), 8)
        size = self.Abs(distance)
        ratio = self.Div(self.Cast(self.Max(size, 1), to=TensorProto.FLOAT), F32(4))
        far = self.Add(self.Cast(self.Mul(self.Log(ratio), F32(2.1)), to=TensorProto.INT64), 4)
        bucket = self.Add(side, self.Where(self.Less(size, 4), size, self.Min(far, 7)))
        return self.Unsqueeze(
            self.Transpose(self.Gather(self.weight(16, HEADS), bucket), perm=[2, 0, 1]), [0]
        )


def encoder(g, relative=False):
    ids = g.input(g.rng.integers(0, WORDS, (2, 21)), ["batch", "tokens"])
    padding = g.input(np.int64(np.arange(21) < [[21], [6]]), ["batch", "tokens"])
    count = g.length(ids, 1)
    x = g.Gather(g.weight(WORDS, WIDTH), ids)
    bias = g.mask(padding, 0, count, causal=False)
    if relative:
        bias = g.Add(bias, g.relative_bias(count))
    else:
        x = g.Add(x, g.Gather(g.weight(64, WIDTH), g.Slice(np.arange(64)[None], [0], g.shape(count), [1])))
    x = g.LayerNormalization(x, 1 + g.weight(WIDTH), g.weight(WIDTH))
    x = g.attend(x, g.heads(x), g.heads(x), g.heads(x), bias)
    return [g.Add(x, g.linear(g.Gelu(g.linear(x, cols=96)), rows=96))]


def decoder(g, past, count):
    ids = g.input(g.rng.integers(0, WORDS, (1, count)), [1, "tokens" if count > 1 else 1])
    padding = g.input(np.ones((1, past + count), np.int64), [1, "total" if past else "tokens"])
    caches = [
        g.input(g.weight(1, HEADS // 2, past, SIZE), [1, HEADS // 2, "past", SIZE]) for _ in "kv" if past
    ]
    first, count = g.length(caches[0], 2) if past else 0, g.length(ids, 1)
    positions = g.Range(first, g.Add(first, count), 1)
    table = g.named(g.weight(WORDS, WIDTH))
    x = g.rms_norm(g.Gather(table, ids))
    present = [g.rotary(g.heads(x, HEADS // 2), positions), g.heads(x, HEADS // 2)]
    if past:
        present = [g.Concat(old, new, axis=-2) for old, new in zip(caches, present, strict=True)]
    q = g.rotary(g.heads(x), positions)
    x = g.rms_norm(g.attend(x, q, *map(g.repeated, present), g.mask(padding, first, count, causal=True)))
    gate = g.linear(x)
    x = g.Add(x, g.linear(g.Mul(g.Mul(gate, g.Sigmoid(gate)), g.linear(x))))
    return [g.MatMul(x, g.Transpose(table)), *present]


MODELS = {
    "bert": encoder,
    "t5": lambda g: encoder(g, relative=True),
    "prefill": lambda g: decoder(g, 0, 19),
    "decode": lambda g: decoder(g, 18, 1),
}


@pytest.mark.parametrize(
    ("model", "form"),
    [(model, form) for model in MODELS for form in ("torchscript", "dynamo")]
    + [("prefill", "dynamo23"), ("decode", "dynamo23"), ("bert", "dynamic"), ("bert", "qdq")],
)
def test_an_export_agrees_with_the_reference(tmp_path, model, form):
    graph = Export(form)
    outputs = MODELS[model](graph)
    wanted = ReferenceEvaluator(graph.model(*outputs)).run(None, graph.arrays)
    got = results(tmp_path, graph.save(tmp_path, *outputs), graph.arrays, outputs, "--launch", "stream")
    for ours, theirs in zip(got, wanted, strict=True):
        # A value on the edge of a step may round to the other side.
        limit = 3e-3 if form in ("dynamic", "qdq") else 1e-5
        assert ours.shape == theirs.shape
        assert np.linalg.norm(ours - theirs) < limit * np.linalg.norm(theirs)
