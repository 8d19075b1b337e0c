"""Runs clang-tidy on every source named on standard input, several to a translation unit.

Most of clang-tidy's time goes into library headers, which a batch reads once. A batch can only acquit:
a file that it complains of, as when two files use one local name, is judged again by itself.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BATCH_SIZE = 10
# misc-unused-using-decls looks only at the main file.
USING_DECLARATION = re.compile(r"^\s*using [\w:]+::[^=;]+;", re.MULTILINE)
COMPLAINT = re.compile(r"^(/.+?):\d+:\d+: (?:fatal )?error", re.MULTILINE)

Flags = tuple[str, ...]


def flags_by_source(build: Path) -> dict[Path, Flags]:
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"]).resolve()] = tuple(words[1 : words.index("-o")])
    return flags


def tidy(*arguments: str | Path) -> str:
    """What clang-tidy complains of; empty if nothing."""
    command = ["clang-tidy-22", "--quiet", "--config-file=.clang-tidy", "--extra-arg=-w", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    return f"{done.stdout}{done.stderr}exit status {done.returncode}\n" if done.returncode else ""


def tidy_together(sources: list[Path], flags: Flags) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{source}"\n' for source in sources)
        unit.flush()
        return tidy(unit.name, "--", *flags)


def judge(build: Path, sources: list[Path], flags: Flags) -> str:
    if len(sources) < 2:
        return "".join(tidy("-p", build, source) for source in sources)
    complaints = tidy_together(sources, flags)
    if not complaints:
        return ""
    suspects = set(map(Path, COMPLAINT.findall(complaints))).intersection(sources) or set(sources)
    others = [source for source in sources if source not in suspects]
    return "".join(judge(build, [each], flags) for each in sorted(suspects)) + judge(build, others, flags)


def batches(sources: list[Path], flags: dict[Path, Flags]) -> list[tuple[list[Path], Flags]]:
    alone: list[tuple[list[Path], Flags]] = []
    alike = defaultdict(list)
    for source in sources:
        if source not in flags or USING_DECLARATION.search(source.read_text()):
            alone.append(([source], ()))
        else:
            alike[flags[source]].append(source)
    together = [
        (group[start : start + BATCH_SIZE], shared)
        for shared, group in alike.items()
        for start in range(0, len(group), BATCH_SIZE)
    ]
    return together + alone


def main() -> int:
    build = Path(sys.argv[1])
    sources = sorted(Path(line).resolve() for line in sys.stdin.read().splitlines())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = pool.map(lambda batch: judge(build, *batch), batches(sources, flags_by_source(build)))
        complaints = "".join(verdicts)
    print(complaints, end="")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
