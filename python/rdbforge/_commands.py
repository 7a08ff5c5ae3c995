"""The program's commands as functions, for files and for tables in memory."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Protocol, TypeAlias

from rdbforge._program import Error, Option, Report, flags, read_line, report_of, running


class ArrowStream(Protocol):
    """A table of pandas, Polars, pyarrow or DuckDB, or anything else that has Arrow's PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = PathLike | Sequence[PathLike] | ArrowStream | None
Layouts: TypeAlias = str | Sequence[str] | None

_NAMING_COLUMNS = ("layout", "where", "shard_by", "job")


def build(data: Data = None, layouts: Layouts = None, path: PathLike | None = None, **options: Option) -> Report:
    """Writes the data as `rdbforge build` does, whole or not at all.

    Args:
        data: A path, a list of paths, or a table that offers an Arrow stream. A path may be a folder, a glob or
            an `s3://` URL. None leaves it to the job file.
        layouts: The commands to run for each record. None for a dump, or to leave them to the job file.
        path: The file or folder to write.
        options: The command's long options, with `_` for `-`: `shards=3`, `target="redis-7.4"`, `ttl="2d"`,
            `max_errors=10`, `force=True`. A list repeats an option.

    Returns:
        The report, as the command prints it with `--json`.

    Raises:
        rdbforge.CheckFailed: A check such as `budget` said no. It holds the report.
        rdbforge.Error: An option or a record is bad, or the output cannot be written.
    """
    return _run("build", data, layouts, options, output=path)


def estimate(data: Data = None, layouts: Layouts = None, **options: Option) -> Report:
    """As `build`, but only reports the memory that a server needs."""
    return _run("estimate", data, layouts, options)


def plan(data: Data = None, layouts: Layouts = None, **options: Option) -> Report:
    """As `estimate`, and ranks other layouts for the same data."""
    return _run("plan", data, layouts, options)


def load(data: Data = None, layouts: Layouts = None, url: Layouts = None, **options: Option) -> Report:
    """As `build`, but sends the data to the server or cluster at `url`.

    `password` takes the place of RDBFORGE_PASSWORD. Neither it nor `url` is put on a command line.
    """
    return _run("load", data, layouts, options, _secrets(url, options))


def verify(data: Data = None, layouts: Layouts = None, url: Layouts = None, **options: Option) -> Report:
    """As `load`, but only compares, and raises `CheckFailed` if the server holds something else."""
    return _run("verify", data, layouts, options, _secrets(url, options))


def diff(old: PathLike, new: PathLike, **options: Option) -> Report:
    """Compares two dumps as `rdbforge diff` does. The result's `same` says whether they hold the same data."""
    return _run("diff", [old, new], None, options)


def export(dumps: PathLike | Sequence[PathLike], path: PathLike, **options: Option) -> Report:
    """Writes the keys of dumps as JSON Lines or CSV, as `rdbforge export` does."""
    return _run("export", dumps, None, options, output=path)


def _secrets(url: Layouts, options: dict[str, Option]) -> dict[str, str]:
    """The variables that carry what any user of the machine could read on a command line."""
    urls = [url] if isinstance(url, str) else url or []
    secrets = {"RDBFORGE_PYTHON_URLS": "\n".join(urls)} if urls else {}
    if (password := options.pop("password", None)) is not None:
        if not isinstance(password, str):
            raise TypeError("password must be a str")
        secrets["RDBFORGE_PASSWORD"] = password
    return secrets


def _run(
    command: str,
    data: Data,
    layouts: Layouts,
    options: Mapping[str, Option],
    secrets: Mapping[str, str] | None = None,
    output: PathLike | None = None,
) -> Report:
    if output == "-" or options.get("output") == "-":
        raise Error("the output cannot be -, since standard output carries the report\nhint: name a file")
    own: dict[str, Option] = {"json": True, "layout": layouts, "output": output}
    arguments = [command, *flags(own), *flags(options)]
    if not hasattr(data, "__arrow_c_stream__"):
        with running(*arguments, "--", *_paths(data), variables=secrets) as program:
            program.stdin.close()
            text = program.stdout.read()
        return report_of(text)

    try:
        from rdbforge import _arrow
    except ImportError as cause:
        raise Error("a table travels through pyarrow\nhint: pip install pyarrow") from cause
    if not layouts and not any(options.get(name) for name in ("layout", "job")):
        raise Error("a table needs a layout\nhint: give the command to run for each row, as in 'SET {id} {name}'")
    naming = [flag for given in (own, options) for flag in flags({name: given.get(name) for name in _NAMING_COLUMNS})]
    schema, batches = _arrow.batches_of(data, partial(_needed, naming))
    failures: list[Exception] = []
    try:
        with running(*arguments, "--input-format=arrow", "-", variables=secrets) as program:
            _arrow.write(schema, _noting(failures, batches), program.stdin)
            program.stdin.close()
            text = program.stdout.read()
    except Error:
        # A producer's EOFError looks like the program's end, and would hide behind "the stream is cut off".
        if failures:
            raise failures[0] from None
        raise
    return report_of(text)


def _noting(failures: list[Exception], batches: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from batches
    except Exception as failure:
        failures.append(failure)
        raise


def _paths(data: object) -> Iterator[str]:
    for path in data if isinstance(data, list | tuple) else [] if data is None else [data]:
        if not isinstance(path, str | os.PathLike):
            kind = type(path).__name__
            hint = "\nhint: call .collect() on it first" if kind == "LazyFrame" else ""
            raise TypeError(
                f"data must be a path, a list of paths, or a table with __arrow_c_stream__, not {kind}{hint}"
            )
        yield os.fspath(path)


def _needed(naming: Sequence[str], names: Sequence[str]) -> tuple[list[int], list[int]]:
    """The places of the columns that the options may name, and of those among them whose values are not read."""
    with running("columns", *naming) as program:
        program.stdin.write(json.dumps(names).encode() + b"\n")
        program.stdin.close()
        places, unread = json.loads(read_line(program.stdout))
    return places, unread
