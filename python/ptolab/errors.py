"""What ptolab raises. An exception's text is what the command line would print."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Finding:
    """A fault of a kernel. `other_line` is the second party to a race; line 0 is nowhere."""

    kind: str
    message: str
    line: int
    other_line: int = 0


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
        Finding(each["kind"], each["message"], each.get("line", 0), each.get("other_line", 0))
        for each in report.get("findings", [])
    ]
