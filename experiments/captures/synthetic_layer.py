"""Writes synthetic_layer/: an invented task graph, as the simulated runtime's profiler records it."""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).with_suffix("")
SCOPE_RING = 1 << 32


class Layer:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.tasks: list[dict[str, object]] = []
        self.edges: list[dict[str, object]] = []
        self.noise = random.Random(1)

    def kernel(self, name: str) -> int:
        if name not in self.names:
            self.names.append(name)
        return self.names.index(name)

    def submit(self, name: str, cores: str, us: float, after: list[str], blocks: int = 1) -> str:
        if cores == "mixed":
            kernels = [self.kernel(f"{name}_aic"), self.kernel(f"{name}_aiv"), self.kernel(f"{name}_aiv")]
        else:
            kernels = [self.kernel(name), -1, -1] if cores == "cube" else [-1, self.kernel(name), -1]
        task = str(SCOPE_RING + len(self.tasks))
        rows = {"idx": 0, "type": "INOUT", "dtype": "BFLOAT16", "shape": [16, 1024]}
        self.tasks.append(
            {
                "task_id": task,
                "scope": "manual",
                "kernel_ids": kernels,
                "block_num": blocks,
                "args": [{**rows, "tensor_id": str(len(self.tasks) + 1)}],
                "duration_us": round(us * self.noise.uniform(0.9, 1.1), 1),
            }
        )
        self.edges += [{"pred": producer, "succ": task} for producer in after]
        return task


def build() -> Layer:
    layer = Layer()
    norm = layer.submit("rms_norm", "vector", 4, [], blocks=4)
    qkv = [layer.submit("qkv_proj", "cube", 12, [norm]) for _ in range(36)]
    rope = [layer.submit("rope", "vector", 3, qkv[i : i + 3]) for i in range(0, 36, 3)]
    attention = layer.submit("attention", "mixed", 40, rope, blocks=16)
    out = [layer.submit("out_proj", "cube", 10, [attention]) for _ in range(20)]
    residual = layer.submit("residual_norm", "vector", 4, out, blocks=4)
    up = [layer.submit("gate_up_proj", "cube", 16, [residual]) for _ in range(56)]
    gated = [layer.submit("swiglu", "vector", 3, up[i : i + 4]) for i in range(0, 56, 4)]
    down = [layer.submit("down_proj", "cube", 14, [gated[i // 2]]) for i in range(28)]
    layer.submit("residual", "vector", 3, down, blocks=4)
    return layer


def main(program: str) -> None:
    layer = build()
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "deps.json").write_text(json.dumps({"tasks": layer.tasks, "edges": layer.edges}))
        names = {"callable_id_to_name": dict(enumerate(layer.names))}
        Path(scratch, "name_map.json").write_text(json.dumps(names))
        subprocess.run([program, "replay", scratch, "--profile", "swimlane", "--capture", FOLDER], check=True)
    (FOLDER / "pmu.csv").unlink()


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "ptolab")
