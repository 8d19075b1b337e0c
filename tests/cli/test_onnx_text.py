"""ONNX text, against the binary form and against ONNX's own printer and parser."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from graphs import HEADER, results
from test_limits import capped
from test_onnx_nodes import CASES, cases_in_scope, prepare


def read(folder, models):
    """What the compiler gets from each text or model. The later stages see nothing else."""
    paths = []
    for number, model in enumerate(models):
        paths.append(f"{number}.onnxtxt" if isinstance(model, str) else f"{number}.onnx")
        (folder / paths[-1]).write_bytes(
            model.encode() if isinstance(model, str) else model.SerializeToString()
        )
    subprocess.run([PROGRAM.parent / "read_onnx", *paths], cwd=folder, check=True)
    return [(folder / f"{path}.read").read_text() for path in paths]


def node_tests():
    """All of them; those that test_onnx_nodes.py runs, as it runs them."""
    models = {case.name: onnx.load(case / "model.onnx") for case in sorted(CASES.iterdir())}
    for case, model in cases_in_scope():
        prepare(case, model)
        # ONNX's printer leaves out booleans that are stored as raw bytes.
        for tensor in model.graph.initializer:
            if tensor.data_type == onnx.TensorProto.BOOL and tensor.raw_data:
                tensor.int32_data.extend(tensor.raw_data)
                tensor.ClearField("raw_data")
        models[case.name] = model
    return models


# ONNX's printer keeps six digits of a float, and a constant of each of these needs more.
ROUNDED = {
    "test_blackmanwindow_expanded",
    "test_blackmanwindow_symmetric_expanded",
    "test_constant",
    "test_gelu_tanh_1_expanded",
    "test_gelu_tanh_2_expanded",
    "test_hammingwindow_expanded",
    "test_hammingwindow_symmetric_expanded",
    "test_hannwindow_expanded",
    "test_hannwindow_symmetric_expanded",
    "test_hardswish_expanded",
    "test_selu_default_expanded_ver18",
}


def test_node_tests_read_the_same_from_printed_text(tmp_path):
    models = node_tests()
    texts = {name: onnx.printer.to_text(model) for name, model in models.items()}
    from_text = dict(zip(texts, read(tmp_path, texts.values()), strict=True))
    from_binary = dict(zip(models, read(tmp_path, models.values()), strict=True))
    assert sum(not result.startswith("refused") for result in from_text.values()) > 1000
    assert {name for name in models if from_text[name] != from_binary[name]} == ROUNDED
    reparsed = [onnx.parser.parse_model(texts[name]) for name in ROUNDED]
    assert [from_text[name] for name in ROUNDED] == read(tmp_path, reparsed)


def test_every_syntax_reads_as_onnx_reads_it(tmp_path):
    text = Path(__file__).with_name("every_syntax.onnxtxt").read_text()
    got, wanted = read(tmp_path, [text, onnx.parser.parse_model(text)])
    assert got == wanted and "g=3" in got and "[node 1] a, , b = Op(in/put, , shape)" in got


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("g (float[*, -1] x) => (y) { y = Neg(x) }", "g (float[?, ?] x) => (y) { y = Neg(x) }"),
        ('g (float["n"] x) => (y) { y = "Neg"(x) }', "g (float[n] x) => (y) { y = Neg(x) }"),
        ("g (float map) => (int8) { int8 = Neg(map) }", 'g (float "map") => ("int8") { int8 = Neg(map) }'),
        ("g () => (y) { y = Op<a = [1, 2.5, 3]>() }", "g () => (y) { y = Op<a = [1.0, 2.5, 3.0]>() }"),
        ("g () => (y) { y = Op<a = []>() }", "g () => (y) { y = Op<a: ints = []>() }"),
        ("g () => (y) <float16[2] y = {1.0, -2}> {}", "g () => (y) <float16[2] y = {15360, 49152}> {}"),
    ],
)
def test_what_is_read_beyond_onnx_syntax(tmp_path, ours, theirs):
    got, wanted = read(tmp_path, [HEADER + ours, onnx.parser.parse_model(HEADER + theirs)])
    assert got == wanted and not got.startswith("refused")


def test_external_data(ptolab):
    (ptolab.folder / "w.bin").write_bytes(np.float32([0, 1, 2]).tobytes())
    text = 'g (float[2] x) => (y) <float[2] w = ["location": "w.bin", "offset": "4"]> { y = Add(x, w) }'
    path = ptolab.folder / ptolab.write("g.onnxtxt", HEADER + text)
    (y,) = results(ptolab.folder, path, {"x": np.float32([10, 20])}, ["y"])
    assert y.tolist() == [11, 22]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("{ y = Neg(x) ^", "expected '}', but the file ends"),
        ("{ y = Neg(x ^x) }", "expected ')', but found 'x'"),
        ("{ y = Neg(^$) }", "the byte 0x24 has no meaning"),
        ('{ y = Neg(^"x) }', "no closing quote"),
        ('{ y = Op<a = [1, ^"b"]>(x) }', "must be of one kind"),
        ("{ y = Op<a = ^1e39>(x) }", "out of range for a float"),
        ("{ y = Op<a = ^0x10>(x) }", "malformed"),
        ("<int32 w = {^4294967297}> {}", "out of range for an integer of 32 bits"),
        ("<uint32 w = {^-1}> {}", "out of range"),
        ("<int64 w = {^1.5}> {}", "malformed"),
        ('<float w = {^"1"}> {}', "expected a number"),
        ("<float[n] w = ^{1}> {}", "lengths are all numbers"),
        ("<float16[2] w = ^...> {}", "save the model as .onnx"),
        ("<^flaot[2] w> {}", "expected a type, but found 'flaot'"),
        ("{} <^colour: 1> f () => () {}", "there is no property 'colour'"),
    ],
)
def test_an_error_has_its_place(ptolab, ending, rest, message):
    """`^` marks the place. The end of the file has that of its last token."""
    column = rest.index("^") + 1 if not rest.endswith("^") else rest.rindex(")") + 1
    text = f'<opset_import: ["" : 23], doc_string: "a\nb"> # c\ng (float x) => (y)\n{rest.replace("^", "")}'
    (ptolab.folder / "g.onnxtxt").write_text(text, newline=ending)
    refusal = ptolab("compile", "g.onnxtxt", status=2).stderr
    assert refusal.startswith(f"g.onnxtxt:4:{column}: error") and message in refusal


@pytest.mark.parametrize(
    "text",
    ["g (" + "seq(" * 200_000, "g () => () {" + "y = If(c) <b = g () => () {" * 200_000],
    ids=["types", "graphs"],
)
def test_nesting(ptolab, text):
    done = ptolab("compile", ptolab.write("g.onnxtxt", text), status=2, preexec_fn=capped)
    assert "nested more than 256 deep (--max-nesting)" in done.stderr


@pytest.mark.parametrize(
    ("start", "piece"),
    [
        ("y = Op<a = [", "1,"),
        ("y = Op<a = float[1] {", "1.5,"),
        ("y = ", "a."),
        ("y = Op(", ","),
        ("", "y=N(x)\n"),
    ],
)
def test_long_text_is_read_to_its_end_within_the_caps(ptolab, start, piece):
    ptolab.write("g.onnxtxt", "g () => () {" + start + piece * 1_000_000)
    assert "but the file ends" in ptolab("compile", "g.onnxtxt", status=2, preexec_fn=capped).stderr


@pytest.mark.parametrize(
    ("kind", "value"), [("int8", "200"), ("uint8", "-1"), ("float16", "70000"), ("float", "1e39")]
)
def test_a_constant_that_its_type_cannot_hold_is_refused_with_its_line(ptolab, kind, value):
    graph = f"g ({kind}[4] x) => ({kind}[4] y) <{kind} c = {{{value}}}> {{ y = Add(x, c) }}"
    path = ptolab.write("g.onnxtxt", f'<ir_version: 10, opset_import: ["" : 23]>\n{graph}')
    errors = ptolab("compile", path, status=2).stderr
    assert errors.startswith("g.onnxtxt:2:") and "out of range" in errors
