"""C++ as the input of each command."""

import csv
import ctypes
import json
import re

import numpy as np
import pytest
from cpp_input import (
    BY_SHAPE,
    CUBE_HALF,
    DOUBLED,
    HEAD,
    SCALED,
    VECTOR_HALF,
    X,
    factor_of,
    kernel,
    write,
    write_factor,
)
from packed_call import call, tensor
from test_replay import MIXED, replay, task, view
from test_sweep import cluster  # noqa: F401


@pytest.fixture
def scaled(ptolab):
    write_factor(ptolab, 3)
    return ptolab.write("k.cpp", SCALED)


def test_folders_and_macros_in_each_spelling(ptolab):
    file = write(ptolab, "my kernels/K.CCE", SCALED)
    write_factor(ptolab, 3, "my headers")
    assert factor_of(ptolab, file, "-I", "my headers") == 3
    assert factor_of(ptolab, file, "-Imy headers", "-D", "SUM(a,b)=a + b", "-DFACTOR=SUM(2, 5)") == 7
    report = ptolab.json("run", "-I", "my headers", "-D", "UNUSED", file)
    assert (report["include"], report["define"], report["entry"]) == (["my headers"], ["UNUSED"], "scaled")
    assert "identifier" in ptolab("run", file, "-D", "=4", status=2).stderr


def test_macros_with_short_names_leave_our_headers_alone(ptolab):
    ptolab.write("k.cpp", re.sub(r"\bT\b", "Element", DOUBLED).replace("2.0f", "float(A + T)"))
    assert factor_of(ptolab, "k.cpp", "-DA=1", "-DT=4", "-Drows=2", "-DB=") == 5


@pytest.mark.parametrize("command", ["compile", "check", "run", "tune", "report"])
def test_other_files_refuse_the_options(ptolab, command):
    assert "-D is for C++" in ptolab(command, ptolab.example("add"), "-DN=4", status=2).stderr


def test_errors_of_clang_come_as_they_are(ptolab):
    errors = ptolab("run", ptolab.write("k.cpp", "int a = first;\nint b = second;\n"), status=2).stderr
    assert errors.startswith("k.cpp:1:9: error: use of undeclared identifier 'first'\n")
    assert errors.count("error: ") == 2 and errors.count("int a = first;") == 1


def test_what_compile_writes_runs_as_its_source(ptolab, scaled):
    ptolab("compile", scaled, "-Iinc", "-o", "k.pto")
    assert factor_of(ptolab, "k.pto") == 3
    assert ptolab.json("run", "k.pto")["cycles"] == ptolab.json("run", scaled, "-Iinc")["cycles"]
    assert (
        "would replace the input" in ptolab("compile", scaled, "-Iinc", "-o", "inc/factor.h", status=2).stderr
    )


def test_a_record_holds_the_options_and_notices_a_header(ptolab, scaled):
    (ptolab.folder / "records").mkdir()
    text = ptolab("compile", scaled, "-Iinc", "-DTIMES=2", "--record", "records/k.json").stdout
    again = "compile", "--from-record", "records/k.json"
    assert ptolab(*again).stdout == text
    assert "source is not the one" in ptolab(*again, "-DTIMES=3", status=2).stderr
    write_factor(ptolab, 4)
    assert "source is not the one" in ptolab(*again, status=2).stderr


def test_a_journal_and_a_baseline_follow_the_headers(ptolab, scaled):
    tune = (
        "tune",
        scaled,
        "-Iinc",
        "--journal",
        "journal",
        "--sync",
        "keep",
        "--memory",
        "keep",
        "--buffers",
        1,
    )
    assert [ptolab.json(*tune)["resumed"] for _ in range(2)] == [0, 1]
    run = "run", scaled, "--baseline", "times.json"
    ptolab(*run, "-Iinc", "--update-baseline")
    for folder in ("inc", "other"):
        write(ptolab, f"{folder}/factor.h", "#define FACTOR 3\n#define TIMES 9\n")
    assert ptolab.json(*tune)["resumed"] == 0
    ptolab(*run, "-Iinc", status=1)
    assert "has no time for" in ptolab(*run, "-Iother", status=2).stderr


def test_each_kernel_of_a_file_has_its_own_verdict(ptolab):
    bodies = {
        "racy": "scale(x, y, 2.0f, false);",
        "opaque": "elsewhere(); scale(x, y, 2.0f);",
        "good": "scale(x, y, 2.0f);",
    }
    text = HEAD + "AICORE void elsewhere();\n" + "".join(kernel(body, name) for name, body in bodies.items())
    report = ptolab.json("check", ptolab.write("k.cpp", text), status=2)
    kernels = {each["entry"]: each for each in report["kernels"]}
    assert kernels["racy"]["findings"][0]["kind"] == "race" and kernels["good"]["findings"] == []
    assert "elsewhere" in kernels["opaque"]["error"]
    assert "--entry" in ptolab("run", "k.cpp", status=2).stderr
    assert factor_of(ptolab, "k.cpp", "--entry", "good") == 2


def test_a_folder_gives_its_kernels_with_their_settings(ptolab):
    write(ptolab, "all/k.cpp", SCALED)
    write_factor(ptolab, 3, "all/inc")
    write(ptolab, "all/ptolab.toml", '[kernel."*"]\ninclude = ["inc"]\ndefine = { TIMES = 4 }\n')
    write(
        ptolab,
        "all/main.cpp",
        "#include <pto/absent.h>\n// __global__ void k() {}\n__global__ void k();\nint main() {}\n",
    )
    write(ptolab, "all/gpu.cc", "__global__ void k() { threadIdx.x; }\n")
    write(ptolab, "all/add.pto", ptolab.example("add").read_text())
    ptolab("compile", "all/add.pto", "--emit", "cpp", "-o", "all/add.cpp")
    assert [each["file"] for each in ptolab.json("check", "all")["files"]] == ["all/add.pto", "all/k.cpp"]
    assert ptolab.json("run", "all/k.cpp")["instructions"] == 4 * 3
    assert ptolab.json("run", "all", "--seed", 1, "-DTIMES=2")["files"][1]["instructions"] == 2 * 3
    rows = ptolab.json("survey", "all", "-Iall/inc")["kernels"]
    assert rows[1]["path"] == "all/k.cpp" and rows[1]["same_values"]


def test_halves_are_one_kernel(ptolab):
    halves = write(ptolab, "aic/k_aic.cpp", CUBE_HALF), write(ptolab, "aiv/k_aiv.cpp", VECTOR_HALF)
    x = np.arange(256, dtype=np.float32)
    np.testing.assert_array_equal(ptolab.values(halves[1], "arg1", halves[0], arg0=x), 2 * x)
    assert ptolab.json("check", *halves, "--blocks", 1)["other_half"] == halves[1]
    assert ptolab.json("check", ".", "--blocks", 1)["clean"] == 1
    assert "one file too many" in ptolab("run", *halves, halves[0], status=2).stderr
    text = ptolab("compile", *halves, "--record", "k.json").stdout
    assert ptolab("compile", "--from-record", "k.json").stdout == text

    ptolab.write("name_map.json", json.dumps({"callable_id_to_name": {"2": "k_aic", "3": "k_aiv"}}))
    views = [view("INPUT", [256], tensor=1), view("OUTPUT_EXISTING", [256], tensor=2)]
    assert replay(ptolab, [task(MIXED, us=None, args=views)], "--kernels", ".")["time_us"] > 0


def test_the_runtimes_entry_reads_the_shapes_of_arrays_and_captures(ptolab):
    x = np.arange(6 * 64, dtype=np.float32).reshape(6, 64)
    np.testing.assert_array_equal(
        ptolab.values(write(ptolab, "all/rows.cpp", BY_SHAPE), "arg1", arg0=x), 2 * x.ravel()
    )
    ptolab.write("name_map.json", json.dumps({"callable_id_to_name": {"1": "rows"}}))

    def time_of(rows):
        views = [view("INPUT", [rows, 64], tensor=1), view("OUTPUT_EXISTING", [rows, 64], tensor=2)]
        return replay(ptolab, [task(us=None, args=views)], "--kernels", "all")["time_us"]

    assert time_of(200) > 3 * time_of(2)


def test_pointers_have_no_shape_and_bytes_no_type(ptolab):
    parameters = "__gm__ uint8_t* x, __gm__ uint8_t* y, __gm__ void* workspace, uint64_t sync"
    body = """set_ffts_base_addr(sync);
      scale((__gm__ float*)x, (__gm__ float*)y, 2.0f);
      scale((__gm__ int32_t*)x + 128, (__gm__ int32_t*)y + 128, 3);"""
    ptolab.write("k.cpp", HEAD + kernel(body, "both", parameters))
    x = np.concatenate([X, np.arange(128, dtype=np.int32).view(np.float32)])
    wanted = (2 * X).tobytes() + (3 * np.arange(128, dtype=np.int32)).tobytes()
    flat = ptolab.values("k.cpp", "y", x=x)
    assert flat.shape == (1024,) and flat.tobytes() == wanted
    given = ptolab.values("k.cpp", "y", x=x, y=np.zeros((4, 64), np.int32), workspace=np.zeros(3))
    assert (given.shape, given.dtype, given.tobytes()) == ((4, 64), np.int32, wanted)

    ptolab("compile", "k.cpp", "--emit", "lib", "-o", "k.so")
    y = np.zeros((2, 128), np.int32)
    call(ctypes.CDLL(str(ptolab.folder / "k.so")), "both", tensor(x), tensor(y), tensor(X), 0)
    assert y.tobytes() == wanted


def test_a_library_takes_no_window_for_a_tensors_shape(ptolab):
    ptolab("compile", ptolab.write("k.cpp", DOUBLED), "--emit", "lib", "-o", "k.so")
    y = np.zeros(128, np.float32)
    call(ctypes.CDLL(str(ptolab.folder / "k.so")), "scaled", tensor(X), tensor(y))
    np.testing.assert_array_equal(y, 2 * X)


def lay_out_study(ptolab):
    write(ptolab, "study/k.cpp", SCALED.replace("factor.h", "../parts/factor.h"))
    write(ptolab, "headers/empty/unused.h", "")
    write_factor(ptolab, 3, "headers/parts")
    text = 'kernels = ["k.cpp"]\ninclude = ["../headers/empty"]\ndefines.TIMES = [1, 5]\n'
    return write(ptolab, "study/study.toml", text)


def instructions_in(path):
    return {row["define.TIMES"]: row["instructions"] for row in csv.DictReader(path.open())}


def test_a_sweep_varies_a_macro_and_notices_a_header(ptolab):
    study = lay_out_study(ptolab)
    assert [ptolab.json("sweep", study)["ran"] for _ in range(2)] == [2, 0]
    assert instructions_in(ptolab.folder / "study/study.csv") == {"1": "3", "5": "15"}
    header = write_factor(ptolab, 4, "headers/parts")
    assert ptolab.json("sweep", study)["ran"] == 2
    write(ptolab, "study/k.cpp", SCALED.replace("factor.h", str(ptolab.folder / header)))
    assert "give a relative path" in ptolab("sweep", study, "--scheduler", "127.0.0.1:0", status=2).stderr


def test_a_tuned_row_has_the_command_of_the_winning_macro(ptolab, scaled):
    ptolab(
        "sweep",
        ptolab.write(
            "s.toml", 'kernels = ["k.cpp"]\ninclude = ["inc"]\ndefines.TIMES = "1,5"\ntune = true\n'
        ),
    )
    (row,) = csv.DictReader((ptolab.folder / "s.csv").open())
    again = ptolab.json("run", *[word for word in row["command"].split()[2:] if word != "--"])
    assert row["settings"] == "TIMES=1" and again["time_us"] == float(row["time_us"]) and row["bottleneck"]


def test_workers_on_dask_get_the_headers(ptolab, cluster):  # noqa: F811
    study = lay_out_study(ptolab)
    cluster.start_worker("worker", f"""[ "$1" = run ] && rm -rf '{ptolab.folder}/headers'""")
    assert cluster.start_sweep(study).wait(300) == 0, cluster.errors()
    assert instructions_in(ptolab.folder / "dask.csv") == {"1": "3", "5": "15"}
