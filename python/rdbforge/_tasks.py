"""What runs on executors: moving Arrow batches into the program, and its bytes back to Spark."""

import json
import os
import re
import struct
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
from pyspark import TaskContext

from rdbforge import _arrow
from rdbforge._program import Error, Pipes, read_line, running

Batches: TypeAlias = Iterator[pa.RecordBatch]

SLICES = "label long, partition int, sequence long, bytes binary"
RESULTS = "json binary"

SLICE_BYTES = 8 << 10
"""Spark makes batches of 10,000 rows whatever their size, so a block travels as rows of this many bytes."""

BLOCK_HEADER = struct.Struct("<II16x")
"""The reducer and the length of the payload, which is all that this side knows about a block."""

SPEC = "spec.json"
MARK = "rdbforge failed: "


def probe(spec: str, columns: Sequence[str], rows: int, batches: Batches) -> Batches:
    """The widths of digests in the partition's first good record, or its error. Nothing if it has neither.

    The error is a result because Spark may look at later partitions too, and only the first counts.
    """
    if (first := next(batches, None)) is None:
        return
    with _scratch(spec) as folder:
        try:
            with running("spark", "probe", SPEC, folder, _task().partitionId(), folder=folder) as program:
                _send(first.schema, _head(chain([first], batches), rows), columns, program)
                found = {"widths": json.loads(read_line(program.stdout))}
        except Error as error:
            found = {"error": str(error)}
    if any(found.values()):
        yield _result(json.dumps(found).encode())


def map_partition(spec: str, columns: Sequence[str], labels: Sequence[int], batches: Batches) -> Batches:
    """The partition's blocks in slices, each with the label of its reducer."""
    partition, sequence = _task().partitionId(), 0
    if (first := next(batches, None)) is None:
        return
    with (
        _scratch(spec) as folder,
        running("spark", "map", SPEC, folder, partition, _task().cpus(), folder=folder) as program,
    ):
        # The program reads all of the partition before it writes.
        _send(first.schema, chain([first], batches), columns, program)
        while len(header := program.stdout.read(BLOCK_HEADER.size)) == BLOCK_HEADER.size:
            reducer, length = BLOCK_HEADER.unpack(header)
            block = header + program.stdout.read(length)
            slices = [block[at : at + SLICE_BYTES] for at in range(0, len(block), SLICE_BYTES)]
            yield pa.RecordBatch.from_pydict(
                {
                    "label": pa.array([labels[reducer]] * len(slices), pa.int64()),
                    "partition": pa.array([partition] * len(slices), pa.int32()),
                    "sequence": pa.array(range(sequence, sequence + len(slices)), pa.int64()),
                    "bytes": pa.array(slices, pa.binary()),
                }
            )
            sequence += len(slices)


def reduce_partition(spec: str, labels: Sequence[int], batches: Batches) -> Batches:
    """The result of each reducer whose slices are in `batches`, sorted by label, partition and sequence."""
    slices = chain.from_iterable(zip(batch["label"].to_pylist(), batch["bytes"], strict=True) for batch in batches)
    for label, its_slices in groupby(slices, key=lambda each: each[0]):
        with (
            _scratch(spec) as folder,
            running("spark", "reduce", SPEC, folder, labels.index(label), _task().cpus(), folder=folder) as program,
        ):
            program.stdin.writelines(value.as_buffer() for _, value in its_slices)
            program.stdin.close()
            result = read_line(program.stdout)
        yield _result(result)


def cause_of(failure: Exception) -> Error | None:
    """The program's error, if that is why a Spark job failed. Spark hands it over only as text."""
    found = re.search(rf'{MARK}(".*")', str(failure))
    return Error(json.loads(found[1])) if found else None


def _task() -> TaskContext:
    task = TaskContext.get()
    assert task, "this runs within a task"
    return task


@contextmanager
def _scratch(spec: str) -> Iterator[Path]:
    """A folder with the spec in it, on the disks that Spark gives the executor and cleans after it."""
    disks = os.environ.get("SPARK_LOCAL_DIRS", tempfile.gettempdir()).split(",")
    with tempfile.TemporaryDirectory(prefix="rdbforge-", dir=disks[_task().partitionId() % len(disks)]) as name:
        folder = Path(name).absolute()
        (folder / SPEC).write_text(spec)
        try:
            yield folder
        except Error as error:
            raise Error(MARK + json.dumps(str(error))) from None


def _send(schema: pa.Schema, batches: Batches, columns: Sequence[str], program: Pipes) -> None:
    """Writes the rows, with `columns` for their names."""
    named = pa.schema([field.with_name(name) for field, name in zip(schema, columns, strict=True)])
    _arrow.write(named, (batch.rename_columns(columns) for batch in batches), program.stdin)
    program.stdin.close()


def _head(batches: Batches, rows: int) -> Batches:
    for batch in batches:
        yield batch.slice(0, min(rows, batch.num_rows))
        if (rows := rows - batch.num_rows) <= 0:
            return


def _result(text: bytes) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict({"json": pa.array([text], pa.binary())})
