"""The part of the stand-in for bisheng that builds a user's own source with ptolab's launcher.

It checks the syntax of each device pass, against the lifter's declarations of the library. Of the host's pass
it keeps the launcher, whose launch converts its arguments to the kernel's parameters and hands those on.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

LAUNCHER = "ptolab_launch_source"
HEADERS = {
    "pto/pto-inst.hpp": "library",
    "pto/common/constants.hpp": "library",
    "pto/common/pto_tile.hpp": "library",
    "kernel_operator.h": "kernel_operator",
    "acl/acl.h": "host",
    "runtime/rt.h": "host",
    "runtime/rt_ffts.h": "host",
}
LAUNCH = """
extern "C" void stand_in_launch(void*, unsigned, const char*, const unsigned long*, int);
template <class Value> unsigned long stand_in_word(Value value) {
  unsigned long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}
template <class Kernel> struct StandIn;
template <class... Types> struct StandIn<void (*)(Types...)> {
  static void launch(void* stream, unsigned blocks, const char* about, Types... values) {
    const unsigned long words[] = {stand_in_word(values)..., 0};
    stand_in_launch(stream, blocks, about, words, sizeof...(values));
  }
};
"""
CLANG = ["clang++-19", "-std=c++17", "-w", "-Xclang", "-fnative-half-arguments-and-returns"]


def clang(*words: str, text: str | None = None) -> str:
    done = subprocess.run([*CLANG, *words], input=text, text=True, stdout=subprocess.PIPE)
    if done.returncode != 0:
        sys.exit(done.returncode)
    return done.stdout


def plain_calls(headers: Path) -> str:
    """The one header that the lifter makes from the table of ops."""
    table = "".join(path.read_text() for path in headers.parents[1].glob("compiler/ir/ops/*.cpp"))
    others = "".join(path.read_text() for path in headers.glob("*.hpp"))
    names = set(re.findall(r'"([TM][A-Z0-9_]+)"', table)) - set(
        re.findall(r"(?:FORMS|REFUSED)\((\w+)\)", others)
    )
    return "".join(f"PTOLAB_PLAIN({name})\n" for name in sorted(names))


def build(path: str, flags: list[str], cores: set[str], a5: bool, auto: bool, output: str) -> None:
    root = Path(__file__).resolve().parents[1]
    given = [flag for flag in flags if flag.startswith(("-I", "-iquote", "-D"))]
    macros = [flag[2:] for flag in given if flag.startswith("-D") and not flag.endswith("_BASE")]
    with tempfile.TemporaryDirectory() as folder:
        for name, own in HEADERS.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(f"#include <ptolab/{own}.hpp>\n")
        Path(folder, "ptolab").mkdir()
        Path(folder, "ptolab/plain_calls.hpp").write_text(plain_calls((root / "lifter/ptolab").resolve()))
        common = [
            f"-I{folder}",
            f"-I{root}/lifter",
            "-include",
            "ptolab/cce.hpp",
            *given,
            "-E",
            "-xc++",
            path,
        ]
        common += ["-D__CCE__", f"-D__NPU_ARCH__={3510 if a5 else 2201}", *["-D__PTO_AUTO__"] * auto]
        chip = 310 if a5 else 220
        for core in cores:
            text = clang(
                *common, f"-D__DAV_{core}__", f"-D__DAV_C{chip}_{core}__", f"-D__CCE_AICORE__={chip}"
            )
            clang("-fsyntax-only", "-xc++", "-", text=as_plain_cpp(text))
        host = clang(*common)

        def launch(found: re.Match[str]) -> str:
            about = json.dumps(" ".join([found[1].replace(" ", ""), "source", *macros]))
            rest = found[2] or ", "
            return f"StandIn<decltype(&{found[1]})>::launch(ptolab_stream, ptolab_blocks, {about}{rest}"

        host = re.sub(r"(\S.*)<<<ptolab_blocks, nullptr, ptolab_stream>>>\((\)?)", launch, host)
        Path(folder, "exports").write_text(f"{{ global: {LAUNCHER}; local: *; }};")
        kept = ["-ffunction-sections", f"-Wl,--gc-sections,--version-script={folder}/exports"]
        clang(
            "-fPIC",
            "-shared",
            "-nostdlib",
            *kept,
            "-xc++",
            "-",
            "-o",
            output,
            text=LAUNCH + as_plain_cpp(host),
        )


def as_plain_cpp(text: str) -> str:
    return re.sub(r"\[aicore\]|<<<.*?>>>", "", text, flags=re.DOTALL)
