"""Pictures of results. Each function draws on `ax`, or on a new pyplot figure, and returns the axes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, cast

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ._design_plots import bottlenecks as bottlenecks
from ._design_plots import pareto as pareto
from ._design_plots import sensitivity as sensitivity
from ._design_plots import speedup as speedup
from ._drawing import BESIDE, IDLE, OTHER, PALETTE, _axes, _label, _titled
from .errors import InputError
from .results import Comparison, Replay, Run, Tuning

Window: TypeAlias = tuple[float, float]
#: Left, right, bottom, top.
Box: TypeAlias = tuple[float, float, float, float]

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness. In data-flow order.
PIPE_COLOURS = {
    "MTE2": "#0072B2",
    "MTE1": "#56B4E9",
    "M": "#D55E00",
    "V": "#E69F00",
    "FIX": "#CC79A7",
    "MTE3": "#009E73",
    "S": "#555555",
}
PIPE_JOBS = {
    "MTE2": "load",
    "MTE1": "L1 to L0",
    "M": "multiply",
    "V": "vector",
    "FIX": "drain",
    "MTE3": "store",
    "S": "scalar",
}
ROLES = {"fit": "fitted to", "score": "not fitted to", "show": "not scored"}
#: Beyond this many on one core, instructions would be thinner than a pixel or two.
MOST_INSTRUCTIONS = 400


def timeline(
    run: Run | pd.DataFrame,
    *,
    cores: Sequence[int] | None = None,
    window: Window | None = None,
    ax: Axes | None = None,
) -> Axes:
    """What each pipe does when. By default the first core of each kind, for as long as stays legible."""
    events, window, title = _excerpt(run, cores, window)
    work = events[events["category"] == "work"]
    lanes = [
        (core, kind, pipe)
        for core, kind in work[["core", "kind"]].drop_duplicates().to_numpy()
        for pipe in PIPE_COLOURS
        if ((work["core"] == core) & (work["pipe"] == pipe) & (work["end_us"] > work["start_us"])).any()
    ]
    ax = _time_axes(ax, 1 + 0.36 * len(lanes))
    for at, (core, _, pipe) in enumerate(lanes):
        lane = events[(events["core"] == core) & (events["pipe"] == pipe)]
        busy, stalled = lane[lane["category"] == "work"], lane[lane["category"] == "stall"]
        _boxes(ax, _spans(stalled, "start_us", "end_us", at, 0.12), IDLE)
        _boxes(ax, _spans(busy, "end_us", "done_us", at, 0.38), _paler(PIPE_COLOURS[pipe]))
        _boxes(ax, _spans(busy, "start_us", "end_us", at, 0.38), PIPE_COLOURS[pipe], edges=True)
    ax.set_yticks(
        range(len(lanes)), [f"{kind} {core}: {pipe} ({PIPE_JOBS[pipe]})" for core, kind, pipe in lanes]
    )
    ax.set(xlim=window, ylim=(len(lanes) - 0.4, -0.6), xlabel="simulated time (µs)")
    _legend(ax, {"working": "#555555", "finishing": _paler("#555555"), "waiting": IDLE})
    return _titled(ax, f"Pipes{title}")


def memories_of(run: Run | pd.DataFrame) -> list[str]:
    """The on-chip memories that a run writes, in the order of their first use."""
    events = _events(run).sort_values("start_us", kind="stable")
    return list(dict.fromkeys(memory for tiles in events["writes"] for memory, _, _ in tiles))


def memory_map(
    run: Run | pd.DataFrame,
    memory: str | None = None,
    *,
    core: int | None = None,
    window: Window | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Which bytes of one on-chip memory, such as "UB", are written, read or waiting to be read, over time."""
    events, memories = _events(run), memories_of(run)
    memory = memory or next(iter(memories), "")
    users = events["core"][[any(tile[0] == memory for tile in tiles) for tiles in events["writes"]]]
    if users.empty:
        raise InputError(
            f"the run writes nothing to '{memory}'; it uses: {', '.join(memories) or 'no memory'}"
        )
    core = int(users.min()) if core is None else core
    _, window, title = _excerpt(events, [core], window)
    work = events[(events["core"] == core) & (events["category"] == "work")]
    ax = _time_axes(ax, 2.8)
    _boxes(ax, _live_ranges(work, memory), IDLE)
    legend = {}
    for use, verb in (("reads", "read"), ("writes", "written")):
        for pipe, colour in PIPE_COLOURS.items():
            rows = work[(work["pipe"] == pipe) & (work["start_us"] < window[1])]
            boxes = [
                (start, done, begin / 1024, end / 1024)
                for start, done, tiles in rows[["start_us", "done_us", use]].to_numpy()
                for name, begin, end in tiles
                if name == memory
            ]
            if boxes:
                legend[f"{verb} by {pipe}"] = colour if use == "writes" else _paler(colour)
                _boxes(ax, boxes, legend[f"{verb} by {pipe}"], edges=True)
    ax.autoscale_view()
    ax.set(xlim=window, ylim=(0, None), xlabel="simulated time (µs)", ylabel="address (KiB)")
    _legend(ax, {**legend, "live": IDLE})
    return _titled(ax, f"{memory} of core {core}{title}")


def simulated_against_measured(comparison: Comparison | pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """A point for each row with `simulated_us` and `measured_us`, coloured by `role` if there is one.

    Times that span more than 30 to 1 would hide every error, so then the ratio is drawn upwards.
    """
    rows = comparison.rows if isinstance(comparison, Comparison) else comparison
    about = comparison.report if isinstance(comparison, Comparison) else {}
    _require(rows, "simulated_us", "measured_us")
    # The other side may be a stand-in or a second simulation, which no label may call measured.
    other = about.get("measured_source", "measured")
    other = "reference" if other == "unstated" else other
    measured, simulated = rows["measured_us"], rows["simulated_us"]
    as_ratio = measured.max() > 30 * measured.min()
    spanned = measured if as_ratio else pd.concat([measured, simulated])
    ends = np.array([spanned[spanned > 0].min() / 1.3, spanned.max() * 1.3])
    exact, heights = (np.ones(2), simulated / measured) if as_ratio else (ends, simulated)
    ax = _axes(ax, 8.5, 4.2)
    ax.fill_between(ends, exact * 0.9, exact * 1.1, color=IDLE, linewidth=0, label="within 10%")
    ax.plot(ends, exact, color=OTHER, linewidth=0.8)
    roles = rows["role"].replace(ROLES) if "role" in rows else pd.Series("rows", rows.index)
    for at, role in enumerate(sorted(roles.unique())):
        chosen = (roles == role).to_numpy()
        error = (simulated / measured - 1)[chosen].abs().mean()
        label = f"{chosen.sum()} {role},\nmean error {error:.1%}"
        x, y, colour = measured[chosen], heights[chosen], PALETTE[at % len(PALETTE)]
        ax.scatter(x, y, s=22, color=colour, alpha=0.8, linewidths=0, label=label, zorder=3)
    ax.set(xlim=ends, xlabel=f"{other} time (µs)")
    if as_ratio:
        low, high = heights[heights > 0].min() / 1.1, heights.max() * 1.1
        ax.set(ylim=(min(0.8, low), max(1.25, high)), ylabel=f"simulated over {other}")
    else:
        ax.set(ylim=ends, ylabel="simulated time (µs)")
    _log_axes(ax)
    ax.legend(**BESIDE)
    return _titled(ax, f"Simulated against {other}")


def tiling_heat_map(
    tuning: Tuning | pd.DataFrame, x: str | None = None, y: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """The best `time_us` for each pair of values of two choices: by default, those with the most values."""
    rows = tuning.candidates if isinstance(tuning, Tuning) else tuning
    names = tuning.choice_names if isinstance(tuning, Tuning) else []
    spare = sorted((name for name in names if name not in (x, y)), key=lambda name: -rows[name].nunique())
    if len(spare) < [x, y].count(None):
        raise InputError("a heat map needs the names of two columns, as x and y")
    x = x or spare.pop(0)
    y = y or spare.pop(0)
    _require(rows, x, y, "time_us")
    grid = rows.groupby([y, x], sort=False)["time_us"].min().unstack()
    grid = grid.reindex(index=_in_order(grid.index), columns=_in_order(grid.columns))
    times = grid.to_numpy(dtype=float)
    best = np.nanmin(times)
    ax = _axes(ax, max(5.5, 2.4 + 0.62 * times.shape[1]), max(2.8, 1.4 + 0.42 * times.shape[0]))
    norm = LogNorm(1, max(1.05, min(np.nanmax(times) / best, 4)))
    image = ax.imshow(times / best, cmap="viridis_r", norm=norm, origin="lower", aspect="auto")
    for row, column in np.argwhere(~np.isnan(times)):
        time = times[row, column]
        ink = "black" if norm(time / best) < 0.45 else "white"
        digits = f"{time:.0f}" if time >= 1000 else f"{time:.4g}"
        ax.text(column, row, digits, ha="center", va="center", color=ink, fontsize=8)
        if time == best:
            ax.add_patch(
                Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, linewidth=2, clip_on=False, zorder=3)
            )
    ax.set_xticks(range(times.shape[1]), map(_label, grid.columns))
    ax.set_yticks(range(times.shape[0]), map(_label, grid.index))
    ax.set(xlabel=x, ylabel=y)
    bar = ax.figure.colorbar(image, ax=ax, label="time over the best", extend="max")
    bar.minorticks_off()
    ticks = np.geomspace(1, norm.vmax or 1, 4)
    bar.set_ticks(list(ticks), labels=[f"{tick:.2f}" for tick in ticks])
    source = " or ".join(rows["source"].dropna().unique()) + " " if "source" in rows else ""
    return _titled(ax, f"Best {source}time (µs); blank was not run")


def roofline(runs: Run | Mapping[str, Run], *, ax: Axes | None = None) -> Axes:
    """Both axes are relative to each run's own chip and arithmetic units, so all share one roof."""
    named = {str(runs.report["kernel"]): runs} if isinstance(runs, Run) else runs
    points = {}
    for name, run in named.items():
        bounds = run.report.get("roofline", {})
        if not bounds.get("compute_us"):
            raise InputError(f"{name} has no simulated arithmetic, so it has no place on a roofline")
        intensity = bounds["compute_us"] / bounds["memory_us"] if bounds["memory_us"] else np.inf
        points[name] = intensity, bounds["compute_us"] / run.time_us
    finite = [intensity for intensity, _ in points.values() if intensity < np.inf]
    left, right = min([0.1, *finite]) / 3, max([3, *finite]) * 3
    ax = _axes(ax, 8.5, 3.8)
    ax.plot([left, 1, right], [left, 1, 1], color="black", linewidth=1.2)
    ax.annotate("bound by HBM", (1, 1), (-14, 2), textcoords="offset points", ha="right", color="#555555")
    ax.annotate("bound by arithmetic", (1, 1), (4, 4), textcoords="offset points", color="#555555")
    for at, (name, (intensity, share)) in enumerate(points.items()):
        label = f"{_label(name)}: {share / min(intensity, 1):.0%} of the roof"
        marker = "osD^"[at // len(PALETTE) % 4] if intensity < np.inf else ">"
        x, colour = min(intensity, right), PALETTE[at % len(PALETTE)]
        ax.scatter(x, share, color=colour, marker=marker, label=label, zorder=3, clip_on=False)
    ax.set(xlim=(left, right), ylim=(min([left, *(share / 2 for _, share in points.values())]), 2))
    ax.set(xlabel="arithmetic intensity over the chip's balance point", ylabel="share of peak arithmetic")
    _log_axes(ax)
    ax.legend(**BESIDE)
    return _titled(ax, "Roofline (simulated)")


def swimlane(result: Replay | Run, *, window: Window | None = None, ax: Axes | None = None) -> Axes:
    """A lane for each AICPU thread, and one for each core with its blocks coloured by kernel."""
    blocks, phases = result.blocks, result.phases
    if blocks.empty:
        raise InputError("this needs a replay, or a run of several tasks, with --timeline (trace=True)")
    window = window or (min(0, blocks["dispatch_us"].min()), blocks["seen_us"].max())
    ax = _axes(ax, 10, 6)
    cores = blocks[["kind", "core"]].drop_duplicates().sort_values("core")
    lane = blocks["core"].map({core: at for at, core in enumerate(cores["core"])})
    busiest = (blocks["end_us"] - blocks["start_us"]).groupby(blocks["kernel"]).sum().nlargest(len(PALETTE))
    legend = dict(zip(map(str, busiest.index), PALETTE, strict=False))
    for kernel, rows in blocks.assign(low=lane - 0.45, high=lane + 0.45).groupby("kernel"):
        _boxes(ax, rows[["start_us", "end_us", "low", "high"]].to_numpy(), legend.get(str(kernel), OTHER))
    if blocks["kernel"].nunique() > len(legend):
        legend["other kernels"] = OTHER
    ticks = {}
    for kind, rows in cores.reset_index(drop=True).groupby("kind"):
        ticks[float(np.mean(rows.index))] = f"{len(rows)} {kind}\ncore{'s' * (len(rows) > 1)} used"
        ax.axhline(rows.index.min() - 0.5, color=OTHER, linewidth=0.6)
    height = max(1, len(cores) / 22)
    threads = _in_order(phases["thread"].unique()) if not phases.empty else []
    for at, thread in enumerate(threads):
        middle = -0.5 - height * (len(threads) - at - 0.4)
        rows = phases[phases["thread"] == thread]
        ticks[middle] = "orchestrator" if (rows["kind"] == "submit").any() else f"scheduler {thread}"
        _boxes(ax, _spans(rows, "start_us", "end_us", middle, height * 0.38), "black")
        legend["AICPU busy"] = "black"
    ax.set_yticks(list(ticks), ticks.values())
    top = -0.5 - height * (len(threads) + 0.2)
    ax.set(xlim=window, ylim=(len(cores) - 0.5, top), xlabel="simulated time (µs)")
    _legend(ax, legend)
    return _titled(ax, "AICPU threads and cores")


def _events(run: Run | pd.DataFrame) -> pd.DataFrame:
    events = run.trace if isinstance(run, Run) else run
    if events is None:
        raise InputError("this picture needs a run with trace=True")
    if not (events["category"] == "work").any():
        raise InputError("the run executed no instruction, so there is nothing to draw")
    return events


def _excerpt(
    run: Run | pd.DataFrame, cores: Sequence[int] | None, window: Window | None
) -> tuple[pd.DataFrame, Window, str]:
    """The events to draw, their window, and words for the title if that is not the whole run."""
    events = _events(run)
    if cores is None:
        cores = events[events["category"] == "work"].groupby("kind")["core"].min().tolist()
    events = events[events["core"].isin(cores)]
    work = events[events["category"] == "work"]
    if work.empty:
        raise InputError(f"the trace has no instruction on core {', '.join(map(str, cores))}")
    end, title = float(work["done_us"].max()), ""
    if window is None:
        beyond = work[work.groupby("core").cumcount() == MOST_INSTRUCTIONS]["start_us"]
        window = 0, (end if beyond.empty else float(beyond.min())) or 1
        title = "" if beyond.empty else f", the first {window[1]:.3g} of {end:.4g} µs"
    return events[(events["done_us"] >= window[0]) & (events["start_us"] <= window[1])], window, title


def _live_ranges(work: pd.DataFrame, memory: str) -> list[Box]:
    """From each write to the last read of its bytes."""
    ranges: list[list[float]] = []
    latest: dict[tuple[int, int], list[float]] = {}
    for start, done, reads, writes in work[["start_us", "done_us", "reads", "writes"]].to_numpy():
        for name, begin, end in reads:
            for (first, last), box in latest.items():
                if name == memory and first < end and begin < last:
                    box[1] = max(box[1], done)
        for name, begin, end in writes:
            if name == memory:
                latest = {span: box for span, box in latest.items() if span[0] < begin or span[1] > end}
                latest[begin, end] = [start, done, begin / 1024, end / 1024]
                ranges.append(latest[begin, end])
    return [(left, right, bottom, top) for left, right, bottom, top in ranges]


def _spans(rows: pd.DataFrame, start: str, end: str, middle: float, reach: float) -> list[Box]:
    return [(left, right, middle - reach, middle + reach) for left, right in rows[[start, end]].to_numpy()]


def _boxes(ax: Axes, boxes: Iterable[Box], colour: str, *, edges: bool = False) -> None:
    corners = [[(left, low), (left, high), (right, high), (right, low)] for left, right, low, high in boxes]
    # An edge of the box's own colour keeps the thinnest ones visible.
    edge = _mixed(colour, 0, 0.3) if edges else colour
    ax.add_collection(PolyCollection(corners, facecolors=colour, edgecolors=edge, linewidths=0.3))


def _mixed(colour: str, grey: float, share: float) -> str:
    red, green, blue = (part + (grey - part) * share for part in mpl.colors.to_rgb(colour))
    return mpl.colors.to_hex((red, green, blue))


def _paler(colour: str) -> str:
    return _mixed(colour, 1, 0.55)


def _time_axes(ax: Axes | None, height: float) -> Axes:
    """New ones have fixed margins, so that pictures of one run line up."""
    if ax is None:
        ax = _axes(None, 9.6, height)
        figure = cast(Figure, ax.figure)
        figure.set_layout_engine("none")
        ax.set_position((0.21, 0.5 / height, 0.63, 1 - 0.8 / height))
    return _axes(ax, 0, 0)


def _log_axes(ax: Axes) -> None:
    ax.set(xscale="log", yscale="log")
    for axis in (ax.xaxis, ax.yaxis):
        low, high = axis.get_view_interval()
        fine = (1, 1.1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9) if high < 3 * low else (1, 1.5, 2, 3, 5, 7)
        steps = (1,) if high > 300 * low else (1, 2, 5) if high > 8 * low else fine
        axis.set_major_locator(LogLocator(subs=steps))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_minor_formatter(NullFormatter())


def _legend(ax: Axes, colours: Mapping[str, str]) -> None:
    handles = [Patch(color=colour) for colour in colours.values()]
    ax.legend(handles, map(_label, colours), **BESIDE)


def _in_order(values: Iterable[Any]) -> list[Any]:
    return sorted(values, key=lambda value: (isinstance(value, str), value))


def _require(rows: pd.DataFrame, *columns: str) -> None:
    for column in columns:
        if column not in rows:
            raise InputError(
                f"the table has no column '{column}'; it has: {', '.join(map(str, rows.columns))}"
            )
    if rows[list(columns)].dropna().empty:
        raise InputError(f"the table has no row with {' and '.join(columns)}")
