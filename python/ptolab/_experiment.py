"""Chips and experiments that are given as dictionaries."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from .errors import InputError

BASES = ("documented", "fitted", "assumed")
SHIPPED_OF_ARCH = {"a2a3": "910b2", "a5": "950pr"}


def flat_chip(chip: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a chip file, joined by dots and without provenance. `extends` may be missing."""
    flat = dict(_leaves("", {key: chip[key] for key in chip if key not in ("version", "description")}))
    if (arch := flat.pop("arch", None)) is not None:
        if "extends" in flat or arch not in SHIPPED_OF_ARCH:
            raise InputError(f"a chip has either extends, or an arch of {' or '.join(SHIPPED_OF_ARCH)}")
        from .commands import chips  # It imports this file.

        is_shipped = flat.get("name") in set(chips()["name"])
        flat["extends"] = flat["name"] if is_shipped else SHIPPED_OF_ARCH[arch]
    return flat


def _leaves(prefix: str, table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if not isinstance(value, Mapping):
            if isinstance(value, Iterable) and not isinstance(value, str | bytes):
                raise InputError(f"one chip has one value of {prefix}{key}; for several, sweep chip_set")
            yield f"{prefix}{key}", value
        elif marked := [value[basis] for basis in BASES if basis in value]:
            yield f"{prefix}{key}", marked[0]
        else:
            yield from _leaves(f"{prefix}{key}.", value)


def toml_of(experiment: Mapping[str, Any]) -> str:
    """One line for each key, in the dictionary's order, which is that of the factors."""
    return "".join(f"{entry}\n" for entry in _entries(experiment))


def _entries(table: Mapping[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if key in ("chip", "chips") and _is_list(value):
            value = [flat_chip(chip) if isinstance(chip, Mapping) else chip for chip in value]
        yield f"{_text(str(key))} = {_value(key, value)}"


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def _value(key: str, value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        return repr(float(value))
    if value is None or isinstance(value, str | bytes | os.PathLike):
        return _text(os.fsdecode(value or ""))
    if isinstance(value, Mapping):
        return "{" + ", ".join(_entries(value)) + "}"
    if _is_list(value):
        return "[" + ", ".join(_value(key, each) for each in value) + "]"
    raise TypeError(f"an experiment holds paths, text and numbers, but {key} has a {type(value).__name__}")
