"""One self-contained HTML page of results. `ptolab report` runs this module on files that it has prepared."""

import html
import json
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd

from . import plot
from ._html import _figure, _note, _paragraph, _table
from ._sweep_page import sweep_section
from .designs import Baseline, Cost
from .errors import InputError
from .results import Advice, Comparison, Replay, Result, Run, Tuning
from .traces import read_trace

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h2 { border-top: 1px solid #ccc; margin-top: 2.5rem; padding-top: 1rem; overflow-wrap: anywhere }
h3 { font-size: 1rem; margin: 1.2rem 0 .3rem }
nav a { margin-right: 1.2rem; display: inline-block }
figure { margin: 1.2rem 0 } img { max-width: 100%; height: auto }
figcaption, .note { color: #555; font-size: .9rem }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .9rem }
th, td { padding: .15rem .7rem; border-bottom: 1px solid #e4e4e4; text-align: left; white-space: nowrap }
.number { text-align: right }
.wrap td { white-space: normal; overflow-wrap: anywhere; min-width: 6rem; vertical-align: top }
.wrap td.number { white-space: nowrap; min-width: 0 }
summary { cursor: pointer; margin-top: 1.2rem } p { overflow-wrap: anywhere }
"""
MALFORMED = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    StopIteration,
)


def report(
    *results: Result | pd.DataFrame,
    title: str = "ptolab report",
    cost: Cost | None = None,
    against: Baseline = None,
) -> str:
    """The page for runs, tunings, comparisons, replays and tables.

    Runs with `trace=True` get the most pictures. A sweep's table gets a Pareto front of its time and
    `cost`, and speed-ups `against` a baseline.
    """
    with mpl.rc_context({"text.usetex": False}):
        shown = [_tuning_in(each) if isinstance(each, pd.DataFrame) else each for each in results]
        sections = [
            ("Sweep", sweep_section(each, cost, against))
            if isinstance(each, pd.DataFrame)
            else _section(each)
            for each in shown
        ]
        runs = [result for result in results if isinstance(result, Run)]
        if placed := [run for run in runs if run.report.get("roofline", {}).get("compute_us")]:
            last = max(at for at, result in enumerate(results) if isinstance(result, Run))
            sections.insert(last + 1, ("Roofline", _roofline(placed)))
    links = "".join(f'<a href="#s{at}">{html.escape(name)}</a> ' for at, (name, _) in enumerate(sections))
    body = "".join(
        f'<h2 id="s{at}">{html.escape(name)}</h2>\n{text}' for at, (name, text) in enumerate(sections)
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"<title>{html.escape(title)}</title><style>{STYLE}</style></head>\n"
        f"<body><h1>{html.escape(title)}</h1><nav>{links}</nav>\n{body}</body></html>\n"
    )


def _tuning_in(table: pd.DataFrame) -> Tuning | pd.DataFrame:
    """The candidates of one search on one chip are a tuning. Any other table stays as it is."""
    if "set_flag_sites" not in table or "time_us" not in table or table.filter(["chip"]).nunique().max() > 1:
        return table
    if ("rank" in table and table["rank"].dropna().duplicated().any()) or table.index.has_duplicates:
        return table
    rows = table.dropna(subset="time_us").sort_values("time_us")
    # `tune -o` has the knobs in one cell, and `Tuning.candidates` in a column each.
    first = [str(name) for name in rows.columns[: rows.columns.get_indexer(pd.Index(["file"]))[0]]]
    names = [
        name
        for name in dict.fromkeys([*first, "sync", "memory", "buffers"])
        if name not in ("format_version", "rank")
    ]
    candidates = [
        {"source": "unstated"}
        | {key: row[key] for key in ("file", "time_us", "source") if key in row}
        | {"choices": {name: row[name] for name in names if name in row} | _knobs_in(row.get("settings"))}
        for row in rows.to_dict("records")
    ]
    return Tuning(
        {"path": next((row.get("file") for row in candidates), None) or "a table", "candidates": candidates}
    )


def _knobs_in(settings: object) -> dict[str, str]:
    words = settings.split() if isinstance(settings, str) else []
    return {name: value for name, _, value in (word.partition("=") for word in words)}


def _section(result: Result) -> tuple[str, str]:
    about = getattr(result, "report", {})
    if isinstance(result, Run):
        return f"Run of {about['kernel']}", "".join(_run(result))
    if isinstance(result, Advice):
        return f"Advice on {about.get('kernel') or Path(about['file']).name}", "".join(_advice(result))
    if isinstance(result, Tuning):
        return f"Tuning of {Path(about.get('kernel') or about['path']).name}", "".join(_tuning(result))
    if isinstance(result, Comparison):
        return "Accuracy", "".join(_comparison(result))
    if isinstance(result, Replay):
        return "Task graph", "".join(_replay(result))
    raise TypeError(
        f"a report shows runs, tunings, comparisons, replays and tables, not a {type(result).__name__}"
    )


def _run(run: Run) -> Iterator[str]:
    about = run.report
    size = f"as {about['tasks']} tasks" if about.get("tasks", 1) > 1 else f"with {about['blocks']} block(s)"
    yield _paragraph(
        f"{run.time_us:.3f} µs {run.source} on {about['chip']}, {size}; "
        f"{'checked' if about['checked'] else 'not checked'}."
        + (f" The launch takes {about['launch_us']:.2f} µs of that." if about.get("launch_us") else "")
    )
    settings = about["choices"] | {name: about[name] for name in ("launch", "l2") if name in about}
    yield _note(" ".join(f"{name}={value}" for name, value in settings.items()))
    yield _note(about.get("assumed", ""))
    yield from _values(about)
    if "timeline" in about:
        yield _swimlane(run)
    if run.trace is not None:
        yield _figure(
            partial(plot.timeline, run),
            "Each pipe of one core. Work in several lanes at once is overlap; a thin line is a wait.",
        )
        for memory in plot.memories_of(run) if (run.trace["category"] == "work").any() else []:
            yield _figure(partial(plot.memory_map, run, memory), f"Which bytes of {memory} are in use when.")
    if not run.pipes.empty:
        busy = run.pipes[run.pipes["busy_us"] > 0]
        stalls = busy.filter(like="stalled_us.").rename(columns=lambda name: name.partition(".")[2])
        waits = [f"{row.idxmax()}, {row.max():.2f} µs" if row.any() else "" for _, row in stalls.iterrows()]
        yield _table("Pipes", busy[["core", "pipe", "busy_us", "ratio"]].assign(**{"longest stall": waits}))
    yield _table("Loops", run.loops)
    yield _table("Critical path", _with_callers(run.critical_path))


def _values(about: dict[str, Any]) -> Iterator[str]:
    verdicts = [*about.get("expected", []), *about.get("non_finite", [])]
    prints = about.get("prints", [])
    if verdicts or prints:
        yield "<h3>Values</h3>\n"
    for verdict in verdicts:
        yield _paragraph(verdict["message"] + ".")
    if verdicts and "inner_values" in about:
        yield _note("Inner values come from a second run. The time is that of the unchanged graph.")
    if prints:
        yield f'<pre class="table">{html.escape("".join(each["text"] for each in prints))}</pre>\n'
    if about.get("prints_omitted"):
        yield _note(f"{about['prints_omitted']} more print(s) are not shown (--max-prints).")


def _with_callers(steps: pd.DataFrame) -> pd.DataFrame:
    if "calls" not in steps:
        return steps
    callers = [
        ", ".join(f"{Path(call['file']).name}:{call['line']}" for call in calls)
        if isinstance(calls, list)
        else ""
        for calls in steps["calls"]
    ]
    return steps[["file", "line", "op", "time_us"]].assign(**{"called from": callers})


def _roofline(runs: Sequence[Run]) -> str:
    names = [str(run.report["kernel"]) for run in runs]
    named = {
        name if names.count(name) == 1 else f"{name} ({at + 1})": runs[at] for at, name in enumerate(names)
    }
    return _figure(
        partial(plot.roofline, named),
        "Left of the corner, HBM traffic at peak bandwidth takes longer than the arithmetic at peak rate.",
    )


def _advice(advice: Advice) -> Iterator[str]:
    about = advice.report
    yield _paragraph(
        f"{advice.time_us:.3f} µs {advice.source} on {about['chip']} as it is, and "
        f"{advice.combined_us:.3f} µs with the changes that gain together. "
        f"What limits it then: {advice.limit}."
    )
    if "noise_us" in about:
        yield _note(
            f"A gain of up to {about['noise_us']:.1f} µs is the schedule's noise, and counts as none."
        )
    yield from map(_note, about.get("notes", []))
    rows = [
        {
            "saves": f"{'up to ' * row['upper_limit']}{row['saved_us'] / advice.time_us:.1%}",
            "time_us": row["time_us"],
            "combined": "yes" if row["combined"] else "",
            "line": f"{Path(row['file']).name}:{row['line']}",
            "options": " ".join(row["options"]),
            "change": row["message"],
        }
        for row in about["advice"]
    ]
    yield _table("Changes", pd.DataFrame(rows)) or _paragraph("No change is safe and saves time.")


def _tuning(tuning: Tuning) -> Iterator[str]:
    rows = tuning.candidates
    if rows.empty:
        yield _paragraph("No candidate has a time.")
        return
    first = rows.iloc[0]
    yield _paragraph(
        f"{len(rows)} candidates. The fastest takes {first['time_us']:.3f} µs ({first['source']}), "
        f"and the slowest {rows['time_us'].max() / first['time_us']:.2f} times as long."
    )
    yield _figure(
        partial(plot.tiling_heat_map, tuning),
        "The two choices with the most values. A cell has the best time over all the other choices.",
    )
    varied = [
        name for name in ["name", *tuning.choice_names, "file"] if name in rows and rows[name].nunique() > 1
    ]
    yield _table("Fastest candidates", rows[["time_us", *varied]])


def _comparison(comparison: Comparison) -> Iterator[str]:
    rows, about = comparison.rows, comparison.report
    if "verdict" in about:
        agreement, ties = about["rank_agreement"], f"{about['tied_pairs']} of {about['pairs']} pairs tie"
        yield _paragraph(
            f"With noise of {about['noise_percent']:.2g}% ({about['noise_source']}), {ties}"
            + (", so the data cannot rank." if agreement is None else f". Rank agreement is {agreement:.2f}.")
            + "".join(f" The error depends on {each['kind']}." for each in about["mispriced"])
            + " Short and long rows have different errors, as a wrong launch cost or bandwidth would give."
            * bool(about.get("follows_time"))
        )
    if about.get("kendall_tau") is not None and "simulation" not in about:
        regret = about["regret_percent"]
        verdict = "was not measured" if regret is None else f"is {regret:.1f}% slower than the best"
        yield _paragraph(
            f"Counting every gap, Kendall's tau is {about['kendall_tau']:.2f}. "
            f"The simulator's pick, {about['pick']}, {verdict}."
        )
    yield _figure(partial(plot.simulated_against_measured, comparison), "A point on the line is exact.")
    worst = rows.sort_values("error_percent", key=abs, ascending=False)
    other = about.get("measured_source", "measured")
    shown = worst.filter(["name", "role", "measured_us", "simulated_us", "error_percent"])
    yield _table(
        "Largest errors",
        shown.rename(columns={} if other == "measured" else {"measured_us": f"reference ({other}) µs"}),
    )


def _replay(replay: Replay) -> Iterator[str]:
    yield _paragraph(f"{replay.time_us:.3f} µs {replay.source} on {replay.report['chip']}.")
    yield from map(_note, replay.report.get("notes", []))
    if replay.report.get("measured", {}).get("synthetic"):
        yield _note("The capture is synthetic: what is called measured below was written by a simulation.")
    yield _swimlane(replay)
    kernels = replay.kernels.sort_values("critical_us", ascending=False)
    yield _table(
        "Kernels, by their time on the critical path", kernels.dropna(axis=1, how="all").drop(columns="note")
    )


def _swimlane(result: Run | Replay) -> str:
    return _figure(
        partial(plot.swimlane, result), "The AICPU's threads above, and the cores' blocks by kernel below."
    )


def _load(kind: str, path: str) -> Result | pd.DataFrame:
    about = json.loads(Path(path).read_bytes())
    if kind == "sweep":
        return pd.DataFrame(about["table"], columns=about["columns"])
    if kind == "run":
        trace = Path(path + ".trace")
        return Run(about, trace=read_trace(trace, cores_of_a_kind=1) if trace.exists() else None)
    if "records" in about:
        timed = [record for record in about["records"] if record["time_us"] is not None]
        about["candidates"] = sorted(timed, key=lambda record: record["time_us"])
    return {"advice": Advice, "tuning": Tuning, "comparison": Comparison, "replay": Replay}[kind](about)


def main(output: str, title: str, cost: str, against: str, *inputs: str) -> int:
    """`inputs` has three words for each result: its kind, the user's name for it, and its JSON file."""
    mpl.use("agg")
    files = list(zip(inputs[::3], inputs[1::3], inputs[2::3], strict=True))
    try:
        results = [_load(kind, path) for kind, _, path in files]
        page = report(*results, title=title, cost=cost or None, against=against or None)
    except MALFORMED as error:
        culprits = [name for kind, name, path in files if not _can_show(kind, path)]
        if isinstance(error, InputError) and any(kind == "sweep" for kind, _, _ in files):
            print(f"{', '.join(culprits)}: {error}" if culprits else error, file=sys.stderr)
            return 2
        print(f"{', '.join(culprits)} is not as ptolab wrote it ({error!r})", file=sys.stderr)
        return 2
    Path(output).write_text(page, encoding="utf-8", errors="replace")
    return 0


def _can_show(kind: str, path: str) -> bool:
    try:
        return bool(report(_load(kind, path)))
    except MALFORMED:
        return False


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
