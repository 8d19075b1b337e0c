"""--reorder, and the plans that --auto judges."""

import json

import numpy as np
import pytest

ROWS, COLS = 8, 512
TILE_BYTES = ROWS * COLS * 4


def kernel(ptolab, body):
    """Expands `tile a [ADDRESS]`, `load a x ROW`, `store a y ROW`, `tadd d a b`, `for i N {` and flags."""
    lines, numbers = [], {0, 1, ROWS, COLS, 4096}

    def index(word):
        if word.isdigit():
            numbers.add(int(word))
        return f"%c{word}" if word.isdigit() else f"%{word}"

    for n, line in enumerate(body.strip().splitlines()):
        match line.split():
            case ["tile", name]:
                line = f"%{name} = pto.alloc_tile : !t"
            case ["tile", name, address]:
                line = f"%at{n} = arith.constant {address} : i64\n%{name} = pto.alloc_tile addr = %at{n} : !t"
            case ["load" | "store" as verb, tile, view, row, *more]:
                ends = [f"%w{n} : !w", f"%{tile} : !t"][:: 1 if verb == "load" else -1]
                line = f"""%s{n} = arith.addi {index(row)}, {index(more[0] if more else "0")} : index
                    %r{n} = arith.muli %s{n}, %c{ROWS} : index
                    %w{n} = pto.partition_view %{view}s, offsets = [%r{n}, %c0],
                        sizes = [%c{ROWS}, %c{COLS}] : !v -> !w
                    pto.t{verb} ins({ends[0]}) outs({ends[1]})"""
            case ["tadd" | "tmul" as op, result, a, b]:
                line = f"pto.{op} ins(%{a}, %{b} : !t, !t) outs(%{result} : !t)"
            case ["for", name, end, *step, "{"]:
                line = f"scf.for %{name} = %c0 to {index(end)} step {index(step[0] if step else '1')} {{"
            case ["set" | "wait" as verb, source, target, number]:
                line = f"pto.{verb}_flag[<PIPE_{source}>, <PIPE_{target}>, <EVENT_ID{number}>]"
        lines.append(line)
    constants = [f"%c{number} = arith.constant {number} : index" for number in sorted(numbers)]
    views = [
        f"%{name}s = pto.make_tensor_view %{name}, shape = [%rows, %c{COLS}], strides = [%c{COLS}, %c1] : !v"
        for name in "xy"
    ]
    text = "\n".join([*constants, "%rows = arith.constant 1024 : index", *views, *lines])
    return ptolab.write(
        "k.pto",
        f"""!t = !pto.tile_buf<vec, {ROWS}x{COLS}xf32>
        !v = !pto.tensor_view<?x?xf32>
        !w = !pto.partition_tensor_view<{ROWS}x{COLS}xf32>
        module {{ func.func @k(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index) {{\n{text}\nreturn\n}} }}""",
    )


@pytest.fixture
def x(rng):
    return rng.normal(size=(128, ROWS, COLS)).astype(np.float32)


def result(ptolab, path, x, n, *options):
    flat = x.reshape(-1, COLS)
    return ptolab.values(path, "y", *options, x=flat, y=flat, n=n).reshape(x.shape)


def run(ptolab, path, n, *options):
    return ptolab.json("run", path, f"--arg=n={n}", *options)


def tiles_read(ptolab, path, n, *options):
    return run(ptolab, path, n, *options)["memory"]["bytes_read"] / TILE_BYTES


SCALED = "for i n {\ntile w\ntile a\nload w x 100\nload a x i\ntmul a a w\nstore a y i\n}"
# Eight loads in a trip are more than a pair of pipes has flags.
SUMS = "\n".join(
    [
        "for i n 8 {",
        *(f"tile a{k}\nload a{k} x i {k}\ntmul a{k} a{k} a{k}" for k in range(8)),
        *(f"tadd a0 a0 a{k}" for k in range(1, 8)),
        "store a0 y i\n}",
    ]
)


@pytest.mark.parametrize("n", [0, 1, 9])
def test_a_load_of_the_same_bytes_leaves_its_loop(ptolab, x, n):
    path = kernel(ptolab, SCALED)
    np.testing.assert_array_equal(
        result(ptolab, path, x, n, "--reorder"), np.concatenate([x[:n] * x[100], x[n:]])
    )
    if n:
        assert (tiles_read(ptolab, path, n), tiles_read(ptolab, path, n, "--reorder")) == (2 * n, n + 1)


@pytest.mark.parametrize(
    "body",
    [
        "load w x 100\nload a x i\ntmul w a w\nstore w y i",
        "load w y 2\nload a x i\ntmul a a w\nstore a y i",
    ],
    ids=["its tile is overwritten", "its source is overwritten"],
)
def test_a_load_stays_in_its_loop_if(ptolab, x, body):
    path = kernel(ptolab, f"for i n {{\ntile w\ntile a\n{body}\n}}")
    assert tiles_read(ptolab, path, 5, "--reorder") == 10
    np.testing.assert_array_equal(result(ptolab, path, x, 5, "--reorder"), result(ptolab, path, x, 5))


@pytest.mark.parametrize(
    ("between", "second", "reads"),
    [("", "a", 1), ("", "b", 1), ("store c y 3", "b", 2), ("tadd a a a", "a", 2), ("tadd a a a", "b", 2)],
)
def test_bytes_that_are_still_on_chip_are_not_loaded_again(ptolab, x, between, second, reads):
    lines = f"load a y 3\ntmul c a a\n{between}\nload {second} y 3\ntadd c c {second}\nstore c y 0"
    path = kernel(ptolab, f"tile a\ntile b\ntile c\n{lines}")
    assert tiles_read(ptolab, path, 0, "--reorder") == reads
    square = x[3] * x[3]
    wanted = square + (square if "store" in between else x[3])
    np.testing.assert_array_equal(result(ptolab, path, x, 0, "--reorder")[0], wanted)


def test_loads_stay_where_they_are_if_their_tiles_would_not_fit(ptolab):
    uses = "".join(f"tile b{k}\nload b{k} x {k + 100}\ntadd a a b{k}\n" for k in range(14))
    path = kernel(ptolab, f"for i n {{\ntile a\nload a x i\n{uses}store a y i\n}}")
    assert tiles_read(ptolab, path, 3, "--reorder") == 45


def test_a_loop_with_more_loads_than_flags_gets_faster(ptolab, x):
    path = kernel(ptolab, SUMS)
    assert run(ptolab, path, 96, "--reorder")["time_us"] < 0.95 * run(ptolab, path, 96)["time_us"]
    np.testing.assert_array_equal(result(ptolab, path, x, 96, "--reorder"), result(ptolab, path, x, 96))
    assert ptolab.json("check", path, "--reorder")["findings"] == []


def test_choices_that_exclude_each_other(ptolab):
    add = ptolab.example("add_manual")
    assert "--sync keep" in ptolab("compile", add, "--reorder", "--sync=keep", status=2).stderr
    assert "exclude" in ptolab("compile", add, "--reorder", "--no-reorder", status=2).stderr
    assert ptolab.json("compile", add, "--no-reorder")["choices"]["sync"] == "keep"


def words_of(choices):
    named = [f"--{name}={choices[name]}" for name in ("sync", "memory", "buffers", "lead") if name in choices]
    return named + ["--reorder"] * choices.get("reorder", False)


def test_auto_takes_the_fastest_plan_and_each_has_the_time_that_it_states(ptolab):
    path = kernel(ptolab, SCALED)
    report = run(ptolab, path, 64, "--auto")
    plans = [plan for plan in report["auto"]["plans"] if "time_us" in plan]
    for plan in plans:
        assert run(ptolab, path, 64, *words_of(plan["choices"]))["time_us"] == plan["time_us"]
    assert [plan["choices"] for plan in plans if plan["taken"]] == [report["choices"]]
    assert [plan["time_us"] for plan in plans if plan["as_written"]] == [run(ptolab, path, 64)["time_us"]]
    assert report["time_us"] <= 1.005 * min(plan["time_us"] for plan in plans)
    assert report["choices"]["reorder"]
    assert "--auto took" in ptolab("run", path, "--arg=n=64", "--auto").stdout
    in_order = run(ptolab, path, 64, "--auto", "--no-reorder")
    assert not any("reorder" in plan["choices"] for plan in in_order["auto"]["plans"])


def test_compile_and_a_record_give_what_run_timed_under_any_model(ptolab):
    path = kernel(ptolab, SCALED)
    report = run(ptolab, path, 64, "--auto")
    ptolab("compile", path, "--auto", "--arg=n=64", "-o", "out.pto", "--record=r.json")
    assert run(ptolab, "out.pto", 64)["time_us"] == report["time_us"]
    assert ptolab("compile", "--from-record=r.json").stdout == (ptolab.folder / "out.pto").read_text()
    for option in ("--model=roofline", "--model=analytic", "--l2=warm"):
        assert run(ptolab, path, 64, "--auto", option)["record_hash"] == report["record_hash"]
    assert json.loads((ptolab.folder / "r.json").read_text())["stages"][0]["options"]["reorder"] == "true"


def test_a_file_that_is_fast_because_it_races_is_not_taken(ptolab):
    body = "tile a 0\nfor i n {\nload a x i\nset MTE2 MTE3 0\nwait MTE2 MTE3 0\nstore a y i\n}"
    path = kernel(ptolab, body)
    # One trip has no race, but the flags must hold for any number.
    for n in (1, 6):
        report = run(ptolab, path, n, "--auto")
        assert report["choices"]["sync"] == "minimal"
    (written,) = (plan for plan in report["auto"]["plans"] if plan["as_written"])
    assert written["rejected_because"].startswith("race")


@pytest.mark.parametrize("n", [100, 20000, 2**20])
def test_auto_does_not_lose_to_the_expert(ptolab, n):
    add = ptolab.example("add_manual")
    assert run(ptolab, add, n, "--auto")["time_us"] <= 1.005 * run(ptolab, add, n)["time_us"]


def test_a_huge_run_is_judged_by_its_start_and_an_unknown_one_not_at_all(ptolab):
    add = ptolab.example("add")
    huge = ptolab.json("compile", add, "--auto", f"--arg=n={2**40}", "--blocks=1000")
    assert huge["auto"]["judged_on"].startswith("the start of a run")
    assert huge["choices"]["buffers"] != 1
    unknown = ptolab.json("compile", add, "--auto")
    assert "--arg" in unknown["auto"]["not_judged_because"]
    assert unknown["choices"] == {"sync": "minimal", "memory": "spread", "buffers": "auto"}
