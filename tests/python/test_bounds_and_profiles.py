"""`bound_us`, `nodes` and `profile(simulate=True)` from Python."""

import pandas as pd
import pytest

import ptolab

PROFILE = """Op Name,OP Type,Task Duration(us),Block Dim,Input Shapes,Input Data Types
sum,Add,30,48,500000;500000,FLOAT16;FLOAT16
conv,Conv2D,90,24,1;1,FLOAT16;FLOAT16
"""


def test_a_profile_has_the_time_and_bound_of_the_run(tmp_path):
    run = ptolab.run(ptolab.example("add.onnxtxt"), dim={"n": 500_000}, launch="stream", l2="cold")
    assert run.nodes.time_us.tolist() == [run.time_us] and run.nodes.bound_us.tolist() == [run.bound_us]
    assert run.bound_us < run.time_us

    (path := tmp_path / "op_summary.csv").write_text(PROFILE)
    table = ptolab.profile(path, simulate=True, l2="cold", output=tmp_path / "out.csv")
    assert (table.simulated_us[0], table.bound_us[0]) == (run.time_us, run.bound_us)
    assert pd.isna(table.simulated_us[1]) and "no graph" in table.not_simulated[1]
    assert table.attrs["simulation"]["cube_cores"] == 24
    assert table.attrs["operators"][0]["saving_us"] == pytest.approx(30 - run.time_us)
    assert pd.read_csv(tmp_path / "out.csv").simulated_us[0] == pytest.approx(run.time_us)
    assert "simulated_us" not in ptolab.profile(path)
