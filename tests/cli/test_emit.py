"""`--emit cpp` and `--device cpu`. What needs the PTO headers is skipped unless PTO_LIB_PATH names them."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, THREE_KERNELS
from cpu_agreement import error_of, verdict
from declared import errors_in_kernels
from device_headers import DeviceHeaders
from op_kernel import Kernel
from test_random_graphs import RandomGraph, random_schedule

KERNELS = Path(__file__).parent / "kernels"
EXAMPLES = sorted((ROOT / "experiments").glob("kernels/*.pto")) + sorted(
    (ROOT / "experiments").glob("graphs/*.onnxtxt")
)
needs_headers = pytest.mark.skipif(
    not os.environ.get("PTO_LIB_PATH"), reason="PTO_LIB_PATH names no PTO headers"
)


def cpp(ptolab, path, *options, kind="cpp"):
    code = ptolab("compile", path, "--emit", kind, *options).stdout
    assert errors_in_kernels(code) == ""
    return code


def edited(ptolab, path, old, new):
    assert old in path.read_text()
    return ptolab.write("edited.pto", path.read_text().replace(old, new))


@pytest.mark.parametrize("chip", ["910b2", "950pr"])
@pytest.mark.parametrize("name", ["aliases", "handles", "mixed"])
def test_the_rarer_handles_and_signals_compile(ptolab, name, chip):
    assert "TSTORE" in cpp(ptolab, KERNELS / f"{name}.pto", "--chip", chip)


@pytest.mark.parametrize(
    ("old", "new"),
    [("TADD(", "TAD("), ("TADD(", "TADDS("), ("TLOAD(", "TSTORE("), ("PIPE_MTE2", "PIPE_MT2")],
)
def test_the_declarations_refuse_a_wrong_call(ptolab, old, new):
    assert "error" in errors_in_kernels(cpp(ptolab, ptolab.example("add")).replace(old, new))


def test_no_move_joins_tiles_of_two_shapes(ptolab):
    """The A2/A3 back end asserts this. A ragged row is folded from a window on a wider tile."""
    graph = ROOT / "experiments/graphs/softmax.onnxtxt"
    code = cpp(ptolab, graph, "--dim=rows=8", "--dim=cols=1000", "--set=rows=4", "--set=cols=1000")
    types = {name: kind for kind, name in re.findall(r"(Vec_\d+x\d+)\w* (\w+)[(;]", code)}
    assert re.search(r"TMAX\(\w+, (\w+), \1\)", code)
    assert all(types[to] == types[source] for to, source in re.findall(r"TMOV\((\w+), (\w+)\)", code))


@pytest.mark.parametrize("options", [["--auto"], ["--sync", "barrier"], ["--chip", "950pr"]])
@pytest.mark.parametrize("name", ["softmax", "gemm"])
def test_flags_and_addresses_are_those_of_the_compiled_kernel(ptolab, name, options):
    text = ptolab("compile", ptolab.example(name), *options).stdout
    code = cpp(ptolab, ptolab.example(name), *options)
    flags = re.findall(r"(set|wait)_flag\[<(\w+)>, <(\w+)>, <(\w+)>\]", text)
    assert re.findall(r"(set|wait)_flag\((\w+), (\w+), (EVENT\w+)\)", code) == flags
    assert re.findall(r"pipe_barrier\((\w+)\)", code) == [*re.findall(r"barrier <(\w+)>", text), "PIPE_ALL"]
    constants = dict(re.findall(r"%(\S+) = arith.constant (\d+) : i64", text))
    addresses = [constants[value] for value in re.findall(r"addr = %(\S+)", text)]
    assert addresses
    assert re.findall(r"TASSIGN\(\w+, (\d+)\)", code) == addresses


def test_a5_has_its_own_left_tiles_and_no_vector_barrier(ptolab):
    assert re.search(r"Left, half, \d+, \d+, BLayout::RowMajor", cpp(ptolab, ptolab.example("gemm")))
    assert re.search(
        r"Left, half, \d+, \d+, BLayout::ColMajor", cpp(ptolab, ptolab.example("gemm"), "--chip=950pr")
    )
    barred = edited(ptolab, ptolab.example("add"), "pto.tstore", "pto.barrier <PIPE_V> pto.tstore")
    assert "pipe_barrier(PIPE_V)" in cpp(ptolab, barred, "--sync=keep")
    assert "pipe_barrier(PIPE_V)" not in cpp(ptolab, barred, "--sync=keep", "--chip=950pr")


@pytest.mark.parametrize("path", [*EXAMPLES, KERNELS / "aliases.pto"], ids=lambda path: path.name)
def test_auto_mode_has_no_addresses_and_no_flags(ptolab, path):
    code = cpp(ptolab, path, "--auto", kind="cpp-auto")
    assert "TSTORE" in code
    assert not re.search("TASSIGN|set_flag|wait_flag\\(|pipe_barrier", code)


def test_equal_addresses_become_aliases_only_where_data_flows(ptolab):
    reused = edited(ptolab, KERNELS / "aliases.pto", "addr = %at8192", "addr = %at0")
    aliases = dict(re.findall(r"T(?:RESHAPE|SUBVIEW)\((\w+), (\w+)", cpp(ptolab, reused, kind="cpp-auto")))

    def root(tile):
        return root(aliases[tile]) if tile in aliases else tile

    groups = [
        {"upper", "lower", "whole"},
        {"column", "as_row"},
        {"start", "sum", "total"},
        {"left", "mixed"},
        {"tmp"},
    ]
    roots = [{root(tile) for tile in group} for group in groups]
    assert all(len(each) == 1 for each in roots)
    assert len(set.union(*roots)) == len(groups)


def test_a_graph_is_one_module_whose_functions_can_be_read_again(ptolab):
    ptolab("compile", THREE_KERNELS, "-o", "all.pto")
    names = re.findall(r"^// @(\w+)\(", (ptolab.folder / "all.pto").read_text(), re.MULTILINE)
    assert len(names) == 3
    for name in names:
        assert ptolab.json("compile", "all.pto", "--entry", name)["choices"]["sync"] == "keep"


def test_the_launcher_of_a_graph_launches_each_kernel_and_holds_the_constants(ptolab):
    path = ptolab.write(
        "g.onnxtxt",
        """<ir_version: 10, opset_import: ["" : 23]>
        g (float[n, 16] x) => (float[n, 16] y) <float[16] w = {1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16}> {
          a = Mul(x, w) b = Softmax<axis = 0>(a) y = Softmax<axis = 1>(b) }""",
    )
    report = ptolab.json("compile", path, "--emit=cpp")
    host = report["cpp"].split("#if !defined(__CPU_SIM)")[1].removesuffix("#endif\n")
    host, launches = re.subn(r"\w+<<<\d+, nullptr, stream>>>\(.*\);", "", host)
    assert launches == report["cpp"].count("__global__") > 1
    command = ["c++", "-shared", "-fPIC", "-include", "stdint.h", "-xc++", "-", "-o", "host.so"]
    subprocess.run(command, input=host, text=True, cwd=ptolab.folder, check=True)
    library = ctypes.CDLL(str(ptolab.folder / "host.so"))
    [constant] = re.findall(r"contents_of_(\w+)", host)
    assert library[f"bytes_of_{constant}"](ctypes.c_int64(100)) == 64
    assert list((ctypes.c_float * 16).in_dll(library, f"contents_of_{constant}")) == list(range(1, 17))
    workspaces = [name for name in re.findall(r"bytes_of_(\w+)", host) if name != constant]
    assert sum(library[f"bytes_of_{name}"](ctypes.c_int64(100)) for name in workspaces) >= 100 * 64


def test_a_mixed_kernel_gets_its_signal_address_and_slots_for_each_block(ptolab):
    code = cpp(ptolab, KERNELS / "mixed.pto")
    assert "call_kernel(uint32_t blocks, void* stream, void* sync_address, void* a, void* b," in code
    assert "void* d, void* slots) {" in code
    assert code.count("set_ffts_base_addr") == 2
    assert code.count("slots + int64_t(get_block_idx()) * 8192") == 2
    assert code.count("TPipe<1, ") == 2, "the kernel uses signal 0 itself"
    assert "sync_address, void* a" not in cpp(ptolab, KERNELS / "mixed.pto", "--chip=950pr")


@pytest.mark.parametrize(
    ("old", "new", "kind", "message"),
    [
        (
            "[%n], strides = [%c1]",
            "[%n], strides = [%width]",
            "cpp",
            "need a stride of 1 in GM, but have 16384",
        ),
        ("return", "pto.syncall() mode = #pto.sync_all_mode<hard> return", "cpp-auto", "would not wait"),
    ],
)
def test_what_the_library_cannot_express_is_refused_with_its_line(ptolab, old, new, kind, message):
    path = edited(ptolab, ptolab.example("add"), old, new)
    errors = ptolab("compile", path, "--emit", kind, "-o", "out.cpp", status=2).stderr
    assert re.match(r"edited.pto:\d+:\d+: error: ", errors)
    assert message in errors
    assert not (ptolab.folder / "out.cpp").exists()


def awkward_add(ptolab):
    text = ptolab.example("add").read_text().replace("@add", "@call")
    for old, new in {"x": "int", "y": "TADD", "z": "a.b-c", "n": "0", "at": "half", "count": "a_b_c"}.items():
        text = re.sub(rf"%{old}\b", f"%{new}", text)
    return ptolab.write("names.pto", text)


def test_names_become_distinct_identifiers(ptolab):
    code = cpp(ptolab, awkward_add(ptolab))
    assert "call_v_on_vector(__gm__ half* int_v, __gm__ half* tadd, __gm__ half* a_b_c, int64_t v0)" in code
    assert "const int64_t a_b_c_1 = " in code


@pytest.mark.parametrize(("folder", "message"), [("", "set PTO_LIB_PATH"), (".", "cpu_stub.hpp")])
def test_the_cpu_device_says_what_is_missing(ptolab, monkeypatch, folder, message):
    monkeypatch.setenv("PTO_LIB_PATH", folder)
    assert message in ptolab("run", ptolab.example("add"), "--device", "cpu", status=3).stderr


def test_the_comparison_of_outputs_sees_one_wrong_element():
    ours = np.array([1, np.nan, np.inf, 1e-3], np.float32)
    assert error_of(ours, ours.copy()) == 0
    assert error_of(ours, np.array([1, np.nan, np.inf, 2e-3], np.float32)) == pytest.approx(0.5)
    assert error_of(ours, np.array([1, 0, np.inf, 1e-3], np.float32)) == np.inf


@needs_headers
class TestWithHeaders:
    @pytest.fixture(autouse=True)
    def cache(self, monkeypatch, tmp_path_factory):
        if "PTOLAB_CACHE_DIR" not in os.environ:
            monkeypatch.setenv("PTOLAB_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cpu_cache"))

    @pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
    def test_examples_agree_with_the_interpreter(self, path):
        small = (
            ["--arg=m=256", "--arg=n=256", "--arg=k=512"]
            if path.name.startswith("gemm") and path.suffix == ".pto"
            else []
        )
        assert verdict(path, small)[0] in ("identical", "close")

    def test_it_gives_values_and_no_time(self, ptolab, rng):
        x, y = rng.normal(size=(2, 16384 * 5 + 3)).astype(np.float16)
        arguments = {"int": x, "TADD": y, "0": x.size}
        z = ptolab.values(awkward_add(ptolab), "a.b-c", "--device=cpu", "--blocks=3", "--auto", **arguments)
        np.testing.assert_array_equal(z, x + y)
        report = ptolab.json("run", "names.pto", "--device=cpu", "--auto", "--seed=1")
        assert report["source"] == "cpu"
        assert not {"time_us", "cycles"} & set(report)

    @pytest.mark.parametrize("options", [[], ["--auto"], ["--vendor-auto"], ["--chip=950pr"]])
    def test_aliases(self, ptolab, rng, options):
        x = rng.integers(-9, 9, (24, 64)).astype(np.float32)
        got = {
            name: ptolab.values(KERNELS / "aliases.pto", name, "--device=cpu", *options, x=x, rows=24)
            for name in ("sums", "y")
        }
        np.testing.assert_array_equal(got["sums"][0], x.reshape(3, 8, 64).sum(axis=(0, 2)))
        np.testing.assert_array_equal(got["y"], np.roll(x[16:], 32, axis=1))

    @pytest.mark.parametrize("options", [[], ["--chip=950pr"]])
    def test_fifos_and_signals_between_blocks(self, ptolab, rng, options):
        a, b = (
            rng.integers(-9, 9, (48, 16)).astype(np.float32),
            rng.integers(-9, 9, (16, 16)).astype(np.float32),
        )
        d = ptolab.values(KERNELS / "mixed.pto", "d", "--device=cpu", "--blocks=3", *options, a=a, b=b)
        np.testing.assert_array_equal(d, 2 * a @ b + np.tile(2 * a[:16] @ b, (3, 1)))

    @pytest.mark.parametrize("options", [[], ["--vendor-auto"], ["--chip=950pr"]])
    def test_the_rarer_handles_agree_with_the_interpreter(self, options):
        assert verdict(KERNELS / "handles.pto", options) == ("identical", "")

    def test_a_faulty_kernel_is_reported_and_a_crash_is_contained(self, ptolab):
        np.save(ptolab.folder / "short.npy", np.zeros(8, np.float16))
        words = [
            "run",
            ptolab.example("add"),
            "--device=cpu",
            "--arg=x=short.npy",
            "--arg=n=16384",
            "--seed=1",
        ]
        assert ptolab.json(*words, status=1)["findings"][0]["kind"] == "bounds"
        assert ptolab.json(*words, "--no-check", status=1)["findings"][0]["kind"] == "bounds"
        # In auto mode the library gives a tile no memory until an op of its own touches it.
        k = Kernel(ptolab)
        tile = k.op("tsetval", k.tile("t", (1, 8), np.float32), k.constant(0), k.constant(1.0, "f32"))
        words = ["run", k.write(tile, (1, 8), np.float32), "--device=cpu", "--vendor-auto", "--seed=1"]
        assert ptolab.json(*words, "--no-check", status=1)["findings"][0]["kind"] == "crashed"

    def test_the_a2_back_end_takes_the_types_of_every_call(self, ptolab):
        headers = DeviceHeaders(Path(os.environ["PTO_LIB_PATH"]), ptolab.folder)
        for path in [*EXAMPLES, *(KERNELS / f"{name}.pto" for name in ("aliases", "handles", "mixed"))]:
            assert headers.errors(cpp(ptolab, path)) == [], path
        wrong = cpp(ptolab, ptolab.example("softmax")).replace("Layout::ND", "Layout::DN")
        assert "static assertion failed" in headers.errors(wrong)[0]
        for seed in range(int(os.environ.get("PTOLAB_GRAPHS", "40"))):
            made = RandomGraph(seed)
            path = made.graph.save(ptolab.folder, made.name)
            # Symbols stay open, but for those that the graph cannot be compiled without.
            fixed = []
            while refusal := ptolab("knobs", path, *fixed, status=(0, 2)).stderr:
                symbol = re.search(r"--dim (\w+)=", refusal)[1]
                name, _, axis = symbol.partition("_")
                length = made.graph.arrays[name].shape[int(axis)] if axis else symbol[1:]
                fixed.append(f"--dim={symbol}={length}")
            schedule = random_schedule(made.rng, ptolab.json("knobs", path, *fixed)["kernels"])
            options = [word for word in schedule if word.startswith("--set") and "l2_bypass" not in word]
            assert headers.errors(cpp(ptolab, path, *fixed, *options)) == [], seed
