"""Operators mean in each opset what that opset says."""

import numpy as np
import onnx
import pytest
from graphs import Graph, assert_close, results, softmax
from onnx import helper

F32 = np.float32


@pytest.mark.parametrize("opset", range(7, 28))
def test_what_changed_between_opsets(tmp_path, rng, opset):
    x = rng.normal(size=(2, 1, 3, 5)).astype(F32)
    graph = Graph(opset)
    name = graph.input(x)

    def call(op, since, **lists):
        """Its lists are attributes before the opset `since`, and inputs from then on."""
        if opset < since:
            return getattr(graph, op)(name, **lists)
        return getattr(graph, op)(name, *(np.array(values) for values in lists.values()))

    wanted = {
        graph.Softmax(name): softmax(x, (1, 2, 3) if opset < 13 else 3),
        graph.Softmax(name, axis=-2): softmax(x, (2, 3) if opset < 13 else 2),
        graph.LogSoftmax(name, axis=0): np.log(softmax(x, (0, 1, 2, 3) if opset < 13 else 0)),
        call("Squeeze", 13, axes=[1]): x[:, 0],
        graph.Squeeze(name): x[:, 0],
        call("Unsqueeze", 13, axes=[5, 0]): x[None, ..., None],
        call("Slice", 10, starts=[-2, 1], ends=[1000, -1], axes=[2, 3]): x[:, :, -2:, 1:-1],
        call("Slice", 10, starts=[1], ends=[2]): x[1:],
        call("Clip", 11, min=F32(-0.5), max=F32(0.25)): x.clip(-0.5, 0.25),
        call("Clip", 11, min=F32(0)): x.clip(0),
        call("ReduceSum", 13, axes=[0, 3]): x.sum((0, 3), keepdims=True),
        call("ReduceMean", 18, axes=[2]): x.mean(2, keepdims=True),
        call("ReduceMax", 18, axes=[3]): x.max(3, keepdims=True),
        graph.ReduceMin(name, keepdims=0): x.min(),
        graph.Cast(name, to=10, **({"round_mode": "down"} if opset >= 24 else {})): x.astype(np.float16),
        graph.Reshape(name, np.array([0, -1])): x.reshape(2, 15),
    }
    call("Split", 13, split=[1, 4])
    graph.nodes[-1].attribute.append(helper.make_attribute("axis", 3))
    graph.nodes[-1].output[:] = "left", "right"
    wanted |= {"left": x[..., :1], "right": x[..., 1:]}
    if opset >= 9:
        places, scattered = np.broadcast_to([4, 1], (2, 1, 3, 2)), x.copy()
        scattered[..., [4, 1]] = 7
        scatter = graph.Scatter if opset < 11 else graph.ScatterElements
        wanted[scatter(name, places, np.full(places.shape, 7, F32), axis=3)] = scattered
    saved = results(tmp_path, graph.save(tmp_path, *wanted), graph.arrays, wanted)
    for got, array in zip(saved, wanted.values(), strict=True):
        assert_close(got, array, 1e-5, 1e-6)


def test_the_older_clip_ends_at_the_largest_float(ptolab):
    ptolab.write(
        "g.onnxtxt",
        '<ir_version: 5, opset_import: ["" : 10]>\n'
        "g (float[3] x) => (float[3] y) { y = Clip<min = -inf>(x) }",
    )
    got = ptolab.values("g.onnxtxt", "y", x=F32([-np.inf, 2, np.inf]))
    assert got.tolist() == [-np.inf, 2, np.finfo(F32).max]


@pytest.mark.parametrize(
    ("opset", "operands", "attributes", "message"),
    [
        (13, [], {"axes": [0]}, "its attribute 'axes' is not supported in opset 13"),
        (12, [np.array([0])], {}, "it has 2 inputs, but takes at most 1 in opset 12"),
        (12, [], {}, "it needs the attribute 'axes'"),
    ],
)
def test_the_form_of_another_opset_is_refused(ptolab, opset, operands, attributes, message):
    graph = Graph(opset)
    name = graph.Unsqueeze(graph.input(np.zeros(3, F32)), *operands, **attributes)
    onnx.save(graph.model(name), ptolab.folder / "g.onnx")
    assert message in ptolab("compile", "g.onnx", status=2).stderr
