"""Speed-up, sensitivity and the Pareto front, from the table of a sweep.

A *problem* is a file with its sizes. A *design* is all else that the experiment varied: the chip, and how it
is compiled and run.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ._formula import column_named, evaluate
from .errors import InputError

#: A column; arithmetic on columns; or a number for each design or chip, by its name.
Cost: TypeAlias = str | Mapping[str, float]
#: A design's name; `COLUMN=VALUE`; or values of several columns.
Baseline: TypeAlias = str | Mapping[str, object] | None

OF_PROBLEM = ("file", "other_half", "entry", "dtype", "seed", "arg.", "dim.")
OF_DESIGN = ("chip", "model", "chip_set.", "set.", "define.")
#: A sweep fills these in every row, and says in `given` where the experiment did.
RESOLVED = ("sync", "memory", "buffers", "blocks", "reorder", "lead", "launch", "l2")
OTHER_OPTIONS = ("tune", "budget", "auto", "greedy", "no_reorder", "tuning_table", "event_ids", "device")
DEFAULT = "default"
#: A chip's parameters of which more is no worse.
RESOURCE = re.compile(
    r"chip_set\.(.*_cores|.*_per_cube|clock_mhz|capacity\..*|.*_gb_s|.*l2_bytes|.*_per_cycle.*)"
)
#: A smaller share of the time is not worth a remark.
LEAST_LOSS = 0.01


def _is_among(column: str, names: Iterable[str]) -> bool:
    return any(column == name or (name.endswith(".") and column.startswith(name)) for name in names)


def _text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if pd.isna(value) or value == "":
        return DEFAULT
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _stem(path: str, others: Iterable[str]) -> str:
    """A file's stem, unless another file has the same."""
    if not path.endswith((".toml", ".pto", ".onnx", ".onnxtxt", ".cpp")):
        return path
    return (
        PurePath(path).stem
        if [PurePath(each).stem for each in others].count(PurePath(path).stem) == 1
        else path
    )


def _naming(rows: pd.DataFrame) -> str:
    """The column that names a problem. A table of the user's own may have no files."""
    return next((name for name in ("file", "kernel", "operator", "name", "problem") if name in rows), "file")


def _keys(factors: pd.DataFrame) -> "pd.Series[int]":
    """The same number for rows with the same factors."""
    return factors.assign(_all=0).groupby([*map(str, factors.columns), "_all"]).ngroup()


class Study:
    """A table's rows, each with its `problem` and its `design`. `factors` has what was asked, as text."""

    def __init__(self, table: pd.DataFrame):
        if "time_us" not in table:
            raise InputError(f"the table has no column 'time_us'; it has: {', '.join(map(str, table))}")
        if table.columns.has_duplicates:
            raise InputError(f"the table has two columns '{table.columns[table.columns.duplicated()][0]}'")
        rows = table.reset_index(drop=not any(table.index.names) or table.index.names[0] in table)
        times = pd.to_numeric(rows["time_us"], errors="coerce")
        rows = rows.assign(time_us=times.where(times > 0))
        if rows["time_us"].isna().all():
            raise InputError("no row of the table has a time")
        self.factors = self._factors(rows)
        naming = _naming(rows)
        names = [str(name) for name in self.factors.columns]
        self.of_problem = [name for name in names if name == naming or _is_among(name, OF_PROBLEM)]
        self.of_design = [name for name in names if name not in self.of_problem]
        self.rows = rows.assign(
            problem=self._names(self.of_problem, naming), design=self._names(self.of_design, "chip")
        )

    @staticmethod
    def _factors(rows: pd.DataFrame) -> pd.DataFrame:
        columns = [str(column) for column in rows.columns]
        names = [name for name in columns if _is_among(name, OF_PROBLEM + OF_DESIGN + OTHER_OPTIONS)]
        if "model" in columns and "sync" in columns and "point" in columns:
            names += columns[columns.index("model") + 1 : columns.index("sync")]
        names += [name for name in columns if name == _naming(rows)]
        factors = pd.DataFrame({name: rows[name].map(_text) for name in dict.fromkeys(names)}, rows.index)
        for name in (name for name in RESOLVED if name in columns):
            if "given" in rows:
                asked = rows["given"].map(_text).str.split().map(lambda given, name=name: name in given)
                factors[name] = rows[name].map(_text).where(asked, DEFAULT)
            elif "rank" not in rows and rows[name].groupby(_keys(factors)).nunique().max() > 1:
                factors[name] = rows[name].map(_text)
        # A point without a time has not said which model or chip it took by default.
        for name in ("model", "chip"):
            if name in factors and len(known := set(factors[name]) - {DEFAULT}) == 1:
                factors[name] = known.pop()
        return factors

    def _names(self, columns: list[str], first: str) -> "pd.Series[str]":
        """Each name has the factors that tell its row from others of the same file or chip."""
        factors = self.factors
        if first not in columns:
            heads = pd.Series("", factors.index)
        else:
            heads = factors[first].map(
                {each: _stem(each, set(factors[first])) for each in set(factors[first])}
            )
        others = [column for column in columns if column != first]
        if first == "chip":
            # What is fixed for each problem, such as one kernel's blocks, is no part of a design.
            problems = _keys(factors[self.of_problem])
            others = [name for name in others if (factors[name].groupby(problems).nunique() > 1).any()]
        names = heads.copy()
        for column in others:
            tells = factors[column].groupby(heads).transform("nunique") > 1
            tells &= factors[column] != DEFAULT
            word = " " + column.partition(".")[2] if "." in column else " " + column
            names = names.where(~tells, names + word + "=" + factors[column])
        if first == "chip" and heads.nunique() == 1 and (names != heads).all():
            names = names.str.removeprefix(heads.iloc[0])
        return names.str.strip().replace("", DEFAULT)

    def best_rows(self) -> pd.DataFrame:
        """The fastest row of each problem on each design, in the table's order."""
        ranked = self.rows.sort_values("time_us", kind="stable")
        return ranked.drop_duplicates(["problem", "design"]).sort_index()

    def grid(self, rows: pd.DataFrame, column: str) -> pd.DataFrame:
        """Designs down, and problems across."""
        grid = rows.pivot(index="design", columns="problem", values=column)
        return grid.reindex(index=self.rows["design"].unique(), columns=self.rows["problem"].unique())

    def first_design(self) -> str:
        """The first of those that have a time for the most problems."""
        return str(self.best_rows().groupby("design", sort=False)["time_us"].count().idxmax())

    def varied(self) -> list[str]:
        return [name for name in self.of_design if self.factors[name].nunique() > 1]


def _geometric_mean(grid: pd.DataFrame) -> "pd.Series[float]":
    """Of each row; NaN for one with a gap, which would else gain by leaving out its slowest problem."""
    return grid.map(np.log).mean(axis=1, skipna=False).map(np.exp)


def _baseline_times(study: Study, rows: pd.DataFrame, baseline: Baseline) -> "pd.Series[float]":
    designs = list(rows["design"].unique())
    baseline = study.first_design() if baseline is None else baseline
    if isinstance(baseline, str) and baseline in designs:
        return rows["problem"].map(rows[rows["design"] == baseline].set_index("problem")["time_us"])
    if isinstance(baseline, str):
        name, equals, value = baseline.partition("=")
        if not equals and not ("chip" in study.factors and baseline in set(study.factors["chip"])):
            raise InputError(f"there is no design '{baseline}'; there are: {', '.join(designs)}")
        baseline = {name: value} if equals else {"chip": baseline}
    factors = study.factors.loc[rows.index]
    wanted = {column_named(factors[study.of_design], name): _text(value) for name, value in baseline.items()}
    chosen = pd.Series(True, rows.index)
    for name, value in wanted.items():
        if value not in set(factors[name]):
            raise InputError(f"no row has {name}={value}; there are: {', '.join(factors[name].unique())}")
        chosen &= factors[name] == value
    # Each row meets the baseline that shares its other factors, as far as the baseline varies them.
    shared = [name for name in study.varied() if name not in wanted and factors[name][chosen].nunique() > 1]
    keys = [rows["problem"], *(factors[name] for name in shared)]
    return rows["time_us"].where(chosen).groupby(keys).transform("min")


def speedup(table: pd.DataFrame, baseline: Baseline = None) -> pd.DataFrame:
    """The baseline's time over each design's, with a column for each problem and, of several, their mean.

    The default baseline is the first design. With `{"chip": "910b2"}`, each row is held against the row of
    that chip whose other factors are the same.
    """
    study = Study(table)
    rows = study.best_rows()
    grid = study.grid(rows.assign(gain=_baseline_times(study, rows, baseline) / rows["time_us"]), "gain")
    if len(timed := grid.dropna(axis=1, how="all").columns) > 1:
        grid["geometric mean"] = _geometric_mean(grid[timed])
    return grid


def sensitivity(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each problem and factor, from rows that differ in that factor alone.

    `speedup` is from the level `low` to `high`: the least and the most of a number, else the slowest and the
    fastest. It is the geometric mean over `pairs` of rows, from `least` to `most`. `elasticity` is for
    numbers: 1 if speed grows in proportion, and 0 if it does not move.

    `schedule_loss` is the largest share by which more cores, memory or speed made an untuned row slower while
    its default schedule changed. Such a loss is the compiler's, and tuning can remove it.
    """
    study = Study(table)
    rows, factors = study.rows.dropna(subset="time_us"), study.factors.copy()
    if "extends" in rows and "chip" in factors:
        factors["chip"] = factors["chip"].where(study.rows["extends"].isna(), study.rows["extends"])
    varied = [name for name in study.of_design if factors[name].nunique() > 1]
    found = []
    for problem, own in rows.groupby("problem", sort=False):
        for name in varied:
            actual = "chip." + name.removeprefix("chip_set.")
            levels = own[actual].map(_text) if actual in own else factors.loc[own.index, name]
            held = _keys(factors.loc[own.index, [each for each in varied if each != name]])
            grid = own["time_us"].groupby([held, levels]).min().unstack()
            if effect := _effect(grid[grid.count(axis=1) > 1].dropna(axis=1, how="all")):
                loss = _schedule_loss(own, held, levels) if RESOURCE.fullmatch(name) else 0.0
                factor = name.removeprefix("chip_set.")
                found.append({"problem": problem, "factor": factor, **effect, "schedule_loss": loss})
    columns = ["problem", "factor", "low", "high", "speedup", "least", "most", "elasticity", "pairs"]
    return pd.DataFrame(found, columns=[*columns, "schedule_loss"])


def _schedule_loss(rows: pd.DataFrame, held: "pd.Series[int]", levels: "pd.Series[str]") -> float:
    """Over all levels, between rows with the same `held`."""
    if "settings" not in rows:
        return 0.0
    own = rows[["time_us", "settings"]].assign(held=held, level=pd.to_numeric(levels, errors="coerce"))
    own = own.dropna()
    if "tune" in rows:
        own = own[rows["tune"].map(_text).reindex(own.index) != "true"]
    pairs = own.merge(own, on="held", suffixes=("", "_less"))
    pairs = pairs[(pairs["level"] > pairs["level_less"]) & (pairs["settings"] != pairs["settings_less"])]
    loss = (pairs["time_us"] / pairs["time_us_less"]).max() - 1
    return float(loss) if loss > LEAST_LOSS else 0.0


def _effect(times: pd.DataFrame) -> dict[str, Any]:
    """`times` has a column for each level, and a row for each setting of the other factors."""
    if times.empty:
        return {}
    numbers = pd.to_numeric(times.columns.to_series(), errors="coerce")
    logs = times.map(np.log)
    order = numbers if numbers.notna().all() else -logs.sub(logs.mean(axis=1), axis=0).mean()
    levels = list(order.sort_values(kind="stable").index)
    # The two that lie furthest apart, of those that some rows share.
    ends = [(low, high) for at, low in enumerate(levels) for high in levels[:at:-1]]
    low, high = next(pair for pair in ends if times[list(pair)].notna().all(axis=1).any())
    gains = (times[low] / times[high]).dropna()
    gain = float(np.exp(np.log(gains).mean()))
    is_scale = numbers.notna().all() and numbers[low] > 0
    elasticity = np.log(gain) / np.log(numbers[high] / numbers[low]) if is_scale else np.nan
    figures = {"speedup": gain, "least": gains.min(), "most": gains.max(), "elasticity": elasticity}
    return {"low": low, "high": high, **figures, "pairs": len(gains)}


def pareto(table: pd.DataFrame, cost: Cost) -> pd.DataFrame:
    """A row for each design, cheapest first: `cost`, `time_us`, and whether it is `on_front`.

    Over several problems, the time is their geometric mean and the cost their mean. A design that lacks a
    time for one of them, or a cost, is not on the front. `low_us` and `high_us` are from the intervals.
    """
    study = Study(table)
    rows = study.best_rows()
    if isinstance(cost, str):
        costs = evaluate(cost, rows.drop(columns=["problem", "design"]))
    else:
        named = {str(name): float(value) for name, value in cost.items()}
        costs = rows["design"].map(named).fillna(rows.get("chip", rows["design"]).map(named)).astype(float)
    if costs[rows["time_us"].notna()].isna().all():
        raise InputError(
            f"no design with a time has a cost; the designs: {', '.join(rows['design'].unique())}"
        )
    timed = study.grid(rows, "time_us").dropna(axis=1, how="all").columns
    front = pd.DataFrame(
        {"cost": study.grid(rows.assign(cost=costs), "cost")[timed].mean(axis=1, skipna=False)}
    )
    for name, column in {
        "time_us": "time_us",
        "low_us": "interval_low_us",
        "high_us": "interval_high_us",
    }.items():
        if column in rows:
            front[name] = _geometric_mean(study.grid(rows, column)[timed].astype(float))
    front = front.sort_values(["cost", "time_us"], kind="stable")
    whole = front.dropna(subset=["cost", "time_us"])
    # Equals share their place.
    first = whole.drop_duplicates(["cost", "time_us"])
    leads = first["time_us"] < first["time_us"].cummin().shift(fill_value=np.inf)
    return front.assign(on_front=leads.reindex(whole.index).ffill().reindex(front.index).eq(True))
