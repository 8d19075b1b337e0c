"""Fails if two of the C++ files named on standard input define a type of one name in one namespace.

Neither compiler nor linker objects to that, but the program then gets one type's code for both.
It relies on clang-format, which starts what is directly in a namespace at the margin.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

OPENING = re.compile(r"namespace (?:([\w:]+) )?\{$")
DEFINITION = re.compile(
    r"(?:struct|class|union|enum class|enum) (\w+)(?: final)?(?: : [^;{]*| ?\{.*)(?:\{.*)?$"
)


def linked_types(text: str) -> Iterator[str]:
    namespaces: list[str | None] = []
    for line in text.splitlines():
        if opening := OPENING.match(line):
            namespaces.append(opening[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif (definition := DEFINITION.match(line)) and all(namespaces):
            yield "::".join([*map(str, namespaces), definition[1]])


def main() -> int:
    files = defaultdict(list)
    for path in sys.stdin.read().splitlines():
        for name in linked_types(Path(path).read_text()):
            files[name].append(path)
    clashes = {name: paths for name, paths in files.items() if len(paths) > 1}
    for name, paths in clashes.items():
        print(f"{name} is defined in {' and '.join(paths)}")
    return 1 if clashes else 0


if __name__ == "__main__":
    sys.exit(main())
