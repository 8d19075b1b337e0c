"""Between Python's values and the options and report of a command."""

import json
import os
import re
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from keyword import iskeyword
from typing import Any

import ml_dtypes
import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from . import _core
from ._experiment import flat_chip
from .errors import FaultError, InputError, MissingError, PtolabWarning

EXIT_FAULTY, EXIT_BAD_INPUT = 1, 2
NO_PATH = re.compile(r"\n|\{.*\}(\s+#.*|\s*)$")
PTO_TEXT = re.compile(r"^[^#\n]*func\.func|#pto[.<]", re.MULTILINE)
ONNX_TEXT = re.compile(r"\b(ir_version|opset_import)\s*:")
CPP_TEXT = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]', re.MULTILINE)
CPP_WORD = re.compile(r"\b(__global__|__gm__|kernel_entry)\b")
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


@dataclass(frozen=True)
class Held:
    """An input, in no file if it has contents. The ending of its name tells its format."""

    name: str
    contents: bytes | None
    #: It and the input before it are the halves of one kernel.
    is_half: bool = False


def ending_of(text: str) -> str:
    if CPP_TEXT.search(text):
        return ".cpp"
    if PTO_TEXT.search(text):
        return ".pto"
    return ".onnxtxt" if ONNX_TEXT.search(text) else ".cpp" if CPP_WORD.search(text) else ".pto"


def kernel_inputs(*kernels: Any) -> Iterator[Held]:
    counts: Counter[str] = Counter()

    def held(stem: str, ending: str, contents: bytes) -> Held:
        counts[ending] += 1
        number = f" {counts[ending]}" if counts[ending] > 1 else ""
        return Held(f"<{stem}{number}>{ending}", contents)

    def input_of(kernel: Any) -> Held:
        if hasattr(kernel, "SerializeToString"):
            return held("graph", ".onnx", kernel.SerializeToString())
        if isinstance(kernel, os.PathLike) or (isinstance(kernel, str) and not NO_PATH.search(kernel)):
            return Held(text_of(kernel), None)
        if not isinstance(text := getattr(kernel, "text", kernel), str):
            given = type(kernel).__name__
            raise TypeError(f"a kernel is a path, text or an ONNX model, but this is a {given}")
        text = text.removeprefix("\ufeff")
        ending = ending_of(text)
        return held("graph" if ending == ".onnxtxt" else "kernel", ending, text.encode())

    for kernel in kernels:
        if isinstance(kernel, tuple | list) and len(kernel) == 2:
            yield input_of(kernel[0])
            yield replace(input_of(kernel[1]), is_half=True)
        else:
            yield input_of(kernel)


class Call:
    """One use of a command."""

    def __init__(self, command: str, options: Mapping[str, object], *positionals: object):
        self._command = command
        table = _core.options_of(command)
        self._options = {keyword_of(name): (at, many) for at, (name, many) in enumerate(table)}
        self._settings: _core.Settings = []
        self._arrays: dict[str, _core.Array] = {}
        self.outputs: list[NDArray[Any]] = []
        self.diagnostics = ""
        given = {keyword: value for keyword, value in options.items() if value is not None}
        defaults: Any = given.pop("defaults", {})
        usable = {keyword: value for keyword, value in defaults.items() if keyword in self._options}
        chosen = {**usable, **given}
        if isinstance(chosen.get("chip"), Mapping):
            changes = flat_chip(chosen.pop("chip"))
            self.set("chip", changes.pop("extends", None))
            self.set("chip_set", changes)
        for keyword, value in chosen.items():
            self.set(keyword, value)
        names = [name for name in self._options if name[0].isupper()]
        # A record names its own source.
        if len(positionals) < len(names) - ("from_record" in given) or (positionals and not names):
            raise TypeError(f"{command} takes {' '.join(names) or 'only keyword arguments'}")
        for at, name in enumerate(names):
            rest = positionals[at:] if name == names[-1] else positionals[at : at + 1]
            self.set(name, rest[0] if len(rest) == 1 else rest or None)

    def set(self, keyword: str, value: Any) -> None:
        if value is None:
            return
        if keyword not in self._options:
            known = ", ".join(sorted(name for name in self._options if name.islower()))
            raise TypeError(f"{self._command} has no option '{keyword}'; it has: {known}")
        option, takes_many = self._options[keyword]
        if is_many(value) and not takes_many:
            raise TypeError(f"{keyword} takes one value, but has {value!r}")
        if isinstance(value, Mapping) and keyword == "define":
            value = [self._definition(name, each) for name, each in value.items()]
        elif isinstance(value, Mapping):
            value = [f"{name}={text_of(each)}" for name, each in value.items()]
        for each in value if is_many(value) else [value]:
            held = each if isinstance(each, Held) else Held(text_of(each), None)
            text = os.fsencode(held.name)
            if b"\0" in text:
                raise InputError(f"{keyword} has a null character")
            self._settings.append((option, text, held.contents, held.is_half))

    def _definition(self, name: str, value: Any) -> str:
        if not is_many(value):
            return name if value is None else f"{name}={text_of(value)}"
        if self._command != "tune":
            raise TypeError(f"only tune takes several values for a macro, but {name} has {value!r}")
        return f"{name}=" + ",".join(text_of(each).replace(",", r"\,") for each in value)

    def bind(self, arguments: Mapping[str, object] | str | os.PathLike[str] | None) -> None:
        if not isinstance(arguments, Mapping):
            return self.set("args", arguments)
        for name, value in arguments.items():
            if is_many(value) or (hasattr(value, "__array__") and not isinstance(value, np.generic)):
                array = np.asarray(value, order="C")
                if array.dtype.hasobject:
                    raise InputError(f"the array for {name} holds Python objects, not numbers")
                data = array.reshape(-1).view(np.uint8)
                self._arrays[str(name)] = str(npy.dtype_to_descr(array.dtype)), array.shape, data
            else:
                self.set("arg", {name: value})

    def run(
        self,
        function: "Callable[..., _core.Outcome] | None" = None,
        *more: object,
        faults_are_results: bool = False,
    ) -> dict[str, Any]:
        """`function` is one of `_core` that takes the arrays, and `more`."""
        arguments: Any = (self._arrays, *more) if function else (self._command,)
        with _one_at_a_time:
            status, text, self.diagnostics, outputs = (function or _core.command)(self._settings, *arguments)
        self.outputs = [data.view(dtype).reshape(shape) for dtype, shape, data in outputs]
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
