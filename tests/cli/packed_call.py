"""Calls a packed entry through ctypes, without TVM, so that any field of a tensor can be wrong."""

import ctypes as c
from typing import Any as Anything

import numpy as np
import numpy.typing as npt


class Any(c.Structure):
    _fields_ = (("type_index", c.c_int32), ("zero", c.c_uint32), ("bits", c.c_int64))


class DLTensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


def tensor(array: npt.NDArray[Anything], **fields: Anything) -> DLTensor:
    shape = (c.c_int64 * array.ndim)(*array.shape)
    made = DLTensor(
        array.ctypes.data, 1, 0, array.ndim, "iuf".index(array.dtype.kind), 8 * array.itemsize, 1, shape
    )
    for name, value in fields.items():
        setattr(made, name, value)
    return made


def call(library: c.CDLL, name: str, *arguments: DLTensor | int) -> Any:
    """Raises RuntimeError with the library's message."""
    packed = [Any(7, 0, c.addressof(a)) if isinstance(a, DLTensor) else Any(1, 0, a) for a in arguments]
    result = Any()
    if library[f"__tvm_ffi_{name}"](None, (Any * len(packed))(*packed), len(packed), c.byref(result)) != 0:
        library.ptolab_last_error.restype = c.c_char_p
        raise RuntimeError(library.ptolab_last_error().decode())
    return result


def on_card(runtime: c.CDLL, array: npt.NDArray[Anything], card: int) -> DLTensor:
    """A copy in the memory of the current card, as torch_npu would export it."""
    address, size = c.c_void_p(), c.c_size_t(array.nbytes)
    assert runtime.aclrtMalloc(c.byref(address), size, 0) == 0
    assert runtime.aclrtMemcpy(address, size, c.c_void_p(array.ctypes.data), size, 1) == 0
    return tensor(np.asarray(array), data=address.value, device_type=12, device_id=card)


def from_card(runtime: c.CDLL, source: DLTensor, like: npt.NDArray[Anything]) -> npt.NDArray[Anything]:
    array, size = np.empty_like(like), c.c_size_t(like.nbytes)
    assert runtime.aclrtMemcpy(c.c_void_p(array.ctypes.data), size, c.c_void_p(source.data), size, 2) == 0
    return array
