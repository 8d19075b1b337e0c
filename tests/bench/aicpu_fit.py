"""Takes the AICPU's latencies from the intervals of a capture's records that show them. Times are in us."""

import json
import statistics
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, groupby, pairwise
from pathlib import Path

import numpy as np


@dataclass(eq=False)
class Block:
    """One kernel on one core."""

    core: int
    task: int
    number: int
    sent: float
    received: float
    start: float
    end: float
    seen: float
    before: "Block | None" = None


@dataclass
class Phase:
    kind: str
    start: float
    end: float
    loop: int
    items: int
    pops: int
    before: "Phase | None"
    blocks: list[Block]  # All those of its thread.

    def busy_cores(self):
        return len({b.core for b in self.blocks if b.sent < self.start <= b.seen})

    def opens_its_loop(self):
        return self.before is None or self.before.loop != self.loop


class Capture:
    """The records of a run of the 2026-06 runtime, with all levels of the swimlane."""

    def __init__(self, folder):
        folder = Path(folder)
        folder = folder / "dfx_outputs" if (folder / "dfx_outputs").is_dir() else folder
        deps = json.loads((folder / "deps.json").read_text())
        (path,) = folder.glob("*_swimlane_records.json")
        records = json.loads(path.read_text())
        metadata = records["metadata"]
        self.kinds = metadata["core_types"]
        origin = min(row[3] for row in records["aicore_tasks"])

        def us(ticks):
            return (ticks - origin) * 1e6 / metadata["clock_freq_hz"]

        self.tensors = {int(task["task_id"]): len(task.get("args", [])) for task in deps["tasks"]}
        self.producers, self.consumers = defaultdict(set), defaultdict(set)
        for producer, consumer in ((int(edge["pred"]), int(edge["succ"])) for edge in deps["edges"]):
            if producer in self.tensors:
                self.producers[consumer].add(producer)
                self.consumers[producer].add(consumer)

        stamps = {(core, number): times for core, number, *times in records["aicpu_tasks"]}
        blocks = {}
        for core, task, number, start, end, pickup in sorted(records["aicore_tasks"], key=lambda row: row[3]):
            sent, seen = stamps[core, number]
            times = map(us, (sent, start - pickup, start, end, seen))
            blocks[core, number] = Block(core, task, number, *times, blocks.get((core, number - 1)))
        self.blocks = list(blocks.values())
        self.last_seen = {b.task: b for b in sorted(self.blocks, key=lambda b: b.seen)}

        self.phases, self.batches = [], []
        for thread, rows in enumerate(records["aicpu_scheduler_phases"]):
            own = [b for b in self.blocks if metadata["core_to_thread"][b.core] == thread]
            own.sort(key=lambda b: (b.sent, b.received))
            self.batches += [list(batch) for _, batch in groupby(own, lambda b: b.sent)]
            phase = None
            # A `resolve` lies inside a `complete`.
            for row in (row for row in rows if row["kind"] != "resolve"):
                times = us(row["start_cycles"]), us(row["end_cycles"])
                counts = row["loop_iter"], row["tasks_processed"], row.get("pop_hit", 0)
                self.phases.append(phase := Phase(row["kind"], *times, *counts, phase, own))
        self.submits = [
            (row["task_id"], us(row["start_cycles"]), us(row["end_cycles"]))
            for row in records["aicpu_orchestrator_phases"][-1]
            if row["task_id"] in self.tensors
        ]

    def halfway(self):
        """When half of the tasks have started. They start in waves, so it is the mean of the middle fifth."""
        starts = sorted({b.task: b.start for b in reversed(self.blocks)}.values())
        return statistics.mean(starts[2 * len(starts) // 5 : 3 * len(starts) // 5 + 1])

    def load(self, time):
        """The share of cube cores or of vector cores that run a kernel, whichever is larger."""
        running = [self.kinds[b.core] for b in self.blocks if b.start <= time < b.end]
        return max(running.count(kind) / self.kinds.count(kind) for kind in set(self.kinds))


def least_squares(rows):
    """The costs, none negative, that best give each row's last number from the counts before it."""
    counts, times = np.array(rows)[:, :-1], np.array(rows)[:, -1]
    size = counts.shape[1]
    fits = [np.zeros(size)]
    for used in (list(c) for n in range(size) for c in combinations(range(size), n + 1)):
        fits.append(np.zeros(size))
        fits[-1][used] = np.linalg.lstsq(counts[:, used], times, rcond=None)[0]
    return min((fit for fit in fits if fit.min() >= 0), key=lambda fit: np.sum((counts @ fit - times) ** 2))


class Fit:
    """From the records before `until`. `chip` has the values that are not fitted, by their keys."""

    def __init__(self, capture, chip, until):
        self.capture, self.chip = capture, chip
        self.blocks = [b for b in capture.blocks if b.start < until]
        self.batches = [batch for batch in capture.batches if batch[0].sent < until]
        self.phases = [p for p in capture.phases if p.end < until]
        self.submits = [submit for submit in capture.submits if submit[2] < until]
        self.values, self.samples = {}, {}
        self.linked = {}  # When each task was.
        # In this order, since each takes off what the earlier ones explain.
        self.fit_loop()
        self.fit_submits()
        self.fit_wiring()
        self.fit_completion()
        self.fit_dispatch()
        self.fit_cores()

    def __getitem__(self, name):
        key = name if "." in name else f"aicpu.{name}"
        return self.values[key] if key in self.values else self.chip[key]

    def keep(self, names, values, rows):
        for name, value in zip(names.split(), values, strict=True):
            key = name if "." in name else f"aicpu.{name}"
            self.values[key], self.samples[key] = round(max(float(value), 0), 3), len(rows)

    def regress(self, names, rows):
        self.keep(names, least_squares(rows), rows)

    def median(self, name, times):
        self.keep(name, [statistics.median(times)], times)

    def of_kind(self, kind):
        return [phase for phase in self.phases if phase.kind == kind]

    def record_us(self, size):
        return self["profiler.record_us"] + size / self["profiler.device_gb_s"] / 1e3

    def pass_us(self, phase):
        return self["loop_us"] + phase.busy_cores() * (self["register_read_us"] + self["poll_us"])

    def lead_us(self, phase):
        """A phase's record starts with its loop, or else where the one before it ended."""
        return self.pass_us(phase) if phase.opens_its_loop() else self.record_us(64)

    def fit_loop(self):
        """Stretches of empty loops, each of which polls twice."""
        rows = []
        for phase in self.phases:
            if phase.before and phase.kind != "release" and phase.loop - phase.before.loop > 4:
                passes = 2 * (phase.loop - phase.before.loop - 1) + (phase.before.kind != "release")
                reads = passes * phase.busy_cores()
                rows.append(
                    [passes, reads, phase.start - phase.before.end - reads * self["register_read_us"]]
                )
        self.regress("loop_us poll_us", rows)

    def fit_submits(self):
        """Those before the first kernel starts run on cold caches, and are not in a replay's time."""
        submits = [submit for submit in self.submits if submit[1] > 0]
        self.keep("submit_us", [statistics.mean(end - start for _, start, end in submits)], submits)
        gaps = [after[1] - before[2] - self.record_us(32) for before, after in pairwise(submits)]
        self.keep("orchestrate_us", [statistics.mean(gaps)], gaps)

    def fit_wiring(self):
        waiting = (task for task, _, _ in self.capture.submits)
        rows, waits = [], []
        for phase in self.of_kind("wire"):
            tasks = [next(waiting) for _ in range(phase.items)]
            self.linked |= dict.fromkeys(tasks, phase.end)
            edges = sum(len(self.capture.producers[task]) for task in tasks)
            rows.append([len(tasks), edges, phase.end - phase.start - self.lead_us(phase)])
            if phase.before and phase.before.kind == "wire" and phase.loop - phase.before.loop > 4:
                waits.append(phase.start - phase.before.end)
        self.regress("wire_us link_us", rows)
        if waits:
            self.median("wire_backoff_us", waits)

    def fit_completion(self):
        last_seen = self.capture.last_seen
        rows, releases = [], []
        for phase in self.phases:
            if phase.before is None:
                unreleased = 0
            if phase.kind == "release":
                releases.append([unreleased, phase.end - phase.start])
                unreleased = 0
            if phase.kind != "complete":
                continue
            blocks = [b for b in phase.blocks if phase.start < b.seen <= phase.end]
            finished = [b for b in blocks if last_seen[b.task] is b]
            unreleased += len(finished)
            # For each consumer that was told, whether that made it ready.
            told = [
                all(last_seen[p].seen <= b.seen for p in self.capture.producers[consumer] if p in last_seen)
                for b in finished
                for consumer in self.capture.consumers[b.task]
                if self.linked.get(consumer, np.inf) < b.seen
            ]
            time = phase.end - phase.start - self.pass_us(phase) - len(blocks) * self.record_us(32)
            firsts = sum(b.before is None for b in blocks)
            rows.append([1, len(blocks), len(finished), len(told), sum(told), firsts, time])
        names = "complete_phase_us complete_us complete_task_us resolve_us ready_us profiler.first_record_us"
        self.regress(names, rows)
        self.regress("release_us", releases)

    def fit_dispatch(self):
        """Phases of one batch, before its time stamp and after."""
        pairs = [pair for batch in self.batches for pair in pairwise(batch)]
        steps = [b.received - a.received for a, b in pairs if a.before is None and b.before is None]
        self.median("first_write_us", [step - self["register_write_us"] for step in steps])
        before, after = [], []
        for phase in self.of_kind("dispatch"):
            blocks = [b for b in phase.blocks if phase.start < b.sent <= phase.end]
            if len({b.sent for b in blocks}) != 1 or blocks[0].sent < 0:
                continue
            firsts = sum(b.before is None for b in blocks)
            tensors = sum(self.capture.tensors[b.task] for b in blocks)
            time = blocks[0].sent - phase.start - self.lead_us(phase)
            before.append([1, phase.pops, len(blocks), tensors, firsts, time])
            writes = len(blocks) * self["register_write_us"] + firsts * self["first_write_us"]
            after.append(phase.end - blocks[0].sent - writes)
        self.regress("write_barrier_us pop_us payload_us argument_us first_payload_us", before)
        self.median("after_batch_us", after)

    def fit_cores(self):
        self.median("pickup_us", [b.start - b.received for b in self.blocks if b.before])
        queued = [b for b in self.blocks if b.before and b.sent + 1 < b.before.end]
        gaps = [b.received - b.before.end for b in queued if b.number > 2]
        self.median("turnaround_us", [gap - self["profiler.core_record_us"] for gap in gaps])
        firsts = [b.received - b.before.end - statistics.median(gaps) for b in queued if b.number == 2]
        self.median("profiler.first_core_record_us", firsts)

        # A batch's registers are written one after another, so its cores receive in that order.
        travel, cold = [], []
        for batch in self.batches:
            load, written, warm = self.capture.load(batch[0].sent), batch[0].sent + self["publish_us"], []
            for block in batch:
                written += self["register_write_us"] + (block.before is None) * self["first_write_us"]
                if block.before is None:
                    cold.append((load, block.start - written))
                elif block.before.seen <= block.sent:
                    warm.append(block.received - written)
            if warm:
                travel.append([1, load, statistics.median(warm)])
        self.regress("to_core_us to_core_load_us", travel)
        warm_us = self["to_core_us"] + self["pickup_us"]
        self.median("first_task_us", [time - warm_us - load * self["to_core_load_us"] for load, time in cold])
