"""Builds kernels of a cube and a vector function, and accumulators with known contents."""

import numpy as np
from op_kernel import NAMES, Kernel


class Core(Kernel):
    """One function of a kernel. Its lines and pointers can be joined with those of another."""

    def typed(self, name, text, address=None):
        self.types[name] = f"!pto.tile_buf<{text}>"
        at = "" if address is None else f"addr = %{self.constant(address, 'i64')}"
        self.lines.append(f"%{name} = pto.alloc_tile {at} : {self.types[name]}")
        return name

    def product(self, a, b):
        left = self.op("tmov", self.tile("left", a.shape, a.dtype, "left"), self.load(a, "mat"))
        right = self.op("tmov", self.tile("right", b.shape, b.dtype, "right"), self.load(b, "mat"))
        kind = np.int32 if a.dtype == np.int8 else np.float32
        return self.op("tmatmul", self.tile("sum", (len(a), b.shape[1]), kind, "acc"), left, right)

    def parameters(self, words):
        """Brings a row of 64-bit words into the fix pipe's buffer."""
        self.arrays["words_gm"] = words = words.reshape(1, -1)
        size = f"1x{words.size}xui64"
        self.op("tload", self.typed("words", f"mat, {size}"), self.window("words", words.shape, np.uint64))
        return self.op("tmov", self.typed("fp", f"scaling, {size}"), "words")

    def store(self, tile, shape, dtype, row=None):
        """Stores to the array `out`; with `row`, from that value times the tile's height on."""
        kind = NAMES[np.dtype(dtype).name]
        self.pointers.append(f"%out_gm: !pto.ptr<{kind}>")
        rows, cols, zero, one, many = (self.constant(x) for x in (*shape, 0, 1, 1024))
        view = f"!pto.tensor_view<?x?x{kind}>"
        self.types["out_w"] = f"!pto.partition_tensor_view<{shape[0]}x{shape[1]}x{kind}>"
        self.lines += [
            f"%first = arith.muli %{row or zero}, %{rows} : index",
            f"%out_v = pto.make_tensor_view %out_gm, shape = [%{many}, %{cols}],",
            f"strides = [%{cols}, %{one}] : {view}",
            f"%out_w = pto.partition_view %out_v, offsets = [%first, %{zero}],",
            f"sizes = [%{rows}, %{cols}] : {view}",
        ]
        self.op("tstore", "out_w", tile)


class Mixed:
    def __init__(self, ptolab, arch):
        self.ptolab, self.arch = ptolab, arch
        self.cube, self.vector = Core(ptolab, arch), Core(ptolab, arch)
        self.vector.arrays = self.cube.arrays
        self.vector.lines += [
            "%half64 = pto.get_subblock_idx",
            "%half = arith.index_cast %half64 : i64 to index",
        ]

    def fifo(self, settings="", to="vec", number=0, ids=None):
        """A FIFO of tiles to the core that has the memory `to`."""
        ring = f"ring{number}"
        owner, key, mask = (self.vector, "c2v", 1) if to == "vec" else (self.cube, "v2c", 2)
        slots = "gm_slot_buffer = %slots : !pto.ptr<f32>, " if self.arch == "a2a3" else ""
        for core, name, ident in zip(
            (self.cube, self.vector), ("aic", "aiv"), ids or (number, number), strict=True
        ):
            if slots and not number:
                core.pointers.append("%slots: !pto.ptr<f32>")
            peer = "vector" if core is self.cube else "cube"
            core.lines += [
                f'%{ring} = pto.reserve_buffer {{name = "{ring}", size = 8192, auto = true,'
                f" location = #pto.address_space<{to}>}} -> i32"
                if core is owner
                else f'%{ring} = pto.import_reserved_buffer {{name = "{ring}", peer_func = @{peer}}} -> i32',
                f"pto.{name}_initialize_pipe {{id = {ident}, dir_mask = {mask}, slot_size = 4096,",
                f"slot_num = 2{settings}}} ({slots}{key}_consumer_buf = %{ring} : i32)",
            ]

    def push(self, core, tile, how="split = 0", after=""):
        to = "aiv" if core is self.cube else "aic"
        core.lines.append(f"pto.tpush_to_{to}(%{tile} : {core.types[tile]}) {{{how}}} {after}")

    def pop(self, core, text, how="split = 0", after="", name="got", shape=""):
        core.types[name] = f"!pto.tile_buf<{text}>"
        side = "aiv" if core is self.cube else "aic"
        core.lines.append(f"%{name} = pto.tpop_from_{side}{shape} {{{how}}} {after} -> {core.types[name]}")
        return name

    def write(self):
        text = f'module attributes {{pto.target_arch = "{self.arch}"}} {{\n'
        for name, core in (("cube", self.cube), ("vector", self.vector)):
            text += f"func.func @{name}({', '.join(core.pointers)})"
            text += f" attributes {{pto.kernel_kind = #pto.kernel_kind<{name}>}} {{\n"
            text += "\n".join(core.lines) + "\nreturn }\n"
        return self.ptolab.write("k.pto", text + "}")


def factors(rng, dtype, rows=16, cols=32):
    """Two matrices whose product is exact, and that product."""
    a, b = (rng.integers(-9, 10, shape).astype(dtype) for shape in ((rows, 32), (32, cols)))
    return a, b, a.astype(np.int64) @ b.astype(np.int64)
