"""Holds ptolab's default kernels, simulated, against the vendor's operators, measured by cann-bench.

usage: operator_figures.py cann_bench.csv [--only OP]... [--keep FOLDER] [OPTION OF run]...

Each row of 20 us or more is written as an ONNX graph, and runs on a simulated 910B2 under --launch stream.
"""

import argparse
import csv
import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from accuracy_sets import ptolab

sys.path.insert(0, str(Path(__file__).parents[1] / "cli"))
from graphs import BF16, Graph, type_of

LONG_US = 20
FAR = 1.3
Shape = list[int]


class Case(Graph):
    """One row's operands and attributes, and the graph that is being made of them."""

    def __init__(self, row: dict[str, str]) -> None:
        super().__init__()
        self.shapes, types, self.attributes = (
            json.loads(row[key]) for key in ("shapes", "dtypes", "attributes")
        )
        self.types = [BF16 if name == "bfloat16" else np.dtype(name) for name in types]

    def operand(self, index: int = 0, shape: Shape | None = None) -> str:
        return self.input(
            np.zeros(1, self.types[min(index, len(self.types) - 1)]), shape or self.shapes[index]
        )

    def has(self, index: int) -> bool:
        return index < len(self.shapes) and self.shapes[index] is not None

    def number(self, value: float) -> Any:
        return np.array(value, self.types[0])

    def as_type(self, value: str, dtype: Any = np.float32) -> str:
        return self.Cast(value, to=type_of(dtype))

    def with_second(self, value: str) -> list[str]:
        self.nodes[-1].output.append(value + "_second")
        return list(self.nodes[-1].output)

    def quantised(self, value: str) -> list[str]:
        wide = self.as_type(value)
        scale = self.Div(self.ReduceMax(self.Abs(wide), [-1]), np.float32(127))
        return [self.as_type(self.Round(self.Div(wide, scale)), np.int8), scale]

    def gated(self, value: str, left: bool = True) -> str:
        halves = self.with_second(self.Split(value, axis=-1, num_outputs=2))
        gate, up = halves if left else halves[::-1]
        return self.Mul(self.Mul(gate, self.Sigmoid(gate)), up)


def exp(c: Case) -> list[str]:
    scale, shift = c.number(c.attributes["scale"]), c.number(c.attributes["shift"])
    return [c.Exp(c.Add(c.Mul(c.operand(), scale), shift))]


def addcdiv(c: Case) -> list[str]:
    operands = [[c.operand(0, shape) for shape in shapes] for shapes in zip(*c.shapes, strict=True)]
    return [c.Add(x, c.Mul(c.Div(y, z), c.number(c.attributes["scalar"]))) for x, y, z in operands]


def norms(c: Case) -> list[str]:
    reduce = c.ReduceL1 if c.attributes["scalar"] == 1 else c.ReduceL2
    return [reduce(c.operand(0, shape)) for shape in c.shapes[0]]


def adam(c: Case) -> list[str]:
    """The vendor's operator updates the weights and both moments."""
    weights, gradient, first, second = (c.as_type(c.operand(index)) for index in range(4))
    rate, beta1, beta2, decay, epsilon = (
        np.float32(c.attributes[key]) for key in ("lr", "beta1", "beta2", "weight_decay", "epsilon")
    )
    first = c.Add(c.Mul(first, beta1), c.Mul(gradient, 1 - beta1))
    second = c.Add(c.Mul(second, beta2), c.Mul(c.Mul(gradient, gradient), 1 - beta2))
    step = c.Div(c.Mul(first, rate / (1 - beta1)), c.Add(c.Sqrt(c.Mul(second, 1 / (1 - beta2))), epsilon))
    return [
        c.as_type(value, c.types[0])
        for value in (c.Sub(c.Mul(weights, 1 - rate * decay), step), first, second)
    ]


def add_norm_quantise(c: Case) -> list[str]:
    total = c.Add(c.operand(0), c.operand(1))
    return [total, *c.quantised(c.RMSNormalization(total, c.operand(2)))]


def dequantise_gate_quantise(c: Case) -> list[str]:
    value = c.as_type(c.operand())
    if c.has(1):
        value = c.Mul(c.Mul(value, c.operand(1)), c.Unsqueeze(c.operand(2), [1]))
    value = c.gated(value, c.attributes["activate_left"])
    return c.quantised(c.Mul(value, c.operand(3)) if c.has(3) else value)


def quantised_product(c: Case) -> list[str]:
    value = c.Mul(c.as_type(c.MatMulInteger(c.operand(0), c.operand(1))), c.as_type(c.operand(2)))
    if c.has(4):
        value = c.Mul(value, c.Unsqueeze(c.operand(4), [1]))
    if c.has(5):
        value = c.Add(value, c.as_type(c.operand(5)))
    return [c.as_type(value, BF16 if c.attributes["output_dtype"] == "bfloat16" else np.float16)]


def attend(c: Case, q: str, k: str, v: str, queries: int, keys: int) -> str:
    """Of operands with heads first. The vendor's causal mask lets the last query see every key."""
    if not c.attributes["is_causal"] or queries == keys:
        return c.Attention(q, k, v, is_causal=int(c.attributes["is_causal"]))
    return c.Attention(q, k, v, np.tri(queries, keys, keys - queries, bool))


def attention(c: Case) -> list[str]:
    q, k, v = (c.Transpose(c.operand(index), perm=[0, 2, 1, 3]) for index in range(3))
    return [c.Transpose(attend(c, q, k, v, c.shapes[0][1], c.shapes[1][1]), perm=[0, 2, 1, 3])]


def latent_attention(c: Case) -> list[str]:
    axis = 1 if c.attributes["inputLayout"] == "BSND" else 2

    def turned(value: str) -> str:
        return c.Transpose(value, perm=[0, 2, 1, 3]) if axis == 1 else value

    q, k = (turned(c.Concat(c.operand(index), c.operand(index + 1), axis=-1)) for index in (0, 2))
    return [turned(attend(c, q, k, turned(c.operand(4)), c.shapes[0][axis], c.shapes[2][axis]))]


Maker = Callable[[Case], list[str]]
#: Operators that are one node of ONNX, or that exporters write as a few.
KINDS: dict[str, dict[str, Maker]] = {
    "vector": {
        "exp": exp,
        "gelu": lambda c: [c.Gelu(c.operand(), approximate=c.attributes["approximate"])],
        "mish": lambda c: [c.Mish(c.operand())],
        "sigmoid": lambda c: [c.Sigmoid(c.operand())],
        "swi_glu": lambda c: [c.gated(c.operand())],
        "maximum": lambda c: [c.Max(c.operand(0), c.operand(1))],
        "softmax": lambda c: [c.Softmax(c.operand(), axis=c.attributes["dim"])],
        "rms_norm": lambda c: [c.RMSNormalization(c.operand(0), c.operand(1))],
        "group_norm": lambda c: [
            c.GroupNormalization(*map(c.operand, range(3)), num_groups=c.attributes["num_groups"])
        ],
        "transpose": lambda c: [c.Transpose(c.operand(), perm=c.attributes["perm"])],
        "gather": lambda c: [c.GatherElements(c.operand(0), c.operand(1), axis=c.attributes["dim"])],
        "foreach_norm": norms,
        "foreach_addcdiv_scalar": addcdiv,
        "moe_gating_top_k_softmax": lambda c: c.with_second(
            c.TopK(c.Softmax(c.operand()), [c.attributes["k"]])
        ),
        "dynamic_quant": lambda c: c.quantised(c.operand()),
        "apply_adam_w": adam,
        "add_rms_norm_dynamic_quant": add_norm_quantise,
        "dequant_swiglu_quant": dequantise_gate_quantise,
    },
    "product": {"quant_matmul": quantised_product},
    "attention": {"gqa": attention, "mha": attention},
    "latent attention": {"mla": latent_attention},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("table", type=Path)
    parser.add_argument("--only", action="append", metavar="OP")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the graphs here")
    arguments, options = parser.parse_known_args()
    with arguments.table.open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if float(row["measured_us"]) >= LONG_US]
    print("  measured  simulated   ratio")
    with TemporaryDirectory() as scratch:
        for kind, makers in KINDS.items():
            ratios = []
            for row in rows:
                if row["op"] not in makers or row["op"] not in (arguments.only or makers):
                    continue
                case = Case(row)
                path = Path(arguments.keep or scratch, f"{row['op']}_{row['case']}.onnx")
                onnx.save(case.model(*makers[row["op"]](case)), path)
                time_us = ptolab("run", path, "--launch=stream", "--no-check", "--seed=1", *options)[
                    "time_us"
                ]
                ratios.append(time_us / float(row["measured_us"]))
                times = f"{float(row['measured_us']):10.1f} {time_us:10.1f} {ratios[-1]:7.2f}"
                print(f"{times}  {path.stem} {case.shapes[0]} {case.types[0]}", flush=True)
            if ratios:
                far = sum(ratio > FAR for ratio in ratios)
                mean = statistics.geometric_mean(ratios)
                print(f"{kind}: geometric mean {mean:.2f}; {far} of {len(ratios)} rows above {FAR}\n")


if __name__ == "__main__":
    main()
