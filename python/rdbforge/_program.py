"""Finding and running the program."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib import metadata
from pathlib import Path
from typing import IO, Any

Report = dict[str, Any]
"""What the command prints with `--json`."""

Value = str | int | float | os.PathLike[str] | timedelta | datetime
Option = Value | Sequence[Value] | None

CHECK_FAILED = 1

_NEGATIONS = {"header": "--no-header"}
"""The options for which False says more than leaving them out."""


class Error(Exception):
    """The job could not be done. The message says why, and usually what to do next."""


class CheckFailed(Error):
    """A check such as `budget` said no, so nothing was written; or `verify` found a difference."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return "\n".join(self.report["failed_checks"])


def binary() -> Path:
    """The program that was installed with this package, wherever PATH points."""
    site = Path(__file__).parent.parent
    # `pip install --target` moves the program to bin/ without updating the record of files.
    candidates = [site / "bin" / "rdbforge"]
    for package in metadata.distributions(name="rdbforge", path=[str(site)]):
        candidates += [Path(file.locate()) for file in package.files or [] if file.name == "rdbforge"]
    for candidate in candidates:
        if candidate.is_file():
            return candidate.resolve()
    raise Error(f"the package in {site} is without its program\nhint: install the wheel with pip on every machine")


def flags(options: Mapping[str, Option]) -> Iterator[str]:
    """Keyword arguments as the command's long options, which the program checks."""
    for name, option in options.items():
        if name in ("url", "urls", "password") and option is not None:
            raise Error(f"{name} is not an option here\nhint: load and verify take url and password")
        flag = "--" + name.replace("_", "-")
        for value in option if isinstance(option, Sequence) and not isinstance(option, str) else [option]:
            if value is True:
                yield flag
            elif value is False and name in _NEGATIONS:
                yield _NEGATIONS[name]
            elif value is not False and value is not None:
                yield f"{flag}={_text(value)}"


def _text(value: Value) -> str:
    if isinstance(value, timedelta):
        return f"{value // timedelta(milliseconds=1)}ms"
    if isinstance(value, datetime):
        return value.isoformat()
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


@dataclass(frozen=True)
class Pipes:
    stdin: IO[bytes]
    stdout: IO[bytes]


@contextmanager
def running(
    *arguments: str | int | Path, folder: Path | None = None, variables: Mapping[str, str] | None = None
) -> Iterator[Pipes]:
    """Runs the program for the length of a `with` block, and raises its error, if any.

    An exception in the block, such as that of Ctrl-C, cancels the job, and goes on once the program has cleaned up.
    """
    command, environment = [str(binary()), *map(str, arguments)], {**os.environ, **(variables or {})}
    with tempfile.TemporaryFile() as errors:
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, cwd=folder, env=environment)
        assert process.stdin and process.stdout
        cut_off = None
        try:
            yield Pipes(process.stdin, process.stdout)
        except (BrokenPipeError, EOFError) as cause:
            cut_off = cause
        except BaseException as cause:
            # A program that is still reading stops when its input does, and then has all the time to clean up.
            if process.stdin.closed or not isinstance(cause, Exception):
                process.terminate()
            raise
        finally:
            process.stdout.close()
            with suppress(BrokenPipeError):
                process.stdin.close()
            status = process.wait()
        if status not in (0, CHECK_FAILED):
            errors.seek(0)
            message = errors.read().decode(errors="replace").strip().removeprefix("error: ")
            raise Error(message.replace("<stdin>", "data") or f"rdbforge ended with status {status}") from cut_off
        if cut_off:
            raise cut_off


def report_of(text: bytes) -> Report:
    """What the program has printed, unless a check said no."""
    report: Report = json.loads(text)
    if report.get("failed_checks"):
        raise CheckFailed(report)
    return report


def read_line(stream: IO[bytes]) -> bytes:
    if not (line := stream.readline()).endswith(b"\n"):
        raise EOFError
    return line
