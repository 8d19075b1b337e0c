"""What a sweep's rows and pictures must not leave out or get wrong."""

import re

import pandas as pd
import pytest
from matplotlib import pyplot

import ptolab
from ptolab import designs, plot

ADD = {"kernels": [ptolab.example("add.onnxtxt")], "dims": {"n": 1 << 20}}
LAYER = """<ir_version: 10, opset_import: ["" : 23]>
mlp (float16[64, 64] x, float16[64, 64] v, float16[64, 64] w) => (float16[64, 64] y) {
  a = MatMul(x, v)
  b = MatMul(a, w)
  y = Softmax<axis = -1>(b)
}"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def test_scheduling_can_be_the_bottleneck(tmp_path):
    (tmp_path / "layer.onnxtxt").write_text(LAYER)
    single, stream = ptolab.sweep({"kernels": ["layer.onnxtxt"], "launch": ["single", "stream"]}).iloc
    path = ptolab.run("layer.onnxtxt").report["critical_path"]
    assert single["scheduling_us"] == pytest.approx(
        sum(p["time_us"] for p in path if p["kind"] == "scheduling")
    )
    assert (single["bottleneck"], stream["bottleneck"]) == ("scheduling", "launch")
    assert 0 < stream["fetch_us"] < stream["time_us"]


def test_no_share_passes_one_under_any_model():
    changes = [{"memory.hbm_gb_s": 20}, {"memory.hbm_gb_s": 9000}, {"effects.shared_bandwidth": False}]
    changes.append({"memory.write_back_cost": 0.1, "memory.l2_bytes": 65536, "memory.hbm_gb_s": 100})
    table = ptolab.sweep(ADD | {"chips": changes, "models": ["detailed", "analytic", "roofline"]})
    shares = table.filter(regex=r"_use$|_share$|^(cube|vector)\.")
    assert list(table["status"].unique()) == ["ok"] and shares.max(axis=None) <= 1
    slow = table[table["chip.memory.hbm_gb_s"] <= 100].groupby("model")["bottleneck"].agg(set)
    assert slow["detailed"] == slow["roofline"] == {"HBM"}
    ptolab.report(table)


@pytest.mark.parametrize(
    "chips",
    [[{"name": "910b4", "cube_cores": 8}], {"950pr": {}}, ["910b2", {"name": "910b2", "cube_cores": 8}]],
)
def test_a_design_cannot_pass_for_a_shipped_chip(chips):
    with pytest.raises(ptolab.InputError, match=r"shipped chip's name|two chips have the name"):
        ptolab.sweep(ADD | {"chips": chips})


def test_a_shipped_chip_keeps_its_own_name():
    table = ptolab.sweep(ADD | {"chips": [{"name": "910b2"}, {"name": "910b4", "arch": "a2a3"}]})
    assert list(table["chip.cube_cores"]) == [24, 20]


def test_a_loss_by_the_default_schedule_is_marked():
    rows = [
        (8, False, 7, "a"),
        (16, False, 8.4, "b"),
        (32, False, 6, "c"),
        (8, True, 6, "d"),
        (32, True, 9, "e"),
    ]
    table = pd.DataFrame(rows, columns=["chip_set.cube_cores", "tune", "time_us", "settings"]).assign(
        file="k.pto"
    )
    losses = designs.sensitivity(table).set_index("factor")["schedule_loss"]
    assert dict(losses) == pytest.approx({"cube_cores": 0.2, "tune": 0})
    assert "up to 20%" in plot.sensitivity(table).get_xlabel() and "tune = true" in ptolab.report(table)
    assert not designs.sensitivity(table.assign(settings="a"))["schedule_loss"].any()


def test_a_factor_has_one_line_and_one_unit():
    rows = [("a.pto", 32768, 4), ("a.pto", 1 << 20, 2), ("b.pto", 196608, 3), ("b.pto", 1 << 20, 3)]
    ax = plot.sensitivity(pd.DataFrame(rows, columns=["file", "chip_set.capacity.ub", "time_us"]))
    assert [each.get_text() for each in ax.get_yticklabels()] == ["capacity.ub: 32 KiB → 1024 KiB"]
    assert [each.get_text() for each in ax.texts] == ["2.00", "1.00 (192 KiB → 1024 KiB)"]


def test_the_page_has_the_busy_shares_of_every_row(monkeypatch):
    table = pd.DataFrame({"chip": [f"c{i}" for i in range(47)], "time_us": range(1, 48)})
    table = table.assign(file="k.pto", hbm_use=0.5, bottleneck="HBM")
    assert re.findall(r"rows (\d+) to (\d+) of 47", ptolab.report(table)) == [("1", "24"), ("25", "47")]
    assert plot.bottlenecks(table, start=40).get_yticklabels()[0].get_text() == "c40"

    shown = []
    monkeypatch.setattr("ptolab._sweep_page.MOST_BUSY_PICTURES", 1)
    monkeypatch.setattr(
        "ptolab._sweep_page.busy_picture", lambda rows, _: shown.extend(rows["design"]) or pyplot.axes()
    )
    assert "40 of 47 rows: the baseline" in ptolab.report(table, against="c46").replace("&#x27;", "'")
    assert shown == [f"c{i}" for i in [*range(39), 46]]
