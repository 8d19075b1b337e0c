"""Between Python's values and the options, files and JSON of a command."""

import io
import json
import os
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping
from keyword import iskeyword
from typing import Any

import ml_dtypes
import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from . import _core
from .errors import FaultError, InputError, MissingError, PtolabWarning

EXIT_FAULTY, EXIT_BAD_INPUT = 1, 2
ONNX_TEXT = re.compile(r"\b(ir_version|opset_import)\s*:")
# A command may fork workers, which must not inherit another thread's half-done simulation.
_one_at_a_time = threading.RLock()
# For the commands that start Python in their turn.
os.environ.setdefault("PTOLAB_PYTHON", sys.executable)


def _renew_lock() -> None:
    global _one_at_a_time
    _one_at_a_time = threading.RLock()


# Nor must a process that Python forks. A command's own workers are forked without these hooks.
os.register_at_fork(
    before=lambda: _one_at_a_time.acquire(),
    after_in_parent=lambda: _one_at_a_time.release(),
    after_in_child=_renew_lock,
)


def keyword_of(option: str) -> str:
    """`-o,--output` is `output`, `--chip-set` is `chip_set`, and `--import` is `import_`."""
    name = option.rpartition(",")[2].lstrip("-").replace("-", "_")
    return name + "_" * iskeyword(name)


def text_of(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, np.floating | ml_dtypes.bfloat16):
        return repr(float(value))
    return os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else str(value)


def is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


class Call:
    """One use of a command. Files that it is given or asked for stay in memory."""

    def __init__(
        self,
        command: str,
        options: Mapping[str, object],
        generate: Callable[[dict[str, str]], str] | None = None,
    ):
        self._command = command
        self._core = _core.Call(generate or command)
        self._options = {keyword_of(name): at for at, name in enumerate(self._core.option_names())}
        self._files: set[str] = set()
        self.diagnostics = ""
        given = {keyword: value for keyword, value in options.items() if value is not None}
        defaults: Any = given.pop("defaults", {})
        usable = {keyword: value for keyword, value in defaults.items() if keyword in self._options}
        for keyword, value in {**usable, **given}.items():
            self.set(keyword, value)

    def set(self, keyword: str, value: Any) -> None:
        if value is None:
            return
        if keyword not in self._options:
            known = ", ".join(sorted(name for name in self._options if name.islower()))
            raise TypeError(f"{self._command} has no option '{keyword}'; it has: {known}")
        option = self._options[keyword]
        if is_many(value) and not self._core.takes_many(option):
            raise TypeError(f"{keyword} takes one value, but has {value!r}")
        if isinstance(value, Mapping):
            value = [f"{name}={text_of(each)}" for name, each in value.items()]
        for each in value if is_many(value) else [value]:
            text = os.fsencode(text_of(each))
            if b"\0" in text:
                raise InputError(f"{keyword} has a null character")
            self._core.set(option, text)

    def set_positionals(self, *values: object) -> None:
        names = [name for name in self._options if name.isupper() or name[0].isupper()]
        if len(values) < len(names) or (values and not names):
            raise TypeError(f"{self._command} takes {' '.join(names) or 'only keyword arguments'}")
        for at, name in enumerate(names):
            rest = values[at:] if name == names[-1] else values[at : at + 1]
            self.set(name, rest[0] if len(rest) == 1 else rest)

    def file(self, stem: str, ending: str, *pieces: bytes | NDArray[np.uint8]) -> str:
        """Returns the path of a new file in memory."""
        path, count = f"<{stem}>{ending}", 1
        while path in self._files:
            count += 1
            path = f"<{stem} {count}>{ending}"
        self._files.add(path)
        for piece in (b"", *pieces):
            self._core.append_to_file(path, np.frombuffer(piece, np.uint8))
        return path

    def kernel(self, kernel: Any) -> str:
        if hasattr(kernel, "SerializeToString"):
            return self.file("graph", ".onnx", kernel.SerializeToString())
        if isinstance(kernel, os.PathLike) or (
            isinstance(kernel, str) and not re.search(r"\n|\{.*\}$", kernel)
        ):
            return text_of(kernel)
        text = getattr(kernel, "text", kernel)
        if not isinstance(text, str):
            raise TypeError(
                f"a kernel is a path, text or an ONNX model, but this is a {type(kernel).__name__}"
            )
        if ONNX_TEXT.search(text) and "func.func" not in text:
            return self.file("graph", ".onnxtxt", text.encode())
        return self.file("kernel", ".pto", text.encode())

    def bind(self, arguments: Mapping[str, object] | str | os.PathLike[str] | None) -> None:
        if not isinstance(arguments, Mapping):
            return self.set("args", arguments)
        for name, value in arguments.items():
            is_array = is_many(value) or (hasattr(value, "__array__") and not isinstance(value, np.generic))
            self.set("arg", {name: self._array(name, np.asarray(value, order="C")) if is_array else value})

    def _array(self, name: str, array: NDArray[Any]) -> str:
        if array.dtype.hasobject:
            raise InputError(f"the array for {name} holds Python objects, not numbers")
        header = io.BytesIO()
        npy.write_array_header_2_0(header, npy.header_data_from_array_1_0(array))
        return self.file(name, ".npy", header.getvalue(), array.reshape(-1).view(np.uint8))

    def take_bytes(self, path: str) -> bytes:
        return self._core.take_file(path).tobytes()

    def take_array(self, path: str, element: str) -> NDArray[Any]:
        contents = self._core.take_file(path)
        header = io.BytesIO(contents[: 1 << 17].tobytes())
        npy.read_magic(header)
        shape, _, dtype = npy.read_array_header_1_0(header)
        return (
            contents[header.tell() :].view(ml_dtypes.bfloat16 if element == "bf16" else dtype).reshape(shape)
        )

    def run(self, *, faults_are_results: bool = False) -> dict[str, Any]:
        with _one_at_a_time:
            status, text, self.diagnostics = self._core.run()
        report: dict[str, Any] = json.loads(text) if text else {}
        if status == EXIT_FAULTY:
            if faults_are_results:
                return report
            raise FaultError(self.diagnostics, report)
        if status != 0:
            raise (InputError if status == EXIT_BAD_INPUT else MissingError)(self.diagnostics)
        if self.diagnostics:
            warnings.warn(self.diagnostics.rstrip(), PtolabWarning, stacklevel=3)
        return report
