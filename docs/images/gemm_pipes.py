"""Draws gemm_pipes.png, the README's picture."""

from pathlib import Path

from matplotlib import pyplot

import ptolab

gemm, size = ptolab.example("gemm.pto"), {"m": 128, "n": 256, "k": 2048}
plain, auto = (ptolab.run(gemm, size, auto=on, trace=True) for on in (False, True))
figure, axes = pyplot.subplots(
    3, figsize=(9, 5.4), layout="constrained", sharex=True, height_ratios=[2, 2, 3]
)
ptolab.plot.memory_map(auto, "L1", ax=axes[2])
ptolab.plot.timeline(auto, ax=axes[1])
ptolab.plot.timeline(plain, ax=axes[0])
titles = ["A GEMM with single buffers", "The same file with --auto", "What L1 holds with --auto"]
for ax, title in zip(axes, titles, strict=True):
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.label_outer()
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100, metadata={"Software": None})
