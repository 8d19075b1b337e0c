"""Calibrates against simulated cards, and prints the worst error on kernels that are not in the suite.

usage: calibration_figures.py [SEED]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CARDS = {
    "L2 of 96 MiB, HBM at 1100 GB/s, launch of 2.5 us": "memory.l2_bytes=100663296 memory.hbm_gb_s=1100 "
    "launch.fixed_us=2.5",
    "Clock, L2's rate, HBM's latency": "clock_mhz=1500 memory.l2_bytes_per_cycle_per_core=70 "
    "memory.hbm_latency=500",
    "Cube and vector rates, a load's latency, the instruction cache": "cube.box_depth_bytes=16 "
    "vector.exp.cycles_32bit=4 vector.add.cycles_32bit=2 dma.gm_to_ub.latency=400 "
    "fetch.vector_cache_bytes=8192",
    "Ten parameters of all parts": "clock_mhz=2000 memory.l2_bytes=300000000 memory.hbm_gb_s=2100 "
    "launch.per_core_us=0.2 dma.ub_to_gm.bytes_per_cycle=60 dma.outstanding_requests=40 "
    "cube.accumulate_cycles=30 sync.signal_latency=600 memory.write_back_cost=1.5 "
    "scalar.vector_call_cycles=20",
}
KERNELS = [
    "kernels/add.pto --arg n=30000 --blocks 2",
    "kernels/add.pto --arg n=1000000 --blocks 48 --launch stream",
    "kernels/add.pto --arg n=16777216 --blocks 48 --buffers 2 --l2 warm",
    "kernels/add.pto --arg n=60000000 --blocks 48 --buffers 2",
    "kernels/softmax.pto --arg rows=4096 --blocks 48",
    "kernels/rmsnorm.pto --arg rows=1024 --blocks 16 --seed 1",
    "kernels/attention.pto --blocks 8 --seed 1",
]
GRAPHS = [
    "graphs/gemm.onnxtxt --dim m=2048 --dim n=2048 --dim k=2048",
    "graphs/gemm.onnxtxt --dim m=16 --dim n=4096 --dim k=4096",
    "graphs/softmax.onnxtxt --dim rows=2048 --dim cols=1000",
]


def ptolab(*words: object) -> Any:
    command = [str(word) for word in (ROOT / "build" / "ptolab", *words, "--json")]
    return json.loads(subprocess.check_output(command, cwd=ROOT / "experiments"))


def main(folder: Path, seed: str) -> None:
    launches = [kernel.split() for kernel in KERNELS]
    for i, graph in enumerate(GRAPHS):
        launches.append([str(folder / f"graph{i}.pto")])
        ptolab("compile", *graph.split(), "-o", *launches[-1])
    card, fitted = folder / "card.toml", folder / "fitted.toml"

    def times(chip: object) -> list[float]:
        return [ptolab("run", *words, "--chip", chip, "--no-check")["time_us"] for words in launches]

    for title, changes in CARDS.items():
        card.write_text("\n".join(["version = 1", 'extends = "910b2"', *changes.split()]))
        predictions = [times("910b2")]
        for noise in (0, 2):
            ptolab(
                "calibrate", "--device", "sim", "--card", card, "--noise", noise, "--seed", seed, "-o", fitted
            )
            predictions.append(times(fitted))
        truth = times(card)
        worst = [max(abs(a / b - 1) for a, b in zip(each, truth, strict=True)) for each in predictions]
        print(f"| {title} |", *(f"{error:.1%} |" for error in worst), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), sys.argv[1] if len(sys.argv) > 1 else "1")
