"""What a kernel in C++ means, against NumPy and against counts worked out by hand."""

import numpy as np
import pytest
from conftest import ROOT
from cpp_input import HEAD, X, kernel

SWIGLU = ROOT / "experiments" / "cpp" / "swiglu.cc"
TILE = "using Pair = Tile<TileType::Vec, float, 2, 64>;\n"


def source(ptolab, body, before="", parameters="__gm__ float* x, __gm__ float* y"):
    return ptolab.write("k.cpp", HEAD + TILE + before + kernel(body, parameters=parameters))


@pytest.mark.parametrize("options", [[], ["-DSLOTS=3"], ["-DSLOTS=2", "--auto"], ["-D__PTO_AUTO__"]])
def test_the_example(ptolab, rng, options):
    gate, up = rng.normal(size=(2, 40000)).astype(np.float32)
    got = ptolab.values(SWIGLU, "out", *options, gate=gate, up=up, n=len(gate))
    np.testing.assert_allclose(got, gate / (1 + np.exp(-gate.astype(float))) * up, rtol=1e-5, atol=1e-7)


def test_loops_stay_loops_and_the_launcher_gives_the_blocks(ptolab):
    report = ptolab.json("run", SWIGLU, "--arg=n=1048576")
    assert (report["blocks"], report["instructions"]) == (8, 1024 * 8)
    text = ptolab("compile", SWIGLU).stdout
    assert (text.count("pto.tload"), text.count("pto.tstore"), text.count("scf.while")) == (2, 1, 0)


def test_a_manual_kernel_without_flags_races(ptolab):
    body = "Pair t; TASSIGN(t, 0); Row<float> from(x), to(y); TLOAD(t, from); TSTORE(to, t);"
    assert [each["kind"] for each in ptolab.json("check", source(ptolab, body), status=1)["findings"]] == [
        "race"
    ]


PADDED = """
  Tile<TileType::Vec, float, 4, 32, BLayout::RowMajor, 3, COLS> loaded;
  Tile<TileType::Vec, float, 4, 32, BLayout::RowMajor, 4, 32, SLayout::NoneBox, 512, PadValue::Zero> whole;
  GlobalTensor<float, Shape<1, 1, 1, 3, COLS>, Stride<1, 1, 1, 32, 1>> from(x);
  GlobalTensor<float, Shape<1, 1, 1, 4, 32>, Stride<1, 1, 1, 32, 1>> to(y);
  TASSIGN(loaded, 0); TASSIGN(whole, 0); TLOAD(loaded, from); PAD(whole, loaded);
  pipe_barrier(BEFORE_STORE); set_flag(PIPE_V, PIPE_MTE3, EVENT_ID0); wait_flag(PIPE_V, PIPE_MTE3, EVENT_ID0);
  TSTORE(to, whole);"""


@pytest.mark.parametrize(
    ("pad", "cols", "barrier", "racing"),
    [
        ("TFILLPAD_INPLACE", 32, "ALL", None),
        ("TFILLPAD_INPLACE", 16, "ALL", None),
        ("TFILLPAD_INPLACE", 16, "V", "TSTORE"),
        ("TFILLPAD_INPLACE", 12, "ALL", "TFILLPAD_INPLACE"),
        ("TFILLPAD", 16, "ALL", "TFILLPAD"),
    ],
)
def test_padding_in_place_may_run_beside_a_load_of_whole_blocks(ptolab, pad, cols, barrier, racing):
    options = [source(ptolab, PADDED), f"-DPAD={pad}", f"-DCOLS={cols}", f"-DBEFORE_STORE=PIPE_{barrier}"]
    if racing:
        assert f"race: {racing} on line" in ptolab("check", *options, status=1).stderr
        return
    expected = np.zeros((4, 32), np.float32)
    expected[:3, :cols] = X.reshape(4, 32)[:3, :cols]
    for passes in ([], ["--auto"]):
        got = ptolab.values(options[0], "y", *options[1:], *passes, x=X)
        np.testing.assert_array_equal(got.ravel(), expected.ravel())


def test_a_kernel_without_addresses_is_in_auto_mode(ptolab):
    body = """
      Pair t, u; Tile<TileType::Vec, float, 1, 128> line; Row<float> from(x), to(y);
      TRESHAPE(line, t); TLOAD(t, from); TADDS(line, line, OFFSET); TMUL(u, t, t); TSTORE(to, u);"""
    before = "#ifdef __PTO_AUTO__\n#define OFFSET 1.0f\n#else\n#define OFFSET 5.0f\n#endif\n"
    path = source(ptolab, body, before)
    np.testing.assert_array_equal(ptolab.values(path, "y", x=X), (X + 1) ** 2)
    emitted = ptolab("compile", path, "--emit=cpp").stdout
    assert "TASSIGN" in emitted and "set_flag(PIPE_MTE2, PIPE_V" in emitted


EVENTS = """
  Pair t; TASSIGN(t, 0); Row<float> from(x), to(y);
  Event<Op::TLOAD, Op::TADDS> unused, loaded; Event<Op::TADDS, Op::TEXP> added;
  Event<Op::TABS, Op::TSTORE_VEC> done;
  loaded = TLOAD(t, from); added = TADDS(t, t, -9.0f, loaded); done = TABS(t, t, added);
  TSTORE(to, t, done);"""


def test_events_are_flags_with_counted_ids_or_barriers(ptolab):
    path = source(ptolab, EVENTS)
    np.testing.assert_array_equal(ptolab.values(path, "y", x=X), abs(X - 9))
    lines = [line.strip() for line in ptolab("compile", path).stdout.splitlines() if "PIPE_" in line]
    assert lines == [
        "pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID1>]",
        "pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID1>]",
        "pto.barrier <PIPE_V>",
        "pto.set_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]",
        "pto.wait_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]",
    ]
    ptolab("check", source(ptolab, EVENTS.replace("-9.0f, loaded", "-9.0f")), status=1)


ARRAY_OF_TILES = """
  Pair tiles[3];
  for (int i = 0; i < 3; ++i) TASSIGN(tiles[i], 512 * i);
  auto each = [&](auto&& work) { for (int i = 0; i < 3; ++i) work(i); pipe_barrier(PIPE_ALL); };
  each([&](int i) { Row<float> from(x + 128 * i); TLOAD(tiles[i], from); });
  each([&](int i) { Pair copy = tiles[(i + turn) % length]; Row<float> to(y + 128 * i);
                    TSTORE(to, copy); });"""


def test_tiles_are_chosen_from_an_array_at_run_time(ptolab):
    path = source(ptolab, ARRAY_OF_TILES, parameters="__gm__ float* x, __gm__ float* y, int turn, int length")
    x = np.arange(384, dtype=np.float32)
    np.testing.assert_array_equal(ptolab.values(path, "y", x=x, turn=2, length=3), np.roll(x, 128))
    (finding,) = ptolab.json("check", path, "--arg=turn=1", "--arg=length=4", status=1)["findings"]
    assert (finding["kind"], finding["message"]) == ("bounds", "index 3 is outside an array of 3")


@pytest.mark.parametrize(
    "address",
    [
        "(__gm__ float*)bytes + at",
        "(__gm__ float*)(bytes + at * sizeof(float))",
        "(__gm__ float*)((uint64_t)bytes + 8 + at * 4 - 8)",
        "(__gm__ float*)(bytes + 3 * at + at)",
        "at > 3 ? (__gm__ float*)(bytes + 20) : y",
    ],
)
def test_a_pointer_to_bytes_takes_the_type_of_its_uses(ptolab, address):
    path = source(
        ptolab,
        f"scale({address}, y, 2.0f);",
        parameters="__gm__ uint8_t* bytes, __gm__ float* y, uint32_t at",
    )
    x = np.arange(200, dtype=np.float32)
    np.testing.assert_array_equal(ptolab.values(path, "y", bytes=x, at=5), 2 * x[5:133])


def test_an_integer_that_is_used_as_an_address_is_a_pointer(ptolab):
    path = source(ptolab, "scale((__gm__ float*)x, y, 3.0f);", parameters="uint64_t x, __gm__ float* y")
    np.testing.assert_array_equal(ptolab.values(path, "y", x=X), 3 * X)


def test_an_unsigned_bound_that_has_wrapped_is_large(ptolab):
    path = source(
        ptolab,
        "for (uint64_t i = 0; i < n - 1; ++i) scale(x, y, 2.0f);",
        parameters="__gm__ float* x, __gm__ float* y, uint64_t n",
    )
    assert ptolab.json("run", path, "--arg=n=3")["instructions"] == 6
    assert "--max-steps" in ptolab("run", path, "--arg=n=0", status=2).stderr


def test_conversions_saturate_as_the_library_does(ptolab):
    body = """
      Pair t; Tile<TileType::Vec, int16_t, 2, 64> wrapped, stopped;
      Row<float> from(x); Row<int16_t> to(y), next(y + 128);
      TLOAD(t, from); TCVT(wrapped, t, RoundMode::CAST_FLOOR);
      TCVT(stopped, t, RoundMode::CAST_CEIL, SaturationMode::ON);
      TSTORE(to, wrapped); TSTORE(next, stopped);"""
    x = X * 400 + 0.5
    got = ptolab.values(source(ptolab, body, parameters="__gm__ float* x, __gm__ int16_t* y"), "y", x=x)
    np.testing.assert_array_equal(got[:128], np.floor(x).astype(np.int32).astype(np.int16))
    np.testing.assert_array_equal(got[128:], np.minimum(np.ceil(x), 32767))


def test_the_runtime_passes_floats_as_bits_and_its_own_block_numbers(ptolab):
    text = (
        HEAD
        + """#include "tensor.h"
#include "intrinsic.h"
#include "pipe_sync.h"
extern "C" [aicore] void kernel_entry(__gm__ int64_t* args) {
  const int64_t at = 128 * (get_block_num(args) - 1 - get_block_idx(args));
  auto* x = (__gm__ float*)((__gm__ ChipTensor*)args[0])->buffer.addr;
  scale(x + at, (__gm__ float*)args[2] + at, from_u64<float>(args[1]));
  pipe_sync();
}"""
    )
    x, bits = np.arange(256, dtype=np.float32), np.float32(0.25).view(np.int32)
    got = ptolab.values(ptolab.write("k.cpp", text), "arg2", "--blocks=2", arg0=x, arg1=bits)
    np.testing.assert_array_equal(got, x / 4)


REFUSED = {
    "the intrinsic vadd": ("", "vadd(x, y, y, 1);"),
    "TFUSEDMULADD": ("", "Pair t; TFUSEDMULADD(t, t, t);"),
    "comes from no argument": ("", "Pair t; TASSIGN(t, 64); *y = *t.data();"),
    "null pointer": ("", "Pair t; TASSIGN(t, 0); *y = *t.data();"),
    "'factor' before it is set": ("", "float factor; scale(x, y, factor);"),
    "loaded from GM": ("", "*y = **(__gm__ float**)x;"),
    "missing(), which has no body": ("void missing();\n", "missing();"),
    "recursive call of depth": (
        "int depth(int n) { return n < 2 ? n : depth(n - 1) * depth(n - 2); }\n",
        "*y = depth(*x);",
    ),
    "pointer to a function": ("void a() {}\nvoid b() { trap(); }\n", "(*x > 0 ? a : b)();"),
    "inline assembly": ("", 'asm volatile("isb");'),
    "polling": ("", "while (*(volatile __gm__ int*)x == 0) {}"),
    "a store to the address for signals": (
        "",
        "set_ffts_base_addr((uint64_t)x); st_dev(0x121, (__gm__ uint64_t*)x, 0);",
    ),
    "double": ("", "*y = *x * 0.1 + 0.2;"),
    "'lost' is used without a TASSIGN": ("", "Pair t, lost; TASSIGN(t, 0); TABS(t, lost);"),
    "never given a size": (
        "",
        "Tile<TileType::Vec, float, 2, 64, BLayout::RowMajor, -1, 64> t; TEXPANDS(t, 0);",
    ),
    "chosen at run time (rmode)": (
        "",
        "Pair t; TCVT(t, t, *x > 0 ? RoundMode::CAST_CEIL : RoundMode::CAST_FLOOR);",
    ),
    "__DAV_CUBE__": ("", "Pair t; TileAcc<float, 16, 16> c; Row<float> to(y); TSTORE(to, t); TSTORE(to, c);"),
    "when the host's program starts": ("int ask();\nint count = ask();\n", "*y = count;"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_lifted_is_refused_by_name_with_its_line(ptolab, name):
    before, body = REFUSED[name]
    message = ptolab("run", source(ptolab, body, before), "--seed=1", status=2).stderr
    first, quoted = message.splitlines()[:2]
    assert first.startswith("k.cpp:") and "unsupported" in first and name in first
    assert quoted in (ptolab.folder / "k.cpp").read_text().splitlines()[int(first.split(":")[1]) - 1]


def test_a_wrong_operand_is_told_in_the_words_of_cpp(ptolab):
    body = "Tile<TileType::Vec, half, 2, 64> narrow; Row<float> from(x); TLOAD(narrow, from);"
    first = ptolab("check", source(ptolab, body), status=2).stderr.splitlines()[0]
    assert "TLOAD cannot combine" in first and " narrow of f16" in first


def test_only_what_the_entry_reaches_is_refused(ptolab):
    before = "AICORE void raw(__gm__ float* x) { vadd(x, x, x, 1); }\n"
    path = source(ptolab, "if (sizeof(float) == 2) raw(x); scale(x, y, 2.0f);", before)
    np.testing.assert_array_equal(ptolab.values(path, "y", x=X), 2 * X)


def test_runaway_inlining_is_a_quick_error(ptolab):
    before = "template <int N> void twice() { twice<N - 1>(); twice<N - 1>(); }\n"
    before += "template <> void twice<0>() { pipe_barrier(PIPE_ALL); }\n"
    assert (
        "more than 500000 instructions"
        in ptolab("run", source(ptolab, "twice<40>();", before), status=2).stderr
    )
