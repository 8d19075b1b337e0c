"""Mixed kernels in which each trip relays a 32 x 32 tile between the cube core and the vector cores."""

import random
from dataclasses import dataclass

import numpy as np

TILES = 128  # In each of x, y and z.
TYPES = """!mat = !pto.tile_buf<mat, 32x32xf32, blayout=col_major, slayout=row_major>
!left = !pto.tile_buf<left, 32x32xf32, {left}slayout=row_major>
!right = !pto.tile_buf<right, 32x32xf32, slayout=col_major>
!acc = !pto.tile_buf<acc, 32x32xf32, blayout=col_major, slayout=row_major, fractal=1024>
!t = !pto.tile_buf<vec, 16x32xf32>
!row = !pto.tile_buf<vec, 1x32xf32>
!boxed = !pto.tile_buf<vec, 16x32xf32, blayout=col_major, slayout=row_major>
!view = !pto.tensor_view<?x?xf32>
!cube_slot = !pto.tensor_view<32x32xf32>
!vector_slot = !pto.tensor_view<16x32xf32>
!cube_part = !pto.partition_tensor_view<32x32xf32>
!vector_part = !pto.partition_tensor_view<16x32xf32>
!p = !pto.ptr<f32>"""


@dataclass
class Links:
    """`shared` is one FIFO for both directions, `apart` one for each hop, and `views` the same with views."""

    kind: str = "apart"
    slots: int = 8
    local_slots: int = 2
    arch: str = "a2a3"


class Core:
    """The text of one core's section. Tiles are named by what the methods return."""

    def __init__(self, name, links):
        self.name, self.links, self.head, self.lines, self.count = name, links, [], [], 0
        self.own, self.other = ("aic", "aiv") if name == "cube" else ("aiv", "aic")
        self.rows = 32 if name == "cube" else 16

    def value(self, text, outside=False):
        self.count += 1
        (self.head if outside else self.lines).append(f"%v{self.count} = {text}")
        return f"%v{self.count}"

    def index(self, number):
        return self.value(f"arith.constant {number} : index", outside=True)

    def tile(self, kind="!t", outside=False):
        return self.value(f"pto.alloc_tile : {kind}", outside)

    def part(self, view, row, kind="!view"):
        sizes = f"sizes = [{self.index(self.rows)}, %c32]"
        return self.value(
            f"pto.partition_view {view}, offsets = [{row}, %c0], {sizes} : {kind} -> !{self.name}_part"
        )

    def window(self, tensor, number):
        row = self.value(f"arith.muli {number}, %c32 : index")
        return self.part(f"%{tensor}s", self.value(f"arith.addi {row}, %within_{self.name} : index"))

    def load(self, window, tile=None):
        kind = "!mat" if self.name == "cube" else "!t"
        tile = tile or self.tile(kind)
        self.lines.append(f"pto.tload ins({window} : !{self.name}_part) outs({tile} : {kind})")
        return tile

    def store(self, tile, window):
        kind = "!acc" if self.name == "cube" else "!t"
        self.lines.append(f"pto.tstore ins({tile} : {kind}) outs({window} : !{self.name}_part)")

    def op(self, name, a, b, result=None):
        result = result or self.tile()
        self.lines.append(
            f"pto.{name} ins({a}, {b} : !t, {'f32' if name[-1] == 's' else '!t'}) outs({result} : !t)"
        )
        return result

    def product(self, a, b):
        left, right, result = self.tile("!left"), self.tile("!right"), self.tile("!acc")
        self.lines += [
            f"pto.tmov ins({a} : !mat) outs({left} : !left)",
            f"pto.tmov ins({b} : !mat) outs({right} : !right)",
            f"pto.tmatmul ins({left}, {right} : !left, !right) outs({result} : !acc)",
        ]
        return result

    def on(self, hop):
        return f"{{id = {0 if self.links.kind == 'shared' else hop}, split = 1}}"

    def push(self, tile, hop):
        kind = "!acc" if self.name == "cube" else "!t"
        if self.links.kind == "views":
            kind = f"!{self.name}_slot"
            slot = self.value(f"pto.talloc_to_{self.other} {self.on(hop)} -> {kind}")
            self.store(tile, self.part(slot, "%c0", kind))
            tile = slot
        elif self.links.arch == "a5" and self.name == "vector":
            boxed, kind = self.tile("!boxed"), "!boxed"
            self.lines.append(f"pto.tmov ins({tile} : !t) outs({boxed} : !boxed)")
            tile = boxed
        self.lines.append(f"pto.tpush_to_{self.other}({tile} : {kind}) {self.on(hop)}")

    def pop(self, hop):
        """The tile, and the line that frees it."""
        free = f"pto.tfree_from_{self.other}"
        if self.links.kind != "views":
            kind = "!mat" if self.name == "cube" else "!t"
            return self.value(
                f"pto.tpop_from_{self.other} {self.on(hop)} -> {kind}"
            ), f"{free} {self.on(hop)}"
        kind = f"!{self.name}_slot"
        slot = self.value(f"pto.tpop_from_{self.other} {self.on(hop)} -> {kind}")
        return self.load(self.part(slot, "%c0", kind)), f"{free}({slot} : {kind}) {self.on(hop)}"

    def ring(self, number, consumer):
        name = f'name = "{consumer}{number}"'
        if consumer != self.name:
            return self.value(f"pto.import_reserved_buffer {{{name}, peer_func = @relay}} -> i32", True)
        place = f"location = #pto.address_space<{'mat' if consumer == 'cube' else 'vec'}>"
        return self.value(f"pto.reserve_buffer {{{name}, size = 32768, {place}, auto = true}} -> i32", True)

    def connect(self, number, consumers):
        links = self.links
        mask = ("vector" in consumers) + 2 * ("cube" in consumers)
        settings = f"id = {number}, dir_mask = {mask}, slot_size = 4096, slot_num = {links.slots}"
        if links.kind == "views":
            start = self.value(f"pto.addptr %slots, {self.index(number * 8192)} : !p -> !p", True)
            shape = f"shape = [{self.index(self.rows)}, %c32], strides = [%c32, %c1] : !{self.name}_slot"
            first = self.value(f"pto.make_tensor_view {start}, {shape}", True)
            ends = f"gm_slot_tensor = {first} : !{self.name}_slot"
        else:
            c2v, v2c = (
                self.ring(number, core) if core in consumers else "%nil" for core in ("vector", "cube")
            )
            ends = f"c2v_consumer_buf = {c2v} : i32, v2c_consumer_buf = {v2c} : i32"
            if links.arch == "a2a3":
                settings += f", local_slot_num = {min(links.local_slots, links.slots)}"
                ends = f"gm_slot_buffer = %slots : !p, {ends}"
        self.head.append(f"pto.{self.own}_initialize_pipe {{{settings}}} ({ends})")


class Relay:
    def __init__(self, links, consumers):
        """`consumers` names the core that pops each hop."""
        self.links = links
        self.cube, self.vector = self.cores = Core("cube", links), Core("vector", links)
        for core in self.cores:
            for hop, ends in [(0, ("cube", "vector"))] if links.kind == "shared" else enumerate(consumers):
                core.connect(hop, ends)

    def both(self, line):
        for core in self.cores:
            core.lines.append(line)

    def text(self):
        shape = "shape = [%rows, %c32], strides = [%c32, %c1] : !view"
        lines = [
            TYPES.format(left="blayout=col_major, " * (self.links.arch == "a5")),
            f'module attributes {{pto.target_arch = "{self.links.arch}"}} {{',
            "func.func @relay(%x: !p, %y: !p, %z: !p, %slots: !p, %table: !pto.ptr<i32>, %n: index)",
            "attributes {pto.entry} {",
            "%nil = arith.constant 0 : i32\n%half = arith.constant 0.5 : f32",
            *(f"%c{number} = arith.constant {number} : index" for number in (0, 1, 2, 3, 8, 16, 32)),
            f"%rows = arith.constant {32 * TILES} : index\n%within_cube = arith.constant 0 : index",
            *(f"%{name}s = pto.make_tensor_view %{name}, {shape}" for name in "xyz"),
        ]
        self.vector.head[:0] = [
            "%core_i64 = pto.get_subblock_idx\n%core = arith.index_cast %core_i64 : i64 to index",
            "%within_vector = arith.muli %core, %c16 : index",
        ]
        for core in self.cores:
            lines += [f"pto.section.{core.name} {{", *core.head, *core.lines, "}"]
        return "\n".join([*lines, "return\n}\n}\n"])


def arguments(rng):
    x = (rng.normal(size=(32 * TILES, 32)) / 6).astype(np.float32)
    table = rng.permutation(TILES).astype(np.int32)
    return {"x": x, "y": np.zeros_like(x), "z": np.zeros_like(x), "table": table}


class RandomRelay:
    """Between its hops each core does random work, on tiles of this trip and on some that last."""

    def __init__(self, seed):
        self.random = chance = random.Random(seed)
        kind, arch = chance.choice(
            [("shared", "a2a3"), ("apart", "a2a3"), ("views", "a2a3"), ("shared", "a5"), ("apart", "a5")]
        )
        links = Links(kind, chance.choice([1, 2, 3, 4, 8]), chance.choice([1, 2, 3, 4]), arch)
        first = chance.randrange(2)
        consumers = [("vector", "cube")[(first + hop) % 2] for hop in range(chance.randint(1, 6))]
        relay = self.relay = Relay(links, consumers)
        cube, vector = relay.cores
        self.lasting = [
            vector.load(vector.window("x", vector.index(k)), vector.tile(outside=True)) for k in (1, 2)
        ]
        self.spare = vector.tile(outside=True)
        self.fresh, self.panels = [], [cube.load(cube.window("x", "%c3"))]
        is_nested = chance.random() < 0.3
        if is_nested:
            relay.both("scf.for %outer = %c0 to %c2 step %c1 {")
        bounds = chance.choice(
            [
                "%c0 to %n step %c1",
                "%c1 to %n step %c2",
                "%c0 to %c3 step %c1",
                "%c2 to %c16 step %c3",
                "%c0 to %c16 step %stride",
            ]
        )
        relay.both("%stride = arith.addi %n, %c1 : index")
        relay.both(f"%last = scf.for %i = {bounds} iter_args(%at = %c8) -> (index) {{")
        self.write_trip(consumers)
        relay.both("%next = arith.addi %at, %c3 : index\nscf.yield %next : index\n}")
        vector.store(
            self.lasting[0], vector.window("y", vector.value(f"arith.addi %last, {vector.index(64)} : index"))
        )
        if is_nested:
            relay.both("}")
        vector.store(self.lasting[1], vector.window("y", vector.index(TILES - 1)))

    def some_tile_of_x(self, core):
        choice = self.random.choice(["%i", "%at", "%c2", "table"])
        if choice == "table":
            entry = core.value("pto.load_scalar %table[%i] : !pto.ptr<i32> -> i32")
            choice = core.value(f"arith.index_cast {entry} : i32 to index")
        return core.window("x", choice)

    def write_trip(self, consumers):
        cube, vector = self.relay.cores
        if self.random.random() < 0.5:
            self.panels.append(cube.load(self.some_tile_of_x(cube)))
        self.hands_over = False
        for hop, consumer in enumerate([*consumers, "cube" if consumers[-1] == "vector" else "vector"]):
            core = cube if consumer == "vector" else vector
            tile, free = core.pop(hop - 1) if hop else (core.load(self.some_tile_of_x(core)), "")
            tile = self.on_cube(tile, hop) if core is cube else self.on_vector(tile, free)
            if core is cube:
                core.lines.append(free)
            if hop < len(consumers):
                core.push(tile, hop)
            else:
                core.store(tile, core.window("y", "%i"))

    def on_cube(self, tile, hop):
        cube = self.relay.cube
        other = self.random.choice([*self.panels, None]) or cube.load(self.some_tile_of_x(cube))
        product = cube.product(tile, other)
        # Bytes that pass beside a FIFO. On A2/A3 a pop holds up all pipes, so it orders them.
        if hop == 0 and cube.links.arch == "a2a3" and self.random.random() < 0.2:
            self.hands_over = True
            cube.store(product, cube.window("z", "%i"))
        return product

    def on_vector(self, popped, free):
        vector, chance = self.relay.vector, self.random
        tile = vector.op("tmuls", popped, "%half")
        vector.lines.append(free)
        for _ in range(chance.randrange(5)):
            other = chance.choice([tile, *self.fresh])
            match chance.randrange(10):
                case 0:
                    kept = chance.choice(self.lasting)
                    vector.op("tadd", kept, tile, kept)
                case 1:
                    tile = vector.op("tmin", tile, chance.choice(self.lasting))
                case 2:
                    tile = vector.op("tadd", tile, vector.load(self.some_tile_of_x(vector)))
                case 3:
                    self.fresh.append(vector.op("tsub", tile, other, self.spare))
                case 4:
                    odd = vector.value(
                        f"arith.cmpi eq, {vector.value('arith.remsi %i, %c2 : index')}, %c1 : index"
                    )
                    vector.lines.append(f"scf.if {odd} {{")
                    vector.op("tadd", other, tile, other)
                    vector.lines.append("}")
                case 5:
                    vector.lines.append(f"scf.for %j{vector.count} = %c0 to %c2 step %c1 {{")
                    vector.op("tadd", tile, other, tile)
                    vector.lines.append("}")
                case 6:
                    a, b = (
                        vector.value(f"pto.subview {t}[%c1, %c0] sizes [1, 32] : !t -> !row")
                        for t in (tile, other)
                    )
                    vector.lines.append(f"pto.tadd ins({a}, {b} : !row, !row) outs({b} : !row)")
                case 7 if self.hands_over:
                    tile = vector.op("tadd", tile, vector.load(vector.window("z", "%i")))
                case _:
                    tile = vector.op("tsub", vector.op("tmuls", other, "%half"), tile)
            self.fresh.append(tile)
        return tile
