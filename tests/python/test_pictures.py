"""What the pictures show, read back from their axes, and the page that holds them."""

import base64
import io
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import ptolab
from ptolab import plot

pyplot.switch_backend("agg")

ADD = ptolab.example("add.pto")
PROGRAM = Path(ptolab.__file__).parents[2] / "ptolab"
TILE = 16384


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def boxes(ax, colour):
    """Left, bottom, right and top of each box of that colour."""
    chosen = [each for each in ax.collections if plot.mpl.colors.same_color(each.get_facecolor(), [colour])]
    return np.array([path.get_extents().extents for each in chosen for path in each.get_paths()])


def test_the_timeline_shows_overlap_only_where_there_is_some():
    def overlaps(**options):
        ax = plot.timeline(ptolab.run(ADD, {"n": 4 * TILE}, trace=True, **options))
        loads, adds = boxes(ax, plot.PIPE_COLOURS["MTE2"]), boxes(ax, plot.PIPE_COLOURS["V"])
        assert (len(loads), len(adds)) == (8, 4)
        return any(load[0] < add[2] and add[0] < load[2] for load in loads for add in adds)

    assert overlaps(buffers=2) and not overlaps(sync="barrier")


def test_a_long_timeline_is_cut_and_says_so():
    ax = plot.timeline(ptolab.run(ADD, {"n": 300 * TILE}, trace=True))
    assert "the first" in ax.get_title("left")
    assert len(boxes(ax, plot.PIPE_COLOURS["V"])) == pytest.approx(plot.MOST_INSTRUCTIONS / 4, abs=2)


def test_the_memory_map_shows_the_addresses_in_the_file():
    ax = plot.memory_map(ptolab.run(ptolab.example("add_manual.pto"), {"n": 2 * TILE}, trace=True))
    loaded = boxes(ax, plot.PIPE_COLOURS["MTE2"])
    assert sorted(map(tuple, loaded[:, [1, 3]])) == [(0, 32), (32, 64), (96, 128), (128, 160)]


def test_the_heat_map_has_each_cells_best_in_numeric_order():
    table = pd.DataFrame({"a": [16, 16, 8, 128], "b": ["x", "x", "x", "y"], "time_us": [4.0, 2.0, 1.0, 3.0]})
    ax = plot.tiling_heat_map(table, "a", "b")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["8", "16", "128"]
    np.testing.assert_array_equal(ax.images[0].get_array().filled(0), [[1, 2, 0], [0, 0, 3]])


def test_twice_the_bandwidth_doubles_the_intensity_on_the_roofline():
    runs = {
        str(peak): ptolab.run(ADD, {"n": 96 * TILE}, blocks=48, chip_set={"memory.hbm_peak_gb_s": peak})
        for peak in (2000, 4000)
    }
    slow, fast = (each.get_offsets()[0] for each in plot.roofline(runs).collections)
    assert fast[0] == pytest.approx(2 * slow[0]) and slow[1] < min(slow[0], 1)


@pytest.mark.filterwarnings("ignore::ptolab.PtolabWarning")
def test_only_measured_times_are_called_measured():
    run = ptolab.run(ADD, {"n": TILE})
    comparison = ptolab.compare(run, run)
    assert "measured" not in plot.simulated_against_measured(comparison).get_xlabel()
    ax = plot.simulated_against_measured(ptolab.validate(only="gemm_sizes/1536"))
    assert "measured" in ax.get_xlabel() and ax.collections[-1].get_offsets()[0][0] == 38.8


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda: plot.timeline(ptolab.run(ADD, {"n": 9})), "trace=True"),
        (lambda: plot.timeline(ptolab.run(ADD, {"n": 9}, trace=True), cores=[7]), "core 7"),
        (lambda: plot.memory_map(ptolab.run(ADD, {"n": 9}, trace=True), "L1"), "it uses: UB"),
        (lambda: plot.tiling_heat_map(pd.DataFrame({"a": [1]}), "a", "b"), "no column 'b'"),
        (lambda: ptolab.read_trace(ADD), "not a trace"),
    ],
)
def test_what_cannot_be_drawn_is_named(draw, words):
    with pytest.raises(ptolab.InputError, match=words):
        draw()


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.pictures = set(), [], {}
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.links += [attributes[key] for key in ("src", "href") if key in attributes]
        if tag == "img":
            png = base64.b64decode(attributes["src"].partition(",")[2])
            self.pictures[attributes["alt"]] = pyplot.imread(io.BytesIO(png))


def report(folder, *words, python=sys.executable, output=("-o", "page.html")):
    command = [PROGRAM, "report", *words, *output]
    environment = {"PTOLAB_PYTHON": python, "MPLCONFIGDIR": plot.mpl.get_cachedir()}
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, env=environment)


def test_the_page_holds_every_picture_and_needs_nothing_else(tmp_path):
    results = {"tune": ptolab.tune(ADD, {"n": TILE}), "validate": ptolab.validate(only="gemm_sizes/1536")}
    results["tune"].report["kernel"] = "<script>$\\bad$"
    for name, result in results.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(result.report), encoding="utf-16")
    done = report(tmp_path, ADD, *(f"{name}.json" for name in results), "--arg", "n=99999", "--title", "<b>")
    assert done.returncode == 0, done.stderr
    page = Page((tmp_path / "page.html").read_text())
    assert [title.split()[0] for title in page.pictures] == ["Pipes", "UB", "Roofline", "Best", "Simulated"]
    assert all(picture.std() > 0.01 for picture in page.pictures.values())
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert not {"script", "b"} & page.tags


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"rows": [', "is not valid JSON"),
        ('{"findings": []}', "no times"),
        ('{"version": 2, "rows": []}', "version 2"),
        ('{"time_us": 1, "choices": 3}', "not as ptolab wrote it"),
    ],
)
def test_a_bad_result_is_named_and_the_old_page_stays(tmp_path, text, words):
    (tmp_path / "page.html").write_text("old")
    (tmp_path / "bad.json").write_text(text)
    done = report(tmp_path, "bad.json")
    assert done.returncode == 2 and "bad.json" in done.stderr and words in done.stderr
    assert (tmp_path / "page.html").read_text() == "old"


def test_the_table_of_tune_gives_the_same_picture_as_its_json(tmp_path):
    tuning = ptolab.tune(ADD, {"n": 4 * TILE}, output=tmp_path / "clean.csv")
    (tmp_path / "tune.json").write_text(json.dumps(tuning.report))
    table = pd.read_csv(tmp_path / "clean.csv")
    table.to_csv(tmp_path / "saved.csv", sep=";", decimal=",", encoding="utf-8-sig", index=False)
    assert report(tmp_path, "tune.json", "saved.csv").returncode == 0
    first, second = re.findall(r'src="(.*?)"', (tmp_path / "page.html").read_text())
    assert first == second


def test_a_graph_of_several_kernels_gets_a_swimlane_and_both_kinds_of_core():
    graph = Path(__file__).parents[1] / "cli/kernels/three_kernels.onnxtxt"
    run = ptolab.run(graph, dim={"heads": 2, "tokens": 128}, trace=True)
    lanes = [label.get_text() for label in plot.swimlane(run).get_yticklabels()]
    assert "orchestrator" in lanes and "scheduler 0" in lanes
    assert {label.get_text().split()[0] for label in plot.timeline(run).get_yticklabels()} == {
        "cube",
        "vector",
    }


def test_the_default_name_replaces_only_a_page_of_ours(tmp_path):
    page, words = tmp_path / "report.html", (ADD, "--arg", "n=9", "--title", "new")
    page.write_text("<!doctype html>\nmine")
    done = report(tmp_path, *words, output=())
    assert done.returncode == 2 and "left alone" in done.stderr and page.read_text().endswith("mine")
    page.write_text(ptolab.report(ptolab.run(ADD, {"n": 9})), encoding="utf-8")
    assert report(tmp_path, *words, output=()).returncode == 0 and "<title>new<" in page.read_text()


def test_a_faulty_kernel_gets_no_page(tmp_path):
    done = report(tmp_path, ADD, "--arg", "n=9", "--sync", "keep")
    assert done.returncode == 1 and "race" in done.stderr and not list(tmp_path.iterdir())


def test_a_python_without_matplotlib_is_reported_as_missing(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    done = report(tmp_path, ADD, "--arg", "n=9", python=tmp_path / "bare/bin/python")
    assert done.returncode == 3 and "matplotlib" in done.stderr
