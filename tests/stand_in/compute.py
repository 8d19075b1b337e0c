"""For STAND_IN_COMPUTE: does one launch's work by running that task alone on the simulator.

usage: compute.py PTOLAB MODULE.pto SYMBOL BLOCKS ARGUMENT...
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np

SYNC_ADDRESS = str(0x5157)
TYPES = {"f16": "f2", "bf16": "u2", "f32": "f4", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8"}

program, module, symbol, blocks, *words = sys.argv[1:]
name = re.sub(r"_[0-9a-f]{8}_kernel$", "", symbol)
signature = re.search(rf"func\.func @{name}\((.*?)\)", Path(module).read_text(), re.DOTALL)[1]
parameters = re.findall(r"%(?!__pypto)(\w+): (?:!pto.ptr<u?(\w+))?", signature)
command = [program, "run", module, "--entry", name, "--blocks", blocks, "--no-check"]
files = []
for (parameter, element), word in zip(parameters, words[words[0] == SYNC_ADDRESS :], strict=True):
    if element:
        np.save(f"{word}.npy", np.fromfile(word, TYPES[element]))
        files.append((word, parameter))
        command += ["--save", f"{parameter}={word}.{parameter}.npy"]
        word += ".npy"
    command += ["--arg", f"{parameter}={word}"]
subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
for file, parameter in files:
    np.load(f"{file}.{parameter}.npy").tofile(file)
