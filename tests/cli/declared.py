"""Compiles the kernels in emitted C++ against our own declarations of the PTO library."""

import subprocess
from pathlib import Path

INCLUDE = Path(__file__).parents[1] / "stand_in" / "include"


def errors_in_kernels(code):
    """The launchers are left out, since only the vendor's compiler reads `<<<>>>`."""
    defined = ["-D__DAV_VEC__", "-D__DAV_CUBE__", "-D__CPU_SIM", "-D_DEBUG"]
    command = ["c++", "-std=c++17", "-fsyntax-only", "-w", f"-I{INCLUDE}", *defined, "-xc++", "-"]
    done = subprocess.run(command, input=code, text=True, capture_output=True)
    return done.stderr if done.returncode else ""
