"""Runs the commands of `ptolab sweep` on Dask, and prints one line of JSON as each ends.

Each point goes to a named worker that has shown a ptolab of our sources and has a copy of the inputs. A
worker needs neither this package, nor our version of Python, nor the experiment's files.
"""

import json
import os
import platform
import queue
import shutil
import sys
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

try:
    import distributed
except ImportError:
    sys.exit(f"--scheduler needs Dask: {sys.executable} -m pip install distributed, or set PTOLAB_PYTHON")

from . import dask_worker

WORKER_SOURCE = Path(dask_worker.__file__).read_text(encoding="utf-8")
# A task is Python's own `eval` of this, so all that travels is text and data.
CALL = "exec(source, globals()) or globals()[function](*arguments)"
POLL_S = 0.25
# A point that was on so many lost workers may be what ends them.
MOST_LOSSES = 3


def say(**message: Any) -> None:
    print(json.dumps(message), flush=True)


@dataclass
class Worker:
    address: str
    threads: int
    #: Where its copy of the inputs is, once it has one.
    root: str = ""
    #: Why it gets no points.
    trouble: str = ""
    #: The job of each of its futures, or None for the copying.
    running: dict[Any, int | None] = field(default_factory=dict)


class Sweep:
    def __init__(self, jobs: dict[str, Any]) -> None:
        self.commands = jobs["commands"]
        self.patience_s = jobs["patience_s"]
        # What cannot be read here is missing for the points too, which say so.
        self.files = {
            os.path.normpath(path): Path(path).read_bytes() for path in jobs["inputs"] if os.path.isfile(path)
        }
        self.about = {key: jobs[key] for key in ("program", "folder", "timeout_s")} | {
            # A path through `..`, such as a header's, needs the folder that it leaves.
            "passed": sorted(
                {
                    os.path.normpath(folder.parent)
                    for path in jobs["inputs"]
                    for folder in Path(path).parents
                    if folder.name == ".."
                }
            ),
            "version": dask_worker.version_of(jobs["program"]),
            # Resuming replaces the copies that a killed run left on the workers.
            "name": f"ptolab-{platform.node()}-{jobs['name']}",
        }
        self.waiting = deque(range(len(self.commands)))
        self.losses: Counter[int] = Counter()
        self.workers: dict[str, Worker] = {}
        self.ended: queue.SimpleQueue[tuple[Worker, Any]] = queue.SimpleQueue()

    def run(self, client: Any) -> None:
        polled, had_worker = 0.0, time.monotonic()
        while self.waiting or any(
            job is not None for worker in self.workers.values() for job in worker.running.values()
        ):
            if client.status != "running":
                raise OSError("the connection was lost")
            if time.monotonic() - polled > POLL_S:
                self.follow_workers(client)
                polled = time.monotonic()
            usable = [worker for worker in self.workers.values() if not worker.trouble]
            if usable:
                had_worker = time.monotonic()
            elif time.monotonic() - had_worker > self.patience_s:
                troubles = "".join(f"; {each.address}: {each.trouble}" for each in self.workers.values())
                kind = "usable worker" if troubles else "worker"
                raise OSError(f"it has had no {kind} for {self.patience_s:g} s (--patience){troubles[:250]}")
            for worker in usable:
                while worker.root and self.waiting and len(worker.running) < worker.threads:
                    job = self.waiting.popleft()
                    self.submit(client, worker, job, "run_point", self.commands[job])
            try:
                self.collect(*self.ended.get(timeout=POLL_S))
            except queue.Empty:
                pass

    def submit(self, client: Any, worker: Worker, job: int | None, function: str, argument: object) -> None:
        scope = {"source": WORKER_SOURCE, "function": function, "arguments": [self.about, argument]}
        future = client.submit(eval, CALL, scope, workers=[worker.address], pure=False)
        worker.running[future] = job
        future.add_done_callback(lambda _: self.ended.put((worker, future)))

    def follow_workers(self, client: Any) -> None:
        threads = client.nthreads()
        for address in self.workers.keys() - threads.keys():
            self.lose(self.workers[address])
        for address in threads.keys() - self.workers.keys():
            self.workers[address] = Worker(address, threads[address])
            self.submit(client, self.workers[address], None, "prepare", self.files)

    def lose(self, worker: Worker) -> None:
        del self.workers[worker.address]
        while worker.running:
            future, job = worker.running.popitem()
            future.cancel()
            if job is None:
                continue
            self.losses[job] += 1
            if self.losses[job] < MOST_LOSSES:
                self.waiting.appendleft(job)
            else:
                say(job=job, **dask_worker.failure(f"{MOST_LOSSES} workers were lost while they ran it"))

    def collect(self, worker: Worker, future: Any) -> None:
        if future not in worker.running:
            return
        job = worker.running[future]
        try:
            reply = future.result(timeout=1)
        except TimeoutError:
            # It is on its way, or it went down with its worker.
            self.ended.put((worker, future))
            return
        except Exception as error:
            if future.cancelled():
                raise OSError("the connection was lost") from error
            reason = f"{type(error).__name__}: {error}"
            reply = {"unusable": reason} if job is None else dask_worker.failure(reason)
        if "restarted" in reply:
            self.lose(worker)
            return
        del worker.running[future]
        future.release()
        if "unusable" in reply:
            if not worker.trouble:
                worker.trouble = " ".join(reply["unusable"].split())
                say(warning=f"the worker {worker.address} gets no points: {worker.trouble}")
            if job is not None:
                self.waiting.appendleft(job)
        elif job is None:
            worker.root = reply["root"]
        else:
            say(job=job, **reply)

    def remove_copies(self, client: Any) -> None:
        for worker in self.workers.values():
            if worker.root:
                client.run(shutil.rmtree, worker.root, True, workers=[worker.address], on_error="ignore")


def main() -> None:
    jobs = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    sweep = Sweep(jobs)
    say(copied=True)
    try:
        with distributed.Client(jobs["scheduler"], timeout=jobs["patience_s"]) as client:
            try:
                sweep.run(client)
            finally:
                if client.status == "running":
                    sweep.remove_copies(client)
    except (OSError, ValueError) as error:
        print(
            f"cannot use the Dask scheduler at {jobs['scheduler']}: {error}".replace("\n", " "),
            file=sys.stderr,
        )
        # Dask's own handlers at exit would log after this line, and wait for a scheduler that is gone.
        sys.stderr.flush()
        os._exit(1)


if __name__ == "__main__":
    main()
