"""The pipes, flags and signals that a core has, and its scalar cache. Each fault has its legal twin."""

import pytest
from op_kernel import breaches

ALL = "pto.barrier <PIPE_ALL>"
CLEAN = "pto.cmo.cacheinvalid all #pto.address_space<gm>\npto.fence.barrier_all #pto.fence_scope<gm>"
GRID = "pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<aiv_only>"
WINDOW = "!pto.partition_tensor_view<1x8xi32>"


class Text:
    """Writes a kernel on the tensors y and z, whose steps give their text."""

    def __init__(self, ptolab):
        self.ptolab, self.count = ptolab, 0

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def store(self, at, tensor="y"):
        return f"pto.store_scalar %seven, %{tensor}[{self.index(at)}] : !pto.ptr<i32>, i32"

    def load(self, at):
        return f"{self.name()} = pto.load_scalar %y[{self.index(at)}] : !pto.ptr<i32> -> i32"

    def tile(self, op, at):
        """Moves eight elements of y."""
        name = self.name()
        sides = [f"{name}_t : !tile", f"{name} : {WINDOW}"][:: 1 if op == "tstore" else -1]
        return (
            f"{name}_t = pto.alloc_tile : !tile\n"
            f"pto.texpands ins(%seven : i32) outs({name}_t : !tile)\n{ALL}\n"
            f"{name} = pto.partition_view %view, offsets = [%c0, {self.index(at)}], "
            "sizes = [%c1, %c8] : !view\n"
            f"pto.{op} ins({sides[0]}) outs({sides[1]})\n{ALL}"
        )

    def clean_line(self, at):
        name = self.name()
        return (
            f"{name} = pto.addptr %y, %c{at} : !pto.ptr<i32> -> !pto.ptr<i32>\n"
            f"pto.cmo.cacheinvalid {name} single_cache_line : !pto.ptr<i32>"
        )

    def on_block(self, block, *steps):
        name = self.name()
        return f"{name} = arith.cmpi eq, %block, %c{block} : index\nscf.if {name} {{\n{lines(steps)}\n}}"

    @staticmethod
    def index(at):
        return f"%c{at}" if isinstance(at, int) else at

    def file(self, *steps, core="vector", arch="a2a3"):
        kind = f"attributes {{pto.kernel_kind = #pto.kernel_kind<{core}>}}" if core else ""
        constants = " ".join(f"%c{n} = arith.constant {n} : index" for n in range(65))
        return self.ptolab.write(
            "k.pto",
            f"""!tile = !pto.tile_buf<vec, 1x8xi32>
            !view = !pto.tensor_view<?x?xi32>
            module attributes {{pto.target_arch = "{arch}"}} {{
            func.func @k(%y: !pto.ptr<i32>, %z: !pto.ptr<i32>, %ffts: !pto.ptr<i64>) {kind} {{
            {constants} %seven = arith.constant 7 : i32
            pto.set_ffts %ffts : !pto.ptr<i64>
            %view = pto.make_tensor_view %y, shape = [%c1, %c64], strides = [%c64, %c1] : !view
            %block_i64 = pto.get_block_idx
            %block = arith.index_cast %block_i64 : i64 to index
            {lines(steps)}
            return }} }}""",
        )

    def breaches(self, *steps, blocks=1, **where):
        return breaches(self.ptolab, self.file(*steps, **where), "--sync", "keep", "--blocks", blocks)


def lines(steps):
    return "\n".join(steps)


@pytest.fixture
def k(ptolab):
    return Text(ptolab)


def flag(source, target):
    return lines(f"pto.{op}_flag[<PIPE_{source}>, <PIPE_{target}>, <EVENT_ID1>]" for op in ("set", "wait"))


@pytest.mark.parametrize(
    ("arch", "core", "illegal", "legal", "said"),
    [
        ("a2a3", "vector", "pto.barrier <PIPE_FIX>", "pto.barrier <PIPE_MTE3>", "a vector core has no FIX"),
        ("a5", "vector", "pto.barrier <PIPE_M>", "pto.barrier <PIPE_V>", "a vector core has no M"),
        ("a2a3", "cube", "pto.barrier <PIPE_V>", "pto.barrier <PIPE_FIX>", "a cube core has no V"),
        ("a5", "vector", flag("V", "V"), flag("V", "S"), "has V twice"),
        ("a2a3", "cube", flag("M", "M"), flag("M", "FIX"), "has M twice"),
        ("a5", "vector", flag("MTE1", "V"), flag("MTE2", "V"), "a vector core has no flag MTE1->V"),
        ("a2a3", "cube", flag("M", "MTE3"), flag("FIX", "MTE3"), "a cube core has no flag M->MTE3"),
        ("a2a3", "cube", flag("M", "S"), flag("FIX", "S"), "a cube core has no flag M->S"),
    ],
)
def test_flags_and_barriers_need_pipes_that_the_core_has(k, arch, core, illegal, legal, said):
    (message,) = k.breaches(illegal, k.store(0), core=core, arch=arch)
    assert said in message
    assert said in k.ptolab("compile", "k.pto", "--sync", "keep", "--emit", "cpp", status=2).stderr
    k.ptolab("check", k.file(legal, k.store(0), core=core, arch=arch), "--sync", "keep", "--blocks", 1)


def test_a_computed_flag_id_is_judged_by_its_value(k):
    def with_id(number):
        steps = [f"pto.{op}_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %c{number}]" for op in ("set", "wait")]
        return k.breaches(*steps, k.store(0))

    assert with_id(7) == []
    assert "needs an id from 0 to 7, but has 8" in with_id(8)[0]


def signalling(k, cube, vector, arch="a2a3"):
    sections = f"pto.section.cube {{\n{cube}\n{k.store(0)}\n}}", f"pto.section.vector {{\n{vector}\n}}"
    return k.breaches(*sections, core=None, arch=arch)


@pytest.mark.parametrize(
    ("arch", "sets", "waits", "said"),
    [
        ("a2a3", "<PIPE_FIX>, 15", "<PIPE_FIX>, 15", None),
        ("a2a3", "<PIPE_V>, 1", "<PIPE_V>, 1", "a cube core has no V"),
        ("a2a3", "<PIPE_S>, 1", "<PIPE_V>, 1", "but has S"),
        ("a2a3", "<PIPE_FIX>, 17", "<PIPE_V>, 1", "from 0 to 15, but has 17"),
        ("a2a3", "<PIPE_FIX>, %c17", "<PIPE_V>, %c1", "from 0 to 15, but has 17"),
        ("a5", "<PIPE_FIX>, 1", "<PIPE_V>, 1", None),
        ("a5", "<PIPE_FIX>, 1", "<PIPE_MTE1>, 1", "a vector core has no MTE1"),
    ],
)
def test_signals_need_a_pipe_and_an_id_that_the_core_has(k, arch, sets, waits, said):
    found = signalling(k, f"pto.sync.set {sets}", f"pto.sync.wait {waits}", arch)
    assert [said in message for message in found] == ([True] if said else [])


def test_on_a2a3_an_intra_block_signal_reaches_both_vector_cores(k):
    assert signalling(k, "pto.set_intra_block <PIPE_FIX>, 1", "pto.wait_intra_block <PIPE_V>, 1") == []
    k.ptolab("check", "k.pto", "--blocks", 1)
    assert "getFFTSMsg(2, 1)" in k.ptolab("compile", "k.pto", "--emit", "cpp").stdout


def test_a_signal_counts_to_fifteen(k):
    def repeated(times, cube="", vector=""):
        loop = f"scf.for %i = %c0 to %c{times} step %c1 {{\n"
        sets, waits = "pto.sync.set <PIPE_FIX>, 1\n", "pto.sync.wait <PIPE_V>, 1\n"
        assert signalling(k, f"{loop}{sets}{cube}}}", f"{loop}{waits}{vector}}}") == []
        warnings = k.ptolab.json("check", "k.pto", "--sync", "keep", "--blocks", 1)["warnings"]
        return [warning["message"] for warning in warnings]

    assert repeated(15) == []
    (message,) = repeated(16)
    assert "at most 15 sets of signal 1" in message
    assert repeated(40, "pto.sync.wait <PIPE_FIX>, 2\n", "pto.sync.set <PIPE_V>, 2\n") == []


@pytest.mark.parametrize("blocks", [["--blocks", 3], []])
def test_cores_need_lines_of_their_own(k, blocks):
    def apart(elements):
        path = k.file(f"%at = arith.muli %block, %c{elements} : index", k.store("%at"))
        return breaches(k.ptolab, path, *blocks)

    assert apart(16) == []
    (message,) = apart(15)
    assert "the cache line at bytes 0 to 63 of %y for vector core 0 of block 1 alone" in message


def test_a_core_can_take_over_a_line_that_was_written_back(k):
    def in_turn(first, second):
        return k.breaches(k.on_block(0, k.store(0), first), GRID, k.on_block(1, second, k.store(1)), blocks=2)

    assert in_turn(CLEAN, "") == []
    assert len(in_turn("", CLEAN)) == 1
    assert len(k.breaches(k.on_block(0, k.store(0), CLEAN), k.on_block(1, k.store(1)), blocks=2)) == 1


def test_scalar_and_tile_stores_need_different_lines(k):
    for steps in (
        [k.tile("tstore", 0), k.store(15)],
        [k.store(15), k.tile("tstore", 0)],
        [k.tile("tstore", 0), CLEAN, k.store(0)],
    ):
        (message,) = k.breaches(*steps)
        assert "bytes 0 to 63 of %y to get only scalar stores or only tile stores" in message
    assert k.breaches(k.on_block(0, k.store(15)), k.on_block(1, k.tile("tstore", 0)), blocks=2)
    assert k.breaches(k.store(15), k.tile("tstore", 16), k.store(32), k.store(16, "z")) == []


def test_a_load_may_find_the_line_as_it_was_before_a_tile_store(k):
    def between(step):
        return k.breaches(k.load(15), k.tile("tstore", 0), step, k.load(0))

    (message,) = between("")
    assert "may get old bytes" in message
    assert between(k.clean_line(16)) == [message]
    assert between(k.clean_line(15)) == between(CLEAN) == []
    assert k.breaches(k.load(16), k.tile("tstore", 0), k.load(0)) == []
    assert k.breaches(k.load(15), k.tile("tstore", 0), k.load(14)) == []


def test_a_load_may_find_the_line_as_it_was_before_another_core_wrote(k):
    def polls(step):
        writes = k.on_block(1, k.tile("tstore", 0))
        return k.breaches(k.load(15), GRID, writes, GRID, step, k.on_block(0, k.load(0)), blocks=2)

    assert "(vector core 0 of block 1) wrote, but may get old bytes" in polls("")[0]
    assert polls(CLEAN) == []


def test_only_its_own_core_sees_a_scalar_store_until_it_is_written_back(k):
    (message,) = k.breaches(k.store(0), k.tile("tload", 0))
    assert "may not have been written back" in message
    assert k.breaches(k.store(0), CLEAN, k.tile("tload", 0)) == k.breaches(k.store(0), k.load(0)) == []
    for step, faults in (("", 1), (CLEAN, 0)):
        assert len(k.breaches(k.on_block(0, k.store(0), step), GRID, k.load(0), blocks=2)) == faults


def test_a_write_back_must_come_before_the_signal(k):
    def handed_over(*steps):
        cube = lines([k.store(16), *steps])
        return signalling(k, cube, f"pto.sync.wait <PIPE_V>, 1\n{k.load(16)}")

    signal = f"{ALL}\npto.sync.set <PIPE_FIX>, 1"
    assert handed_over(CLEAN, signal) == []
    assert "may not have been written back" in handed_over(signal, CLEAN)[0]


def test_a_scatter_of_elements_goes_through_the_cache_too(k):
    def apart(elements):
        return k.breaches(
            f"""%data = pto.alloc_tile : !tile
            %indices = pto.alloc_tile : !tile
            %at = arith.muli %block, %c{elements} : index
            %first = arith.index_cast %at : index to i32
            pto.texpands ins(%seven : i32) outs(%data : !tile)
            pto.tci ins(%first : i32) outs(%indices : !tile)
            {ALL}
            %all = pto.partition_view %view, offsets = [%c0, %c0], sizes = [%c1, %c64] : !view
            pto.mscatter ins(%data, %indices : !tile, !tile) outs(%all : !pto.partition_tensor_view<1x64xi32>)
              {{coalesce = #pto<coalesce elem>}}""",
            blocks=2,
        )

    assert apart(16) == []
    assert "for vector core 0 of block 1 alone" in apart(8)[0]
