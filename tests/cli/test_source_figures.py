"""tests/bench/source_figures.py on made-up tables. Skipped unless PTO_LIB_PATH is a checkout of pto-isa."""

import importlib
import os
from pathlib import Path

import pytest
from conftest import PROGRAM, ROOT
from macro_kernels import needs_lifter

LIBRARY = Path(os.environ.get("PTO_LIB_PATH", "absent"))
pytestmark = [
    needs_lifter,
    pytest.mark.skipif(not (LIBRARY / "demos").is_dir(), reason="PTO_LIB_PATH is no checkout of pto-isa"),
]


@pytest.fixture
def figures(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "bench")
    monkeypatch.setenv("PTOLAB", str(PROGRAM))
    return importlib.import_module("source_figures")


def test_attention_scores_the_jit_rows_at_their_shapes(figures, tmp_path):
    (tmp_path / "flash_attention_pto.csv").write_text(
        "chip,series,q_len,kv_len,head_dim,duration_us\n"
        "910B2,jit_a,128,1024,128,10\n910B2,jit_b,128,1024,128,20\n"
        "910B2,jit_a,256,4096,128,30\n910B2,other,128,1024,128,40\n"
    )
    short, again, long = figures.attention_rows(LIBRARY, tmp_path)
    assert (short.measured_us, again.measured_us, long.name) == (10, 20, "attention/jit_a/256x4096")
    assert short.simulated_us == again.simulated_us
    assert 1.5 * short.simulated_us < long.simulated_us < 4.5 * short.simulated_us
    assert short.error == pytest.approx(short.simulated_us / 10 - 1)


def test_the_gemm_from_its_source_agrees_with_the_one_that_validate_builds(ptolab, figures, tmp_path):
    (tmp_path / "gemm_pto_sizes.csv").write_text("m,n,k,duration_us\n1536,1536,1536,1\n")
    (row,) = figures.gemm_rows(LIBRARY, tmp_path)
    (case,) = ptolab.json("validate", "--only", "gemm_sizes/1536")["cases"]
    assert row.simulated_us == pytest.approx(case["simulated"]["detailed"]["time_us"], rel=0.05)
    (slower,) = figures.gemm_rows(LIBRARY, tmp_path, ["--chip-set", "cube.overhead_cycles=500"])
    assert slower.simulated_us > 1.2 * row.simulated_us


def test_a_size_that_the_source_cannot_split_is_refused(figures, tmp_path):
    (tmp_path / "gemm_pto_sizes.csv").write_text("m,n,k,duration_us\n1000,1536,1536,1\n")
    with pytest.raises(RuntimeError, match="no whole number of tiles"):
        figures.gemm_rows(LIBRARY, tmp_path)
