from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

#: A type, a shape, and the bytes in C order.
Array: TypeAlias = tuple[str, tuple[int, ...], NDArray[np.uint8]]
Settings: TypeAlias = list[tuple[int, bytes, bytes | None, bool]]
#: The exit status, the JSON, the diagnostics and the outputs.
Outcome: TypeAlias = tuple[int, str, str, list[Array]]

version: str

def command_names() -> list[str]: ...
def options_of(command: str, /) -> list[tuple[str, bool]]: ...
def command(settings: Settings, name: str, /) -> Outcome: ...
def check(settings: Settings, arrays: dict[str, Array], /) -> Outcome: ...
def run(settings: Settings, arrays: dict[str, Array], outputs: list[str], /) -> Outcome: ...
def tune(
    settings: Settings, arrays: dict[str, Array], generate: Callable[[dict[str, str]], str] | None, /
) -> Outcome: ...
