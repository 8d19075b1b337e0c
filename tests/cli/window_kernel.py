"""Builds kernels whose windows have any rank, strides and layout."""

import numpy as np
from op_kernel import NAMES, Kernel

NZ = ", blayout=col_major, slayout=row_major"
ZN = ", slayout=col_major"
DN = ", blayout=col_major"


def dense(shape):
    return [int(np.prod(shape[d + 1 :])) for d in range(len(shape))]


class WindowKernel(Kernel):
    def numbers(self, values):
        return ", ".join(f"%{self.constant(value)}" for value in values)

    def buffer(self, name, space, shape, dtype, extra=""):
        self.types[name] = (
            f"!pto.tile_buf<{space}, {shape[0]}x{shape[1]}x{NAMES[np.dtype(dtype).name]}{extra}>"
        )
        self.lines.append(f"%{name} = pto.alloc_tile : {self.types[name]}")
        return name

    def view(self, name, dtype, shape, strides=None, layout=None):
        """A view of the pointer `name`, which is added to the arguments."""
        element = NAMES[np.dtype(dtype).name]
        if (pointer := f"%{name}: !pto.ptr<{element}>") not in self.pointers:
            self.pointers.append(pointer)
        lists = f"shape = [{self.numbers(shape)}], strides = [{self.numbers(strides or dense(shape))}]"
        view = f"v{len(self.lines)}"
        self.types[view] = f"!pto.tensor_view<{'?x' * len(shape)}{element}>"
        stated = f"{{layout = #pto.layout<{layout}>}}" if layout else ""
        self.lines.append(f"%{view} = pto.make_tensor_view %{name}, {lists} {stated} : {self.types[view]}")
        return view

    def part(self, view, sizes, offsets=None):
        lists = f"offsets = [{self.numbers(offsets or [0] * len(sizes))}], sizes = [{self.numbers(sizes)}]"
        element = self.types[view][:-1].rsplit("x", 1)[1]
        part = f"w{len(self.lines)}"
        self.types[part] = f"!pto.partition_tensor_view<{'x'.join(map(str, sizes))}x{element}>"
        self.lines.append(
            f"%{part} = pto.partition_view %{view}, {lists} : {self.types[view]} -> {self.types[part]}"
        )
        return part

    def whole(self, name, dtype, shape, strides=None, layout=None):
        return self.part(self.view(name, dtype, shape, strides, layout), shape)

    def file(self):
        head = f'module attributes {{pto.target_arch = "{self.arch}"}} {{\n'
        head += f"func.func @k({', '.join(self.pointers)}) {{\n"
        return self.ptolab.write("k.pto", head + "\n".join(self.lines) + "\nreturn } }")
