"""The part of a page that shows the table of a sweep."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from . import designs, plot
from ._html import _figure, _note, _paragraph, _table

MOST_ROWS = 500
FIGURES = ["time_us", "interval_low_us", "interval_high_us", "bound_us", "bound_by", "bottleneck"]


def sweep_section(table: pd.DataFrame, cost: designs.Cost | None, against: designs.Baseline) -> str:
    return f'<div class="wrap">{"".join(_parts(table, cost, against))}</div>\n'


def _parts(table: pd.DataFrame, cost: designs.Cost | None, against: designs.Baseline) -> Iterator[str]:
    study = designs.Study(table)
    rows = study.rows
    timed = rows.dropna(subset="time_us")
    sources = " or ".join(map(str, timed["source"].dropna().unique())) if "source" in rows else ""
    yield _paragraph(
        f"{len(rows)} point(s): {rows['problem'].nunique()} problem(s) on "
        f"{rows['design'].nunique()} design(s). {len(timed)} have a {sources + ' ' if sources else ''}time."
    )
    if len(study.best_rows()) < len(rows):
        yield _note("Of several rows for one problem and design, the pictures show the fastest.")
    # These refuse a wrong cost or baseline, where a picture would only be left out.
    front = None if cost is None else designs.pareto(table, cost)
    gains = designs.speedup(table, against)
    if (gains.count() > 1).any():
        baseline = against if against is not None else study.first_design()
        if not isinstance(baseline, str):
            baseline = " ".join(f"{name}={value}" for name, value in baseline.items())
        yield _figure(partial(plot.speedup, table, against), f"Above 1 is faster than {baseline}.")
        yield _figure(
            partial(plot.sensitivity, table),
            "From one end of a factor's range to the other, between rows that differ in nothing else.",
        )
        if front is None:
            yield _note("For a Pareto front give a cost, as in --cost '4 * cube_cores + vector_cores'.")
    if cost is not None and front is not None:
        yield _figure(
            partial(plot.pareto, table, cost), "No design beats one on the front in both cost and time."
        )
        best = front[front["on_front"]].drop(columns="on_front").reset_index()
        yield _table(
            "On the front",
            best
            if best["cost"].abs().between(1, 1e9).all()
            else best.assign(cost=best["cost"].map("{:.4g}".format)),
            MOST_ROWS,
        )
    if "bottleneck" in rows:
        yield _figure(
            partial(plot.bottlenecks, table),
            "Pipes are means over the cores that ran. MTE2 loads, MTE1 feeds the multiplier M, V is the "
            "vector unit, FIX and MTE3 store, and S is the scalar unit.",
        )
    names = ["problem", "design"]
    yield _table("Points without a time", rows[rows["time_us"].isna()].filter([*names, "status", "message"]))
    points = timed.filter([*names, *FIGURES]).rename(columns=lambda name: name.removeprefix("interval_"))
    yield _table("Points", points, MOST_ROWS)
    if "command" in timed:
        commands = _table("From the experiment's folder", timed[[*names, "command"]], MOST_ROWS)
        yield f"<details><summary>The command that runs each point again</summary>{commands}</details>\n"
