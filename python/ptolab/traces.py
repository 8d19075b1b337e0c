"""Reads the Chrome trace of `run --trace` as a table."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from .errors import InputError

COLUMNS = [
    "core",
    "kind",
    "pipe",
    "category",
    "name",
    "line",
    "start_us",
    "end_us",
    "done_us",
    "reads",
    "writes",
]
CPP_COLUMNS = ["file", "called_from"]


def read_trace(trace: str | os.PathLike[str] | bytes, cores_of_a_kind: int | None = None) -> pd.DataFrame:
    """A row for each instruction (`category` "work") and each wait ("stall"), of all cores or the first few.

    An instruction holds its pipe until `end_us` and is complete at `done_us`. `reads` and `writes` are lists
    of (memory, first byte, end). A kernel in C++ also has `file` and `called_from`.
    """
    text = trace if isinstance(trace, bytes) else Path(trace).read_bytes()
    met: Counter[str] = Counter()
    wanted = set()

    # A process is named before its events, so the others can be dropped while the file is parsed.
    def kept(event: dict[str, Any]) -> dict[str, Any] | None:
        if "ph" not in event:
            return event
        if event["name"] == "process_name" and event["args"]["name"].startswith("core "):
            kind = event["args"]["name"].rpartition(", ")[2]
            met[kind] += 1
            if cores_of_a_kind is None or met[kind] <= cores_of_a_kind:
                wanted.add(event["pid"])
        return event if event["pid"] in wanted else None

    try:
        events = [event for event in json.loads(text, object_hook=kept)["traceEvents"] if event]
        rows = pd.DataFrame(_rows(events), columns=COLUMNS + CPP_COLUMNS)
        if (rows["file"] == "").all():
            rows = rows[COLUMNS]
        return rows.sort_values(["core", "start_us"], ignore_index=True)
    except (ValueError, KeyError, TypeError) as error:
        name = "this" if isinstance(trace, bytes) else trace
        raise InputError(f"{name} is not a trace of `ptolab run`: {error!r}") from None


def _rows(events: list[dict[str, Any]]) -> list[tuple[Any, ...]]:
    names = {
        (event["pid"], event.get("tid")): event["args"].get("name") for event in events if event["ph"] == "M"
    }
    slices = [event for event in events if event["ph"] == "X" and event.get("cat") in ("work", "stall")]
    work = [event for event in slices if "cycles" in event["args"]]
    us_per_cycle = sum(each["dur"] for each in work) / (sum(each["args"]["cycles"] for each in work) or 1)
    rows = []
    for event in slices:
        pid, details, end = event["pid"], event["args"], event["ts"] + event["dur"]
        latency = details.get("latency_cycles", 0) * us_per_cycle
        place = pid - 1, names[pid, None].rpartition(", ")[2], names[pid, event["tid"]]
        what = event["cat"], event["name"], details["line"]
        tiles = (_tiles(details, key) for key in COLUMNS[-2:])
        origin = (details.get(key, "") for key in CPP_COLUMNS)
        rows.append((*place, *what, event["ts"], end, end + latency, *tiles, *origin))
    return rows


def _tiles(details: dict[str, Any], key: str) -> list[tuple[str, int, int]]:
    tiles = []
    for tile in filter(None, details.get(key, "").split(", ")):
        memory, _, span = tile.rpartition(" ")
        begin, end = span.split("-")
        tiles.append((memory, int(begin), int(end)))
    return tiles
