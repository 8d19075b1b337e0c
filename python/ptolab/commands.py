"""The commands as functions. Keyword arguments are their options; see `ptolab COMMAND --help`."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias, Unpack

import pandas as pd
from numpy.typing import ArrayLike

from . import options as opt
from ._call import Call, text_of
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
    call = Call("compile", {"emit": emit, "output": output, **options})
    call.set_positionals(call.kernel(kernel))
    report = call.run()
    return Compiled(report, "".join(report.pop(key, "") for key in ("pto", "cpp", "dump")))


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
    call.set("timeline", trace is True)
    report = call.run()
    elements = report.get("saved", {})
    arrays = {
        name: call.take_array(path, elements.get(name) or elements[name.removeprefix("%")])
        for name, path in saved.items()
    }
    return Run(report, arrays, read_trace(call.take_bytes(kept_trace)) if kept_trace else None)


def tune(
    kernel: Kernel | Callable[..., str | None],
    args: Arguments = None,
    *,
    parameters: Mapping[str, Iterable[object]] | None = None,
    rivals: Sequence[Kernel] = (),
    **options: Unpack[opt.Tune],
) -> Tuning:
    """Searches the choices that the options leave open. `rivals` run as written.

    `kernel` may be a function that returns .pto text, or None to skip a point. It is called with values from
    `parameters` as keywords. A parameter named `blocks` is the launch size; the function need not take it.
    """
    if callable(kernel) != bool(parameters) or (callable(kernel) and rivals):
        raise TypeError("tune takes either a function with parameters, or a kernel with any rivals")
    if callable(kernel):
        values = {name: {text_of(each): each for each in many} for name, many in (parameters or {}).items()}
        call = Call("tune", options, _generator(kernel, values))
        call.set(
            "param", {name: ",".join(text.replace(",", r"\,") for text in values[name]) for name in values}
        )
        call.set_positionals(getattr(kernel, "__name__", "generator"))
    else:
        call = Call("tune", options)
        call.set_positionals(*map(call.kernel, [kernel, *rivals]))
    call.bind(args)
    return Tuning(call.run())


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


def sweep(experiment: opt.Path, **options: Unpack[opt.Sweep]) -> pd.DataFrame:
    """Runs or resumes an experiment file, and returns its table. The column `status` marks failures."""
    call = Call("sweep", options)
    call.set_positionals(experiment)
    return pd.read_csv(call.run(faults_are_results=True)["output"], dtype={"record_hash": str, "chip": str})


def profile(path: opt.Path) -> pd.DataFrame:
    """The records of a profiler's file or folder."""
    call = Call("profile", {})
    call.set_positionals(path)
    return table_of(call.run()["records"], ["name", "time_us"])


def knobs(graph: Kernel, **options: Unpack[opt.Knobs]) -> pd.DataFrame:
    """What `set` can choose for each fused kernel of a graph."""
    call = Call("knobs", options)
    call.set_positionals(call.kernel(graph))
    return table_of(
        {**knob, "name": kernel["prefix"] + knob["name"], "operators": kernel["operators"]}
        for kernel in call.run()["kernels"]
        for knob in kernel.get("knobs", [])
    )


def chips() -> pd.DataFrame:
    return table_of(Call("chips", {}).run()["chips"])


def chip_parameters(chip: opt.Path) -> pd.DataFrame:
    """Each key of `chip_set`, with its value, basis and source."""
    return pd.DataFrame.from_dict(Call("chips", {"chip": chip}).run()["parameters"], orient="index")
