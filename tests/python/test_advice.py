"""`advise` from Python, and on the report's page."""

import json
import os
import subprocess
import sys
from pathlib import Path

import ptolab

ROOT = Path(__file__).parents[2]


def test_advice_has_the_keywords_of_its_time_and_a_page(tmp_path):
    kernel, arguments = ptolab.example("add.pto"), {"n": 1 << 20}
    result = ptolab.advise(kernel, arguments, apply=True, output=tmp_path / "faster.pto")
    assert result.time_us == ptolab.run(kernel, arguments).time_us
    assert ptolab.run(kernel, arguments, **result.options(0)).time_us == result.advice.time_us[0]
    assert ptolab.run(tmp_path / "faster.pto", arguments).time_us == result.combined_us

    result.report["advice"][0]["message"] = "<script>"
    (tmp_path / "advice.json").write_text(json.dumps(result.report))
    environment = {
        **os.environ,
        "PTOLAB_PYTHON": sys.executable,
        "PYTHONPATH": str(ROOT / "build" / "python"),
    }
    subprocess.run(
        [ROOT / "build" / "ptolab", "report", "advice.json"], cwd=tmp_path, env=environment, check=True
    )
    for page in (ptolab.report(result), (tmp_path / "report.html").read_text()):
        assert "Advice on add" in page and "--blocks" in page and "times the bound" in page
        assert "&lt;script&gt;" in page and "<script>" not in page


def test_a_pipelined_loop_is_a_table_and_on_the_page():
    result = ptolab.run(ptolab.example("attention.pto"), {"queries": 128, "keys": 4096}, lead=3)
    (loop,) = result.loops.to_dict("records")
    assert (loop["stages"], loop["lead"]) == (2, 3)
    # Sixteen trips, and no more than five trips' worth of launching, filling and draining.
    assert 16 * loop["period_us"] < result.time_us < 21 * loop["period_us"]
    assert "recurrence_bound_us" in ptolab.report(result)
