"""What ptolab raises. An exception's text is what the command line would print."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Call:
    """A call in C++ that leads to a finding. `function` is the one that it stands in."""

    file: str
    line: int
    column: int
    function: str


@dataclass(frozen=True)
class Finding:
    """A fault of a kernel. The `other_` fields are of the second party to a race; line 0 is nowhere.

    In C++, `calls` lead to the line, from the innermost outwards.
    """

    kind: str
    message: str
    line: int
    other_line: int = 0
    file: str = ""
    other_file: str = ""
    calls: tuple[Call, ...] = ()
    other_calls: tuple[Call, ...] = ()


class Error(Exception):
    """The base of the others."""

    def __str__(self) -> str:
        return str(self.args[0]).rstrip() if self.args else ""


class InputError(Error, ValueError):
    """Bad input or usage. `file` is empty and `line` is 0 if the cause is in no file."""

    def __init__(self, diagnostics: str, message: str = "", file: str = "", line: int = 0, column: int = 0):
        super().__init__(diagnostics, message, file, line, column)
        self.diagnostics = diagnostics
        self.message = message or diagnostics
        self.file = file
        self.line = line
        self.column = column


class FaultError(Error):
    """The kernel or task graph is faulty, or a threshold was missed. `report` is the command's JSON."""

    def __init__(self, diagnostics: str, report: dict[str, Any]):
        super().__init__(diagnostics, report)
        self.diagnostics = diagnostics
        self.report = report
        self.findings = findings_in(report)


class MissingError(Error):
    """The machine lacks a device or a toolchain."""


class InternalError(Error):
    """A bug in ptolab."""


class PtolabWarning(UserWarning):
    """What the command line would print on standard error although it succeeds."""


def findings_in(report: dict[str, Any]) -> list[Finding]:
    return [
        Finding(
            each["kind"],
            each["message"],
            each.get("line", 0),
            each.get("other_line", 0),
            each.get("file", ""),
            each.get("other_file", each.get("file", "") if "other_line" in each else ""),
            tuple(Call(**call) for call in each.get("calls", [])),
            tuple(Call(**call) for call in each.get("other_calls", [])),
        )
        for each in report.get("findings", [])
    ]
