"""Pictures of a sweep's table. `ptolab.plot` offers them."""

import re
import statistics
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, TwoSlopeNorm
from matplotlib.ticker import FuncFormatter, MaxNLocator

from . import designs
from ._drawing import BESIDE, IDLE, OTHER, PALETTE, _axes, _label, _titled
from .errors import InputError

#: Beyond so many rows or columns a picture shows a choice of them, and says so.
MOST_LINES, MOST_COLUMNS, MOST_NAMED = 40, 12, 16
#: Each has a column in microseconds.
WAITS = ("launch", "scheduling", "fetch")
IN_BYTES = re.compile(r"\b(capacity\.\w+|[\w.]*_bytes)\b")
USES = {
    "launch_share": "launch",
    "scheduling_share": "AICPU",
    "fetch_share": "fetch",
    "hbm_use": "HBM",
    "l2_use": "L2",
    **{f"cube.{pipe}": f"cube\n{pipe}" for pipe in ("S", "MTE2", "MTE1", "M", "FIX")},
    **{f"vector.{pipe}": f"vector\n{pipe}" for pipe in ("S", "MTE2", "V", "MTE3")},
}


def speedup(table: pd.DataFrame, baseline: designs.Baseline = None, *, ax: Axes | None = None) -> Axes:
    """Each design's speed over the baseline's: bars for one problem, and a grid for several."""
    grid = designs.speedup(table, baseline)
    title = f"Speed-up{_source(table)}"
    if len(grid) > MOST_LINES:
        title += f", the fastest {MOST_LINES} of {len(grid)} designs"
        grid = grid.loc[grid.iloc[:, -1].sort_values(ascending=False).index[:MOST_LINES]]
    if grid.shape[1] > MOST_COLUMNS:
        title += f", the first {MOST_COLUMNS - 1} of {grid.shape[1] - 1} problems"
        grid = grid.iloc[:, [*range(MOST_COLUMNS - 1), -1]]
    if grid.shape[1] > 1:
        reach = max(float(np.nanmax(np.abs(np.log2(grid.to_numpy())), initial=0)), 0.1) * 1.25
        shades = np.log2(grid.to_numpy())
        ax = _cells(ax, grid, shades, "{:.2f}", cmap="RdBu", norm=TwoSlopeNorm(0, -reach, reach))
        return _titled(ax, title)
    gains = grid.iloc[:, 0]
    ax = _lines(ax, list(grid.index), 5)
    bars = ax.barh(range(len(gains)), gains.fillna(0), color=PALETTE[0], height=0.65)
    texts = ["no time" if np.isnan(gain) else f"{gain:.2f}" for gain in gains]
    ax.bar_label(bars, texts, padding=3, fontsize=8, bbox={"color": "white", "pad": 0.5})
    ax.axvline(1, color="black", linewidth=0.8, zorder=1)
    ax.margins(x=0.12)
    ax.set_xlabel(_wrapped(f"speed over the baseline's, on {grid.columns[0]}", 60))
    return _titled(ax, title)


def sensitivity(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """What each factor gains from one end of its range to the other, with the others held."""
    rows = designs.sensitivity(table)
    if rows.empty:
        raise InputError("no two rows with a time differ in one factor alone")
    spans = [_span(*each) for each in rows[["factor", "low", "high"]].to_numpy()]
    rows = rows.assign(span=spans, size=np.abs(np.log(rows["speedup"])))
    order = list(rows.groupby("factor")["size"].max().sort_values(ascending=False).index)
    # A problem that lacks a time at one end has a range of its own, which stands at its bar.
    usual = rows.groupby("factor")["span"].agg(statistics.mode)
    problems = list(rows["problem"].unique())
    title = f"Sensitivity{_source(table)}"
    if len(problems) > len(PALETTE):
        title += f", the first {len(PALETTE)} of {len(problems)} problems"
        problems = problems[: len(PALETTE)]
    if len(order) > MOST_NAMED:
        title += f", the largest {MOST_NAMED}"
        order = order[:MOST_NAMED]
    names = [f"{factor}: {usual[factor]}" for factor in order]
    ax = _lines(ax, names, 5.5 + 2 * (len(problems) > 1), 0.16 * len(problems) + 0.14, below=0.3)
    height = 0.75 / len(problems)
    for at, problem in enumerate(problems):
        own = rows[(rows["problem"] == problem) & rows["factor"].isin(order)]
        places = own["factor"].map(order.index) + (at - (len(problems) - 1) / 2) * height
        ax.barh(places, own["speedup"] - 1, height, left=1, color=PALETTE[at], label=_wrapped(problem, 28))
        ax.hlines(places, own["least"], own["most"], color="black", linewidth=0.9)
        for place, row in zip(places, own.to_dict("records"), strict=True):
            text = f"{row['speedup']:.2f}" + "*" * (row["schedule_loss"] > 0)
            if row["span"] != usual[row["factor"]]:
                text += f" ({_label(row['span'] if len(row['span']) < 30 else 'another range')})"
            spot = (max(row["most"], 1), place)
            ax.annotate(text, spot, (3, 0), textcoords="offset points", va="center", fontsize=7)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.use_sticky_edges = False
    ax.margins(x=0.12)
    label = "speed-up; a line spans the other factors' settings"
    if (loss := rows[rows["factor"].isin(order) & rows["problem"].isin(problems)]["schedule_loss"].max()) > 0:
        label += f"\n* more of it loses up to {loss:.0%} by another default schedule;\ntuning can remove that"
    ax.set_xlabel(label)
    if len(problems) > 1:
        ax.legend(**BESIDE)
    return _titled(ax, title)


def pareto(table: pd.DataFrame, cost: designs.Cost, *, ax: Axes | None = None) -> Axes:
    """Time against cost. The designs that nothing beats in both are numbered, and joined."""
    every = designs.pareto(table, cost)
    points = every.dropna(subset=["cost", "time_us"])
    if points.empty:
        raise InputError("no design has both a cost and a time for every problem")
    front, rest = points[points["on_front"]], points[~points["on_front"]]
    places = front.reset_index().groupby(["cost", "time_us"])["design"].agg(list).reset_index()
    named = places if len(places) <= MOST_NAMED else _spread_out(places)
    labels = [
        _wrapped(f"{at + 1}: {names[0]}" + f" and {len(names) - 1} more" * (len(names) > 1), 38)
        for at, names in enumerate(named["design"])
    ]
    lines = sum(label.count("\n") + 1.4 for label in labels)
    ax = _axes(ax, 9.5, max(4.4, 1.2 + 0.17 * lines))
    if "low_us" in front and front["low_us"].notna().any():
        spans = front["cost"], front["low_us"], front["high_us"]
        ax.vlines(*spans, color=IDLE, linewidth=3, zorder=0, label="90% interval")
    if not rest.empty:
        ax.scatter(rest["cost"], rest["time_us"], s=22, color=OTHER, label=f"{len(rest)} beaten in both")
    ax.step(front["cost"], front["time_us"], where="post", color=PALETTE[0], marker="o", label="the front")
    for at, (label, x, y) in enumerate(zip(labels, named["cost"], named["time_us"], strict=True)):
        # Nothing lies below and to the left of the front.
        ax.annotate(str(at + 1), (x, y), (-4, -4), textcoords="offset points", ha="right", va="top")
        ax.plot([], [], " ", label=label)
    several = designs.Study(table).rows.dropna(subset="time_us")["problem"].nunique() > 1
    ax.set(xlabel=_wrapped(cost if isinstance(cost, str) else "cost", 70))
    ax.set(ylabel="geometric mean of the times (µs)" if several else "time (µs)")
    ax.margins(0.07)
    ax.xaxis.set_major_locator(MaxNLocator(6))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    ax.legend(**BESIDE)
    missing = len(every) - len(points)
    return _titled(
        ax,
        f"Pareto front{_source(table)}"
        + f"; {missing} left out for lack of a time or a cost" * (missing > 0),
    )


def busy_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `bottlenecks`: each problem's together, and otherwise in the table's order."""
    rows = designs.Study(table).best_rows().dropna(subset="time_us")
    return rows.iloc[np.argsort(pd.factorize(rows["problem"])[0], kind="stable")]


def bottlenecks(table: pd.DataFrame, *, start: int = 0, ax: Axes | None = None) -> Axes:
    """The share of each row's time that goes to the launch and other waits, the memories and each pipe.

    It shows 40 rows, after the first `start`.
    """
    rows = busy_rows(table)
    if not 0 <= start < len(rows):
        raise InputError(f"start must be from 0 to {len(rows) - 1}, but is {start}")
    return busy_picture(rows, range(start, min(start + MOST_LINES, len(rows))), ax)


def busy_picture(every: pd.DataFrame, shown: range, ax: Axes | None = None) -> Axes:
    if "bottleneck" not in every or every["bottleneck"].isna().all():
        raise InputError("the table has no pipe use; a sweep on the simulator gives it")
    title = f"Busy per cent of the time{_source(every)}"
    if len(shown) < len(every):
        title += f", rows {shown.start + 1} to {shown.stop} of {len(every)}"
    every = every.assign(
        **{f"{each}_share": every.get(f"{each}_us", np.nan) / every["time_us"] for each in WAITS}
    )
    rows = every.iloc[shown.start : shown.stop]
    grid = 100 * rows[every.filter(list(USES)).dropna(axis=1, how="all").columns].astype(float)
    columns = list(grid.columns)
    varied = [name for name in ("problem", "design") if every[name].nunique() > 1] or ["design"]
    grid = grid.set_axis([", ".join(each) for each in rows[varied].to_numpy()]).rename(columns=USES)
    ax = _cells(ax, grid, grid.to_numpy(), "{:.0f}", cmap="Blues", norm=Normalize(0, 130), width=0.55)
    column_of = {each: f"{each}_share" for each in WAITS} | {"HBM": "hbm_use", "L2": "l2_use"}
    for at, name in enumerate(rows["bottleneck"]):
        if (column := column_of.get(name, name)) in columns:
            left = columns.index(column) - 0.47
            ax.broken_barh([(left, 0.94)], (at - 0.45, 0.9), facecolor="none", edgecolor=PALETTE[3], lw=2)
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5), xlabel="the bottleneck is framed")
    return _titled(ax, title)


def _spread_out(places: pd.DataFrame) -> pd.DataFrame:
    """Some points of a long front, at about equal distances along it."""
    both = places[["cost", "time_us"]]
    along = (both.diff().abs() / (both.max() - both.min())).sum(axis=1).cumsum().to_numpy()
    nearest = np.abs(along[:, None] - np.linspace(0, along[-1], MOST_NAMED * 3 // 4)).argmin(axis=0)
    return places.iloc[np.unique(nearest)]


def _source(table: pd.DataFrame) -> str:
    sources = table["source"].dropna().unique() if "source" in table else []
    return f" ({_label(' or '.join(map(str, sources)))})" if len(sources) else ""


def _sizes(*levels: str) -> list[str]:
    """Numbers of bytes, all in the largest unit that leaves each one whole."""
    for unit, size in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if all(level.isdecimal() and int(level) % size == 0 for level in levels):
            return [f"{int(level) // size} {unit}" for level in levels]
    return list(levels)


def _span(factor: str, low: str, high: str) -> str:
    return " → ".join(_sizes(low, high) if IN_BYTES.fullmatch(factor) else (low, high))


def _wrapped(text: str, width: int) -> str:
    """At most four lines. Names often differ only at their ends, so the middle is what is left out."""
    text = re.sub(
        IN_BYTES.pattern + r"=(\d+)\b", lambda size: f"{size[1]}={_sizes(size[2])[0].replace(' ', '')}", text
    )
    if len(text) > 3 * width:
        text = f"{text[: 3 * width // 2]}…{text[-3 * width // 2 :]}"
    return "\n".join(_label(line + " ").rstrip() for line in textwrap.wrap(text, width))


def _lines(ax: Axes | None, names: list[str], width: float, least: float = 0, below: float = 0) -> Axes:
    """Axes with a line for each name, `width` inches wide beside the names."""
    labels = [_wrapped(name, 44) for name in names]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    pitch = max(least, 0.1 + 0.16 * max(label.count("\n") + 1 for label in labels))
    ax = _axes(ax, width + 0.5 + 0.08 * longest, 1.2 + below + pitch * len(labels))
    ax.set_yticks(range(len(labels)), labels, fontsize=9)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    return ax


def _cells(
    ax: Axes | None, grid: pd.DataFrame, shades: Any, form: str, width: float = 0.95, **colours: Any
) -> Axes:
    heads = [name if "\n" in name else _wrapped(name, 13 if len(name) < 40 else 30) for name in grid.columns]
    upright = max(len(line) for head in heads for line in head.split("\n")) > 13
    below = 2 if upright else 0.15 * max(head.count("\n") for head in heads)
    ax = _lines(ax, list(grid.index), max(4.5, width * len(heads)), below=below)
    ax.imshow(shades, aspect="auto", **colours)
    for (row, column), value in np.ndenumerate(grid.to_numpy()):
        is_dark = abs(shades[row, column]) > 0.62 * colours["norm"].vmax
        text = "–" if np.isnan(value) else form.format(value)
        ax.text(
            column, row, text, ha="center", va="center", fontsize=8, color="white" if is_dark else "black"
        )
    ax.set_xticks(range(len(heads)), heads, fontsize=8, rotation=90 * upright)
    ax.tick_params(length=0, labeltop=len(grid) > MOST_NAMED and not upright)
    ax.spines[:].set_visible(False)
    return ax
