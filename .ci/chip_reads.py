"""Fails if a file of compiler/ that is named on standard input reads a rate or a latency from a chip.

The compiler may ask what a chip has and what it allows. Times come from models/estimate/ alone.
"""

import re
import sys
from pathlib import Path

STRUCTURE = (
    "name arch cube_cores vector_cores capacity alignment library_scratch_bytes ub_bank_period "
    "usable_event_ids vector_in_order matmul_in_order_boxes cube.box_side cube.box_depth_bytes "
    "vector.bank_bytes plugin"
)
ALLOWED = "|".join(map(re.escape, STRUCTURE.split()))
STRING = re.compile(r'"(?:\\.|[^"\\])*"')
# In options, `chip` is a name, which may be empty.
READ = re.compile(rf"\bchip(?:_|\(\))?(?:\.|->)(?!(?:{ALLOWED})\b|empty\()([\w.]+)")


def faults(path: Path) -> list[str]:
    found = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if read := READ.search(STRING.sub("", line).split("//")[0]):
            found.append(f"{path}:{number}: reads the chip's {read[1]}; describe the loop to estimate()")
        if line.startswith('#include "models/detailed/'):
            found.append(f"{path}:{number}: prices work by itself; describe the loop to estimate()")
    return found


def main() -> int:
    paths = [Path(line) for line in sys.stdin.read().splitlines()]
    found = [fault for path in paths if path.parts[0] == "compiler" for fault in faults(path)]
    print(*found, sep="\n", end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
