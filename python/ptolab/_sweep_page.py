"""The part of a page that shows the table of a sweep."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from . import designs, plot
from ._design_plots import MOST_LINES, busy_picture, busy_rows
from ._html import _figure, _note, _paragraph, _table

MOST_ROWS, MOST_BUSY_PICTURES = 500, 6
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
        losses = designs.sensitivity(table).query("schedule_loss > 0")
        if not losses.empty:
            yield _note(
                "At a star, more of the factor made an untuned row slower, and its default schedule changed. "
                "That loss is the compiler's choice and not the chip's: sweep with tune = true to remove it."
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
        yield from _busy_parts(table, gains)
    names = ["problem", "design"]
    yield _table("Points without a time", rows[rows["time_us"].isna()].filter([*names, "status", "message"]))
    points = timed.filter([*names, *FIGURES]).rename(columns=lambda name: name.removeprefix("interval_"))
    yield _table("Points", points, MOST_ROWS)
    if "command" in timed:
        commands = _table("From the experiment's folder", timed[[*names, "command"]], MOST_ROWS)
        yield f"<details><summary>The command that runs each point again</summary>{commands}</details>\n"


def _busy_parts(table: pd.DataFrame, gains: pd.DataFrame) -> Iterator[str]:
    rows, most = busy_rows(table), MOST_BUSY_PICTURES * MOST_LINES
    if len(rows) > most:
        # The baseline's rows are those whose speed-up is exactly 1.
        keys = zip(rows["design"], rows["problem"], strict=True)
        kept = pd.Series([gains.at[key] != 1 for key in keys]).sort_values(kind="stable").index[:most]
        yield _note(
            f"The busy shares are of {most} of {len(rows)} rows: the baseline's, and then the first of the "
            "others, problem by problem. The sweep's table has those of every row."
        )
        rows = rows.iloc[sorted(kept)]
    step = math.ceil(len(rows) / math.ceil(len(rows) / MOST_LINES))
    for start in range(0, len(rows), step):
        yield _figure(
            partial(busy_picture, rows, range(start, min(start + step, len(rows)))),
            "AICPU is its scheduling on the critical path, and fetch the wait for code. Pipes are means "
            "over the cores that ran. MTE2 loads, MTE1 feeds the multiplier M, V is the vector unit, FIX "
            "and MTE3 store, and S is the scalar unit.",
        )
