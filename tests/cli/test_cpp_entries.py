"""Which function of a C++ file is the kernel, and how it is launched."""

import numpy as np
import pytest
from cpp_input import HEAD, RUNTIME_HEAD, WORDS, X, factor_of, kernel

TEMPLATE = (
    HEAD
    + """\
namespace lab {
template <class T, int kFactor>
__global__ AICORE void scaled(__gm__ T* x, __gm__ T* y) { scale<T>(x, y, kFactor); }
}
__global__ AICORE void warm_up() {}
// A comment's k<<<1, 2, 3>>>(x) is no launch.
#define LAUNCH(factor, blocks) \\
  lab::scaled<float, factor><<<blocks, nullptr, \\
                               stream>>>(x, y)
static void start(int blocks, float* x, float* y, void* stream) { LAUNCH(5, blocks); }
void launch(int blocks, float* x, float* y, void* stream) {
  warm_up<<<24, nullptr, stream>>>();
  LAUNCH(3, blocks);
  start(7, x, y, stream);
}
"""
)


def test_several_instances_are_listed_without_the_empty_kernel(ptolab):
    message = ptolab("run", ptolab.write("k.cpp", TEMPLATE), status=2).stderr
    assert message.splitlines()[1:] == ["  1  lab::scaled<float, 5>", "  2  lab::scaled<float, 3>"]
    assert "has no kernel '3'" in ptolab("run", "k.cpp", "--entry=3", status=2).stderr


@pytest.mark.parametrize(
    ("entry", "factor"),
    [("1", 5), ("scaled<float,3>", 3), ("lab::scaled<float, 2 + 3>", 5), ("lab::scaled<float, -4>", -4)],
)
def test_an_entry_is_a_number_an_instance_or_one_that_the_file_lacks(ptolab, entry, factor):
    assert factor_of(ptolab, ptolab.write("k.cpp", TEMPLATE), f"--entry={entry}", "--blocks=1") == factor


@pytest.mark.parametrize(("entry", "blocks"), [("1", 7), ("2", 1)])
def test_a_constant_in_the_launcher_is_the_default_launch_size(ptolab, entry, blocks):
    assert (
        ptolab.json("run", ptolab.write("k.cpp", TEMPLATE), f"--entry={entry}", "--no-check")["blocks"]
        == blocks
    )


def test_an_entry_stays_a_name(ptolab):
    message = ptolab(
        "run", ptolab.write("k.cpp", TEMPLATE), "--entry=scale<float>; int more<1>", status=2
    ).stderr
    assert "--entry must be a name" in message
    assert (
        "use of undeclared identifier 'other'" in ptolab("run", "k.cpp", "--entry=other<1>", status=2).stderr
    )


def test_a_plain_function_is_the_kernel_if_there_is_no_other(ptolab):
    plain = "static [aicore] void tripled(__gm__ float* x, __gm__ float* y) { scale(x, y, 3.0f); }\n"
    assert factor_of(ptolab, ptolab.write("k.cpp", HEAD + plain)) == 3
    ptolab.write("k.cpp", HEAD + plain + kernel("scale(x, y, 2.0f);"))
    assert (factor_of(ptolab, "k.cpp"), factor_of(ptolab, "k.cpp", "--entry=tripled")) == (2, 3)


def test_a_file_for_the_other_architecture_says_so(ptolab):
    path = ptolab.write("k.cpp", f"{HEAD}#if __CCE_AICORE__ == 310\n{kernel('scale(x, y, 2.0f);')}#endif\n")
    assert "--chip" in ptolab("run", path, status=2).stderr
    assert factor_of(ptolab, path, "--chip=950pr") == 2


def test_a_struct_is_no_parameter(ptolab):
    text = (
        HEAD
        + "struct Sizes { int n, m; };\n"
        + kernel("scale(x, x, 1.0f);", parameters="__gm__ float* x, Sizes sizes")
    )
    assert "the parameter sizes is a Sizes" in ptolab("run", ptolab.write("k.cpp", text), status=2).stderr


def test_a_word_that_is_read_but_not_used_may_be_given(ptolab):
    unused = "auto* spare = reinterpret_cast<__gm__ Tensor*>(args[2]); int64_t count = args[3];"
    path = ptolab.write("k.cpp", RUNTIME_HEAD + WORDS + unused + "scale(x, y, 2.0f); }")
    for given in ({}, {"arg2": np.arange(5), "arg3": 7}):
        np.testing.assert_array_equal(ptolab.values(path, "arg1", arg0=X, **given).ravel(), 2 * X.ravel())
    assert "no argument 'arg4'" in ptolab("run", path, "--arg=arg4=1", status=2).stderr


@pytest.mark.parametrize("offset", ["int64_t", "uint32_t"])
def test_made_up_tiling_data_has_small_fields(ptolab, offset):
    body = f"""struct Tiling {{ uint32_t rows; float factor; {offset} first; }};
      auto* t = (__gm__ Tiling*)tiling;
      for (uint32_t i = 0; i < t->rows; ++i) scale(x + 128 * (t->first + i), y + 128 * i, t->factor);"""
    parameters = "__gm__ float* x, __gm__ float* y, __gm__ uint8_t* tiling"
    path = ptolab.write("k.cpp", HEAD + kernel(body, parameters=parameters))
    assert ptolab.json("check", path)["findings"] == []
    assert 0 < ptolab.json("run", path, "--seed=1")["instructions"] < 10_000
