"""Fails if a C++ file named on standard input includes from a folder that comes after its own.

The order is that of docs/architecture.md. Among a folder's parts, `*.h` and `*.cpp` are its loose files.
"""

import re
import sys
from pathlib import Path

ORDER = {
    "support": "*.h *.cpp",
    "models": "*.h chip detailed estimate *.cpp",
    "compiler": "ir stages text cpp analysis passes emit graph tiling driver",
    "lifter": "*.h front prepare lift *.cpp",
    "sim": "*.h memory interpreter values check run explore timing profiler aicpu",
    "hw": "toolchain device results capture simulated workload cpu ascend inspect packed pgo *.h *.cpp",
    "experiments": "ci validate compare calibrate profile replay survey sweep tuning advice",
    "api": "*.h *.cpp",
    "cli": "*.h *.cpp pgo_runner",
    "python": "*.h *.cpp",
}
# Neither may include from the other.
CLIENTS = {"cli", "python"}
RANKS = {
    place: rank
    for rank, place in enumerate((folder, part) for folder, parts in ORDER.items() for part in parts.split())
}
INCLUDE = re.compile(r'#include "(.+)"')


def place_of(path: Path) -> tuple[str, str]:
    folder, part, *rest = path.parts
    return folder, part if rest else "*.h" if path.suffix == ".h" else "*.cpp"


def faults(path: Path) -> list[str]:
    own = place_of(path)
    if own not in RANKS:
        return [f"{path}: its folder has no place in the order of {__file__}"]
    found = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if (include := INCLUDE.match(line)) and "/" in include[1]:
            other = place_of(Path(include[1]))
            if RANKS.get(other, len(RANKS)) > RANKS[own] or {own[0], other[0]} == CLIENTS:
                found.append(f"{path}:{number}: {'/'.join(own)} may not include {include[1]}")
    return found


def main() -> int:
    paths = [Path(line) for line in sys.stdin.read().splitlines()]
    found = [fault for path in paths if path.parts[0] in ORDER for fault in faults(path)]
    print(*found, sep="\n", end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
