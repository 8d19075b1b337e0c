"""C++ kernels from Python: as text, with headers and macros, and as halves."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import ptolab

CPP = runpy.run_path(str(Path(__file__).parents[1] / "cli" / "cpp_input.py"))
X = CPP["X"]


@pytest.fixture
def include(tmp_path):
    (tmp_path / "factor.h").write_text("#ifdef SEVEN\n#define FACTOR 7\n#endif\n")
    return tmp_path


@pytest.mark.parametrize(
    "define, factor", [({"FACTOR": 2.5}, 2.5), ({"SEVEN": None}, 7), (["FACTOR=(1, 3)"], 3)]
)
def test_text_takes_headers_and_macros(include, define, factor):
    run = ptolab.run(CPP["SCALED"], {"x": X}, outputs="y", include=include, define=define)
    np.testing.assert_array_equal(run.outputs["y"], factor * X)


def test_only_tune_takes_a_list_of_values(include):
    options = {"include": [include], "define": {"FACTOR": 2, "TIMES": [3, 1]}}
    tuning = ptolab.tune(CPP["SCALED"], **options, seed=1, sync="keep", memory="keep", buffers=1)
    assert ptolab.run(CPP["SCALED"], **tuning.options).report["instructions"] == 3
    with pytest.raises(TypeError, match="only tune"):
        ptolab.run(CPP["SCALED"], **options)


def test_an_error_of_clang_has_its_place():
    with pytest.raises(ptolab.InputError, match="undeclared identifier") as raised:
        ptolab.compile("#include <stdint.h>\nint a = missing;\n")
    assert (raised.value.file, raised.value.line) == ("<kernel>.cpp", 2)


def test_a_pair_is_the_halves_of_one_kernel():
    halves, x = (CPP["CUBE_HALF"], CPP["VECTOR_HALF"]), np.arange(256, dtype=np.float32)
    np.testing.assert_array_equal(ptolab.run(halves, {"arg0": x}, outputs="arg1").outputs["arg1"], 2 * x)
    assert ptolab.check(halves, blocks=1).ok and not ptolab.check(halves[1], blocks=1).ok


def test_a_function_may_generate_cpp(include):
    def generate(times):
        return f"#define TIMES {times}\n" + CPP["SCALED"]

    options = {
        "include": include,
        "define": {"FACTOR": 2},
        "seed": 1,
        "sync": "keep",
        "memory": "keep",
        "buffers": 1,
    }
    tuning = ptolab.tune(generate, parameters={"times": [3, "unknown", 1]}, **options)
    assert [each["choices"]["times"] for each in tuning.report["candidates"]] == ["1", "3"]
    assert "undeclared identifier 'unknown'" in tuning.report["rejected"][0]["reason"]
    assert ptolab.run(generate(1), **tuning.options).time_us == tuning.report["candidates"][0]["time_us"]
