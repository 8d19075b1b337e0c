"""What the commands return: views of their JSON, which each keeps as `report`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from .errors import Finding, InputError, findings_in


def table_of(rows: Iterable[Mapping[str, Any]], empty_columns: Iterable[str] = ()) -> pd.DataFrame:
    """Choices get a column each, first and under their own names; other nested keys are joined by dots."""
    flat = [
        {**{name: _number_or_text(value) for name, value in row.get("choices", {}).items()}, **row}
        for row in rows
    ]
    for row in flat:
        row.pop("choices", None)
    return pd.json_normalize(flat) if flat else pd.DataFrame(columns=list(empty_columns))


def _number_or_text(value: object) -> object:
    return int(value) if isinstance(value, str) and value.isdecimal() and str(int(value)) == value else value


@dataclass(frozen=True, eq=False)
class Result:
    report: dict[str, Any] = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Compiled(Result):
    """`text` is empty if the product went to a file. A result with .pto text can be given as a kernel."""

    text: str = ""

    @property
    def choices(self) -> dict[str, Any]:
        return dict(self.report["choices"])

    def __repr__(self) -> str:
        return f"<Compiled {self.report['kernel']} for {self.report['chip']}: {self.choices}>"


@dataclass(frozen=True, eq=False, repr=False)
class Checked(Result):
    """`diagnostics` has the findings as the command line prints them, with their source lines."""

    diagnostics: str = ""

    @property
    def findings(self) -> list[Finding]:
        return findings_in(self.report)

    @property
    def ok(self) -> bool:
        return not self.findings

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<Checked: {len(self.findings)} fault(s)>"


class Timed(Result):
    @property
    def time_us(self) -> float:
        if "time_us" not in self.report:
            raise InputError("there is no time: the device gives none, or no tile op did any work")
        return float(self.report["time_us"])

    @property
    def source(self) -> str:
        """Whether the time is "simulated" or "measured"."""
        return str(self.report["source"])

    @property
    def critical_path(self) -> pd.DataFrame:
        return table_of(self.report.get("critical_path", []))

    @property
    def loops(self) -> pd.DataFrame:
        """Under `reorder`: each pipelined or mixed loop's stages, and its period beside its lower bounds."""
        loops = table_of(self.report.get("loops", []))
        return loops.astype(dict.fromkeys(loops.filter(like="lines."), "Int64"))

    @property
    def kernels(self) -> pd.DataFrame:
        """Of a task graph: each kernel's mean time, and its time on the critical path or in its stream."""
        return table_of(self.report.get("kernels", []))

    @property
    def blocks(self) -> pd.DataFrame:
        """When each block of each task was dispatched, started, ended and seen to end."""
        return table_of(self.report.get("timeline", {}).get("cores", []))

    @property
    def phases(self) -> pd.DataFrame:
        """What the AICPU's threads did when."""
        return table_of(self.report.get("timeline", {}).get("phases", []))

    def __repr__(self) -> str:
        time = f"{self.time_us:.3f} us {self.source}" if "time_us" in self.report else "no time"
        return f"<{type(self).__name__} on {self.report.get('chip')}: {time}>"


@dataclass(frozen=True, eq=False, repr=False)
class Run(Timed):
    """`trace` is as `read_trace` gives it, if one was asked for."""

    outputs: dict[str, NDArray[Any]] = field(default_factory=dict)
    trace: pd.DataFrame | None = None

    @property
    def interval_us(self) -> tuple[float, float]:
        """The least and the most time, meant to hold 90% of silicon's times."""
        if "interval_us" not in self.report:
            raise InputError("there is no interval, since the time does not come from a simulated schedule")
        low, high = self.report["interval_us"]
        return low, high

    @property
    def bound_us(self) -> float:
        """The least time that the problem allows on this chip."""
        if "bound_us" not in self.report:
            raise InputError("there is no bound, since the run has no time")
        return float(self.report["bound_us"])

    @property
    def nodes(self) -> pd.DataFrame:
        """Of an ONNX graph: each kernel with its nodes, its time and its bound."""
        return table_of(self.report.get("nodes", []), ["kernel", "nodes", "time_us", "bound_us"])

    @property
    def prints(self) -> pd.DataFrame:
        """Each `tprint` that is shown, with its place, its `values` and its `text`."""
        return table_of(
            self.report.get("prints", []), ["line", "iteration", "block", "core", "values", "text"]
        )

    @property
    def expected(self) -> pd.DataFrame:
        """For each reference: how many elements are wrong, and the first of them with what stored it."""
        return table_of(self.report.get("expected", []), ["name", "elements", "wrong", "message"])

    @property
    def non_finite(self) -> pd.DataFrame:
        """For each output with a NaN or an infinity that no input had: the op or node that made it."""
        return table_of(self.report.get("non_finite", []), ["name", "count", "cause", "message"])

    @property
    def pipes(self) -> pd.DataFrame:
        """Each pipe's busy and stalled time, as means over the cores of its kind."""
        return table_of(
            {"core": kind, "pipe": pipe, **usage}
            for kind, core in self.report.get("cores", {}).items()
            for pipe, usage in core["pipes"].items()
        ).fillna(0.0)


class Replay(Timed):
    """A captured task graph as the AICPU model ran it."""


class Advice(Timed):
    """`time_us` is that of the kernel or the layer as it is."""

    @property
    def advice(self) -> pd.DataFrame:
        """Largest gain first. A row with `upper_limit` has a time that no edit was shown to reach."""
        return table_of(self.report["advice"], ["message", "line", "time_us", "options"])

    @property
    def combined_us(self) -> float:
        """The time with the changes that still gain together."""
        return float(self.report["combined_us"])

    @property
    def limit(self) -> str:
        """What limits it then."""
        return str(self.report["limit"])

    def options(self, row: int = 0) -> dict[str, Any]:
        """The keywords with which `run`, or a layer's `replay`, gives that row's time. An edit has none."""
        keywords: dict[str, Any] = {}
        for word in self.report["advice"][row]["options"]:
            if word.startswith("--"):
                keywords[name := word[2:].replace("-", "_")] = True
            else:
                keywords[name] = _number_or_text(word)
        return keywords


class Tuning(Result):
    @property
    def candidates(self) -> pd.DataFrame:
        """Fastest first, with a column for each choice."""
        return table_of(self.report["candidates"], ["time_us", "source"])

    @property
    def rejected(self) -> pd.DataFrame:
        return table_of(self.report.get("rejected", []), ["reason"])

    @property
    def choice_names(self) -> list[str]:
        return list(
            dict.fromkeys(name for row in self.report["candidates"] for name in row.get("choices", {}))
        )

    @property
    def best(self) -> dict[str, Any]:
        """The fastest candidate's choices."""
        return {
            name: _number_or_text(value) for name, value in self.report["candidates"][0]["choices"].items()
        }

    @property
    def options(self) -> dict[str, Any]:
        """The keywords with which `run`, `check` or `compile` builds the winner, for the same arguments.

        Blocks, chip, dimensions, seed and the like are under `defaults`, so that they can be given beside.
        """
        defaults = dict(self.report["options"])
        choices = {name: defaults.pop(name) for name in ("sync", "memory", "buffers", "set")}
        return {**choices, "defaults": defaults}

    @property
    def rival(self) -> int:
        """Which kernel won: 0 for the first, else the rival, counting from 1."""
        return int(self.report["candidates"][0].get("rival", 0))

    def __repr__(self) -> str:
        return f"<Tuning of {len(self.report['candidates'])} candidates>"


class Comparison(Result):
    """Of `compare` or `validate`."""

    @property
    def rows(self) -> pd.DataFrame:
        """`name`, `simulated_us`, `measured_us` and `error_percent`, among others."""
        if "cases" not in self.report:
            return table_of(self.report["rows"])
        model = next(iter(self.report["models"]))
        return table_of(
            {
                **{key: value for key, value in case.items() if not isinstance(value, dict)},
                "simulated_us": case["simulated"][model]["time_us"],
                "measured_us": case["measured"]["time_us"],
                "error_percent": case["simulated"][model]["error_percent"],
            }
            for case in self.report["cases"]
        )

    @property
    def figures(self) -> dict[str, Any]:
        """Mean and worst error; of `compare` also rank agreement, recall and regret."""
        if "cases" in self.report:
            return dict(next(iter(self.report["models"].values())))
        return {key: value for key, value in self.report.items() if not isinstance(value, dict | list)}

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.rows)} rows>"
