"""The ONNX project's own node tests, through the whole compiler, the checker and the simulator."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import graphs
import numpy as np
import onnx
import pytest
from attention_reference import onnx_attention
from conftest import ROOT
from onnx import TensorProto, numpy_helper

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
MANUAL = (ROOT / "docs" / "graphs.md").read_text()
LISTED = set(re.findall(r"`([A-Z]\w+)`", MANUAL.split("## Operators")[1].split("\n\n")[1]))
CHIP_TYPES = {
    getattr(TensorProto, name)
    for name in "FLOAT DOUBLE FLOAT16 BFLOAT16 BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64".split()
}
# The tests pass axes and shapes as inputs, and the compiler needs them as constants: from this input on.
FIRST_CONSTANT = {"ConstantOfShape": 0, "Range": 0} | dict.fromkeys(
    [
        "CumSum",
        "Dropout",
        "Expand",
        "OneHot",
        "Pad",
        "Reshape",
        "Resize",
        "Slice",
        "Split",
        "Squeeze",
        "Tile",
        "TopK",
        "Unsqueeze",
    ]
    + [op for op in LISTED if op.startswith("Reduce")],
    1,
)


def narrowed(proto):
    if proto.data_type == TensorProto.BFLOAT16:
        bits = np.frombuffer(proto.raw_data, np.uint16) if proto.raw_data else np.uint16(proto.int32_data)
        return bits.view(graphs.BF16).reshape(proto.dims)
    array = numpy_helper.to_array(proto)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def arrays_of(case, kind, values):
    """By name. The files of these tests hold bf16 as uint16."""
    found = {}
    for number, value in enumerate(values):
        array = narrowed(onnx.load_tensor(case / "test_data_set_0" / f"{kind}_{number}.pb"))
        is_bf16 = value.type.tensor_type.elem_type == TensorProto.BFLOAT16
        found[value.name] = array.view(graphs.BF16) if is_bf16 else array
    return found


def prepare(case, model):
    """Narrows f64 to f32 and turns axes into constants. Returns the inputs and the expected outputs."""
    graph = model.graph
    inputs, outputs = arrays_of(case, "input", graph.input), arrays_of(case, "output", graph.output)
    for value in [*graph.input, *graph.output]:
        if value.type.tensor_type.elem_type == TensorProto.DOUBLE:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == TensorProto.DOUBLE:
                attribute.i = TensorProto.FLOAT
            if attribute.t.data_type == TensorProto.DOUBLE:
                attribute.t.CopyFrom(numpy_helper.from_array(narrowed(attribute.t)))
        for name in node.input[FIRST_CONSTANT.get(node.op_type, len(node.input)) :]:
            if name in inputs:
                graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))
    return inputs, outputs


def cases_in_scope():
    for case in sorted(CASES.iterdir()):
        model = onnx.load(case / "model.onnx")
        types = {value.type.tensor_type.elem_type for value in [*model.graph.input, *model.graph.output]}
        if (
            all(node.op_type in LISTED and not node.domain for node in model.graph.node)
            and types <= CHIP_TYPES
        ):
            yield case, model


def todays_attention(node, inputs):
    """ONNX has since corrected how 1.18 splits and repeats heads, caps scores, and masks after a past."""
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    results = onnx_attention(*(inputs.get(name) for name in node.input), **attributes)
    return {name: result for name, result in zip(node.output, results, strict=False) if name}


def saturated_product(a, a_scale, a_zero, b, b_scale, b_zero, scale, zero):
    """The stored results wrap around, but QLinearMatMul is specified to saturate."""
    sums = (a.astype(int) - a_zero) @ (b.astype(int) - b_zero)
    return np.clip(np.rint(sums * a_scale * b_scale / scale) + zero, -128, 127).astype(np.int8)


def outcome(folder, case, model):
    inputs, outputs = prepare(case, model)
    if [node.op_type for node in model.graph.node] == ["Attention"]:
        outputs = todays_attention(model.graph.node[0], inputs)
    if case.name.startswith("test_qlinearmatmul") and "_int8" in case.name:
        outputs = dict.fromkeys(outputs, saturated_product(*inputs.values()))
    onnx.save(model, folder / "model.onnx")
    done, saved = graphs.run(folder, folder / "model.onnx", inputs, outputs)
    if done.returncode != 0:
        return "refused" if done.returncode == 2 else "wrong", done.stderr
    try:
        for got, wanted in zip(saved, outputs.values(), strict=True):
            # ONNX's own tolerances. Its bf16 casts cut off where the specification rounds.
            graphs.assert_close(got, wanted, 2**-7 if wanted.dtype == graphs.BF16 else 1e-3, 1e-7)
    except AssertionError as error:
        return "wrong", str(error)
    return "passed", ""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nodes")
    found = defaultdict(dict)
    for case, model in cases_in_scope():
        verdict, reason = outcome(folder, case, model)
        found[verdict][case.name] = ({node.op_type for node in model.graph.node}, reason)
    return found


def test_none_is_wrong(outcomes):
    assert {name: reason for name, (_, reason) in outcomes["wrong"].items()} == {}


def test_every_listed_operator_passes_a_test_of_its_own(outcomes):
    tested = {op for ops, _ in outcomes["passed"].values() if len(ops) == 1 for op in ops}
    # ONNX 1.18 has no tests of these; test_model_operators.py and test_in_place.py have.
    assert tested | {"LpNormalization", "Swish", "TensorScatter"} == LISTED


def test_a_refusal_names_the_node(outcomes):
    for _, reason in outcomes["refused"].values():
        assert re.search(r"cannot compile node '.+' \(\w+\): \w", reason), reason


def test_the_manual_has_the_counts(outcomes):
    counts = Counter({verdict: len(names) for verdict, names in outcomes.items()})
    assert counts["passed"] >= 0.85 * counts.total()
    assert f"| {counts.total()} | {counts['passed']} | {counts['refused']} | 0 |" in MANUAL
