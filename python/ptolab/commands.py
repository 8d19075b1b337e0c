"""The commands as functions. Keyword arguments are their options; see `ptolab COMMAND --help`."""

import inspect
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypeAlias, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from . import _core
from . import options as opt
from ._call import Call, Held, is_many, kernel_inputs, text_of
from ._experiment import toml_of
from .errors import InputError
from .results import Advice, Checked, Comparison, Compiled, Replay, Result, Run, Tuning, table_of
from .traces import read_trace


class OnnxModel(Protocol):
    def SerializeToString(self) -> bytes: ...


#: A file; the text of a kernel, in .pto or C++, or of an ONNX graph; an `onnx.ModelProto`; what `compile`
#: returned; or the two C++ halves of a mixed kernel.
Kernel: TypeAlias = opt.Path | OnnxModel | Compiled | tuple[opt.Path, opt.Path]
#: Scalars, arrays and paths of .npy files by name, or the path of a JSON file of them.
Arguments: TypeAlias = Mapping[str, ArrayLike | opt.Path] | opt.Path | None
Times: TypeAlias = opt.Path | pd.DataFrame | Result


def command(name: str, *positionals: object, **options: object) -> dict[str, Any]:
    """Runs any command, and returns what it prints with --json."""
    return Call(name, options, *positionals).run()


def example(name: str) -> Path:
    """The path of a shipped kernel, graph, chip or capture, such as "softmax.pto"."""
    shipped = sorted(Path(__file__).parent.glob("share/ptolab/*/[a-z0-9]*"))
    files = {path.name: path for path in shipped if path.suffix != ".py"}
    if name not in files:
        raise InputError(f"there is no example '{name}'; there are: {', '.join(files)}")
    return files[name].resolve()


def compile(
    kernel: Kernel, *, emit: str = "pto", output: opt.Path | None = None, **options: Unpack[opt.Compile]
) -> Compiled:
    """Places tiles and inserts flags, and tiles a graph first. `emit` "lib" and "pgo" need an `output`."""
    report = Call("compile", {"emit": emit, "output": output, **options}, *kernel_inputs(kernel)).run()
    return Compiled(report, "".join(report.pop(key, "") for key in ("pto", "cpp", "dump")))


def check(kernel: Kernel, args: Arguments = None, **options: Unpack[opt.Check]) -> Checked:
    """Looks for races, deadlocks and other faults. They are returned, not raised."""
    call = Call("check", options, *kernel_inputs(kernel))
    call.bind(args)
    return Checked(call.run(_core.check, faults_are_results=True), call.diagnostics)


def run(
    kernel: Kernel,
    args: Arguments = None,
    *,
    outputs: str | Sequence[str] = (),
    expect: Mapping[str, ArrayLike | opt.Path] | None = None,
    trace: bool | opt.Path = False,
    **options: Unpack[opt.Run],
) -> Run:
    """Checks and times a kernel, and computes the tensors named in `outputs`. The given arrays do not change.

    A name may be a graph's inner value too, or a tile, as in "line:36,iteration:2". `expect` has references
    by such names, and a difference raises `FaultError`.

    `trace=True` keeps every instruction in `Run.trace`; a path gets the file for Perfetto instead.
    """
    call = Call("run", options, *kernel_inputs(kernel))
    call.bind(args)
    names = [outputs] if isinstance(outputs, str) else list(dict.fromkeys(outputs))
    with ExitStack() as scratch:
        # The simulator streams a trace to a file, since it may be large.
        kept = Path(scratch.enter_context(TemporaryDirectory()), "trace.json") if trace is True else None
        call.set("trace", kept or trace or None)
        call.set("timeline", trace is True)
        call.set("expect", {name: _file_of(name, each, scratch) for name, each in (expect or {}).items()})
        report = call.run(_core.run, names)
        return Run(report, dict(zip(names, call.outputs, strict=False)), read_trace(kept) if kept else None)


def _file_of(name: str, reference: ArrayLike | opt.Path, scratch: ExitStack) -> opt.Path:
    if isinstance(reference, str | os.PathLike):
        return reference
    array = np.asarray(reference)
    if array.dtype.hasobject:
        raise InputError(f"the reference for {name} holds Python objects, not numbers")
    path = Path(scratch.enter_context(TemporaryDirectory()), "reference.npy")
    np.save(path, array)
    return path


def advise(kernel: Kernel, args: Arguments = None, **options: Unpack[opt.Advise]) -> Advice:
    """Tries changes, and ranks the safe ones by the time that they save. `kernel` may be a layer's deps.json.

    `apply=True` writes the improved kernel to `output`, as .pto.
    """
    call = Call("advise", options, *kernel_inputs(kernel))
    call.bind(args)
    return Advice(call.run(_core.advise))


def tune(
    kernel: Kernel | Callable[..., str | None],
    args: Arguments = None,
    *,
    parameters: Mapping[str, Iterable[object]] | None = None,
    rivals: Sequence[Kernel] = (),
    **options: Unpack[opt.Tune],
) -> Tuning:
    """Searches the choices that the options leave open. `rivals` run as written.

    A macro of a C++ kernel is searched if `define` gives it several values, as in `{"TILE": [64, 128]}`.

    `kernel` may be a function that returns .pto or C++ text, or None to skip a point. It is called with
    values from `parameters` as keywords. A parameter named `blocks` is the launch size; the function need not
    take it.
    """
    if callable(kernel) != bool(parameters) or (callable(kernel) and rivals):
        raise TypeError("tune takes either a function with parameters, or a kernel with any rivals")
    if isinstance(macros := options.get("define"), Mapping):
        options["define"] = {name: _listed(each) if is_many(each) else each for name, each in macros.items()}
    generate = None
    if callable(kernel):
        values = {name: {text_of(each): each for each in many} for name, many in (parameters or {}).items()}
        generate = _generator(kernel, values)
        call = Call("tune", options, getattr(kernel, "__name__", "generator"))
        call.set("param", {name: _listed(values[name]) for name in values})
    else:
        call = Call("tune", options, *kernel_inputs(kernel, *(rivals if is_many(rivals) else [rivals])))
    call.bind(args)
    return Tuning(call.run(_core.tune, generate))


def _listed(values: Any) -> str:
    return ",".join(text_of(value).replace(",", r"\,") for value in values)


def _generator(
    function: Callable[..., str | None], values: Mapping[str, Mapping[str, object]]
) -> Callable[[dict[str, str]], str]:
    takes = inspect.signature(function).parameters
    takes_blocks = "blocks" in takes or any(each.kind is each.VAR_KEYWORD for each in takes.values())

    def generate(point: dict[str, str]) -> str:
        names = [name for name in point if name != "blocks" or takes_blocks]
        text = function(**{name: values[name][point[name]] for name in names})
        if not isinstance(text, str | None):
            raise TypeError(
                f"the function must return .pto text or None, but returned a {type(text).__name__}"
            )
        return text or ""

    return generate


def compare(simulated: Times, measured: Times | None = None, **options: Unpack[opt.Compare]) -> Comparison:
    """Error, rank agreement and regret. A side is a file, a result, or a table with `time_us`.

    A profile alone is compared with ptolab's own kernels for its operators.
    """

    def input_of(side: str, times: Times | None) -> opt.Path | Held | None:
        if isinstance(times, pd.DataFrame):
            return Held(f"<{side}>.csv", times.to_csv(index=any(times.index.names)).encode())
        return (
            Held(f"<{side}>.json", json.dumps(times.report).encode()) if isinstance(times, Result) else times
        )

    return Comparison(
        Call("compare", options, input_of("simulated", simulated), input_of("measured", measured)).run()
    )


def validate(**options: Unpack[opt.Validate]) -> Comparison:
    """Scores the timing model against published measurements, or against a table of yours."""
    return Comparison(Call("validate", options).run())


def replay(deps: opt.Path, **options: Unpack[opt.Replay]) -> Replay:
    """Runs a captured task graph on the AICPU model."""
    return Replay(Call("replay", {"timeline": True, **options}, deps).run())


def sweep(experiment: opt.Path | Mapping[str, Any], **options: Unpack[opt.Sweep]) -> pd.DataFrame:
    """Runs or resumes an experiment, and returns its table. The column `status` marks failures.

    A dictionary has the keys of an experiment file. Its paths start from the working directory, and it leaves
    a table and a journal only if it has an `output`.
    """
    with ExitStack() as scratch:
        source: opt.Path | Held
        if isinstance(experiment, Mapping):
            source = Held("<experiment>.toml", os.fsencode(toml_of(experiment)))
            if options.get("output") is None:
                options["output"] = Path(scratch.enter_context(TemporaryDirectory()), "table.csv")
        else:
            source = experiment
        output = Call("sweep", options, source).run(faults_are_results=True)["output"]
        names = dict.fromkeys(["record_hash", "chip", "extends"], str)
        return pd.read_csv(output, dtype=names)


def profile(path: opt.Path, **options: Unpack[opt.Profile]) -> pd.DataFrame:
    """The records of a profiler's file or folder.

    `simulate=True` adds `simulated_us` and `bound_us`, or else the reason in `not_simulated`. The table's
    `attrs` then have the chip as `simulation`, and the ranking by possible saving as `operators`.
    """
    report = Call("profile", options, path).run()
    table = table_of(report["records"], ["name", "time_us"])
    if "simulation" not in report:
        return table
    table = table.reindex(columns=list(dict.fromkeys([*table.columns, "simulated_us", "bound_us"])))
    table.attrs = {key: report[key] for key in ("simulation", "operators")}
    return table


def knobs(graph: Kernel, **options: Unpack[opt.Knobs]) -> pd.DataFrame:
    """What `set` can choose for each fused kernel of a graph."""
    call = Call("knobs", options, *kernel_inputs(graph))
    return table_of(
        {**knob, "name": kernel["prefix"] + knob["name"], "operators": kernel["operators"]}
        for kernel in call.run()["kernels"]
        for knob in kernel.get("knobs", [])
    )


def chips() -> pd.DataFrame:
    return table_of(Call("chips", {}).run()["chips"])


def chip_parameters(chip: opt.AnyChip) -> pd.DataFrame:
    """Each key of `chip_set`, with its value, basis and source."""
    return pd.DataFrame.from_dict(Call("chips", {"chip": chip}).run()["parameters"], orient="index")
