"""The commands as functions. Keyword arguments are their options; see `ptolab COMMAND --help`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias, Unpack

import pandas as pd
from numpy.typing import ArrayLike

from . import options as opt
from ._call import Call
from .errors import InputError
from .results import Checked, Comparison, Compiled, Replay, Result, Run, Tuning, table_of
from .traces import read_trace


class OnnxModel(Protocol):
    def SerializeToString(self) -> bytes: ...


#: A file, the text of a .pto kernel or an ONNX graph, an `onnx.ModelProto`, or what `compile` returned.
Kernel: TypeAlias = opt.Path | OnnxModel | Compiled
#: Scalars, arrays and paths of .npy files by name, or the path of a JSON file of them.
Arguments: TypeAlias = Mapping[str, ArrayLike | opt.Path] | opt.Path | None
Times: TypeAlias = opt.Path | pd.DataFrame | Result


def command(name: str, *positionals: object, **options: object) -> dict[str, Any]:
    """Runs any command, and returns what it prints with --json."""
    call = Call(name, options)
    call.set_positionals(*positionals)
    return call.run()


def example(name: str) -> Path:
    """The path of a shipped kernel, graph or chip, such as "softmax.pto"."""
    files = {path.name: path for path in sorted(Path(__file__).parent.glob("share/ptolab/*/*.*"))}
    if name not in files:
        raise InputError(f"there is no example '{name}'; there are: {', '.join(files)}")
    return files[name].resolve()


def compile(
    kernel: Kernel, *, emit: str = "pto", output: opt.Path | None = None, **options: Unpack[opt.Compile]
) -> Compiled:
    """Places tiles and inserts flags, and tiles a graph first. `emit` "lib" and "pgo" need an `output`."""
    call = Call("compile", {"emit": emit, "output": output, **options})
    call.set_positionals(call.kernel(kernel))
    report = call.run()
    return Compiled(report, "" if output else report.pop(emit.partition("-")[0]))


def check(kernel: Kernel, args: Arguments = None, **options: Unpack[opt.Check]) -> Checked:
    """Looks for races, deadlocks and other faults. They are returned, not raised."""
    call = Call("check", options)
    call.set_positionals(call.kernel(kernel))
    call.bind(args)
    return Checked(call.run(faults_are_results=True), call.diagnostics)


def run(
    kernel: Kernel,
    args: Arguments = None,
    *,
    outputs: str | Sequence[str] = (),
    trace: bool | opt.Path = False,
    **options: Unpack[opt.Run],
) -> Run:
    """Checks and times a kernel, and computes the tensors named in `outputs`. The given arrays do not change.

    `trace=True` keeps every instruction in `Run.trace`; a path gets the file for Perfetto instead.
    """
    call = Call("run", options)
    call.set_positionals(call.kernel(kernel))
    call.bind(args)
    saved = {name: call.file(name, ".npy") for name in ([outputs] if isinstance(outputs, str) else outputs)}
    call.set("save", saved)
    kept_trace = call.file("trace", ".json") if trace is True else None
    call.set("trace", kept_trace or trace or None)
    report = call.run()
    arrays = {
        name: call.take_array(path, report["saved"][name.removeprefix("%")]) for name, path in saved.items()
    }
    return Run(report, arrays, read_trace(call.take_bytes(kept_trace)) if kept_trace else None)


def tune(
    kernel: Kernel, args: Arguments = None, *, rivals: Sequence[Kernel] = (), **options: Unpack[opt.Tune]
) -> Tuning:
    """Searches the choices that the options leave open. `rivals` run as written."""
    call = Call("tune", options)
    call.set_positionals(*map(call.kernel, [kernel, *rivals]))
    call.bind(args)
    return Tuning(call.run())


def compare(simulated: Times, measured: Times, **options: Unpack[opt.Compare]) -> Comparison:
    """Error, rank agreement and regret. A side is a file, a result, or a table with `time_us`."""
    call = Call("compare", options)

    def path_of(side: str, times: Times) -> opt.Path:
        if isinstance(times, pd.DataFrame):
            return call.file(side, ".csv", times.to_csv(index=any(times.index.names)).encode())
        return (
            call.file(side, ".json", json.dumps(times.report).encode())
            if isinstance(times, Result)
            else times
        )

    call.set_positionals(path_of("simulated", simulated), path_of("measured", measured))
    return Comparison(call.run())


def validate(**options: Unpack[opt.Validate]) -> Comparison:
    """Scores the timing model against published measurements, or against a table of yours."""
    return Comparison(Call("validate", options).run())


def replay(deps: opt.Path, **options: Unpack[opt.Replay]) -> Replay:
    """Runs a captured task graph on the AICPU model."""
    call = Call("replay", {"timeline": True, **options})
    call.set_positionals(deps)
    return Replay(call.run())


def profile(path: opt.Path) -> pd.DataFrame:
    """The records of a profiler's file or folder."""
    call = Call("profile", {})
    call.set_positionals(path)
    return table_of(call.run()["records"], ["name", "time_us"])


def chips() -> pd.DataFrame:
    return table_of(Call("chips", {}).run()["chips"])


def chip_parameters(chip: opt.Path) -> pd.DataFrame:
    """Each key of `chip_set`, with its value, basis and source."""
    return pd.DataFrame.from_dict(Call("chips", {"chip": chip}).run()["parameters"], orient="index")
