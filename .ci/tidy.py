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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BATCH_SIZE = 16
USING_DECLARATION = re.compile(r"^\s*using [\w:]+::(\w+);", re.MULTILINE)
UNNAMED_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
DECLARED_NAME = re.compile(
    r"^(?!using |namespace |template |TEST)\w[^(={\n]*?(\w+)(?: final)?(?:\(| ?\{| =| : |;)", re.MULTILINE
)
UNITY_MEMBER = re.compile(r'^#include "(.+)"', re.MULTILINE)
COMPLAINT = re.compile(r"^(/.+?):\d+:\d+: (?:fatal )?error", re.MULTILINE)

Flags = tuple[str, ...]


def flags_by_source(build: Path) -> dict[Path, Flags]:
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        source = Path(entry["file"])
        members = UNITY_MEMBER.findall(source.read_text()) if source.parent.name == "Unity" else [source]
        for member in members:
            flags[Path(member).resolve()] = tuple(words[1 : words.index("-o")])
    return flags


def tidy(*arguments: str | Path) -> str:
    """What clang-tidy complains of; empty if nothing."""
    # A source that is built elsewhere, as the plug-ins are, borrows flags that may lack our headers.
    extra = ["--extra-arg=-w", f"--extra-arg=-I{Path.cwd()}"]
    command = ["clang-tidy-22", "--quiet", "--config-file=.clang-tidy", *extra, *arguments]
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


def may_have_unused_using(text: str) -> bool:
    """misc-unused-using-decls looks only at the main file, so such a file must be one."""
    return any(len(re.findall(rf"\b{name}\b", text)) == 1 for name in USING_DECLARATION.findall(text))


def local_names(text: str) -> set[str]:
    return {name for body in UNNAMED_NAMESPACE.findall(text) for name in DECLARED_NAME.findall(body)}


def batches(sources: list[Path], flags: dict[Path, Flags]) -> list[tuple[list[Path], Flags]]:
    """Largest first. Files that seem to have a local name in common are kept apart, to save second runs."""
    made: list[tuple[list[Path], Flags, set[str]]] = []
    for source in sources:
        text = source.read_text()
        if source not in flags or may_have_unused_using(text):
            made.append(([source], (), set()))
            continue
        names = local_names(text)
        for members, shared, taken in made:
            if shared == flags[source] and len(members) < BATCH_SIZE and not names & taken:
                members.append(source)
                taken |= names
                break
        else:
            made.append(([source], flags[source], names))
    return sorted(((members, shared) for members, shared, _ in made), key=lambda batch: -len(batch[0]))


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
