"""ONNX models that Python holds in memory."""

import numpy as np
import onnx
import pytest

import ptolab

TEXT = """<ir_version: 10, opset_import: ["" : 18]>
g (float[rows, cols] x, float[3] w) => (float[rows, 3] y)
<float[3] w = {1, 2, 3}, int64[1] start = {-3}, int64[1] end = {99}, int64[1] axis = {1}> {
    last = Slice(x, start, end, axis)
    y = Mul(last, w)
}"""


def test_arrays_give_the_sizes_and_replace_defaults():
    x, w = np.arange(10, dtype="f").reshape(2, 5), np.float32([4, 0, -1])
    for given, factors in ({}, [1, 2, 3]), ({"w": w}, w):
        got = ptolab.run(onnx.parser.parse_model(TEXT), {"x": x, **given}, outputs="y").outputs["y"]
        np.testing.assert_array_equal(got, x[:, -3:] * factors)


def test_a_model_in_memory_has_no_folder_for_external_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.parser.parse_model(TEXT)
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([7, 8, 9]), "w"))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    arguments = {"x": np.ones((1, 3), "f")}
    with pytest.raises(ptolab.InputError, match="a model in memory has no folder"):
        ptolab.run(model, arguments)
    assert ptolab.run(onnx.load("m.onnx"), arguments, outputs="y").outputs["y"].tolist() == [[7, 8, 9]]
