"""Arithmetic on a table's columns. The text is parsed and walked; nothing of it is ever run as code."""

import ast
import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from .errors import InputError

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
OF_ONE: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "sqrt": np.sqrt,
}
OF_MANY: dict[str, Callable[..., Any]] = {"max": np.maximum, "min": np.minimum}
ALLOWED = f"numbers, columns, + - * / **, and {', '.join([*OF_ONE, *OF_MANY])}"
MOST_LETTERS = 2000
QUOTED = re.compile(r"`([^`]*)`")


def column_named(table: pd.DataFrame, name: str) -> str:
    """The name of a column, or its end after a dot. A chip's own value comes before what was asked of it."""
    columns = [str(column) for column in table.columns]
    if name in columns:
        return name
    ending = [column for column in columns if column.endswith("." + name)]
    found = [column for column in ending if column.startswith("chip.")] or ending
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"'{name}' may mean {' or '.join(found)}")
    short = {column.rpartition(".")[2]: column for column in columns}
    near = [short[each] for each in get_close_matches(name.rpartition(".")[2], short)]
    listed = f"the nearest: {', '.join(near)}" if near else f"it has: {', '.join(columns)}"
    raise InputError(f"the table has no column '{name}'; {listed}")


def evaluate(formula: str, table: pd.DataFrame) -> "pd.Series[float]":
    """A number for each row; NaN where a cell is empty or the result is not finite."""
    quoted = QUOTED.findall(formula)

    def numbers(name: str) -> Any:
        if stand_in := re.fullmatch(r"_quoted_(\d+)", name):
            name = dict(enumerate(quoted)).get(int(stand_in[1]), name)
        cells = table[column_named(table, name)]
        values = pd.to_numeric(cells, errors="coerce")
        if (wrong := values.isna() & cells.notna()).any():
            raise InputError(f"a cost needs numbers, but {name} has '{cells[wrong].iloc[0]}'")
        return values.to_numpy(dtype=float, na_value=np.nan)

    def value_of(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number) if not isinstance(number, bool):
                return float(number)
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return OPERATORS[type(op)](value_of(left), value_of(right))
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                return OPERATORS[type(sign)](value_of(operand))
            case ast.Call(ast.Name(function), [operand], []) if function in OF_ONE:
                return OF_ONE[function](value_of(operand))
            case ast.Call(ast.Name(function), [_, _, *_] as operands, []) if function in OF_MANY:
                return reduce(OF_MANY[function], map(value_of, operands))
        text = ast.unparse(node)
        if isinstance(node, ast.Name | ast.Attribute) and re.fullmatch(r"[\w.]+", text):
            return numbers(text)
        raise InputError(f"a cost may have {ALLOWED}, but not: {text}")

    if formula in table.columns:
        return pd.Series(numbers(formula), table.index)
    if len(formula) > MOST_LETTERS:
        raise InputError(f"a cost may have {MOST_LETTERS} characters, but has {len(formula)}")
    try:
        plain = QUOTED.sub(lambda match: f" _quoted_{quoted.index(match[1])} ", formula)
        with np.errstate(all="ignore"):
            values = value_of(ast.parse(" ".join(plain.split()), mode="eval").body)
    except InputError:
        raise
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise InputError(f"the cost '{formula}' is no column, and no formula of {ALLOWED}") from None
    return pd.Series(values, table.index, dtype=float).replace([np.inf, -np.inf], np.nan)
