"""Every reader of a user's JSON refuses nesting that would overflow the stack."""

import pytest
from conftest import ROOT
from test_commands import copy
from test_limits import refusal

DEPTH = 200_000
NESTS = {"lists": "[" * DEPTH + "]" * DEPTH, "objects": '{"a":' * DEPTH + "1" + "}" * DEPTH}
CAPTURE = next((ROOT / "experiments" / "captures").rglob("deps.json"))


@pytest.fixture(params=NESTS)
def deep(request):
    # A key after it makes an ordered object copy the nest.
    return f'{{"version": {NESTS[request.param]}, "baselines": [], "time_us": 1}}'


@pytest.mark.parametrize(
    "command",
    [
        "run copy.pto --baseline deep.json",
        "run copy.pto --baseline deep.json --update-baseline",
        "compile copy.pto --from-record deep.json",
        "compare deep.json deep.json",
        "report deep.json",
        "measure .",
        "replay deep.json",
        "replay CAPTURE --measured deep.json",
        "replay CAPTURE --kernels . --args deep.json",
    ],
)
def test_files(ptolab, deep, command):
    copy(ptolab)
    ptolab.write("deep.json", deep)
    ptolab.write("manifest.json", deep)
    words = [CAPTURE if word == "CAPTURE" else word for word in command.split()]
    assert "nested more than 256 deep" in refusal(ptolab, *words)


@pytest.mark.parametrize(
    "command", ["run", "check", "tune", "report", "knobs", "compile --emit pgo -o search"]
)
def test_arguments(ptolab, deep, command):
    graph = ROOT / "experiments" / "graphs" / "softmax.onnxtxt"
    words = [*command.split(), graph, "--args", ptolab.write("deep.json", deep)]
    assert "must be one JSON object of numbers" in refusal(ptolab, *words)


def test_the_graph_in_a_compiled_file(ptolab, deep):
    text = ptolab("compile", ROOT / "experiments" / "graphs" / "softmax.onnxtxt").stdout
    mark = 'ptolab.graph = "'
    assert mark in text
    ptolab.write("g.pto", text.replace(mark, mark + deep.replace('"', "\\22")))
    assert "nested more than 256 deep" in refusal(ptolab, "run", "g.pto")


def test_a_manifest_in_the_way_of_an_export(ptolab, deep):
    (ptolab.folder / "search").mkdir()
    ptolab.write("search/manifest.json", deep)
    graph = ROOT / "experiments" / "graphs" / "softmax.onnxtxt"
    words = ["compile", graph, "--dim=rows=8", "--dim=cols=64", "--emit=pgo", "-o", "search"]
    assert "it is left alone" in refusal(ptolab, *words)
