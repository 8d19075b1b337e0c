"""Compile, check and time Ascend NPU kernels without an NPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import Call, Error, FaultError, Finding, InputError, InternalError, MissingError, PtolabWarning

__all__ = [
    "Advice", "Checked", "Comparison", "Compiled", "Replay", "Run", "Tuning", "Call", "Finding",
    "Error", "FaultError", "InputError", "InternalError", "MissingError", "PtolabWarning",
    "advise", "check", "compare", "compile", "replay", "run", "tune",
    "chip_parameters", "chips", "command", "example", "plot", "profile", "read_trace", "report",
    "designs", "knobs", "sweep", "validate",
]  # fmt: skip

if TYPE_CHECKING:
    from . import designs, plot
    from .commands import (
        advise,
        check,
        chip_parameters,
        chips,
        command,
        compare,
        compile,
        example,
        knobs,
        profile,
        replay,
        run,
        sweep,
        tune,
        validate,
    )
    from .page import report
    from .results import Advice, Checked, Comparison, Compiled, Replay, Run, Tuning
    from .traces import read_trace

    __version__: str
else:
    # The `ptolab` command starts through this package, so pandas and Matplotlib load on first use.
    def __getattr__(name):
        if name == "__version__":
            return import_module("._core", __name__).version
        if name in ("designs", "plot"):
            return import_module(f".{name}", __name__)
        if name not in __all__:
            raise AttributeError(f"module 'ptolab' has no attribute '{name}'")
        home = {"report": ".page", "read_trace": ".traces"}.get(name, ".commands")
        return getattr(import_module(".results" if name[0].isupper() else home, __name__), name)

    def __dir__():
        return __all__
