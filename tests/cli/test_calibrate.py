"""calibrate finds what was changed in a simulated card, and says what it cannot know."""

import csv
import json
import os
import random
import re
import subprocess
import tomllib

import pytest
from conftest import ROOT

GEMM = ROOT / "experiments" / "graphs" / "gemm.onnxtxt"
SWIGLU = ROOT / "experiments" / "cpp" / "swiglu.cc"


def write_card(ptolab, *changes, extends="910b2"):
    return ptolab.write("card.toml", "\n".join(["version = 1", f'extends = "{extends}"', *changes, ""]))


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    path.parent.mkdir(exist_ok=True)
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def fitted(result):
    return {each["key"]: each["after"] for each in result["parameters"] if each["verdict"] == "fitted"}


def add_us(ptolab, n, *options):
    words = [ptolab.example("add"), "--arg", f"n={n}", "--blocks", 48, "--no-check"]
    return ptolab.json("run", *words, *options)["time_us"]


def write_adds(ptolab, times_us):
    rows = [
        dict(name=f"add {i}", kernel=ptolab.example("add"), settings=f"n={n}", blocks=48, time_us=time_us)
        | dict(role=role[0] if role else "")
        for i, (n, time_us, *role) in enumerate(times_us)
    ]
    write_rows(ptolab.folder / "rows.csv", rows)
    return ["calibrate", "--measurements", "rows.csv", "--chip", "910b2"]


def test_a_noisy_card_is_predicted_outside_the_suite(ptolab):
    caches = {"memory.l2_bytes": 96 << 20, "fetch.vector_cache_bytes": 8192, "scalar.cache_bytes": 65536}
    sizes = [f"{key} = {size}" for key, size in caches.items()]
    write_card(ptolab, *sizes, "memory.hbm_gb_s = 1150", "launch.fixed_us = 2")
    words = ["--device", "sim", "--card", "card.toml", "--noise", 2, "--seed", 3]
    result = ptolab.json("calibrate", *words, "-o", "fit.toml", "--page", "fit.html")
    values = fitted(result)
    assert caches.items() <= values.items() and len(values) <= 8
    for key, truth in [("memory.hbm_gb_s", 1150), ("launch.fixed_us", 2)]:
        (entry,) = [each for each in result["parameters"] if each["key"] == key]
        assert abs(entry["after"] / truth - 1) * 100 < 2 * entry["uncertainty_percent"] < 8
    assert result["source"] == "simulated" and result["noise_percent"] == pytest.approx(2, abs=0.4)
    assert result["held_out"]["mean_error_percent"] < 3 < result["held_out"]["mean_error_before_percent"]
    assert result["card_seconds"] < 600
    for n, l2 in [(20_000, "cold"), (2**24, "cold"), (2**24, "warm"), (2**25, "dirty")]:
        ours, cards = (add_us(ptolab, n, "--l2", l2, "--chip", chip) for chip in ("fit.toml", "card.toml"))
        assert ours == pytest.approx(cards, rel=0.05)
    chip = tomllib.loads((ptolab.folder / "fit.toml").read_text())
    assert "simulated" in chip["memory"]["hbm_gb_s"]["source"]
    page = (ptolab.folder / "fit.html").read_text()
    assert "not measured" in page and "Regret after" in page and page.count("<svg") == 2


@pytest.mark.parametrize(
    ("only", "key", "value"),
    [
        ("vector/texp", "vector.exp.cycles_32bit", 3),
        ("cube/multiply", "cube.f32_cycles", 4),
    ],
)
def test_a_group_of_probes_singles_out_its_parameter(ptolab, only, key, value):
    write_card(ptolab, f"{key} = {value}")
    result = ptolab.json("calibrate", "--device", "sim", "--card", "card.toml", "--only", only)
    assert fitted(result) == {key: pytest.approx(value, rel=0.01)}


L2_ALONE = ["--only", "l2/size", "--fit", "memory.l2_bytes"]


@pytest.mark.parametrize(
    ("change", "held_mib"),
    [("l2_bytes = 176160768", 168), ("l2_usable_share = 0.7", 67.2), ("l2_usable_share = 0.98", 94.08)],
)
def test_a_kernel_that_just_fits_the_cards_l2_fits_the_fitted_one(ptolab, change, held_mib):
    write_card(ptolab, f"memory.{change}", extends="910b4")
    words = ["--device", "sim", "--card", "card.toml", "--noise", 2, "--seed", 1, *L2_ALONE]
    least, most = ptolab.json("calibrate", *words, "-o", "fit.toml")["l2_holds_bytes"]
    assert 0.995 * most < least <= held_mib * 2**20 <= most
    for share in (0.99, 1.15):
        n = int(share * held_mib * 2**20 / 6)
        ours, cards = (add_us(ptolab, n, "--l2", "warm", "--chip", c) for c in ("fit.toml", "card.toml"))
        assert ours == pytest.approx(cards, rel=0.05)


def test_without_the_card_the_size_of_l2_is_a_range_that_holds_the_truth(ptolab):
    card, noise = ["--chip-set", "memory.l2_usable_share=0.7"], random.Random(1)
    ptolab("calibrate", "--chip", "910b4", *card, "--export", "suite", "--only", "l2/")
    rows = [
        {"Op Name": row["symbol"], "Task Duration(us)": float(row["time_us"]) * noise.gauss(1, 0.02)}
        for row in rows_of(ptolab.folder / "suite" / "simulated.csv")
    ]
    write_rows(ptolab.folder / "suite" / "profile" / "op_summary_1.csv", rows)
    words = ["--import", "suite", "--chip", "910b4", "--no-check", "--fit", "memory.l2_bytes"]
    text = ptolab("calibrate", *words, "-o", "fit.toml").stdout
    least, most = map(float, re.search(r"between (\S+) and (\S+) MiB.*several times off", text).groups())
    size = tomllib.loads((ptolab.folder / "fit.toml").read_text())["memory"]["l2_bytes"]["fitted"] / 2**20
    assert 0.95 * most < least <= min(size, 67.2) and max(size, 67.2) <= most


def test_exact_times_move_only_what_differs_and_within_the_uncertainty(ptolab):
    truths = {"memory.hbm_latency": 300, "memory.hbm_gb_s": 1150}
    write_card(ptolab, *(f"{key} = {value}" for key, value in truths.items()))
    keys = [*truths, "memory.scattered_queue_share", "memory.turnaround_cost"]
    words = ["--device", "sim", "--card", "card.toml", "--only", "all/", *(f"--fit={key}" for key in keys)]
    result = ptolab.json("calibrate", *words)
    assert fitted(result).keys() == truths.keys()
    for each in result["parameters"]:
        if each["key"] in truths:
            assert abs(each["after"] / truths[each["key"]] - 1) * 100 < each["uncertainty_percent"] < 5


@pytest.mark.parametrize("chip", ["910b3", "950pr"])
def test_every_probe_is_clean_and_has_a_function_of_its_own(ptolab, chip):
    count = ptolab.json("calibrate", "--chip", chip, "--export", "suite")["probes"]
    rows = rows_of(ptolab.folder / "suite" / "simulated.csv")
    assert len({row["symbol"] for row in rows}) == count > 200
    # An import checks each kernel.
    words = ["--import", "suite", "--profile", "suite/simulated.csv", "--fit", "launch.mixed_us"]
    result = ptolab.json("calibrate", *words, "--iterations", 0)
    assert result["source"] == "simulated" and result["worst_error_percent"] < 1e-6
    assert (
        "not empty"
        in ptolab("calibrate", "--chip", chip, "--export", "suite", "--only", "sync/", status=2).stderr
    )


def test_an_exported_suite_comes_back_through_a_profile(ptolab):
    ptolab("calibrate", "--chip", "910b2", "--export", "suite", "--only", "port/from_ub")
    assert "has not been measured" in ptolab("calibrate", "--import", "suite", status=2).stderr
    slower, noise, rows = ["--chip-set", "dma.ub_to_gm.latency=400"], random.Random(1), []
    for row in rows_of(ptolab.folder / "suite" / "simulated.csv"):
        time_us = ptolab.json("run", "suite/" + row["kernel"], *slower)["time_us"]
        for _ in range(3):
            rows.append({"Op Name": row["symbol"], "Task Duration(us)": time_us * noise.gauss(1, 0.01)})
    write_rows(ptolab.folder / "suite" / "profile" / "op_summary_1.csv", rows)
    result = ptolab.json("calibrate", "--import", "suite")
    assert fitted(result) == {"dma.ub_to_gm.latency": pytest.approx(400, rel=0.02)}
    ptolab.write("suite/suite.json", '{"version": 2}')
    assert "version 2" in ptolab("calibrate", "--import", "suite", status=2).stderr


def test_each_way_to_a_card_ends_in_a_chip_and_a_page(ptolab, card):
    """The stand-in is told the times of a chip with a slower launch. It doubles them on a cold L2."""
    only = ["--chip", "910b2", "--only", "launch/single"]
    ptolab("calibrate", *only, "--export", "suite")
    suite = ptolab.folder / "suite"
    rows = rows_of(suite / "simulated.csv")
    broken = rows.pop(0)
    rules = "".join(f"{row['symbol']}:{(float(row['time_us']) + 3) / 2};" for row in rows)

    def calibrate(*words):
        result = ptolab.json("calibrate", *words, "-o", "fit.toml", "--page", "fit.html")
        assert fitted(result) == {"launch.fixed_us": pytest.approx(3.55, rel=0.01)}
        assert (result["source"], result["card"]) == ("stand-in", "Ascend910B2")
        for name in ("fit.toml", "fit.html"):
            assert "say nothing about hardware" in (ptolab.folder / name).read_text()
            (ptolab.folder / name).unlink()
        return len(result["residuals"]) + len(result["held_out"]["residuals"])

    card.set(kernels=rules + broken["symbol"] + ":fault")
    assert calibrate("--device", "ascend", *only) == len(rows)
    calls = card.take_calls()
    assert sum(call.startswith("bisheng") for call in calls) == 3
    ptolab("measure", "suite")
    assert calibrate("--import", "suite") == len(rows)

    card.set(kernels=rules + f"{broken['symbol']}:{(float(broken['time_us']) + 3) / 2}")
    (suite / "measured.csv").unlink()
    subprocess.run(["sh", suite / "run.sh"], check=True, env=os.environ)
    assert calibrate("--import", "suite") == len(rows) + 1
    card.take_calls()

    card.set(card="Ascend910B3 20 40 1")
    assert "910b3" in ptolab("calibrate", "--device", "ascend", *only, status=2).stderr


def test_rows_of_one_size_move_nothing_that_another_size_would_refute(ptolab):
    small_l2 = ["--chip-set", "memory.l2_bytes=33554432"]
    time_us = add_us(ptolab, 2**24, *small_l2)
    words = write_adds(ptolab, [(2**24, time_us * factor) for factor in (1, 1.004, 0.997, 1.001)])
    done = ptolab(*words, "--json")
    assert not fitted(json.loads(done.stdout)) and "but so would a change of" in done.stderr
    assert fitted(ptolab.json(*words, "--fit", "memory.l2_bytes")) == {"memory.l2_bytes": 33554432}


def test_a_fit_that_achieves_nothing_fails_and_names_what_would_help(ptolab):
    factors = {2**18: 2.4, 2**19: 1.5, 2**20: 0.9, 2**21: 2.6, 2**22: 1.4}
    words = write_adds(ptolab, [(n, factor * add_us(ptolab, n)) for n, factor in factors.items()])
    done = ptolab(*words, "-o", "fit.toml", status=1)
    assert "no parameter was moved" in done.stderr and not (ptolab.folder / "fit.toml").exists()
    key = re.search(r"a change of (\S+) .*--fit", done.stderr)[1]
    done = ptolab(*words, "--fit", key, "--json", status=[0, 1])
    result = json.loads(done.stdout)
    assert list(fitted(result)) == [key] and "are still" in done.stderr
    assert result["mean_error_percent"] < result["mean_error_before_percent"]


def test_a_card_that_shows_no_edge_of_l2_keeps_the_suites_estimate(ptolab, card):
    """The stand-in knows the times of the suite, and gives all further probes the same one."""
    only = ["--chip", "910b4", "--only", "l2/size"]
    ptolab("calibrate", *only, "--export", "suite", "--chip-set", "memory.l2_usable_share=0.7")
    rows = rows_of(ptolab.folder / "suite" / "simulated.csv")
    card.set(card="Ascend910B4 20 40 1")
    card.set(kernels=";".join(f"{row['symbol']}:{float(row['time_us']) / 2}" for row in rows))
    result = ptolab.json("calibrate", "--device", "ascend", *only, "--fit", "memory.l2_usable_share")
    assert fitted(result) == {"memory.l2_usable_share": pytest.approx(0.7, rel=0.01)}
    assert any("l2_edge" in call for call in card.take_calls())


def test_a_fit_that_predicts_worse_fails_and_writes_no_chip(ptolab):
    sizes = [2**22, 2**23, 2**24]
    rows = [(n, 1.3 * add_us(ptolab, n), "fit") for n in sizes[:2]]
    words = write_adds(ptolab, [*rows, (sizes[2], add_us(ptolab, sizes[2]), "score")])
    table = ptolab.folder / "rows.csv"
    table.write_text(table.read_text().replace("add 2", "<script>alert(1)</script>"))
    done = ptolab(*words, "--fit", "memory.hbm_gb_s", "-o", "fit.toml", "--page", "fit.html", status=1)
    assert "predicts the held-out rows worse" in done.stderr and not (ptolab.folder / "fit.toml").exists()
    page = (ptolab.folder / "fit.html").read_text()
    assert "Failed" in page and "&lt;script&gt;" in page and "<script" not in page


def test_graphs_and_cpp_kernels_are_rows(ptolab):
    graph = [GEMM, "--dim", "m=256", "--dim", "n=512", "--dim", "k=384", "--launch", "stream"]
    launches = [
        (GEMM, "m=256 n=512 k=384", "", "stream", graph),
        (GEMM, "m=256 n=512 k=384", "k0.tile_m=32", "stream", [*graph, "--set", "k0.tile_m=32"]),
        (SWIGLU, "n=65536", "define.TILE=2048", "", [SWIGLU, "--arg", "n=65536", "-D", "TILE=2048"]),
    ]
    if not (ROOT / "build" / "ptolab-lift").exists():
        launches.pop()
    rows = [
        dict(name=i, kernel=kernel, settings=settings, choices=choices, launch=launch)
        | dict(time_us=ptolab.json("run", *words)["time_us"])
        for i, (kernel, settings, choices, launch, words) in enumerate(launches)
    ]
    write_rows(ptolab.folder / "rows.csv", rows)
    words = ["--measurements", "rows.csv", "--chip", "910b2", "--fit", "clock_mhz", "--iterations", 0]
    result = ptolab.json("calibrate", *words)
    assert result["worst_error_percent"] < 1e-6
    assert result["held_out"] is None or result["held_out"]["worst_error_percent"] < 1e-6
    assert len({row["time_us"] for row in rows}) == len(rows)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--device sim", "needs --card"),
        ("--device cpu", "sim or ascend"),
        ("--chip 910b2 --noise 2", "need --device sim"),
        ("--device sim --card 910b2 --noise 50", "--noise must be"),
        ("--device sim --card 950pr --chip 910b2", "the card is a5"),
        ("--device sim --card 910b2 --only nothing", "no probe"),
        ("--device sim --card 910b2 --only sync/ --fit clock_mhz --keep clock_mhz", "both fitted and kept"),
        ("--device ascend --import suite", "exclude each other"),
        ("--export suite --chip 910b2 -o fit.toml", "fits nothing"),
        ("--device sim --card 910b2 --only l2/edge", "need others"),
        ("--import nowhere", "has no simulated.csv"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(ptolab, words, cause):
    assert re.search(cause, ptolab("calibrate", *words.split(), status=2).stderr)


def test_what_compare_writes_of_a_sweep_runs_as_the_sweep_did(ptolab):
    experiment = f"""version = 1
        [[kernels]]
        file = "{GEMM}"
        shapes = [{{m = 256, n = 512, k = 384}}, {{m = 64, n = 1024, k = 512}}]
        set.tile_m = [32, 64]
        """
    if (ROOT / "build" / "ptolab-lift").exists():
        experiment += f'[[kernels]]\nfile = "{SWIGLU}"\nargs.n = 65536\ndefines.TILE = [1024, 2048]\n'
    ptolab("sweep", ptolab.write("study.toml", experiment))
    times = [
        {"point": row["point"], "time_us": row["time_us"]} for row in rows_of(ptolab.folder / "study.csv")
    ]
    write_rows(ptolab.folder / "times.csv", times)
    ptolab("compare", "study.csv", "times.csv", "--key", "point", "-o", "rows.csv")
    result = ptolab.json("calibrate", "--measurements", "rows.csv", "--fit", "clock_mhz", "--iterations", 0)
    assert max(result["worst_error_percent"], result["held_out"]["worst_error_percent"]) < 1e-6
