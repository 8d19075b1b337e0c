"""Type-checks emitted C++ against the PTO library's A2/A3 back end, which has static assertions of its own.

The vendor's intrinsics are declared to take anything, so this shows nothing about them, and nothing is run.

PTO_LIB_PATH=... python tests/cli/device_headers.py KERNEL.pto...
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cpu_agreement import PROGRAM

QUALIFIERS = "global aicore gm out in ubuf cbuf ca cb cc fbuf biasbuf tf".split()
ENUMERATIONS = ["QuantMode_t", "cache_line_t", "addr_cal_mode_t", "pad_t"]
INTRINSIC = (
    r"\b((?:v[a-z_0-9]+|(?:copy|load|set|get|mad|create|scatter|img2col|sbitset)\w*|dcci|dsb))(?:<[^()]*>)?\("
)
BASICS = """
#include <stddef.h>
#include <stdint.h>
#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#define __NPU_ARCH__ 2201
#define __DAV_VEC__
#define __DAV_CUBE__
#define __DAV_C220_VEC__
#define __DAV_C220_CUBE__
#define __CCE_AICORE__ 220
#define __cce_get_tile_ptr(x) x
typedef _Float16 half, float16_t;
typedef __bf16 bfloat16_t;
typedef float float32_t;
enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
template <class A, class B> constexpr auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> constexpr auto max(A a, B b) { return a > b ? a : b; }
"""
LIBRARY = """
namespace __cce_scalar { using ::addr_cal_mode_t; using ::dcci; }
#include <pto/pto-inst.hpp>
"""


class DeviceHeaders:
    def __init__(self, root: Path, folder: Path) -> None:
        self.folder = folder
        clang = os.environ.get("PTOLAB_CLANG") or shutil.which("clang++-19") or "clang++"
        self.command = [clang, "-std=c++17", "-w", "-ferror-limit=0", "-I."]
        # Two places need the vendor's language extensions, so a copy of the headers does without them.
        shutil.copytree(root / "include/pto", folder / "pto", copy_function=shutil.copyfile)
        for name, extension in {
            "type": r"\[aicore\]",
            "pto_tile": r"template <typename T>\s*struct remove_gm<[^}]*};",
        }.items():
            path = folder / f"pto/common/{name}.hpp"
            path.write_text(re.sub(extension, "", path.read_text()))
        paths = [*root.glob("include/pto/npu/a2a3/*.hpp"), *root.glob("include/pto/common/**/*.hpp")]
        text = "".join(path.read_text() for path in paths) + "cache_line_t::ENTIRE_DATA_CACHE"
        head = BASICS + "".join(f"#define __{name}__\n" for name in QUALIFIERS)
        for name in ENUMERATIONS:
            values = set(re.findall(rf"\b{name}::(\w+)", text))
            head += f"enum {name} {{ {', '.join(values)} }};\n"
        names = set(re.findall(INTRINSIC, text)) - {"void", "value", "volatile", "vector"}
        for _ in range(2):
            stubs = [
                f"template <class... A> int64_t {n}(A...);" if n[0].islower() else f"constexpr int {n} = 0;"
                for n in names
            ]
            errors = self.compile(head + "\n".join(stubs) + LIBRARY, "-xc++-header", "-o", "library.pch")
            names |= set(re.findall(r"undeclared identifier '(\w+)'", "".join(errors)))
        if errors:
            raise RuntimeError("\n".join(errors))

    def compile(self, source: str, *options: str) -> list[str]:
        name = "library.hpp" if "-o" in options else "kernel.cpp"
        (self.folder / name).write_text(source)
        done = subprocess.run(
            [*self.command, *options, name], cwd=self.folder, capture_output=True, text=True
        )
        return [line for line in done.stderr.splitlines() if "error:" in line]

    def errors(self, code: str) -> list[str]:
        kernels = code[: code.rindex("#if !defined(__CPU_SIM)")]
        return self.compile(kernels, "-fsyntax-only", "-include-pch", "library.pch")


def main(paths: list[str]) -> int:
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        headers = DeviceHeaders(Path(os.environ["PTO_LIB_PATH"]), Path(folder))
        for path in paths:
            done = subprocess.run([PROGRAM, "compile", path, "--emit", "cpp"], capture_output=True, text=True)
            if errors := done.stderr.splitlines() or headers.errors(done.stdout):
                failed += 1
                print(path, errors[0])
    print(f"{len(paths) - failed} pass, {failed} fail")
    return 1 if failed or not paths else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
