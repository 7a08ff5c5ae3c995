"""Writing a table to the program as an Arrow stream. What its values mean is for the program to say."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

import pyarrow as pa

from rdbforge._program import Error

BATCH_BYTES = 512 << 10
"""The program starts on the first batches while later ones are sent, and any `memory` has room for one."""

OPAQUE = {"ARROW:extension:name": "arrow.opaque"}
"""Marks a column whose bytes mean nothing, which the program refuses if a layout reads it."""

Choice = Callable[[Sequence[str]], tuple[Sequence[int], Sequence[int]]]
"""Gives the places of the columns that are needed, among those with these names, and of those needed only by name."""

_CONVERSION_FAILURES = (pa.ArrowException, OverflowError, TypeError, ValueError)

_UHUGEINT = re.compile(r"\bUHUGEINT(?=$|[\[,)])")
"""Within the name of a DuckDB type. The name of a struct's field is followed by a space."""


def batches_of(table: Any, choose: Choice) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """The needed columns of anything that offers an Arrow stream."""
    if _is_of("pandas", "DataFrame", table):
        # pandas converts all that it is given at once, which takes time and fails for a column of mixed objects.
        places, unread = choose([str(name) for name in table.columns])
        frame = table.iloc[:, list(places)]
        for place in unread:
            frame.isetitem(places.index(place), None)
        table = _converted(frame.columns, lambda columns: pa.Table.from_pandas(frame.iloc[:, columns]))
        return table.schema, iter(table.to_batches())
    if _is_of("polars", "DataFrame", table):
        places, unread = choose(table.columns)
        nulls = [sys.modules["polars"].lit(None).alias(table.columns[place]) for place in unread]
        frame = table[:, list(places)].with_columns(nulls)
        reader = _converted(frame.columns, lambda columns: pa.RecordBatchReader.from_stream(frame[:, columns]))
        # Polars gives a Python object as its address, and says nothing of that.
        kinds = zip(reader.schema, frame.dtypes, strict=True)
        return pa.schema([field.with_metadata(OPAQUE) if kind.is_object() else field for field, kind in kinds]), reader
    if _is_of("duckdb", "DuckDBPyRelation", table):
        table = _with_uhugeint_as_text(table)
    # An exception that passes through the C interface loses its type.
    reader = table if isinstance(table, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(table)
    places, _ = choose(reader.schema.names)
    return pa.schema([reader.schema.field(place) for place in places]), (batch.select(places) for batch in reader)


def _is_of(library: str, kind: str, table: Any) -> bool:
    """Without importing a library that the caller does not use."""
    return library in sys.modules and isinstance(table, getattr(sys.modules[library], kind))


def _converted(names: Sequence[object], convert: Callable[[slice], Any]) -> Any:
    """What `convert` makes of all the columns. pyarrow's errors do not all name one, so each is then tried alone."""
    try:
        return convert(slice(None))
    except _CONVERSION_FAILURES as failure:
        suspects = {f'column "{name}"': slice(place, place + 1) for place, name in enumerate(names)}
        for suspect, columns in ({"the index": slice(0)} | suspects).items():
            try:
                convert(columns)
            except _CONVERSION_FAILURES as cause:
                hint = "cast it to text or another single type, or leave it out, as with {*|except:NAME}"
                said = cause.args[0] if isinstance(cause, pa.ArrowException) else cause
                raise Error(f"data: {suspect} cannot be converted to Arrow: {said}\nhint: {hint}") from cause
        raise Error(f"data cannot be converted to Arrow: {failure}") from failure


def _with_uhugeint_as_text(relation: Any) -> Any:
    """DuckDB exports that type as signed, so that the upper half of its values would turn negative."""
    kinds = [str(kind) for kind in relation.types]
    if not any(map(_UHUGEINT.search, kinds)):
        return relation
    columns = []
    for number, (name, kind) in enumerate(zip(relation.columns, kinds, strict=True), 1):
        as_text, quoted = _UHUGEINT.sub("VARCHAR", kind), name.replace('"', '""')
        cast = "" if as_text == kind else f"::{as_text}"
        columns.append(f'#{number}{cast} AS "{quoted}"')
    return relation.project(", ".join(columns))


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], pipe: IO[bytes]) -> None:
    """Only a stream that is whole gets the marker of its end, without which the program refuses it."""
    plain = pa.schema([_without_views(field) for field in schema])
    # A `with` block would write that marker after an exception too. The options keep the environment out.
    options = pa.ipc.IpcWriteOptions(use_legacy_format=False, metadata_version=pa.ipc.MetadataVersion.V5)
    writer = pa.ipc.new_stream(pipe, plain, options=options)
    for batch in batches:
        start, step = 0, max(1, BATCH_BYTES * batch.num_rows // max(1, _size(batch)))
        while start < batch.num_rows:
            part = batch.slice(start, step)
            writer.write_batch(part if plain == schema else part.cast(plain))
            start += step
    writer.close()


def _size(batch: pa.RecordBatch) -> int:
    """Without dictionaries, which are sent only once."""
    columns = (batch.select([place]) for place in range(batch.num_columns))
    return sum(4 * len(one) if pa.types.is_dictionary(one.schema[0].type) else one.nbytes for one in columns)


def _without_views(field: pa.Field) -> pa.Field:
    """A slice of views would be written with all the strings of its column."""
    kind = field.type
    if pa.types.is_string_view(kind):
        kind = pa.large_string()
    elif pa.types.is_binary_view(kind):
        kind = pa.large_binary()
    elif pa.types.is_struct(kind):
        kind = pa.struct([_without_views(inner) for inner in kind])
    elif pa.types.is_map(kind):
        kind = pa.map_(_without_views(kind.key_field), _without_views(kind.item_field), kind.keys_sorted)
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(_without_views(kind.value_field))
    elif pa.types.is_list(kind):
        kind = pa.list_(_without_views(kind.value_field))
    elif pa.types.is_fixed_size_list(kind):
        kind = pa.list_(_without_views(kind.value_field), kind.list_size)
    return field.with_type(kind)
