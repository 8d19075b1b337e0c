"""Software pipelining under --reorder: across the cores of a block, and within one."""

import json
import os
import random
import re

import numpy as np
import pytest
from conftest import ROOT
from relay_kernel import TILES, Links, RandomRelay, Relay, arguments
from test_reorder import kernel as vector_kernel

ATTENTION = ROOT / "experiments" / "kernels" / "attention.pto"
LINKS = [Links(kind) for kind in ("shared", "apart", "views")] + [
    Links(kind, arch="a5") for kind in ("shared", "apart")
]


def round_trip(ptolab, links, feedback=False, extra=""):
    """y[i] = (x[i] x[3] / 2) x[3] + x[i], where x[i] is loaded early and read late. With `feedback`, the
    vector cores also add the result of the trip before to what they send."""
    relay = Relay(links, ["vector", "cube", "vector"])
    cube, vector = relay.cores
    weights = cube.load(cube.window("x", "%c3"))
    last = vector.load(vector.window("z", "%c0"))
    relay.both("scf.for %i = %c0 to %n step %c1 {")
    cube.push(cube.product(cube.load(cube.window("x", "%i")), weights), 0)
    own = vector.load(vector.window("x", "%i"))
    first, free = vector.pop(0)
    half = vector.op("tmuls", first, "%half")
    vector.lines += [free, extra]
    kept = vector.op("tmax", own, vector.op("tmin", own, half))
    vector.push(vector.op("tadd", half, last) if feedback else half, 1)
    reply, free = cube.pop(1)
    product = cube.product(reply, weights)
    cube.lines.append(free)
    cube.push(product, 2)
    second, free = vector.pop(2)
    vector.store(vector.op("tadd", second, kept, last if feedback else None), vector.window("y", "%i"))
    vector.lines.append(free)
    relay.both("}")
    return ptolab.write("k.pto", relay.text())


def run(ptolab, path, n, *options, status=0):
    return ptolab.json("run", path, f"--arg=n={n}", *options, status=status)


@pytest.mark.parametrize("links", LINKS, ids=lambda links: f"{links.kind} on {links.arch}")
def test_a_round_trip_is_hidden_and_the_values_are_numpys_for_any_trips(ptolab, rng, links):
    path, given = round_trip(ptolab, links), arguments(rng)
    x = given["x"].reshape(TILES, 32, 32)
    for n in (1, 2, 3, 7):
        y = ptolab.values(path, "y", "--lead=2", "--buffers=2", n=n, **given).reshape(x.shape)
        np.testing.assert_allclose(y[:n], x[:n] @ x[3] / 2 @ x[3] + x[:n], atol=1e-5)
        assert not y[n:].any()
    pipelined, plain = (run(ptolab, path, 64, "--buffers=2", f"--lead={lead}") for lead in (2, 0))
    assert pipelined["time_us"] < 0.7 * plain["time_us"]
    (loop,) = pipelined["loops"]
    # Of the vector cores' five tiles, only `kept` is made in one stage and read in the other.
    assert (loop["stages"], loop["lead"], loop["crossing_tiles"]) == (2, 2, 1)


def test_the_period_is_what_a_further_trip_costs_and_no_less_than_its_bounds(ptolab):
    path = round_trip(ptolab, Links())
    for lead in (0, 3):
        short, long = (run(ptolab, path, n, f"--lead={lead}", "--l2=warm") for n in (60, 120))
        (loop,) = long["loops"]
        assert loop["period_us"] == pytest.approx((long["time_us"] - short["time_us"]) / 60, rel=0.05)
        core, pipe = loop["resource"].split()
        # A pipe's busy time also has the latencies, during which it could take further work.
        assert 0 < loop["resource_bound_us"] <= long["cores"][core]["pipes"][pipe]["busy_us"] / 120
        assert loop["recurrence_bound_us"] <= loop["resource_bound_us"] <= loop["period_us"]


def test_a_recurrence_through_both_cores_is_left_alone_and_bounds_the_period(ptolab):
    path = round_trip(ptolab, Links(), feedback=True)
    (loop,) = run(ptolab, path, 64, "--reorder")["loops"]
    text = (ptolab.folder / path).read_text().splitlines()
    assert {"tpush_to_aic", "tmatmul", "tpush_to_aiv"} <= {
        re.search(r"pto\.(\w+)", text[line - 1])[1] for line in loop["recurrence_lines"]
    }
    assert loop["resource_bound_us"] < loop["recurrence_bound_us"] <= loop["period_us"]
    assert re.match(r"line \d+ waits for the reply, and line \d+ of the next", loop["not_pipelined_because"])


def chain(ptolab, hops, finish):
    """A tile goes to and fro. `finish` is given the vector cores and what they have popped last."""
    relay = Relay(Links("shared"), [])
    cube, vector = relay.cores
    weights = cube.load(cube.window("x", "%c3"))
    relay.both("scf.for %i = %c0 to %n step %c1 {")
    tile = cube.load(cube.window("x", "%i"))
    for hop in range(hops):
        cube.push(cube.product(tile, weights), 0)
        half = vector.op("tmuls", vector.pop(0)[0], "%half")
        if hop + 1 < hops:
            vector.push(half, 0)
            tile = cube.pop(0)[0]
    finish(vector, half)
    relay.both("}")
    return ptolab.write("k.pto", relay.text())


def test_six_round_trips_and_an_update_in_place_are_pipelined(ptolab, rng):
    def add_to_y(vector, tile):
        rows = vector.window("y", "%i")
        vector.store(vector.op("tadd", tile, vector.load(rows)), rows)

    path, given = chain(ptolab, 7, add_to_y), arguments(rng)
    given["y"] = given["x"]
    assert run(ptolab, path, 32, "--reorder")["loops"][0]["stages"] == 7
    x = given["x"].reshape(TILES, 32, 32)
    y = ptolab.values(path, "y", "--reorder", n=20, **given).reshape(x.shape)
    np.testing.assert_allclose(y[:20], x[:20] + x[:20] @ np.linalg.matrix_power(x[3] / 2, 7), atol=1e-6)


def test_rows_that_the_other_vector_core_wrote_a_trip_before_keep_the_loop_whole(ptolab):
    def pass_on(vector, tile):
        # Core 1 of one trip and core 0 of the next have the same rows.
        first = vector.value(
            f"arith.addi {vector.value('arith.muli %i, %c16 : index')}, %within_vector : index"
        )
        rows = vector.part("%ys", first)
        vector.store(vector.op("tadd", tile, vector.load(rows)), rows)

    (loop,) = run(ptolab, chain(ptolab, 2, pass_on), 8, "--reorder", "--no-check")["loops"]
    assert re.match(r"line \d+ and line \d+ must stay in one trip", loop["not_pipelined_because"])


def test_what_stops_a_loop_is_named(ptolab):
    def obstacle(path, *options):
        (loop,) = run(ptolab, path, 8, "--reorder", *options)["loops"]
        assert loop["lead"] == 0
        return loop["not_pipelined_because"]

    path = round_trip(
        ptolab, Links(), extra="pto.sync.set <PIPE_V>, 15 {ffts_mode = 1 : i32}\npto.sync.wait <PIPE_V>, 15"
    )
    assert re.search(r"nothing may pass pto.sync.set on line \d+", obstacle(path))
    ptolab("compile", round_trip(ptolab, Links()), "-o", "placed.pto")
    assert "--memory keep" in obstacle("placed.pto")
    assert run(ptolab, "placed.pto", 8, "--reorder", "--memory=spread")["loops"][0]["lead"] == 2


def test_the_lead_is_no_more_than_the_fifos_allow(ptolab):
    """With one slot each way, the cube core's fourth push would wait for a core that waits to push."""
    report = run(ptolab, round_trip(ptolab, Links(slots=1)), 16, "--lead=8")
    assert report["checked"]
    assert report["loops"][0]["lead"] == 2


def burst(ptolab, slots, ahead):
    """The cube core stays `ahead` tiles ahead of a reply to each, which comes before the next is popped."""
    relay = Relay(Links(slots=slots), ["vector", "cube"])
    cube, vector = relay.cores
    tile = cube.load(cube.window("x", "%c0"))
    product = cube.product(tile, tile)
    # The vector cores pop just one tile, and then wait for a signal that follows all the pushes.
    for _ in range(ahead):
        cube.push(product, 0)
    cube.lines.append("pto.sync.set <PIPE_FIX>, 15")
    vector.pop(0)
    vector.lines.append("pto.sync.wait <PIPE_MTE2>, 15")
    for _ in range(ahead - 1):
        vector.pop(0)
    return ptolab.write("k.pto", relay.text())


@pytest.mark.parametrize(("slots", "room"), [(1, 2), (2, 2), (3, 4), (4, 4), (8, 8)])
def test_slots_come_back_in_the_librarys_batches(ptolab, slots, room):
    """One pop makes room only where a credit stands for one slot: with 1 or 3 of them."""
    assert run(ptolab, burst(ptolab, slots, room), 1)["findings"] == []
    findings = run(ptolab, burst(ptolab, slots, room + 1), 1, status=1)["findings"]
    assert [finding["kind"] for finding in findings] == ["deadlock"]


def one_way(ptolab, links):
    relay = Relay(links, ["vector"])
    cube, vector = relay.cores
    tile = cube.load(cube.window("x", "%c0"))
    product = cube.product(tile, tile)
    total = vector.load(vector.window("x", "%c1"))
    relay.both("scf.for %i = %c0 to %n step %c1 {")
    cube.push(product, 0)
    popped, free = vector.pop(0)
    for _ in range(8):
        vector.op("tadd", total, popped, total)
    vector.lines.append(free)
    relay.both("}")
    vector.store(total, vector.window("y", "%c0"))
    return ptolab.write("k.pto", relay.text())


def test_a_ring_gets_a_second_slot_whose_pop_overlaps_the_work_on_the_first(ptolab):
    path = one_way(ptolab, Links(local_slots=1))
    assert "local_slot_num = 2" in ptolab("compile", path, "--reorder").stdout
    assert run(ptolab, path, 64, "--reorder")["time_us"] < 0.8 * run(ptolab, path, 64)["time_us"]


def test_the_bound_of_a_loop_that_its_vector_pipe_limits_is_its_period(ptolab):
    """On A5 V runs in order and needs no barriers, so it never rests."""
    (loop,) = run(ptolab, one_way(ptolab, Links(arch="a5")), 64, "--reorder")["loops"]
    assert (loop["resource"], loop["lead"]) == ("vector V", 0)
    assert loop["resource_bound_us"] == pytest.approx(loop["period_us"], rel=0.1)


def test_slots_in_gm_stay_as_many_as_the_caller_allocates_and_those_of_a5_grow(ptolab):
    for arch, slots in [("a2a3", 2), ("a5", 3)]:
        text = ptolab("compile", round_trip(ptolab, Links(slots=2, arch=arch)), "--lead=4").stdout
        assert set(re.findall(r"\bslot_num = (\d+)", text)) == {str(slots)}


@pytest.mark.parametrize("seed", range(int(os.environ.get("PTOLAB_RELAYS", "30"))))
def test_random_relays_keep_their_bits_and_pass_the_checker(ptolab, rng, seed):
    chance = random.Random(seed)
    path = ptolab.write("k.pto", RandomRelay(seed).relay.text())
    given = arguments(rng) | {"n": chance.choice([0, 1, 2, 3, 4, 5, 7, 12])}
    expected = ptolab.values(path, "y", **given).tobytes()
    # Tiles that share addresses, as PyPTO's do.
    ptolab("compile", path, "--memory=compact", "-o", "placed.pto")
    for file, *options in [
        (path, f"--lead={chance.randint(1, 5)}", f"--buffers={chance.choice([1, 2, 3, 'auto'])}"),
        ("placed.pto", "--reorder", f"--memory={chance.choice(['keep', 'spread'])}"),
    ]:
        assert ptolab.values(file, "y", *options, **given).tobytes() == expected, options


def test_a_tile_that_comes_back_through_gm_is_a_stage_of_its_own(ptolab, rng):
    there = "tile a\nload a x i\ntmul a a a\nstore a y i"
    back = "tile b\nload b y i\ntadd b b b\nstore b x i"
    path = vector_kernel(ptolab, f"for i n {{\n{there}\n{back}\n}}")
    x = rng.normal(size=(1024, 512)).astype(np.float32)
    result = ptolab.values(path, "x", "--reorder", "--buffers=2", x=x, y=x, n=5)
    np.testing.assert_array_equal(result, np.concatenate([2 * x[:40] ** 2, x[40:]]))
    pipelined, plain = (run(ptolab, path, 64, "--buffers=2", option) for option in ("--reorder", "--lead=0"))
    assert pipelined["loops"][0]["stages"] == 2
    assert pipelined["time_us"] < 0.9 * plain["time_us"]


SCALED_SUMS = """for i n {
tile sum
tile out
%zero = arith.constant 0.0 : f32
pto.texpands ins(%zero : f32) outs(%sum : !t)
for j PARTS {
%row = arith.addi %i, %j : index
tile a
load a x row
tadd sum sum a
}
%first = pto.tgetval ins(%sum, %c0 : !t, index) outs : f32
pto.tmuls ins(%sum, %first : !t, f32) outs(%out : !t)
store out y i
}"""


@pytest.mark.parametrize("parts", ["4", "n"])
def test_an_inner_loops_first_load_is_fetched_during_the_outer_trip_before(ptolab, rng, parts):
    path = vector_kernel(ptolab, SCALED_SUMS.replace("PARTS", parts))
    x = rng.integers(-4, 4, size=(128, 8, 512)).astype(np.float32)
    for n in (0, 1, 6):
        y = ptolab.values(path, "y", "--lead=2", x=x.reshape(-1, 512), y=x.reshape(-1, 512), n=n).reshape(
            x.shape
        )
        sums = [x[i : i + (4 if parts == "4" else n)].sum(axis=0) for i in range(n)]
        np.testing.assert_array_equal(y, np.stack([*(total * total[0, 0] for total in sums), *x[n:]]))
    if parts == "4":
        assert (
            run(ptolab, path, 64, "--auto")["time_us"]
            < 0.9 * run(ptolab, path, 64, "--auto", "--lead=0")["time_us"]
        )


def test_attention_is_numpys(ptolab, rng):
    q, k, v = (rng.normal(size=(rows, 128)).astype(np.float16) for rows in (384, 1280, 1280))
    given = {"q": q, "k": k, "v": v, "queries": 384, "keys": 1280}
    result = ptolab.values(ATTENTION, "o", "--auto", "--blocks=2", **given)
    weights = np.exp(q.astype(np.float64) @ k.astype(np.float64).T / np.sqrt(128))
    np.testing.assert_allclose(
        result.reshape(384, 128), weights / weights.sum(axis=1, keepdims=True) @ v, atol=2e-4
    )
    assert result.tobytes() == ptolab.values(ATTENTION, "o", "--blocks=2", **given).tobytes()


def test_auto_pipelines_attention_even_if_a_block_is_too_long_to_judge_whole(ptolab):
    words = ["run", ATTENTION, "--arg=queries=128", "--arg=keys=262144", "--no-check"]
    report = ptolab.json(*words, "--auto")
    assert report["auto"]["judged_on"].startswith("the start")
    assert report["time_us"] < 0.6 * ptolab.json(*words, "--auto", "--no-reorder")["time_us"]


def test_advice_names_the_loop_and_its_options_give_the_time(ptolab):
    ptolab("compile", round_trip(ptolab, Links()), "-o", "placed.pto")
    advice = ptolab.json("advise", "placed.pto", "--arg=n=32")["advice"]
    (piece,) = [piece for piece in advice if "pipeline this loop" in piece["message"]]
    assert "scf.for" in (ptolab.folder / "placed.pto").read_text().splitlines()[piece["line"] - 1]
    report = run(ptolab, "placed.pto", 32, *piece["options"])
    assert (report["time_us"], report["loops"][0]["stages"]) == (piece["time_us"], 2)


def test_a_stated_lead_holds_in_records_and_in_tuning(ptolab):
    path = round_trip(ptolab, Links())
    text = ptolab("compile", path, "--lead=3", "--record=r.json").stdout
    assert json.loads((ptolab.folder / "r.json").read_text())["stages"][0]["options"]["lead"] == "3"
    assert (
        ptolab("compile", "--from-record=r.json").stdout
        == text
        != ptolab("compile", path, "--reorder").stdout
    )
    best = ptolab.json("tune", path, "--arg=n=32", "--lead=3")["candidates"][0]
    words = [f"--{name}={best['choices'][name]}" for name in ("sync", "memory", "buffers", "lead")]
    assert run(ptolab, path, 32, *words)["time_us"] == best["time_us"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--lead=9"], "from 0 to 8, but is '9'"),
        (["--lead=far"], "from 0 to 8, but is 'far'"),
        (["--lead=2", "--no-reorder"], "--lead and --no-reorder exclude each other"),
        (["--no-reorder", "--lead=2"], "--lead and --no-reorder exclude each other"),
    ],
)
def test_a_bad_lead_is_refused(ptolab, words, message):
    assert message in ptolab("compile", ATTENTION, *words, status=2).stderr
