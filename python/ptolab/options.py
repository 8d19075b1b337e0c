"""Keyword arguments, for type checkers. Each is the command line's option: `chip_set` is `--chip-set`."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

Path: TypeAlias = str | os.PathLike[str]


class Chip(TypedDict, total=False):
    chip: Path
    chip_set: Mapping[str, float | bool]


class Source(Chip, total=False):
    dim: Mapping[str, int]
    cache: Path
    entry: str
    max_text_bytes: int
    max_nesting: int
    max_steps: int
    max_tensor_bytes: int
    max_blocks: int


class Passes(TypedDict, total=False):
    sync: Literal["keep", "barrier", "pairwise", "minimal", "ideal"]
    memory: Literal["keep", "compact", "spread"]
    buffers: int | Literal["auto"]
    auto: bool
    event_ids: int


class Compile(Source, Passes, total=False):
    set: Mapping[str, int | str]
    greedy: bool


class Check(Compile, total=False):
    seed: int
    blocks: int


class Run(Check, total=False):
    device: str
    model: Path
    l2: Literal["cold", "warm"]
    no_check: bool


class Tune(Run, total=False):
    topn: int
    output: Path


class Compare(TypedDict, total=False):
    only: str
    key: Sequence[str]


class Validate(Chip, total=False):
    measurements: Path
    only: str
    model: Path
    max_mean_error: float
    max_error: float


class Replay(Chip, Passes, total=False):
    measured: Path
    kernels: Path


class Sweep(TypedDict, total=False):
    output: Path
    workers: int
    scheduler: str
    patience: float
    timeout: float
    max_points: int
    progress: bool
