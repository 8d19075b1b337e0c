"""Runs the commands of `ptolab sweep` on Dask, and prints one line of JSON as each ends.

This module runs as a program, so Dask sends its functions by value: a worker needs the ptolab command, but
neither this package nor the experiment's files.
"""

import itertools
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

try:
    import distributed
except ImportError:
    sys.exit(f"--scheduler needs Dask: {sys.executable} -m pip install distributed, or set PTOLAB_PYTHON")

# The scheduler holds this many commands at a time, however long the sweep.
WINDOW = 4096


def version_of(program: str) -> str:
    return subprocess.run([program, "--version"], capture_output=True, text=True, check=True).stdout.strip()


class Inputs(distributed.WorkerPlugin):
    """Gives each worker, even one that joins late, a copy of the input files under their own paths."""

    def __init__(self, jobs: dict[str, Any]) -> None:
        self.files = {os.path.normpath(path): Path(path).read_bytes() for path in jobs["inputs"]}
        self.folder = jobs["folder"]
        self.program = jobs["program"]
        self.version = version_of(self.program)
        self.root = ""

    def setup(self, worker: distributed.Worker) -> None:
        self.root = tempfile.mkdtemp(prefix="ptolab-", dir=worker.local_directory)
        os.makedirs(self.root + self.folder, exist_ok=True)
        for path, contents in self.files.items():
            copy = Path(self.root + path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(contents)
        self.files = {}
        named = os.environ.get("PTOLAB")
        places = [named] if named else [self.program, str(Path(sys.executable).with_name("ptolab")), "ptolab"]
        self.program = next(filter(None, map(shutil.which, places)), "")
        self.trouble = ""
        if not self.program:
            self.trouble = (
                f"the worker {worker.address} has no ptolab; put it on its PATH, or set PTOLAB there"
            )
        elif (version := version_of(self.program)) != self.version:
            self.trouble = f"the worker {worker.address} has {version}, but this is {self.version}"

    def teardown(self, worker: distributed.Worker) -> None:
        shutil.rmtree(self.root, ignore_errors=True)


def failure(reason: str) -> dict[str, Any]:
    return {"status": -1, "output": "", "errors": reason}


def run_command(command: list[str], sweep: str, timeout_s: float) -> dict[str, Any]:
    inputs: Any = distributed.get_worker().plugins[sweep]
    if inputs.trouble:
        return failure(inputs.trouble)
    try:
        done = subprocess.run(
            [os.path.abspath(inputs.program), *command],
            cwd=inputs.root + inputs.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=min(timeout_s, 1e6),
        )
    except subprocess.TimeoutExpired:
        return failure(f"the worker took more than {timeout_s:g} s (--timeout)")
    return {"status": done.returncode, "output": done.stdout, "errors": done.stderr}


def run_all(client: Any, jobs: dict[str, Any], sweep: str) -> None:
    waiting = enumerate(jobs["commands"])
    running: dict[Any, int] = {}
    ended = distributed.as_completed()
    last_sign_of_life = time.monotonic()
    while True:
        for job, command in itertools.islice(waiting, WINDOW - len(running)):
            future = client.submit(run_command, command, sweep, jobs["timeout_s"], pure=False)
            running[future] = job
            ended.add(future)
        if not running:
            return
        batch = ended.next_batch(block=False)
        if client.status != "running":
            raise OSError("the connection was lost")
        for future in batch:
            try:
                # A result that went down with its worker is computed again; until then it is pending.
                reply = future.result(timeout=1)
            except TimeoutError:
                ended.add(future)
                continue
            except Exception as error:
                if future.cancelled():
                    raise OSError("the connection was lost") from error
                reply = failure(f"{type(error).__name__}: {error}")
            print(json.dumps({"job": running.pop(future), **reply}), flush=True)
            future.release()
            last_sign_of_life = time.monotonic()
        if batch:
            continue
        time.sleep(0.05)
        if time.monotonic() - last_sign_of_life > 1 and client.nthreads():
            last_sign_of_life = time.monotonic()
        if time.monotonic() - last_sign_of_life > 1 + jobs["patience_s"]:
            raise OSError(f"it has had no worker for {jobs['patience_s']:g} s (--patience)")


def main() -> None:
    jobs = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    # Resuming replaces the plug-in that a killed run left on the scheduler.
    sweep = f"ptolab-{platform.node()}-{jobs['name']}"
    try:
        with distributed.Client(jobs["scheduler"], timeout=jobs["patience_s"]) as client:
            client.register_plugin(Inputs(jobs), name=sweep)
            try:
                run_all(client, jobs, sweep)
            finally:
                if client.status == "running":
                    client.unregister_worker_plugin(sweep)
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
