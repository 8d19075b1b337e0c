"""usage: seeds.py TARGET FOLDER. Writes well-formed inputs for a fuzzer to start from."""

import io
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]


def pto():
    for path in sorted(ROOT.glob("experiments/kernels/*.pto")):
        yield path.read_bytes()


def onnx_text():
    for path in [*sorted(ROOT.glob("experiments/graphs/*.onnxtxt")), ROOT / "tests/cli/every_syntax.onnxtxt"]:
        yield path.read_bytes()


def npy():
    for dtype in ("?", "i1", "<i8", ">i8", "<u2", "<f4", ">f4", "<f8", "V2"):
        for shape, order, version in (((), "C", 1), ((0, 3), "C", 2), ((5,), "C", 3), ((2, 3, 2), "F", 1)):
            stream = io.BytesIO()
            np.lib.format.write_array(stream, np.zeros(shape, dtype, order), (version, 0))
            yield stream.getvalue()


def topn():
    """The hashes are left zero: the target mends them."""
    names = ("block_dim", "corenum", "ub_size", "hbm_size", "workspace0", "tiling_key", "choices_hash")
    ours = "AutofuseTilingData{\n" + ",\n".join(f"  .{name} = 8" for name in names) + ",  // rows=4\n}"
    for tiling, text in ((b"abcde", "T{.block_dim = 8}"), (struct.pack("<4IQ2I", *[8] * 7), ours)):
        record = struct.pack("<QqqQ", len(text), 8, 8, 0) + tiling + text.encode()
        for version, count in ((1, 1), (2, 3)):
            header = struct.pack("<5I", version, 0, count, len(tiling), 32)
            yield b"AUTOFUSE_PGO_TOPN_V%d" % version + header + record * count


def record():
    program = os.environ.get("PTOLAB", ROOT / "build" / "ptolab")
    for example in ("kernels/add.pto", "graphs/softmax.onnxtxt"):
        words = ["compile", ROOT / "experiments" / example, "-o", os.devnull, "--record", "/dev/stdout"]
        stored = json.loads(subprocess.check_output([program, *words]))
        # The chip's parameters would take most of the mutations, and all are read alike.
        yield json.dumps(stored | {"chip_parameters": {"a": "1"}, "chip_overrides": ["a=%C3"]}).encode()


if __name__ == "__main__":
    target, folder = sys.argv[1:]
    for number, seed in enumerate(globals()[target]()):
        (Path(folder) / f"seed{number}").write_bytes(seed)
