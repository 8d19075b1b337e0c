"""Seeded kernels whose loops and branches pass tiles on, each with a NumPy model of what it stores."""

import itertools
import random

import numpy as np

TILE = "!pto.tile_buf<vec, 8x64xf32>"
HALF = "!pto.tile_buf<vec, 4x64xf32>"
PAIR = "!pto.tile_buf<vec, 16x64xf32>"
PART = "!pto.partition_tensor_view<8x64xf32>"
BANDS = 16  # Of 8 rows, in %x and in %y.


def typed(values, types):
    return f"{', '.join(values)} : {', '.join(types)}"


def band(array, number):
    return array[8 * number : 8 * number + 8]


class ControlKernel:
    """A statement's model is a function of a dict, which holds each value of the kernel by its name."""

    def __init__(self, seed, placed=False):
        self.random, self.placed = random.Random(seed), placed
        self.lines, self.numbers, self.address, self.room = [], itertools.count(), 0, 22
        tiles, self.may_allocate = [], True
        self.steps = [self.new_tile(tiles) for _ in range(2)]
        self.steps += self.statements(tiles, "%n", 0, 7)
        self.steps += [self.store([tile]) for tile in tiles[-3:]]

    def text(self, arch="a2a3"):
        head = [f"%c{i} = arith.constant {i} : index" for i in (*range(8), *range(8, 8 * BANDS + 1, 8))]
        for name in "xy":
            head.append(
                f"%{name}_all = pto.make_tensor_view %{name}, shape = [%c{8 * BANDS}, %c64], "
                "strides = [%c64, %c1] : !pto.tensor_view<?x?xf32>"
            )
            head += [
                f"%{name}{i} = pto.partition_view %{name}_all, offsets = [%c{8 * i}, %c0], "
                f"sizes = [%c8, %c64] : !pto.tensor_view<?x?xf32> -> {PART}"
                for i in range(BANDS)
            ]
        body = "\n".join([*head, *self.lines, "return"])
        return (
            f'module attributes {{pto.target_arch = "{arch}"}} {{\n'
            f"func.func @k(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index) {{\n{body}\n}}\n}}\n"
        )

    def expected(self, x, n):
        state = {"x": x, "y": np.zeros_like(x), "%n": n}
        self.run(self.steps, state)
        return state["y"]

    @staticmethod
    def run(steps, state):
        for step in steps:
            step(state)

    def name(self, count=None):
        return f"%v{next(self.numbers)}" if count is None else [self.name() for _ in range(count)]

    def define(self, text):
        name = self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def pick(self, tiles, count):
        return [self.random.choice(tiles[-5:]) for _ in range(count)]

    def statements(self, tiles, index, depth, count):
        plain = [
            self.new_tile if self.may_allocate else self.load,
            self.load,
            self.store,
            self.store,
            self.subtract,
            self.subtract,
        ]
        plain += [self.subtract_rows, self.add_element]
        nested = [self.branch, self.jumps, self.for_loop, self.for_loop, self.while_loop, self.while_loop]
        steps = []
        for _ in range(count):
            self.room -= 1
            if depth < 3 and self.room > 0 and self.random.random() < 0.4:
                steps.append(self.random.choice([*nested, self.select, self.region])(tiles, index, depth + 1))
            else:
                steps.append(self.random.choice(plain)(tiles))
        return steps

    def block(self, tiles, index, depth, count):
        """The steps of a block, and `count` tiles that it can pass on."""
        inner = list(tiles)
        return self.statements(inner, index, depth, self.random.randint(1, 4)), self.pick(inner, count)

    def new_tile(self, tiles):
        address = f" addr = {self.define(f'arith.constant {self.address} : i64')}" if self.placed else ""
        half = self.random.choice([None, None, 0, 1])
        self.address += 2048 if half is None else 4096
        name = self.define(f"pto.alloc_tile{address} : {TILE if half is None else PAIR}")
        if half is not None:
            name = self.define(f"pto.subview {name}[%c{8 * half}, %c0] sizes [8, 64] : {PAIR} -> {TILE}")
        fill = self.subtract(tiles, name) if tiles and self.random.random() < 0.5 else self.load([name])
        tiles.append(name)

        def step(state):
            # An allocation names the same bytes each time that it runs.
            state.setdefault(name, np.zeros((8, 64), np.float32))
            fill(state)

        return step

    def load(self, tiles):
        (tile,), source = self.pick(tiles, 1), self.random.randrange(BANDS)
        self.lines.append(f"pto.tload ins(%x{source} : {PART}) outs({tile} : {TILE})")
        return lambda state: np.copyto(state[tile], band(state["x"], source))

    def store(self, tiles):
        (tile,), target = self.pick(tiles, 1), self.random.randrange(BANDS)
        self.lines.append(f"pto.tstore ins({tile} : {TILE}) outs(%y{target} : {PART})")
        return lambda state: np.copyto(band(state["y"], target), state[tile])

    def subtract(self, tiles, result=None):
        a, b, c = self.pick(tiles, 3)
        self.lines.append(f"pto.tsub ins({a}, {b} : {TILE}, {TILE}) outs({result or c} : {TILE})")
        return lambda state: np.copyto(state[result or c], state[a] - state[b])

    def subtract_rows(self, tiles):
        (a, b), first = self.pick(tiles, 2), self.random.choice([0, 4])
        u, v = (
            self.define(f"pto.subview {tile}[%c{row}, %c0] sizes [4, 64] : {TILE} -> {HALF}")
            for tile, row in ((a, first), (b, 4 - first))
        )
        self.lines.append(f"pto.tsub ins({u}, {v} : {HALF}, {HALF}) outs({u} : {HALF})")
        rows, others = slice(first, first + 4), slice(4 - first, 8 - first)
        return lambda state: np.copyto(state[a][rows], state[a][rows] - state[b][others])

    def add_element(self, tiles):
        a, b = self.pick(tiles, 2)
        value = self.define(f"pto.tgetval ins({a}, %c72 : {TILE}, index) outs : f32")
        self.lines.append(f"pto.tadds ins({b}, {value} : {TILE}, f32) outs({b} : {TILE})")
        return lambda state: np.copyto(state[b], state[b] + state[a][1, 8])

    def condition(self, index):
        shift, modulus = self.random.randrange(3), self.random.choice([2, 3])
        moved = self.define(f"arith.addi {index}, %c{shift} : index")
        rest = self.define(f"arith.remui {moved}, %c{modulus} : index")
        test = self.define(f"arith.cmpi eq, {rest}, %c0 : index")
        return test, lambda state: (state[index] + shift) % modulus == 0

    def pass_on(self, side, results, state):
        steps, values = side
        self.run(steps, state)
        state.update(zip(results, [state[value] for value in values], strict=True))

    def select(self, tiles, index, _):
        (test, holds), (a, b) = self.condition(index), self.pick(tiles, 2)
        tiles.append(result := self.define(f"arith.select {test}, {a}, {b} : {TILE}"))
        return lambda state: self.pass_on(([], [a if holds(state) else b]), [result], state)

    def region(self, tiles, index, depth):
        result, fused = self.name(), self.random.random() < 0.5
        self.lines.append(
            f"{result} = {'pto.fusion_region' if fused else f'scf.execute_region -> {TILE}'} {{"
        )
        side = self.block(tiles, index, depth, 1)
        (tile,) = side[1]
        self.lines.append(
            f"pto.yield({tile}) : ({TILE}) -> ()\n}} : {TILE}" if fused else f"scf.yield {tile} : {TILE}\n}}"
        )
        tiles.append(result)
        return lambda state: self.pass_on(side, [result], state)

    def branch(self, tiles, index, depth):
        (test, holds), results, sides = self.condition(index), self.name(2), []
        self.lines.append(f"{', '.join(results)} = scf.if {test} -> ({TILE}, {TILE}) {{")
        for end in ("} else {", "}"):
            sides.append(self.block(tiles, index, depth, 2))
            self.lines += [f"scf.yield {typed(sides[-1][1], [TILE] * 2)}", end]
        tiles += results
        return lambda state: self.pass_on(sides[0 if holds(state) else 1], results, state)

    def jumps(self, tiles, index, depth):
        """`if a or b`, whose first side is reached in two ways."""
        (first, first_holds), (second, second_holds) = self.condition(index), self.condition(index)
        result, merged, sides = self.name(), self.name(), []
        self.lines += [
            f"{result} = scf.execute_region -> {TILE} {{",
            f"cf.cond_br {first}, ^yes, ^maybe",
            f"^maybe: cf.cond_br {second}, ^yes, ^no",
        ]
        outer = self.may_allocate
        for label in ("yes", "no"):
            self.may_allocate = outer and (self.placed or label == "no")
            self.lines.append(f"^{label}:")
            sides.append(self.block(tiles, index, depth, 1))
            self.lines.append(f"cf.br ^end({typed(sides[-1][1], [TILE])})")
        self.lines.append(f"^end({merged}: {TILE}): scf.yield {merged} : {TILE}\n}}")
        tiles.append(result)
        return lambda state: self.pass_on(
            sides[0 if first_holds(state) or second_holds(state) else 1], [result], state
        )

    def bound(self):
        trips = self.random.choice([1, 2, 4, 5, None, None, None])
        return "%n" if trips is None else f"%c{trips}", lambda state: trips or state["%n"]

    def for_loop(self, tiles, _, depth):
        count, (bound, trips), index = self.random.randint(1, 3), self.bound(), self.name()
        initial, arguments, results = self.pick(tiles, count), self.name(count), self.name(count)
        self.lines.append(
            f"{', '.join(results)} = scf.for {index} = %c0 to {bound} step %c1 "
            f"iter_args({', '.join(map('{} = {}'.format, arguments, initial))}) "
            f"-> ({', '.join([TILE] * count)}) {{"
        )
        steps, yielded = self.block(tiles + arguments, index, depth, count)
        if self.random.random() < 0.4:
            yielded = arguments[1:] + arguments[:1]
        self.lines.append(f"scf.yield {typed(yielded, [TILE] * count)}\n}}")
        tiles += results

        def step(state):
            self.pass_on(([], initial), arguments, state)
            for trip in range(trips(state)):
                state[index] = trip
                self.pass_on((steps, yielded), arguments, state)
            self.pass_on(([], arguments), results, state)

        return step

    def while_loop(self, tiles, _, depth):
        (bound, trips), (index, inner_index, last) = self.bound(), self.name(3)
        initial, arguments, inner, results = self.pick(tiles, 2), self.name(2), self.name(1), self.name(1)
        self.lines.append(
            f"{last}, {results[0]} = scf.while ({index} = %c0, "
            f"{', '.join(map('{} = {}'.format, arguments, initial))}) "
            f": (index, {TILE}, {TILE}) -> (index, {TILE}) {{"
        )
        before = self.block(tiles + arguments, index, depth, 1)
        test = self.define(f"arith.cmpi slt, {index}, {bound} : index")
        self.lines += [
            f"scf.condition({test}) {typed([index, *before[1]], ['index', TILE])}",
            f"}} do {{\n^bb0({inner_index}: index, {inner[0]}: {TILE}):",
        ]
        after = self.block(tiles + inner, inner_index, depth, 2)
        following = self.define(f"arith.addi {inner_index}, %c1 : index")
        self.lines.append(f"scf.yield {typed([following, *after[1]], ['index', TILE, TILE])}\n}}")
        tiles += results

        def step(state):
            self.pass_on(([], initial), arguments, state)
            for trip in range(trips(state) + 1):
                state[index] = state[inner_index] = trip
                self.pass_on(before, inner, state)
                if trip < trips(state):
                    self.pass_on(after, arguments, state)
            self.pass_on(([], inner), results, state)

        return step
