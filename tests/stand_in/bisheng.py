#!/usr/bin/env python3
"""A stand-in for CANN's compiler.

It insists on the documented flags, and checks the syntax of a kernel's body against our own declarations.
It compiles only the launcher, for the host, with each `<<<>>>` turned into a call of the stand-in runtime.
A user's own source goes to own_source.py.

STAND_IN_LOG     a file that gets each command line
STAND_IN_AUTO    the spelling of auto mode that it knows, by default the current one
STAND_IN_REFUSE  fail on a source that has this text
"""

import os
import re
import subprocess
import sys

import own_source

PRELUDE = """
#include <stdint.h>
extern "C" void stand_in_launch(void*, uint32_t, const char*, const uint64_t*, int);
template <class T> static uint64_t word(T value) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}
template <class... T> static void launch(void* stream, uint32_t blocks, const char* about, T... values) {
  const uint64_t words[] = {word(values)..., 0};
  stand_in_launch(stream, blocks, about, words, sizeof...(values));
}
"""


def require(condition, message):
    if not condition:
        sys.exit(f"bisheng: error: {message}")


def main(words):
    if "STAND_IN_LOG" in os.environ:
        with open(os.environ["STAND_IN_LOG"], "a") as log:
            log.write(f"{os.getpid()} bisheng {' '.join(words)}\n")
    *flags, path, option, output = words
    require(option == "-o", "no output")
    for flag in ("-fPIC", "-shared", "-xcce", "-O2"):
        require(flag in flags, f"{flag} is missing")
    target = re.search(r"--cce-aicore-arch=dav-(c220|c310)(-vec|-cube)?( |$)", " ".join(flags))
    require(target, "no known --cce-aicore-arch")
    a5 = target[1] == "c310"
    for flag in ["-DREGISTER_BASE", "-std=gnu++17"] if a5 else ["-DMEMORY_BASE", "-std=c++17"]:
        require(flag in flags, f"{flag} is missing")
    auto = [flag for flag in flags if flag.startswith(("--cce", "-cce")) and "pto" in flag]
    known = os.environ.get("STAND_IN_AUTO", "--cce-pto-enable --cce-pto-auto-enable").split()
    require(auto in ([], known), f"unknown argument: {' '.join(auto)}")

    with open(path) as file:
        source = file.read()
    require(os.environ.get("STAND_IN_REFUSE", "\0") not in source, "refused, as the test asked")
    wanted_cores = {target[2][1:].upper()} if target[2] else {"VEC", "CUBE"}
    if own_source.LAUNCHER in source:
        return own_source.build(path, flags, wanted_cores, a5, bool(auto), output)
    if "pto/pto-inst.hpp" not in source:
        open(output, "w").close()
        return
    folders = [flag[2:] for flag in flags if flag.startswith("-I")]
    require(any(os.path.exists(f"{each}/pto/pto-inst.hpp") for each in folders), "pto-inst.hpp not found")
    require(("auto mode" in source.partition("\n")[0]) == bool(auto), "the source is for the other mode")
    require(("(a5)" in source.partition("\n")[0]) == a5, "the source is for the other architecture")
    entry = source[source.index('extern "C" __global__') :]
    cores = {core for core in ("VEC", "CUBE") if f"defined(__DAV_{core}__)" in entry}
    require(cores == wanted_cores, "the wrong kind of core")
    declared = os.path.join(os.path.dirname(os.path.realpath(__file__)), "..", "include")
    body = ["c++", "-std=c++17", "-fsyntax-only", "-w", f"-I{declared}", "-D__CPU_SIM", "-xc++", path]
    require(subprocess.call(body + [f"-D__DAV_{core}__" for core in cores]) == 0, "the body does not compile")

    choices = re.search(r"^// .*: (sync=.*)", source, re.MULTILINE)
    about = choices[1] if choices else "vendor"
    host = re.sub(
        r"(\w+)<<<(\w+), nullptr, (\w+)>>>\((\)?)",
        lambda found: f'launch({found[3]}, {found[2]}, "{found[1]} {about}"{found[4] or ", "}',
        source[source.rindex("#if !defined(__CPU_SIM)") :],
    )
    command = ["c++", "-std=c++17", "-fPIC", "-shared", "-nostdlib", "-xc++", "-", "-o", output]
    sys.exit(subprocess.run(command, input=PRELUDE + host, text=True).returncode)


main(sys.argv[1:])
