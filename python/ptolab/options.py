"""Keyword arguments, for type checkers. Each is the command line's option: `chip_set` is `--chip-set`."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

Path: TypeAlias = str | os.PathLike[str]
#: A shipped chip, a chip file, or a dictionary with the keys of such a file.
AnyChip: TypeAlias = Path | Mapping[str, object]


class Chip(TypedDict, total=False):
    chip: AnyChip
    chip_set: Mapping[str, float | bool]


class Limits(TypedDict, total=False):
    max_text_bytes: int
    max_nesting: int
    max_steps: int
    max_tensor_bytes: int
    max_blocks: int
    max_tasks: int
    max_cpp_seconds: float
    max_cpp_bytes: int


class Cpp(TypedDict, total=False):
    include: Path | Sequence[Path]
    #: Values by name, with None for no value and a list for `tune` to search; or words as `-D` takes them.
    define: Mapping[str, object] | Sequence[str]


class Passes(TypedDict, total=False):
    sync: Literal["keep", "barrier", "pairwise", "minimal", "ideal"]
    memory: Literal["keep", "compact", "spread"]
    buffers: int | Literal["auto"]
    auto: bool
    reorder: bool
    no_reorder: bool
    lead: int | Literal["auto"]
    event_ids: int
    launch: Literal["single", "stream"]


class Timing(TypedDict, total=False):
    model: Path
    l2: Literal["cold", "warm", "dirty"]
    no_check: bool


class Card(TypedDict, total=False):
    device: str
    repeats: int
    warmups: int
    kernel_timeout: float
    tolerance: float
    vendor_auto: bool


class Aicpu(TypedDict, total=False):
    threads: int
    policy: Path
    runtime: str
    profile: str
    profile_policy: Literal["drop", "block"]
    profile_records: int
    capture: Path


class Knobs(Chip, Cpp, Limits, Passes, total=False):
    dim: Mapping[str, int]
    dtype: Literal["f16", "bf16"]
    in_place: Mapping[str, str]
    set: Mapping[str, int | str]
    greedy: bool
    tuning_table: Path
    cache: Path
    entry: str
    work_factor: float
    seed: int
    blocks: int
    #: From `Tuning.options`: keywords that count unless they are also given, or the command lacks them.
    defaults: Mapping[str, object]


class Compile(Knobs, total=False):
    dump: str
    record: Path
    from_record: Path
    no_check: bool


class Check(Knobs, total=False):
    settings: Path
    junit: Path
    sarif: Path


class Baseline(TypedDict, total=False):
    baseline: Path
    max_slowdown: float
    update_baseline: bool


class Run(Knobs, Timing, Card, Aicpu, Baseline, total=False):
    settings: Path
    max_prints: int


class Advise(Run, total=False):
    apply: bool
    output: Path
    kernels: Path
    measured: Path
    task_us: float
    scopes: Literal["short", "long"]


class Tune(Knobs, Timing, Card, total=False):
    topn: int
    topn_file: Path
    output: Path
    budget: int
    exhaustive: bool
    run_best: bool
    scratch: Sequence[str]
    journal: Path
    workers: int
    timeout: float
    progress: bool
    shortlist: int
    shortlist_fastest: int
    export: Path
    import_: Path


class ProfileSimulation(Chip, total=False):
    launch: Literal["single", "stream"]
    l2: Literal["cold", "warm", "dirty"]
    workers: int
    timeout: float
    max_steps: int


class Profile(ProfileSimulation, total=False):
    output: Path
    simulate: bool


class Compare(ProfileSimulation, total=False):
    only: str
    key: Sequence[str]
    topn: int
    output: Path
    max_mean_error: float
    max_error: float
    max_regret: float
    max_unmatched: int
    noise: float
    min_agreement: float
    min_kendall: float
    min_spearman: float
    min_recall: float


class Validate(Chip, total=False):
    measurements: Path
    only: str
    model: Path
    max_mean_error: float
    max_error: float
    no_baselines: bool
    no_check: bool


class Replay(Chip, Cpp, Limits, Passes, Timing, Aicpu, Baseline, total=False):
    measured: Path
    kernels: Path
    args: Path
    task_us: float
    scopes: Literal["short", "long"]
    trace: Path
    timeline: bool


class Sweep(TypedDict, total=False):
    output: Path
    workers: int
    scheduler: str
    patience: float
    timeout: float
    max_points: int
    progress: bool
