"""No tile op is without a test of its values."""

import re
import subprocess
import sys

from conftest import ROOT

# The library has them only in its CPU mode, so they are illegal and have no C++.
ON_NO_CHIP = {"taddc", "tsubc", "taddsc", "tsubsc"}


def test_the_tests_of_values_execute_and_emit_every_tile_op(tmp_path):
    # A C++ test holds this table to the program's definitions.
    table = (ROOT / "docs" / "ops.md").read_text().split("| Tile ops | Operands |")[1].split("\n\n")[0]
    defined = {op for row in table.splitlines()[2:] for op in re.findall(r"`(.+?)`", row.split("|")[1])}
    # They run again here, so that the answer does not depend on which tests were selected.
    files = sorted((ROOT / "tests" / "cli").glob("test_op_values*.py"))
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *files, "--basetemp", tmp_path / "runs"], check=True
    )
    for name, wanted in {"executed.txt": defined, "emitted.txt": defined - ON_NO_CHIP}.items():
        assert {op for log in tmp_path.glob(f"runs/*/{name}") for op in log.read_text().split()} == wanted
