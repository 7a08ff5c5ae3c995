"""Finding and running the program."""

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

Value = str | int | os.PathLike[str] | timedelta | datetime
Option = Value | Sequence[str] | None

CHECK_FAILED = 1


class Error(Exception):
    """The job could not be done. The message says why, and usually what to do next."""


class CheckFailed(Error):
    """A check such as `budget` said no, so nothing was written."""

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
        flag = "--" + name.replace("_", "-")
        for value in option if isinstance(option, Sequence) and not isinstance(option, str) else [option]:
            if value is True:
                yield flag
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
def running(*arguments: str | int | Path, folder: Path | None = None) -> Iterator[Pipes]:
    """Runs one step of a Spark job for the length of a `with` block, and raises its error, if any.

    A block that ends early closes both pipes, on which the program cleans up and ends.
    """
    command = [str(binary()), "spark", *map(str, arguments)]
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, cwd=folder)
        assert process.stdin and process.stdout
        cut_off = None
        try:
            yield Pipes(process.stdin, process.stdout)
        except (BrokenPipeError, EOFError) as cause:
            cut_off = cause
        finally:
            with suppress(BrokenPipeError):
                process.stdin.close()
            process.stdout.close()
            status = process.wait()
        if status not in (0, CHECK_FAILED):
            errors.seek(0)
            message = errors.read().decode(errors="replace").strip().removeprefix("error: ")
            raise Error(message or f"rdbforge ended with status {status}") from cut_off
        if cut_off:
            raise cut_off


def read_line(stream: IO[bytes]) -> bytes:
    if not (line := stream.readline()).endswith(b"\n"):
        raise EOFError
    return line
